import { $, count, draw, el, table, write } from "./dom.js";
import { openWhy } from "./details.js";
import { Diagram } from "./diagram.js";
import { bar } from "./tally.js";

// A Lane shows one stack: its balance, what is waiting or down, and what has happened.
export class Lane {
  node = $("#lane").content.firstElementChild.cloneNode(true);
  #diagram = new Diagram($(".diagram", this.node));

  constructor(label) {
    this.node.dataset.lane = label;
    $("h2", this.node).textContent = label;
    $(".balance", this.node).onclick = () => openWhy(label);
  }

  // A lane is final unless a scenario has steps left. predicted is the name of a choice, or nothing. votes are the room's predictions.
  update(data, { final, predicted, votes }) {
    const message = data.sends_command ? "“give this user 50”" : "“this user registered”";
    write($(".message", this.node), message);
    write($(".guard", this.node), data.guard);

    const [mark, ...said] = data.behind ? ["", "catching up…"] : final ? [data.mark, ...outcome(data)] : [""];
    const balance = $(".balance", this.node);
    balance.dataset.mark = mark;
    write($("strong", balance), String(data.total));
    draw($(".outcome", balance), said, () => said.map((line) => el("span", {}, line)));
    const users = data.users.length > 1 ? `${data.users.length} users · ` : "";
    const came = final && !data.behind && data.answer?.choice;
    write($(".hint", balance), predicted && came ? `${predicted === came ? "as" : "not as"} predicted · why?` : `${users}why?`);
    draw($(".votes", this.node), [votes, came], () => (votes
      ? [el("span", {}, "The room:"), ...votes.choices.map((choice) => bar(votes, choice, { "data-true": choice.name === came }, choice.text))] : []));

    const states = [
      ...["registration", "bonus"].filter((name) => !data.running.includes(name)).map((name) => `${name} is down`),
      data.unsent && `${data.unsent} in the outbox`,
      data.backlog && `${data.backlog} on the bus`,
      data.loss_armed && "the next message will be lost",
    ].filter(Boolean);
    draw($(".states", this.node), states, () => states.map((state) => el("li", {}, state)));
    draw($(".parked", this.node), data.parked, () => data.parked.map((item) => el("li", {}, el("b", {}, "Parked "), item)));

    const why = final && !data.behind ? data.why ?? [] : [];
    draw($(".reasons", this.node), why, () => why.map((reason) => el("p", {}, reason)));
    $(".reasons", this.node).dataset.mark = mark;
    const latest = data.journal.findLast((entry) => entry.table);
    draw($(".latest", this.node), latest ?? "", () => [latest && table(`${latest.from}: ${latest.text}`, latest.table.columns, latest.table.rows ?? [])]);
    this.#diagram.update(data.journal, final ? data : {});
  }
}

// outcome explains a lane's mark. It counts users, not bonuses.
function outcome({ mark, failures, standings: { overpaid = 0, lost = 0, parked = 0, unpaid = 0, "on-the-way": coming = 0 } }) {
  return [
    mark === "wrong" && overpaid + lost + parked + unpaid + failures === 0 && "✗ the handler fails",
    mark === "right" && "✓ right",
    overpaid && `✗ ${overpaid} overpaid`,
    lost && `✗ ${lost} unpaid: lost`,
    parked && `✗ ${parked} unpaid: parked`,
    unpaid && `✗ ${unpaid} underpaid`,
    failures && `✗ ${count(failures, "error")}`,
    coming && `${coming} on the way`,
  ].filter(Boolean);
}
