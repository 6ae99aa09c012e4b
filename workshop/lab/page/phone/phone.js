import { $, draw, el, sentence, write } from "../dom.js";
import { bar, scoreboard } from "../tally.js";

// A participant's page. The room keeps each answer under this browser's cookie, so the page can be reloaded at any time.

let screen; // the latest that the room has sent
const unsent = new Map(); // answers that the room has yet to confirm, by vote and part
let sending = false;
let waiting; // ends the request that waits for news

const pause = () => new Promise((resolve) => setTimeout(resolve, 1000));
const complain = (problem) => write($("#trouble"), sentence(problem));
const silence = "the room does not answer. Are you on the teacher's network?";

// call's error has a status if the room refused, and none if it could not be reached.
async function call(path, body, control = new AbortController()) {
  const timer = setTimeout(() => control.abort(), body ? 5000 : 25_000);
  try {
    const response = await fetch(`/room/${path}`, { ...(body && { method: "POST", body: JSON.stringify(body) }), signal: control.signal });
    const answer = await response.json();
    if (!response.ok) throw Object.assign(new Error(answer.detail), { status: response.status });
    return answer;
  } finally {
    clearTimeout(timer);
  }
}

// follow shows each new screen, until the room does not know this phone. It returns whether the room ever did.
async function follow() {
  for (let fresh = true; ;) {
    try {
      show(await call(`screen?has=${fresh ? "" : screen.version}`, undefined, (waiting = new AbortController())));
      write($("#offline"), "");
      fresh = false;
    } catch (error) {
      if (error.status === 401) break;
      fresh = true;
      if (waiting.signal.reason === "awake") continue;
      write($("#offline"), sentence(`${error.status ? `${error.message}.` : silence} Trying again…`));
      await pause();
    }
  }
  const hadJoined = Boolean(screen);
  screen = undefined;
  for (const node of [$("#screen"), $("#status"), $("#offline")]) write(node, "");
  return hadJoined;
}

// After a sleep, the request that was waiting may be dead without knowing it.
for (const event of ["visibilitychange", "online"]) addEventListener(event, () => !document.hidden && waiting?.abort("awake"), true);

async function choose(vote, part, choice) {
  unsent.set(`${vote.number} ${part.name}`, { vote: vote.number, part: part.name, choice: choice.name });
  complain("");
  show(screen);
  if (sending) return;
  for (sending = true; unsent.size > 0;) {
    const [[key, answer]] = unsent;
    try {
      screen = latest(await call("vote", answer));
    } catch (error) {
      if (!error.status || error.status === 429) {
        await pause();
        continue;
      }
      complain(error.message);
    }
    if (unsent.get(key) === answer) unsent.delete(key);
    show(screen);
  }
  sending = false;
}

const latest = (received) => (screen?.version > received.version ? screen : received);

function show(received) {
  if (!received) return;
  const before = screen?.vote;
  screen = latest(received);
  const { vote, score } = screen;
  if (before?.number !== vote?.number) complain("");
  if (before?.number !== vote?.number || Boolean(before?.result) !== Boolean(vote?.result)) scrollTo(0, 0);
  const fired = vote?.parts[0].choices.find((choice) => choice.name === vote.result?.choices.fault);
  const pending = [...unsent.values()].filter((a) => vote?.open && a.vote === vote.number);
  const mine = { ...screen.answers, ...Object.fromEntries(pending.map((a) => [a.part, a.choice])) };
  $("#screen").className = vote?.kind ?? "";
  draw($("#screen"), [vote, score, !vote?.open && mine], () => (vote ? [
    el("h2", {}, fired?.text ?? vote.title),
    vote.open && vote.steps && el("ol", {}, ...vote.steps.map((step) => el("li", {}, step))),
    vote.ask && el("b", {}, vote.ask),
    fired && score && scoreboard(score),
    ...vote.parts.map((part) => section(vote, part, mine[part.name])),
    vote.open && el("small", {}, "You can change your mind until the vote closes."),
    vote.result && el("p", { id: "lesson" }, vote.result.lesson),
  ] : [el("h2", {}, "You are in."), el("p", {}, "Watch the projector. The next vote will show here.")]));
  for (const button of document.querySelectorAll("button[data-part]")) button.ariaPressed = mine[button.dataset.part] === button.dataset.choice;
  write($("#status"), pending.length ? "Sending…" : status(vote, mine));
}

function status(vote, mine) {
  if (!vote || vote.result) return "";
  if (!vote.open) return "The vote is closed";
  const missing = vote.parts.filter((part) => !mine[part.name]).length;
  if (missing === 0) return "✓ Counted";
  return missing < vote.parts.length ? `${missing} more to go` : "";
}

function section(vote, part, mine) {
  const label = (choice) => ({
    prediction: [choice.text], question: [el("b", {}, `${choice.name} `), choice.text], attack: [el("b", {}, choice.name), el("small", {}, choice.text)],
  })[vote.kind];
  const button = (choice) => {
    const node = el("button", { "data-part": part.name, "data-choice": choice.name }, ...label(choice));
    node.onclick = () => choose(vote, part, choice);
    return node;
  };
  const came = vote.result?.choices[part.name];
  const counted = (choice) => bar(part, choice, { "data-true": choice.name === came }, ...label(choice), choice.name === mine && el("small", {}, "your answer"));
  return el("section", { "data-lane": part.name },
    vote.parts.length > 1 && el("h3", {}, part.name, " ", el("small", {}, part.note)),
    ...part.choices.map(vote.open ? button : counted),
    came && vote.kind !== "attack" && outcome(vote, part, mine, came));
}

function outcome(vote, part, mine, came) {
  return el("p", { class: `found ${!mine ? "" : mine === came ? "right" : "wrong"}` }, vote.result.says[part.name], mine && (mine === came ? "\n✓ As you said." : "\n✗ Not as you said."));
}

// join returns once the room has taken a code: the one in the link, or else one that is typed.
async function join(code) {
  for (;; code = "") {
    $("#join").hidden = Boolean(code);
    code ||= await new Promise((resolve) => ($("#join").onsubmit = (event) => (event.preventDefault(), resolve($("#code").value))));
    try {
      await call("join", { code });
      $("#join").hidden = true;
      $("#code").value = "";
      complain("");
      return;
    } catch (error) {
      complain(error.status ? error.message : silence);
      $("#code").value ||= error.status === 403 ? "" : code;
    }
  }
}

for (let first = true; ; first = false) {
  const hadJoined = await follow(); // for a new phone it returns at once
  if (hadJoined) complain("the lab has been started again, and has a new code");
  else if (!first) complain("this browser keeps no cookie, which the room needs to count you once; allow cookies");
  await join(first && !hadJoined ? location.pathname.replace(/%20|\//g, "").slice(0, 20) : "");
}
