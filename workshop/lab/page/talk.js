import { address, go, toView, view } from "./address.js";
import { $, write } from "./dom.js";
import { showAnswer } from "./question.js";
import { vote } from "./room.js";
import { act, busy, chosenScenario, state } from "./state.js";
import { stops } from "./stops.js";

// The presenter's path, as in #talk=4. What a key does follows from the lab's state, so a mouse click or a reload in between does no harm.

export const talking = () => address().has("talk");

// place is the index of the present stop.
export const place = () => (stops[address().get("talk") - 1] ? address().get("talk") - 1 : 0);

const viewOf = (stop) => (stop.slide ? "slide" : stop.question ? "question" : "lab");

let entering = false; // the lab has been told of a stop, and its state may still be that of the last one

async function enter(index) {
  const stop = stops[index];
  entering = true;
  go({ talk: index + 1, lanes: stop.allLanes ? "all" : null, ...toView(viewOf(stop), stop.question) });
  if (stop.scenario) await act("choose", stop.scenario);
  if (stop.clicks) {
    const done = !busy() && !state.scenario && !state.attack.on && (state.clicks ?? []);
    const fits = done && done.every((click, i) => click === stop.clicks[i]);
    for (const click of fits ? stop.clicks.slice(done.length) : ["reset", ...stop.clicks]) await act(click);
  }
}

// next is what the forward key does now: its name, and the function that does it.
function next() {
  const index = place(), stop = stops[index];
  if (view() === "room") return ["Return to this stop", () => go({ room: null })];
  if (stop.scenario && (stop.scenario !== state.scenario || state.attack.on)) return ["Start this stop", () => enter(index)];
  if (view() !== viewOf(stop)) return ["Return to this stop", () => go(toView(viewOf(stop), stop.question))];
  if (state.room?.phones > 0 && vote()?.open) return ["Close the vote", () => act("close-vote")];
  if (stop.question && !address().has("answer")) return ["Show the answer", showAnswer];
  const step = stop.scenario && chosenScenario().steps[state.steps_done];
  if (step) return [`Play the step: ${step.say}`, () => act("step")];
  return stops[index + 1] ? [`Go on to “${stops[index + 1].title}”`, () => enter(index + 1)] : ["Nothing: this is the end", () => {}];
}

const moves = {
  // A second press while the lab is at work would close a vote that nobody has seen.
  forward: () => !busy() && next()[1](),
  back() {
    const stop = stops[place()];
    const played = stop.scenario === state.scenario && (state.steps_done > 0 || busy());
    const begun = !entering && (played || address().has("answer") || vote()?.open === false);
    if (begun && vote() && !vote().locked) return act("open-vote");
    return enter(begun ? place() : Math.max(0, place() - 1));
  },
  blank: () => document.body.classList.toggle("blank"),
};

function move(name) {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  if (name !== "blank" && document.body.classList.contains("blank")) return moves.blank();
  if (state) moves[name]();
}

// moveOf names the move for a key. Clickers send Page Down and Page Up, or arrows, and "b" or "." to blank the screen.
export function moveOf(event) {
  const { key, target } = event;
  const typing = target.closest?.("input, select, textarea") && !key.startsWith("Page");
  if (typing || event.altKey || event.ctrlKey || event.metaKey || event.repeat) return undefined;
  const name = {
    PageDown: "forward", ArrowRight: "forward", ArrowDown: "forward", " ": "forward",
    PageUp: "back", ArrowLeft: "back", ArrowUp: "back", b: "blank", B: "blank", ".": "blank",
  }[key];
  if (name) event.preventDefault();
  return name;
}

export function showTalk() {
  entering &&= busy();
  $("#talk").hidden = !talking();
  document.body.classList.toggle("talking", talking());
  if (!talking()) return document.body.classList.remove("blank");
  write($("#talk-title"), stops[place()].title);
  write($("#talk-place"), `${place() + 1}/${stops.length}`);
}

addEventListener("keydown", (event) => {
  const name = talking() && moveOf(event);
  if (name) move(name);
});
$("#talk-back").onclick = () => move("back");
$("#talk-forward").onclick = () => move("forward");
$("#open-notes").onclick = () => open("#notes", "notes", "popup,width=760,height=640");
$("#end-talk").onclick = () => go({ talk: null, ...toView("lab") });

// The notes window asks where the talk is, and may move it. Only a window that this page opened is heard.
addEventListener("message", ({ source, data }) => {
  if (source?.opener !== window || !state) return;
  if (talking() && Object.hasOwn(moves, data.move)) move(data.move);
  if (stops[data.jump]) enter(data.jump);
  const says = !talking() ? "Nothing. Click a stop to go on with the talk" : busy() ? "Nothing, until the lab is done" : next()[0];
  source.postMessage({ place: place(), next: says }, "*");
});
