import { address, go, toView, view } from "./address.js";
import { $, draw, el, write } from "./dom.js";
import { questions } from "./questions.js";
import { showVoting } from "./room.js";
import { act, state, voteOn } from "./state.js";
import { bar } from "./tally.js";

// A question on the projector. With a room, people answer it on their phones.

const number = () => (questions[address().get("question") - 1] ? address().get("question").trim() : "1");
const question = () => questions[number() - 1];
const part = () => ({ name: "answer", choices: question().choices.map((text, i) => ({ name: "ABC"[i], text })) });

export const questionVote = () => voteOn("question", number());

export async function askQuestion(which) {
  go(toView("question", which));
  if (state.room) await act("question", "", { subject: number(), title: question().title, parts: [part()] });
}

export async function showAnswer() {
  go({ answer: "" });
  if (state.room) await act("answer", "", { subject: number(), result: { choices: { answer: question().right }, lesson: question().answer } });
}

export function showQuestion() {
  const vote = questionVote(), answered = address().has("answer");
  const counted = vote && !vote.open && state.room.voted > 0 ? vote.parts[0] : undefined;
  if (document.activeElement !== $("#which-question")) $("#which-question").value = number();
  write($("#question h2"), question().title);
  draw($("#choices"), [number(), counted, answered], () => (counted ?? part()).choices.map((choice) => {
    const label = [el("b", {}, `${choice.name} `), choice.text], marked = { "data-true": answered && choice.name === question().right };
    return counted ? bar(counted, choice, marked, ...label) : el("div", { class: "bar", ...marked }, el("span", {}, ...label));
  }));
  write($("#answer"), answered ? question().answer : "");
  $("#show-answer").ariaDisabled = answered;
  showVoting($("#question .voting"), vote, () => askQuestion(number()));
}

$("#which-question").append(...questions.map(({ title }, i) => el("option", { value: i + 1 }, `${i + 1}. ${title}`)));
$("#which-question").onchange = ({ target }) => go(toView("question", target.value));
$("#show-answer").onclick = showAnswer;

// A question that leaves this window leaves the phones too, unless the window shows a latecomer how to join.
const inView = () => view() === "question" && number();
let shown = inView();
addEventListener("hashchange", () => {
  if (view() === "room" || inView() === shown) return;
  if (shown && state?.room) act("leave-question", shown);
  shown = inView();
});
