import { $, draw, el, write } from "./dom.js";
import { showVoting, vote } from "./room.js";
import { act, state } from "./state.js";
import { bar, scoreboard } from "./tally.js";

// The room attacks: it votes on a fault, the teacher fires it, and each lane scores if it ends right.

export function showAttack() {
  $("#attack").hidden = !state.attack.on;
  showVoting($("#attack .voting"));
  const { score } = state.attack;
  draw($("#scores"), score, () => [score ? scoreboard(score) : "A lane scores when every user in it ends with the right balance."]);
  if (vote()?.kind === "attack") showFaults(vote());
}

function showFaults({ title, open, parts: [part] }) {
  const fired = part.choices.find((c) => c.name === state.attack.fired);
  const most = Math.max(...part.choices.map((c) => c.votes));
  write($("#attack h2"), fired?.text ?? title);

  // Each fault has a button, so that the teacher can break a tie.
  const row = (choice) => {
    const fire = el("button", { "data-fire": choice.name, class: !fired && most > 0 && choice.votes === most ? "primary" : "" }, "Fire");
    fire.ariaDisabled = Boolean(fired);
    fire.onclick = ({ detail }) => detail < 2 && !fired && act("fire", choice.name);
    return el("li", { title: choice.text }, fire, open ? el("div", { class: "bar" }, choice.name) : bar(part, choice, { "data-true": choice === fired }, choice.name));
  };
  draw($("#faults"), [part, open, fired], () => part.choices.map(row));
}

$("#reset-score").onclick = () => act("reset-score");
