import { $, draw, el, table } from "./dom.js";

// Each actor's share of the width. The first four are always drawn.
const widths = { you: 4, registration: 8, bus: 5, bonus: 7, "bonus-2": 7, receiver: 8 };

// A Diagram draws a lane's journal as a sequence diagram: a lifeline for each actor, and time running down.
// It is ordinary text, so it keeps its size at any width.
export class Diagram {
  #rows = new Map(); // by key

  constructor(node) {
    this.node = node;
    new ResizeObserver(() => this.#showEnd()).observe($(".entries", node));
  }

  // harms and guards are the numbers of the entries to mark.
  update(journal, { harms, guards, users }) {
    const actors = Object.keys(widths).filter((actor, i) => i < 4 || journal.some((entry) => [entry.from, entry.to].includes(actor)));
    const sum = (names) => names.reduce((total, name) => total + widths[name], 0);
    const x = (actor) => (100 * (sum(actors.slice(0, actors.indexOf(actor))) + widths[actor] / 2)) / sum(actors);

    if (draw($(".actors", this.node), actors, () => actors.map((actor) => placed(el("b", {}, ...name(actor)), { x: x(actor) })))) {
      $(".lifelines", this.node).replaceChildren(...actors.map((actor) => placed(el("i", {}), { x: x(actor) })));
      this.#rows.clear();
    }
    const markOf = ({ number }) => (harms?.includes(number) ? "harm" : guards?.includes(number) ? "guard" : "");
    const whose = ({ user }) => (users?.length > 1 ? users.find(({ id }) => id === user)?.name : undefined);
    const key = (entry) => `${entry.number} ${entry.at} ${markOf(entry)}`; // numbers start again with each stack
    const rows = () => {
      const known = this.#rows;
      this.#rows = new Map(journal.map((entry) => [key(entry), known.get(key(entry)) ?? fadeIn(row(entry, markOf(entry), whose(entry), x))]));
      return [...this.#rows.values()];
    };
    if (draw($(".entries", this.node), [actors, journal.map(key)], rows)) this.#showEnd();
  }

  // showEnd scrolls down as far as it can. The last harm stays in sight even so: the style sheet pins it to the top.
  #showEnd() {
    const entries = $(".entries", this.node);
    entries.scrollTop = entries.scrollHeight;
  }
}

// A narrow lane hides what is in a span.
const name = (actor) => ({ registration: ["reg", el("span", {}, "istration")], "bonus-2": ["b", el("span", {}, "onus"), "-2"] })[actor] ?? [actor];

const labels = { harm: "✗ the harm", guard: "the guard" };

function row(entry, mark, whose, x) {
  const tag = mark && el("mark", {}, labels[mark], mark === "harm" && whose && ` to ${whose}`);
  const from = x(entry.from);
  if (entry.to) {
    const to = x(entry.to);
    const label = el("p", {}, el("span", { class: "spoken" }, `${entry.from} to ${entry.to}: `), tag, entry.text);
    const arrow = el("li", { class: `arrow ${entry.kind} ${mark} ${to < from ? "back" : ""}` }, label, el("i", {}));
    return placed(arrow, { x: (from + to) / 2, left: Math.min(from, to), width: Math.abs(from - to) });
  }
  const kind = ["fired", "killed", "exited"].includes(entry.kind) ? "fault" : entry.kind;
  const note = el("div", {}, tag, el("b", {}, `${kind === "fault" ? "⚠ " : ""}${entry.from}: `), entry.text,
    entry.table && table("", entry.table.columns, entry.table.rows ?? []));
  return placed(el("li", { class: `note ${kind} ${mark}` }, el("i", {}), note), { x: from });
}

// placed hands positions, in percent of the lane's width, to the style sheet.
function placed(node, percents) {
  for (const [name, value] of Object.entries(percents)) node.style.setProperty(`--${name}`, `${value}cqw`);
  return node;
}

function fadeIn(node) {
  if (!matchMedia("(prefers-reduced-motion)").matches) node.animate({ opacity: [0, 1] }, 250);
  return node;
}
