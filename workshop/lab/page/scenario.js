import { link } from "./address.js";
import { $, draw, el, write } from "./dom.js";
import { recording } from "./server.js";

let choices = {}; // by lane; they outlive the radio buttons, which are redrawn when lanes are shown or hidden
let generation;

export const prediction = () => choices;

$("#prediction").onchange = ({ target }) => (choices[target.name] = target.value);

export function showScenario(scenario, state, labels) {
  $("#scenario").hidden = !scenario;
  if (generation !== state.generation) [generation, choices] = [state.generation, {}];
  if (!scenario) return;
  const done = state.steps_done;
  const finished = done === scenario.steps.length;
  write($("#summary"), scenario.summary);
  const said = (step, i) => (recording ? el("a", { href: link({ step: i + 1 }) }, step.say) : step.say);
  draw($("#steps"), [scenario.name, done, location.hash], () =>
    scenario.steps.map((step, i) => el("li", i === done ? { "aria-current": "step" } : { class: i < done ? "done" : "" }, said(step, i))));

  const choice = (name, value) => el("label", {}, el("input", { type: "radio", name, value, ...(choices[name] === value && { checked: "" }) }), value);
  const onPhones = state.room?.phones > 0;
  $("#prediction").hidden = done > 0;
  draw($("#prediction"), [generation, labels, onPhones], () => [
    el("h2", {}, `Predict: will ${scenario.users > 1 ? "every" : "the"} user end with the right balance?`),
    ...labels.map((label) => !onPhones && el("div", { role: "radiogroup", "aria-label": label }, el("b", {}, label), choice(label, "right"), choice(label, "wrong"))),
  ]);
  write($("#lesson"), finished ? scenario.lesson : "");
  // No button ever moves or hides, so a second click cannot land on another.
  for (const button of [$("#step"), $("#play")]) button.setAttribute("aria-disabled", finished);
}
