import { address, view } from "./address.js";
import { $, count, draw, el, keepingFocus, listing, openDialog, sentence, table, write } from "./dom.js";
import { ask, pause, recording } from "./server.js";
import { constant } from "./state.js";
import { searched, story, words } from "./story.js";

// The game is its level and its moves. Both are in the address, as in #game=ack-first&moves=ad-as-ac.

const consumers = ["A", "B"];
let levels, level, moves;
let turn = Promise.resolve(); // moves are made one after another
let visit = 0; // rises when the address changes, which ends a replay

const link = (name, made = []) => `#game=${name}${made.length ? `&moves=${made.join("-")}` : ""}`;

function inTurn(work) {
  turn = turn.then(async () => {
    $("#game").ariaBusy = true;
    await work().then(() => write($("#game-notice"), ""), (error) => write($("#game-notice"), sentence(error.message)));
    $("#game").ariaBusy = false;
    dispatchEvent(new Event("news"));
  });
}

// openGame shows the game if the address names one, and replays its moves.
export function openGame() {
  const linked = address();
  const mine = ++visit;
  if (view() !== "game") return;
  inTurn(async () => {
    levels ??= await ask("game");
    const name = linked.get("game").trim().toLowerCase();
    level = levels.find((l) => l.name === name) ?? levels[0];
    showLevel();
    const wanted = linked.get("moves")?.split("-").filter(Boolean) ?? [];
    await play([]);
    if (name && name !== level.name) throw new Error(`There is no level “${name}”, so this is the first.`);
    for (let made = 1; made <= wanted.length && visit === mine; made++) {
      await Promise.all([play(wanted.slice(0, made)), made < wanted.length && pause(700)]);
    }
  });
}

async function play(made) {
  const board = await ask("game/play", { level: level.name, moves: made.join("-") });
  moves = made;
  keepingFocus(() => showBoard(board));
}

// move changes the moves. A click on a button that has meanwhile been disabled does nothing.
const move = (button, change) => () => inTurn(async () => {
  if (button.ariaDisabled === "true") return;
  await play(change());
  visit++;
  history.replaceState(null, "", link(level.name, moves));
});

function showLevel() {
  $("#levels").replaceChildren(...levels.map((l, i) =>
    el("a", { href: link(l.name), ...(l === level && { "aria-current": "page" }) }, `${i + 1} ${l.title}`)));
  write($("#brief"), level.brief);
  $("#consumers").replaceChildren(...consumers.map((name) => {
    const node = $("#consumer").content.firstElementChild.cloneNode(true);
    node.dataset.consumer = name;
    $("h2", node).textContent = `Consumer ${name}`;
    $("pre", node).replaceWith(listing(level.code));
    for (const button of node.querySelectorAll("button")) {
      button.onclick = move(button, () => [...moves, name.toLowerCase() + button.dataset.action[0]]);
    }
    return node;
  }));
}

function showBoard(board) {
  for (const name of consumers) showConsumer($(`[data-consumer="${name}"]`), name, board);
  $("#tables").replaceChildren(...board.tables.map((t) => table(t.name, t.columns, t.rows.map((row) => row.split(", ")))));
  write($("#score strong"), String(board.balance));
  $("#score").dataset.mark = board.won ? "wrong" : "";
  const next = levels[levels.indexOf(level) + 1];
  draw($("#result"), [level.name, moves], () => (board.won
    ? [el("b", {}, `You win: Ann has ${board.balance}. `), level.lesson, " ", replayLink(), " ", next && el("a", { href: link(next.name) }, "Next level")]
    : [(board.waiting ? "The message is on the bus. Deliver it to a consumer."
      : board.settled ? "The message is acked, and Ann has 50. Redeliver it, or start again." : "Step runs the marked line. The tables show only what is committed.")]));
  $("#undo").ariaDisabled = $("#restart").ariaDisabled = moves.length === 0;
  if (!recording) draw($("#so-far"), [level.name, moves], () => [board.why && el("p", { class: "found wrong" }, board.why), ...story(board)]);
}

// A click on it changes no address, since the game is there already.
function replayLink() {
  const a = el("a", { href: link(level.name, moves), id: "win" }, "This link replays your win.");
  a.onclick = ({ ctrlKey, metaKey, shiftKey }) => void (ctrlKey || metaKey || shiftKey || openGame());
  return a;
}

function showConsumer(node, name, board) {
  const next = board.next[name];
  const offered = board.moves.filter((m) => m.consumer === name).map((m) => m.action);
  const deliver = $("button", node);
  deliver.dataset.action = board.waiting ? "deliver" : "redeliver";
  write(deliver, board.waiting ? "Deliver" : "Redeliver");
  for (const button of node.querySelectorAll("button")) button.ariaDisabled = board.won || !offered.includes(button.dataset.action);
  for (const line of node.querySelectorAll("[data-line]")) {
    line.ariaCurrent = Boolean(next) && (next.kind === "ack" ? line.textContent.includes("Ack()") : Number(line.dataset.line) === next.line);
  }
  const last = board.last[name];
  $(".last", node).replaceChildren(...(last ? [el("i", {}, "Last step: "), ...words(last)] : ["has no message"]).filter(Boolean));
}

const search = () => constant("game/search", { level: level.name });

// showGame adds what the explorer has found to the last level or, in a recording, to each.
export function showGame() {
  if (!level) return;
  if (recording) draw($("#so-far"), [level.name, search()], () => searched(search()));
  write($("#searched"), level === levels.at(-1) ? whyNobodyWins(search()) : "");
}

function whyNobodyWins({ value, error }) {
  if (!value) return error ?? "The explorer is trying this level…";
  return value.passed ? `The explorer tried ${count(value.schedules, "schedule")}, and none beats this handler. ${level.lesson}` : value.problem;
}

$("#undo").onclick = move($("#undo"), () => moves.slice(0, -1));
$("#restart").onclick = move($("#restart"), () => []);
$("#give-up").onclick = () => openDialog(`The explorer plays “${level.title}”`, searched, search);
