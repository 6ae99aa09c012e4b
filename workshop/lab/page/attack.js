import { $, draw, el, write } from "./dom.js";
import { showVoting } from "./room.js";
import { act, send, state } from "./state.js";
import { bar, scoreboard } from "./tally.js";

// The room attacks: it votes on a fault, the teacher fires it, and each lane scores if it ends right.

export function showAttack(vote) {
  $("#attack").hidden = !vote;
  if (!vote) return;
  const [part] = vote.parts;
  const fired = part.choices.find((c) => c.name === vote.result?.choices.fault);
  const most = Math.max(...part.choices.map((c) => c.votes));
  write($("#attack h2"), fired?.text ?? vote.title);
  showVoting($("#attack .voting"), vote, () => act("attack"));

  // Each fault has a button, so that the teacher can break a tie.
  const row = (choice) => {
    const fire = el("button", { "data-fire": choice.name, class: !fired && most > 0 && choice.votes === most ? "primary" : "" }, "Fire");
    fire.disabled = Boolean(fired);
    fire.onclick = ({ detail }) => detail < 2 && act("fire", choice.name);
    return el("li", { title: choice.text }, fire, vote.open ? el("div", { class: "bar" }, choice.name) : bar(part, choice, { "data-true": choice === fired }, choice.name));
  };
  draw($("#faults"), vote, () => part.choices.map(row));
  draw($("#scores"), state.room.score, () => [state.room.score ? scoreboard(state.room.score) : "A lane scores when every user in it ends with the right balance."]);
}

$("#reset-score").onclick = () => send("room/reset-score");
