import { go, toView } from "./address.js";
import { $, draw, el, select, write } from "./dom.js";
import { questions } from "./questions.js";
import { showVoting, vote } from "./room.js";
import { question } from "./shown.js";
import { state } from "./state.js";
import { bar } from "./tally.js";

// A question on the projector. With a room, people answer it on their phones.

export const showAnswer = () => go({ answer: "" });

export function showQuestion() {
  const { subject, title, parts: [part], result } = question();
  const counted = vote()?.open === false && state.room.voted > 0 ? vote().parts[0] : undefined;
  select($("#which-question"), subject);
  write($("#question h2"), title);
  draw($("#choices"), [subject, counted, result], () => (counted ?? part).choices.map((choice) => {
    const label = [el("b", {}, `${choice.name} `), choice.text], marked = { "data-true": choice.name === result?.choices.answer };
    return counted ? bar(counted, choice, marked, ...label) : el("div", { class: "bar", ...marked }, el("span", {}, ...label));
  }));
  write($("#answer"), result?.lesson ?? "");
  $("#show-answer").ariaDisabled = Boolean(result);
  showVoting($("#question .voting"));
}

$("#which-question").append(...questions.map(({ title }, i) => el("option", { value: i + 1 }, `${i + 1}. ${title}`)));
$("#which-question").onchange = ({ target }) => go(toView("question", target.value));
$("#show-answer").onclick = showAnswer;
