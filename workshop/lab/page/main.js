import { $, el, sentence, write } from "./dom.js";
import { showCode } from "./details.js";
import { openGame } from "./game.js";
import { Lane } from "./lane.js";
import { prediction, showScenario } from "./scenario.js";
import { ask, pause } from "./server.js";
import { YourLane } from "./yours.js";

let scenarios, state, playing;
const lanes = new Map(); // by label
const yourLane = new YourLane(() => act("search"));
let labels = []; // of the lanes that are shown
let trouble = ""; // with the last click
let sent = 0, answered = 0; // clicks
let allLanes = sessionStorage.getItem("all-lanes") === "true";

async function act(action, argument = "") {
  document.body.dataset.busy = true;
  sent++;
  trouble = await ask("do", { action, argument, prediction: prediction() }).then(() => "", (error) =>
    (error.cause ? "The lab did not answer your last click, so that click may be lost." : error.message));
  answered++;
}

function render() {
  const scenario = scenarios.find((s) => s.name === state.scenario);
  const story = Boolean(scenario?.story);
  const finished = scenario?.steps.length === state.steps_done;
  const playState = (label) => ({ story, final: !scenario || finished, predicted: finished && state.prediction?.[label] });
  const play = `${state.generation} ${state.scenario}`;
  if (playing !== play) {
    [playing, $("#choose").value] = [play, state.scenario];
    $("#details").close(); // it was about the old lanes
  }

  const shown = state.lanes.filter((l) => allLanes || story || ["command", "event"].includes(l.label));
  for (const { label } of shown) if (!lanes.has(label)) lanes.set(label, new Lane(label));
  const withYours = state.yours.on && !story && shown.length > 0;
  const nodes = [...shown.map((l) => lanes.get(l.label).node), ...(withYours ? [yourLane.node] : [])];
  if (nodes.length !== $("#lanes").children.length || nodes.some((node) => !node.isConnected)) $("#lanes").replaceChildren(...nodes);
  for (const data of shown) lanes.get(data.label).update(data, playState(data.label));
  yourLane.show(state.yours, state.your_lane, playState("yours"));
  labels = nodes.map((node) => node.dataset.lane);

  $("#free").hidden = Boolean(scenario);
  showScenario(scenario, state, labels);
  $("#show-handlers").disabled = labels.length === 0;
  $("#all-lanes").ariaPressed = allLanes;
  $("#your-lane").ariaPressed = state.yours.on;
  $("#all-lanes").disabled = $("#your-lane").disabled = story;
  showServices([...state.lanes, state.your_lane].filter((l) => l && !l.behind));
  notify(trouble || state.error, state.lanes.length ? "" : "Starting fresh processes and databases…");
}

function showServices(stacks) {
  for (const button of document.querySelectorAll("[data-service]")) {
    const down = stacks.some((l) => !l.running.includes(button.dataset.service));
    button.dataset.next = down ? "start" : "stop";
    write(button, `${down ? "Start" : "Stop"} ${button.dataset.service}`);
    button.classList.toggle("primary", down);
  }
}

function notify(problem, otherwise) {
  write($("#notice"), sentence(problem) || otherwise);
  $("#notice").className = problem ? "alarm" : "";
}

async function poll() {
  try {
    const known = answered; // to the state that comes now
    scenarios ??= listScenarios(await ask("scenarios"));
    state = await ask("state", undefined, 5);
    render();
    document.body.dataset.busy = state.pending > 0 || sent > known;
    $("#lanes").classList.remove("stale");
  } catch (error) {
    notify(`${error.message} The figures below may be old. Trying again…`);
    $("#lanes").classList.add("stale");
  }
}

function listScenarios(all) {
  for (const [label, story] of [["Scenarios", false], ["Stories", true]]) {
    $("#choose").append(el("optgroup", { label }, ...all.filter((s) => Boolean(s.story) === story).map((s) => el("option", {}, s.name))));
  }
  return all;
}

for (const button of document.querySelectorAll("[data-action]")) {
  button.onclick = () => button.ariaDisabled !== "true" && act(button.dataset.action);
}
for (const button of document.querySelectorAll("[data-service]")) button.onclick = () => act(button.dataset.next, button.dataset.service);
// Arrow keys change a select at each press; only the last choice should start processes.
let choosing;
$("#choose").onchange = ({ target: { value } }) => {
  clearTimeout(choosing);
  choosing = setTimeout(() => act(value ? "choose" : "reset", value), 400);
};
$("#kill").onclick = () => act("kill", $("#point").value);
$("#again").onclick = () => act("choose", state.scenario);
$("#show-handlers").onclick = () => showCode(labels);
$("#all-lanes").onclick = () => sessionStorage.setItem("all-lanes", (allLanes = !allLanes));
$("#your-lane").onclick = () => act("yours", state.yours.on ? "off" : "on");
$("#compose").onclick = () => {
  $("#own").value ||= JSON.stringify({
    specversion: "1.0", id: "mine-1", source: "/registration", type: "user.registered", schemaversion: 1,
    data: { user_id: crypto.randomUUID() },
  }, null, 2);
  $("#composer").showModal();
};
$("#send").onclick = () => {
  $("#composer").close();
  act("send", $("#own").value);
};

addEventListener("hashchange", openGame);
openGame();
for (;;) {
  if (!$("#lab").hidden) await poll();
  await pause(document.hidden ? 1000 : 200);
}
