import { el } from "./dom.js";

// story draws a schedule of the explorer: a column for each consumer, and a row for each step. label may turn a step's number into a link.
export function story(steps, label = (number) => number) {
  const shown = steps.filter((step) => !step.ledger || step.fault || step.waits_for || step.kind !== "sql");
  const consumers = [...new Set(shown.map((step) => step.consumer))].sort();
  return el("table", { class: "story" },
    el("tr", {}, el("th", {}), ...consumers.map((name) => el("th", {}, `consumer ${name}`))),
    ...shown.map((step) => el("tr", { "data-row": step.number }, el("td", {}, label(step.number)), ...consumers.map((name) =>
      (name === step.consumer ? el("td", { class: step.fault && step.fault !== "switch" ? "fault" : "" }, ...tell(step)) : el("td", {}))))));
}

const shorten = (text) => text.replace(/\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{8}([0-9a-f]{4})\b/g, "…$2").replace(/(INSERT INTO \S+) \([\w, ]+\)/i, "$1");

const results = {
  crash: "it restarts, with no memory",
  error: "FAILS: the connection breaks",
  "lost-reply": "SUCCEEDS, but the connection breaks and it reports an error",
};

export function tell(step, withPlace = true) {
  let said = step.resumed ? "has the lock, and goes on" : shorten(step.text);
  if (step.fault === "crash") said = `CRASHES before ${step.kind === "ack" ? "the ack" : said}`;
  const result = step.waits_for ? `WAITS for a lock that ${step.waits_for} holds` : results[step.fault] ?? step.result;
  const place = withPlace && step.file && !step.ledger && `${step.file.split("/").pop()}:${step.line}`;
  return [place && el("small", {}, place), el("span", { class: "said", title: step.text }, said), result && el("b", {}, ` → ${shorten(result)}`)];
}
