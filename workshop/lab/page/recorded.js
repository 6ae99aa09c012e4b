import { address, go } from "./address.js";

// In an exported file this takes the place of server.js, and answers from real runs that were recorded.
// The address is the whole state, as in #scenario=ack-first&step=1, so each step has a link.

export const recording = JSON.parse(document.querySelector("#recording").textContent);

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

let generation = 0, playing, prediction;

// here is the place that the address names. Free play is the scenario without a name.
function here() {
  const named = (address().get("scenario") ?? "").trim().toLowerCase(), wanted = Number(address().get("step"));
  const name = Object.hasOwn(recording.runs, named) ? named : "", run = recording.runs[name];
  const step = name === named && run[wanted] ? wanted : 0;
  const error = name !== named ? `this recording has no scenario “${named}”` : step !== wanted ? `this run has the steps 0 to ${run.length - 1}` : "";
  if (playing !== name) [playing, prediction, generation] = [name, undefined, generation + 1];
  return { name, run, step, error, frame: run[step] };
}

function click({ action, argument, lane }) {
  const { name, run, step } = here();
  if (action === "choose" || action === "reset") {
    playing = undefined;
    return go({ scenario: argument || null, step: null });
  }
  if (action === "predict") return (prediction = { ...prediction, [lane]: argument });
  const after = { step: Math.min(step + 1, run.length - 1), play: run.length - 1 }[action] ?? run.findIndex((state) => state.clicks?.at(-1) === action);
  const inOrder = after === step + 1 || (step === 0 && action === "redeliver"); // which registers a user first, as in the lab
  if (!name && !inOrder) throw new Error("a recording has these clicks once each, in the order of their buttons; Reset starts again");
  return go({ step: after });
}

const level = ({ level: name }) => recording.levels.find((l) => l.name === name);

const answers = {
  scenarios: () => recording.scenarios,
  taught: () => recording.taught,
  state() {
    const { frame, error } = here();
    return { ...frame, generation, prediction, error };
  },
  do: click,
  explore: ({ variant }) => recording.explored[variant],
  game: () => recording.levels,
  "game/search": (position) => level(position).search,
  "game/play"(position) {
    if (position.moves) throw new Error("a recording cannot play your moves; the lab can, with make lab");
    return level(position).start;
  },
};

export async function ask(path, body) {
  const [route, query] = path.split("?");
  return answers[route](body ?? Object.fromEntries(new URLSearchParams(query)));
}
