import { $, ask, draw, el } from "./dom.js";
import { diagram } from "./diagram.js";
import { showHandlers, showWhy } from "./details.js";
import { Lane } from "./lane.js";
import { prediction, showScenario } from "./scenario.js";

const scenarios = await ask("scenarios");
const lanes = new Map();
let state;
let generation;
let trouble = ""; // with the last click
let allLanes = sessionStorage.getItem("all-lanes") === "true";

async function act(action, argument = "") {
  document.body.dataset.busy = true;
  try {
    await ask("do", { action, argument, prediction: prediction() });
    trouble = "";
  } catch (error) {
    trouble = error.message;
  }
}

function render() {
  const scenario = scenarios.find((s) => s.name === state.scenario);
  const finished = scenario?.steps.length === state.steps_done;
  const shown = state.lanes.filter((l) => allLanes || scenario?.story || ["command", "event"].includes(l.label));
  if (generation !== state.generation) {
    generation = state.generation;
    lanes.clear();
    $("#choose").value = state.scenario;
  }
  for (const data of state.lanes) {
    if (!lanes.has(data.label)) lanes.set(data.label, new Lane(data, () => showWhy(data.label)));
    const right = finished ? scenario.users * 50 + scenario.extra : data.users * 50;
    lanes.get(data.label).update(data, { right, judged: !scenario || finished, predicted: finished && state.prediction?.[data.label] });
  }
  draw($("#lanes"), [generation, shown.map((l) => l.label)], () => shown.map((l) => lanes.get(l.label).node));
  draw($("#diagrams"), shown.map((l) => [l.label, l.journal]), () => shown.filter((l) => l.journal.length).map(diagram));
  $("#free").hidden = Boolean(scenario);
  showScenario(scenario, state, shown);
  $("#all-lanes").setAttribute("aria-pressed", allLanes);
  $("#all-lanes").hidden = Boolean(scenario?.story);

  const down = ["registration", "bonus"].filter((name) => state.lanes.some((l) => !l.running.includes(name)));
  for (const button of document.querySelectorAll("[data-service]")) {
    const isDown = down.includes(button.dataset.service);
    button.dataset.next = isDown ? "start" : "stop";
    button.textContent = `${isDown ? "Start" : "Stop"} ${button.dataset.service}`;
    button.classList.toggle("primary", isDown);
  }
  const problem = trouble || state.error || (down.length && !state.pending ? `Down: ${down.join(" and ")}.` : "");
  notify(problem || (state.lanes.length ? "" : "Starting fresh processes and databases…"), problem);
  document.body.dataset.busy = state.pending > 0 || [...lanes.values()].some((lane) => lane.moving);
}

function notify(text, alarming) {
  draw($("#notice"), text, () => [text]);
  $("#notice").className = alarming ? "alarm" : "";
}

async function poll() {
  try {
    state = await ask("state");
    render();
  } catch {
    generation = undefined;
    notify("The lab does not answer. Is it still running in your terminal?", true);
  }
  setTimeout(poll, document.hidden ? 2000 : 200);
}

for (const [label, story] of [["Scenarios", false], ["Stories", true]]) {
  const options = scenarios.filter((s) => Boolean(s.story) === story).map((s) => el("option", {}, s.name));
  $("#choose").append(el("optgroup", { label }, ...options));
}
for (const button of document.querySelectorAll("[data-action]")) button.onclick = () => act(button.dataset.action);
for (const button of document.querySelectorAll("[data-service]")) button.onclick = () => act(button.dataset.next, button.dataset.service);
// Arrow keys change a select at each press; only the last choice should start processes.
let choosing;
$("#choose").onchange = ({ target: { value } }) => {
  clearTimeout(choosing);
  choosing = setTimeout(() => act(value ? "choose" : "reset", value), 400);
};
$("#kill").onclick = () => act("kill", $("#point").value);
$("#step").onclick = () => act("step");
$("#play").onclick = () => act("play");
$("#again").onclick = () => act("choose", state.scenario);
$("#show-handlers").onclick = showHandlers;
$("#all-lanes").onclick = () => sessionStorage.setItem("all-lanes", (allLanes = !allLanes));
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
poll();
