import { $, draw, el } from "./dom.js";

const designs = {
  command: ["“give this user 50”", "no guard"],
  "command-dedup": ["“give this user 50”", "receipt"],
  "event-naive": ["“this user registered”", "no guard"],
  event: ["“this user registered”", "business key"],
};

// A Lane shows one stack. Messages move in the order in which they were
// observed, slowed down enough to be seen.
export class Lane {
  node = $("#lane").content.firstElementChild.cloneNode(true);
  moving = false;
  #queue = [];
  #seen;
  #latest;

  constructor(data, explain) {
    const [message, guard] = designs[data.variant];
    this.node.dataset.lane = data.label;
    $("h2", this.node).textContent = data.label;
    $(".message", this.node).textContent = message;
    $(".guard", this.node).textContent = data.label === data.variant ? guard : "";
    $(".balance", this.node).onclick = explain;
    this.#seen = Math.max(0, ...data.journal.map((entry) => entry.number));
  }

  update(data, judgement) {
    this.#latest = [data, judgement];
    this.#queue.push(...data.journal.filter((entry) => entry.number > this.#seen));
    this.#seen = Math.max(this.#seen, ...data.journal.map((entry) => entry.number));
    if (!this.moving) this.#move();
  }

  async #move() {
    this.moving = true;
    let previous;
    while (this.#queue.length) {
      const entry = this.#queue.shift();
      const caption = $(".caption", this.node);
      const furtherDecision = entry.kind === "decided" && previous?.kind === "decided";
      previous = entry;
      if (furtherDecision) continue;
      if (entry.kind !== "acked") {
        caption.textContent = `${entry.from}${entry.to ? ` → ${entry.to}` : ""}: ${entry.text}`;
        caption.classList.toggle("fault", ["fired", "killed"].includes(entry.kind));
      }
      if (!document.hidden && this.node.isConnected) await this.#animate(entry, 520 / (1 + this.#queue.length / 8));
    }
    this.moving = false;
    this.#show(...this.#latest);
  }

  async #animate(entry, duration) {
    if (matchMedia("(prefers-reduced-motion)").matches) return;
    const place = (actor) => $(`[data-node="${actor?.split("-")[0]}"]`, this.node);
    const [from, to] = [place(entry.from), place(entry.to)];
    if (from && to) {
      const token = el("div", { class: `token ${entry.kind}` }, entry.kind === "acked" ? "ack" : `✉ ${entry.text.split(" ").pop()}`);
      const over = (node) => ({ left: `${node.offsetLeft + node.offsetWidth / 2}px` });
      $(".track", this.node).append(token);
      token.animate([over(from), over(to)], { duration, easing: "ease-in-out", fill: "both" });
      setTimeout(() => token.remove(), duration);
    } else {
      (from ?? to)?.animate({ scale: [1, 1.08, 1] }, (duration /= 2));
    }
    await new Promise((resolve) => setTimeout(resolve, duration));
  }

  #show(data, { right, judged, predicted }) {
    const count = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;
    const copies = (name) => data.running.filter((process) => process.startsWith(name)).length;
    const set = (name, text, className) => {
      const node = $(`[data-node="${name}"]`, this.node);
      $("span", node).textContent = text;
      node.dataset.state = className;
    };
    set("registration", ...(copies("registration") ? [count(data.users, "user"), ""] : ["✕ down", "down"]));
    set("outbox", `${data.unsent} unsent`, data.unsent ? "waiting" : "");
    set("bus", `${data.backlog} waiting`, data.backlog ? "waiting" : "");
    set("bonus", ...(copies("bonus") ? [copies("bonus") > 1 ? `${copies("bonus")} processes` : "running", ""] : ["✕ down", "down"]));

    const off = data.total - right;
    let [verdict, mark] = ["balance", ""];
    if (judged && off > 0) [verdict, mark] = [`✗ ${off} too many`, "wrong"];
    else if (judged && off < 0 && data.unsent + data.backlog > 0) verdict = `${-off} on the way`;
    else if (judged && off < 0) [verdict, mark] = [`✗ ${-off} missing`, "wrong"];
    else if (judged && data.users) [verdict, mark] = ["✓ right", "right"];
    const balance = $(".balance", this.node);
    balance.dataset.mark = mark;
    $("strong", balance).textContent = data.total;
    $(".verdict", balance).textContent = verdict;
    $(".hint", balance).textContent = predicted ? `${predicted === mark ? "as you" : "not as you"} predicted · why?` : "why?";
    draw($(".parked", this.node), data.parked, () => data.parked.map((item) => el("li", {}, el("b", {}, "Parked "), item)));
  }
}
