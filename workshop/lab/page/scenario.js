import { $, draw, el } from "./dom.js";

export const prediction = () => Object.fromEntries(new FormData($("#prediction")));

export function showScenario(scenario, state, lanes) {
  $("#scenario").hidden = !scenario;
  if (!scenario) return;
  const done = state.steps_done;
  const finished = done === scenario.steps.length;
  $("#summary").textContent = scenario.summary;
  draw($("#steps"), [scenario.name, done], () =>
    scenario.steps.map((step, i) => el("li", i === done ? { "aria-current": "step" } : { class: i < done ? "done" : "" }, step.say)));

  const choice = (name, value) => el("label", {}, el("input", { type: "radio", name, value }), value);
  $("#prediction").hidden = done > 0;
  draw($("#prediction"), [state.generation, lanes.map((lane) => lane.label)], () => [
    el("h2", {}, `Predict: the right total is ${scenario.users * 50 + scenario.extra}. Each lane will be…`),
    ...lanes.map(({ label }) =>
      el("div", { role: "radiogroup", "aria-label": label }, el("b", {}, label), choice(label, "right"), choice(label, "wrong"))),
  ]);
  $("#lesson").textContent = finished ? scenario.lesson : "";
  $("#step").hidden = $("#play").hidden = finished;
  $("#again").hidden = done === 0;
}
