import { $, count, draw, el, write } from "./dom.js";
import { showWhy } from "./details.js";
import { Diagram } from "./diagram.js";
import { guards } from "./guards.js";
import { bar } from "./tally.js";

// A Lane shows one stack: its balance, what is waiting or down, and what has happened.
export class Lane {
  node = $("#lane").content.firstElementChild.cloneNode(true);
  #diagram = new Diagram($(".diagram", this.node));

  constructor(label) {
    this.node.dataset.lane = label;
    $("h2", this.node).textContent = label;
    $(".balance", this.node).onclick = () => showWhy(label);
  }

  // A lane is final unless a scenario has steps left. predicted is "right", "wrong" or nothing. votes are the room's predictions.
  update(data, { final, predicted, story, votes }) {
    const message = data.variant.startsWith("command") ? "“give this user 50”" : "“this user registered”";
    write($(".message", this.node), message);
    write($(".guard", this.node), story ? "" : guards[data.label]);

    const [mark, ...said] = data.behind ? ["", "catching up…"] : final ? [data.mark, ...outcome(data)] : [""];
    const balance = $(".balance", this.node);
    balance.dataset.mark = mark;
    write($("strong", balance), String(data.total));
    draw($(".outcome", balance), said, () => said.map((line) => el("span", {}, line)));
    const users = data.users > 1 ? `${data.users} users · ` : "";
    write($(".hint", balance), predicted && mark ? `${predicted === mark ? "as" : "not as"} predicted · why?` : `${users}why?`);
    draw($(".votes", this.node), [votes, mark], () => (votes
      ? [el("span", {}, "The room:"), ...votes.choices.map((choice) => bar(votes, choice, { "data-true": choice.name === mark }, choice.text))] : []));

    const states = [
      ...["registration", "bonus"].filter((name) => !data.running.includes(name)).map((name) => `${name} is down`),
      data.unsent && `${data.unsent} in the outbox`,
      data.backlog && `${data.backlog} on the bus`,
      data.loss_armed && "the next message will be lost",
    ].filter(Boolean);
    draw($(".states", this.node), states, () => states.map((state) => el("li", {}, state)));
    draw($(".parked", this.node), data.parked, () => data.parked.map((item) => el("li", {}, el("b", {}, "Parked "), item)));
    this.#diagram.update(data.journal);
  }
}

// outcome explains a lane's mark. It counts users, not bonuses.
function outcome({ mark, failures, standings: { overpaid = 0, lost = 0, parked = 0, unpaid = 0, "on-the-way": coming = 0 } }) {
  return [
    mark === "right" && "✓ right",
    overpaid && `✗ ${overpaid} overpaid`,
    lost && `✗ ${lost} unpaid: lost`,
    parked && `✗ ${parked} unpaid: parked`,
    unpaid && `✗ ${unpaid} underpaid`,
    failures && `✗ ${count(failures, "error")}`,
    coming && `${coming} on the way`,
  ].filter(Boolean);
}
