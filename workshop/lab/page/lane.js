import { $, count, draw, el, write } from "./dom.js";
import { showWhy } from "./details.js";
import { Diagram } from "./diagram.js";

const guards = {
  command: "no guard", "command-dedup": "guard: message id", "event-naive": "no guard", event: "guard: user id", yours: "guard: up to you",
};

// A Lane shows one stack: its balance, what is waiting or down, and what has happened.
export class Lane {
  node = $("#lane").content.firstElementChild.cloneNode(true);
  #diagram = new Diagram($(".diagram", this.node));

  constructor(label) {
    this.node.dataset.lane = label;
    $("h2", this.node).textContent = label;
    $(".balance", this.node).onclick = () => showWhy(label);
  }

  // A lane is final unless a scenario has steps left. predicted is "right", "wrong" or nothing.
  update(data, { final, predicted, story }) {
    const message = data.variant.startsWith("command") ? "“give this user 50”" : "“this user registered”";
    write($(".message", this.node), message);
    write($(".guard", this.node), story ? "" : guards[data.label]);

    const [mark, ...said] = data.behind ? ["", "catching up…"] : final ? outcome(data) : [""];
    const balance = $(".balance", this.node);
    balance.dataset.mark = mark;
    write($("strong", balance), String(data.total));
    draw($(".outcome", balance), said, () => said.map((line) => el("span", {}, line)));
    const users = data.users > 1 ? `${data.users} users · ` : "";
    write($(".hint", balance), predicted && mark ? `${predicted === mark ? "as" : "not as"} predicted · why?` : `${users}why?`);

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

// outcome counts users, not bonuses. It returns the lane's mark, and then the lines that explain it.
function outcome({ users, failures, standings: { overpaid = 0, lost = 0, parked = 0, unpaid = 0, "on-the-way": coming = 0 } }) {
  const wrong = [
    overpaid && `✗ ${overpaid} overpaid`,
    lost && `✗ ${lost} unpaid: lost`,
    parked && `✗ ${parked} unpaid: parked`,
    unpaid && `✗ ${unpaid} underpaid`,
    failures && `✗ ${count(failures, "error")}`,
  ].filter(Boolean);
  const waiting = coming ? [`${coming} on the way`] : [];
  if (wrong.length) return ["wrong", ...wrong, ...waiting];
  return coming || !users ? ["", ...waiting] : ["right", "✓ right"];
}
