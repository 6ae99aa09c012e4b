import { count, el } from "./dom.js";

// The room's answers and the score look the same on the projector and on a phone.

// bar is a choice of a closed vote, filled as far as its share of the votes.
export function bar(part, choice, attributes, ...label) {
  const all = part.choices.reduce((sum, c) => sum + c.votes, 0);
  const node = el("div", { class: "bar", "data-choice": choice.name, ...attributes }, el("span", {}, ...label), el("b", { title: count(choice.votes, "vote") }, choice.votes));
  node.style.setProperty("--share", `${all && (100 * choice.votes) / all}%`);
  return node;
}

const shownRounds = 10;

export function scoreboard(score) {
  const mark = ({ fault, survived }) => el("span", { class: survived ? "survived" : "broken", title: fault }, survived ? "✓" : "✗");
  return el("table", { class: "scoreboard" }, el("caption", {}, "Attacks survived"), ...score.map(({ lane, rounds }) => el("tr", { "data-score": lane },
    el("th", {}, lane), el("td", {}, el("b", {}, `${rounds.filter((r) => r.survived).length} of ${rounds.length}`)), el("td", {}, ...rounds.slice(-shownRounds).map(mark)))));
}
