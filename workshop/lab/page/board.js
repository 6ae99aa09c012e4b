import { allLanes, go } from "./address.js";
import { showAttack } from "./attack.js";
import { showCode } from "./details.js";
import { $, el, write } from "./dom.js";
import { Lane } from "./lane.js";
import { showVoting } from "./room.js";
import { showScenario } from "./scenario.js";
import { act, chosenScenario, scenarios, state, voteOn } from "./state.js";
import { YourLane } from "./yours.js";

// The lanes, and the controls that act on them.

const lanes = new Map(); // by label
const yourLane = new YourLane(() => act("search"));
let labels = []; // of the lanes that are shown
let playing;

export function showBoard() {
  if ($("#choose").length === 1) listScenarios();
  const scenario = chosenScenario();
  const story = Boolean(scenario?.story);
  const finished = scenario?.steps.length === state.steps_done;
  const attack = voteOn("attack"), predictions = voteOn("prediction", state.scenario);
  const playState = (label) => ({
    story, final: !scenario || finished, predicted: finished && state.prediction?.[label],
    votes: predictions?.open === false && state.room.phones > 0 && predictions.parts.find((part) => part.name === label),
  });
  const play = `${state.generation} ${state.scenario}`;
  if (playing !== play) {
    [playing, $("#choose").value] = [play, state.scenario];
    $("#details").close(); // it was about the old lanes
  }

  const shown = state.lanes.filter((l) => allLanes() || attack || story || ["command", "event"].includes(l.label));
  for (const { label } of shown) if (!lanes.has(label)) lanes.set(label, new Lane(label));
  const withYours = state.yours.on && !story && shown.length > 0;
  const nodes = [...shown.map((l) => lanes.get(l.label).node), ...(withYours ? [yourLane.node] : [])];
  if (nodes.length !== $("#lanes").children.length || nodes.some((node) => !node.isConnected)) $("#lanes").replaceChildren(...nodes);
  for (const data of shown) lanes.get(data.label).update(data, playState(data.label));
  yourLane.show(state.yours, state.your_lane, playState("yours"));
  labels = nodes.map((node) => node.dataset.lane);

  $("#free").hidden = Boolean(scenario || attack);
  showScenario(!attack && scenario, state, labels);
  showVoting($("#scenario .voting"), predictions, () => act("predict"));
  $("#scenario .voting").hidden ||= state.steps_done > 0;
  showAttack(attack);
  $("#show-handlers").disabled = labels.length === 0;
  $("#all-lanes").ariaPressed = allLanes() || Boolean(attack);
  $("#your-lane").ariaPressed = state.yours.on;
  $("#your-lane").disabled = story;
  $("#all-lanes").disabled = story || Boolean(attack);
  showServices([...state.lanes, state.your_lane].filter((l) => l && !l.behind));
}

function showServices(stacks) {
  for (const button of document.querySelectorAll("[data-service]")) {
    const down = stacks.some((l) => !l.running.includes(button.dataset.service));
    button.dataset.next = down ? "start" : "stop";
    write(button, `${down ? "Start" : "Stop"} ${button.dataset.service}`);
    button.classList.toggle("primary", down);
  }
}

function listScenarios() {
  for (const [label, story] of [["Scenarios", false], ["Stories", true]]) {
    $("#choose").append(el("optgroup", { label }, ...scenarios.filter((s) => Boolean(s.story) === story).map((s) => el("option", {}, s.name))));
  }
}

for (const button of document.querySelectorAll("[data-action]")) {
  // In front of a room, a double click on Step must not give the end away.
  button.onclick = ({ detail }) => button.ariaDisabled !== "true" && !(state?.room && detail > 1 && button.id === "step") && act(button.dataset.action);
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
$("#all-lanes").onclick = () => {
  go({ lanes: allLanes() ? null : "all" });
  if (state.room) act("show-lanes");
};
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
