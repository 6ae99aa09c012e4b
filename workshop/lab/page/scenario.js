import { link } from "./address.js";
import { $, draw, el, write } from "./dom.js";
import { recording } from "./server.js";
import { act, clickUnderWay, state } from "./state.js";

$("#prediction").onchange = ({ target }) => act("predict", target.value, target.name);

export function showScenario(scenario, labels) {
  $("#scenario").hidden = !scenario;
  if (!scenario) return;
  const done = state.steps_done;
  const finished = done === scenario.steps.length;
  write($("#summary"), scenario.summary);
  const said = (step, i) => (recording ? el("a", { href: link({ step: i + 1 }) }, step.say) : step.say);
  draw($("#steps"), [scenario.name, done, location.hash], () =>
    scenario.steps.map((step, i) => el("li", i === done ? { "aria-current": "step" } : { class: i < done ? "done" : "" }, said(step, i))));

  showPrediction(scenario.question, labels);
  write($("#lesson"), finished ? scenario.lesson : "");
  // No button ever moves or hides, so a second click cannot land on another.
  for (const button of [$("#step"), $("#play")]) button.setAttribute("aria-disabled", finished);
}

// The question stays until its answer is there. With phones in the room, they have the choices.
function showPrediction({ ask, choices }, labels) {
  const choice = (name, { name: value, text }) => el("label", {}, el("input", { type: "radio", name, value }), text);
  const group = (label) => el("div", { role: "radiogroup", "aria-label": label }, labels.length > 1 && el("b", {}, label), ...choices.map((c) => choice(label, c)));
  const asked = state.steps_done === 0 && !(state.room?.phones > 0) ? labels : [];
  draw($("#prediction"), [ask, asked, state.steps_done > 0], () => [el("h2", {}, state.steps_done > 0 ? ask : `Predict: ${ask}`), ...asked.map(group)]);
  if (clickUnderWay()) return;
  for (const input of $("#prediction").elements) input.checked = state.prediction?.[input.name] === input.value;
}
