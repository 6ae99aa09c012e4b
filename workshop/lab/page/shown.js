import { address, allLanes, view } from "./address.js";
import { questions } from "./questions.js";

// What this window shows, as the lab needs to know it. From that, the lab works out what the phones show.

export const windowBeforeReload = sessionStorage.getItem("window");
export const thisWindow = String(Math.random());
sessionStorage.setItem("window", thisWindow);

// A teacher keeps these on a screen of their own, so they do not take the phones from the projector.
export const isSideView = () => ["progress", "handout", "notes"].includes(view());

export const questionNumber = () => (questions[address().get("question") - 1] ? address().get("question").trim() : "1");

// question is the one that the address names, in the form of a vote.
export function question() {
  const { title, choices, right, answer } = questions[questionNumber() - 1];
  return {
    subject: questionNumber(),
    title,
    parts: [{ name: "answer", choices: choices.map((text, i) => ({ name: "ABC"[i], text })) }],
    result: address().has("answer") ? { choices: { answer: right }, says: { answer: `The answer is ${right}.` }, lesson: answer } : null,
  };
}

export const shown = () => ({
  window: thisWindow,
  address: location.hash,
  view: view() === "lab" ? "" : view(),
  all_lanes: allLanes(),
  question: view() === "question" ? question() : null,
});
