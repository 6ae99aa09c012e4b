import { count, el, sentence } from "./dom.js";

// The page words nothing here. The lab's teller has done that, as it does for a terminal.

const labels = { guard: "the guard", harm: "✗ the harm" };

// story draws a column for each consumer, and a row for each step. label may turn a step's number into a link.
export function story({ before, story: steps }, label = (number) => number) {
  if (!steps) return [];
  const consumers = [...new Set(steps.map((step) => step.consumer))].sort();
  const cell = (step, name) => (name === step.consumer ? el("td", { class: step.mark ?? "" }, withSQL(step)) : el("td", {}));
  return [
    before && el("p", { class: "before" }, el("b", {}, "Before: "), before.join(" ")),
    el("table", { class: "story" },
      el("tr", {}, el("th", {}), ...consumers.map((name) => el("th", {}, `consumer ${name}`))),
      ...steps.map((step) => el("tr", { "data-row": step.number }, el("td", {}, label(step.number)), ...consumers.map((name) => cell(step, name))))),
  ];
}

export const words = (step) => [step.text, step.result && el("b", {}, ` → ${step.result}`)];

function withSQL(step) {
  const place = step.file && `${step.file.split("/").pop()}:${step.line}`;
  const tag = labels[step.mark] && el("mark", {}, labels[step.mark]);
  if (!step.sql) return el("div", {}, tag, ...words(step), place && step.mark === "harm" && el("small", {}, place));
  return el("details", {}, el("summary", { title: place ?? "" }, el("small", {}, "SQL"), tag, ...words(step)),
    el("pre", {}, place && el("span", { class: "file" }, `${place}\n`), el("span", { class: "sql" }, step.sql.join("\n\n"))));
}

// report draws what the judge has found. holds says what a handler that passes has done in every schedule.
export function report(found, holds, label) {
  const headline = found.passed
    ? `✓ ${holds} in all ${count(found.schedules, "schedule")} that the explorer has tried.`
    : `✗ ${found.check ? `${sentence(found.check)}. ` : ""}${found.problem.replaceAll("\n", ". ").replaceAll("..", ".")}`;
  return [
    el("p", { class: `found ${found.passed ? "right" : "wrong"}` }, headline, found.why && el("span", { class: "why" }, found.why)),
    ...story(found, label),
    ...(found.caveats ?? []).map((caveat) => el("p", { class: "caveat" }, caveat)),
    found.prints && el("figure", {}, el("figcaption", {}, "Your handler printed"), el("pre", {}, found.prints.join("\n"))),
  ];
}

// searched draws a search that may still be under way.
export const searched = ({ value, error }, label) =>
  (value ? report(value, "Ann ends with 50", label) : [el("p", {}, error ?? "The explorer is trying schedules…")]);
