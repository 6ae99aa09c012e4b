import { $, count, draw, el, sentence, write } from "./dom.js";
import { exerciseCommand } from "./room.js";
import { ask } from "./server.js";

// Who has passed each exercise, and who is stuck on what.

let all;

export async function refreshProgress() {
  all = (await ask("room/progress")).map((p) => ({ ...p, minutes: Math.floor((Date.now() - Date.parse(p.since)) / 60_000) }));
}

export function showProgress() {
  if (!all) return;
  write($("#exercise-command"), exerciseCommand());
  draw($("#reports"), all, () => (all.length
    ? [...Map.groupBy(all, (p) => p.exercise)].sort(([a], [b]) => a - b).map(exercise)
    : [el("p", {}, "Nobody has reported yet.")]));
}

function exercise([number, reports]) {
  const passed = reports.filter((p) => p.passed), stuck = reports.filter((p) => !p.passed);
  const mistakes = [...Map.groupBy(stuck, (p) => `${p.mistake}\n${p.check}`).values()].sort((a, b) => b.length - a.length);
  return el("figure", { "data-exercise": number },
    el("figcaption", {}, `Exercise ${number}: ${passed.length} passed, ${stuck.length} not yet`),
    el("table", {},
      ...mistakes.map((group) => el("tr", { class: "stuck" },
        el("td", {}, el("b", {}, `✗ ${sentence(group[0].mistake)}`), group[0].check && el("p", {}, `when ${group[0].check}`)),
        people(group, (p) => ` ${count(p.runs, "run")}${p.minutes ? `, here for ${p.minutes} min` : ""}`))),
      passed.length > 0 && el("tr", { class: "passed" }, el("td", {}, el("b", {}, "✓ Passed")), people(passed, () => ""))));
}

// A nickname is in a <bdi>, so that one written from right to left cannot turn its neighbours round.
const people = (group, note) => el("td", {}, el("ul", {}, ...group.map((p) => el("li", {}, el("bdi", {}, p.nickname), el("small", {}, note(p))))));
