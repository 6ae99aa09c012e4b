import { ask } from "./server.js";
import { shown } from "./shown.js";

// The lab holds all state. This is the page's latest copy of it, and the way to change it.
// Every view is drawn from that copy and from the address, and keeps nothing of its own.

export let scenarios, state;
export let trouble = ""; // with the last click
let sent = 0, answered = 0, known = 0; // clicks; state has taken account of the known ones
let sending = Promise.resolve(); // clicks reach the lab in their order

export const busy = () => !state || state.pending > 0 || sent > known;
export const clickUnderWay = () => sent > known;

export async function refresh() {
  const before = answered;
  scenarios ??= await ask("scenarios");
  state = await ask("state", undefined, 5);
  known = before;
}

export const chosenScenario = () => scenarios.find((s) => s.name === state.scenario);

// act sends a click, with what this window shows. In a lab with a room, the phones then follow this window.
export function act(action, argument = "", lane = "") {
  document.body.dataset.busy = true;
  sent++;
  const body = { action, argument, lane, shown: shown() };
  return (sending = sending.then(async () => {
    trouble = await ask("do", body).then(() => "", (error) =>
      (error.cause ? "The lab did not answer your last click, so that click may be lost." : error.message));
    answered++;
    dispatchEvent(new Event("news"));
  }));
}

const constants = new Map();

// constant is an answer of the lab that never changes, such as a search's. It has a value or an error, or as yet neither.
export function constant(path, body) {
  const key = JSON.stringify([path, body]);
  if (!constants.has(key)) {
    constants.set(key, {});
    ask(path, body, 120)
      .then((value) => constants.set(key, { value }), (error) => constants.set(key, { error: `${error.message} Reload to try again.` }))
      .then(() => dispatchEvent(new Event("news")));
  }
  return constants.get(key);
}
