import { address, allLanes, go } from "./address.js";
import { showAttack } from "./attack.js";
import { openCode } from "./details.js";
import { $, el, write } from "./dom.js";
import { Lane } from "./lane.js";
import { showVoting, vote } from "./room.js";
import { showScenario } from "./scenario.js";
import { act, busy, chosenScenario, scenarios, state } from "./state.js";
import { YourLane } from "./yours.js";

// The lanes, and the controls that act on them.

const lanes = new Map([["yours", new YourLane()]]); // by label
let choosing; // the timer of a choice in the menu that is yet to be sent

const isStory = () => Boolean(chosenScenario()?.story);
const shownLanes = () => state.lanes.filter((l) => allLanes() || state.attack.on || l.always_shown);
const withYours = () => state.yours.on && !isStory() && !state.attack.on && !address().has("talk") && state.lanes.length > 0;
const labels = () => [...shownLanes().map((l) => l.label), ...(withYours() ? ["yours"] : [])];

export function showBoard() {
  if ($("#choose").length === 1) listScenarios();
  if (!choosing && !busy() && $("#choose").shows !== state.generation) [$("#choose").value, $("#choose").shows] = [state.scenario, state.generation];
  showLanes();

  const attack = state.attack.on;
  $("#free").hidden = Boolean(chosenScenario() || attack);
  showScenario(!attack && chosenScenario(), labels());
  showVoting($("#scenario .voting"));
  showAttack();
  $("#all-lanes").ariaPressed = allLanes() || attack;
  $("#your-lane").ariaPressed = state.yours.on;
  $("#your-lane").ariaDisabled = isStory();
  $("#all-lanes").ariaDisabled = isStory() || attack;
  showServices([...state.lanes, state.your_lane].filter((l) => l && !l.behind));
}

function showLanes() {
  const scenario = chosenScenario();
  const finished = scenario?.steps.length === state.steps_done;
  const counted = vote()?.kind === "prediction" && !vote().open && state.room.phones > 0;
  const playState = (label) => ({
    final: !scenario || finished, predicted: finished && state.prediction?.[label],
    votes: counted && vote().parts.find((part) => part.name === label),
  });

  for (const label of labels()) if (!lanes.has(label)) lanes.set(label, new Lane(label));
  const nodes = labels().map((label) => lanes.get(label).node);
  if (nodes.length !== $("#lanes").children.length || nodes.some((node) => !node.isConnected)) $("#lanes").replaceChildren(...nodes);
  for (const data of shownLanes()) lanes.get(data.label).update(data, playState(data.label));
  lanes.get("yours").show(state.yours, state.your_lane, playState("yours"));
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
$("#choose").onchange = ({ target: { value } }) => {
  clearTimeout(choosing);
  choosing = setTimeout(() => {
    choosing = undefined;
    act(value ? "choose" : "reset", value);
  }, 400);
};
$("#kill").onclick = () => act("kill", $("#point").value);
$("#again").onclick = () => act("choose", state.scenario);
$("#show-handlers").onclick = () => openCode(labels);
$("#all-lanes").onclick = ({ target }) => target.ariaDisabled !== "true" && go({ lanes: allLanes() ? null : "all" });
$("#your-lane").onclick = () => !isStory() && act("yours", state.yours.on ? "off" : "on");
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
