import { allLanes } from "./address.js";
import { prediction } from "./scenario.js";
import { ask } from "./server.js";

// The lab holds all state. This is the page's latest copy of it, and the way to change it.

export let scenarios, state;
export let trouble = ""; // with the last click
let sent = 0, answered = 0, known = 0; // clicks; state has taken account of the known ones

export const busy = () => !state || state.pending > 0 || sent > known;

export async function refresh() {
  const before = answered;
  scenarios ??= await ask("scenarios");
  state = await ask("state", undefined, 5);
  known = before;
}

export const chosenScenario = () => scenarios.find((s) => s.name === state.scenario);

// voteOn returns the room's vote, if it is of that kind and on that subject.
export function voteOn(kind, subject = "") {
  const vote = state?.room?.vote;
  return vote?.kind === kind && vote.subject === subject ? vote : undefined;
}

export async function send(path, body = {}) {
  document.body.dataset.busy = true;
  sent++;
  trouble = await ask(path, body).then(() => "", (error) =>
    (error.cause ? "The lab did not answer your last click, so that click may be lost." : error.message));
  answered++;
  dispatchEvent(new Event("clicked"));
}

// act queues an action on the lanes, or on the room's vote.
export const act = (action, argument = "", question) => send("do", { action, argument, question, prediction: prediction(), all_lanes: allLanes() });
