import { $, draw, el, listing } from "./dom.js";
import { showInvitation } from "./room.js";
import { constant, scenarios, state } from "./state.js";
import { rules, stops } from "./stops.js";
import { place } from "./talk.js";

// The talk's slides, and the handout, which is made of the same parts.

const taught = () => constant("taught").value ?? [];

const ruleList = () => el("ol", { class: "rules" }, ...rules.map(([rule, why]) => el("li", {}, el("b", {}, rule), " ", why)));

const handlers = () => el("div", { class: "listings" }, ...taught().map((code, i) =>
  el("figure", {}, el("figcaption", {}, ["A command: “give this user 50”", "An event: “this user registered”"][i]), listing(code))));

const path = () => el("div", { class: "path" },
  el("p", {}, el("b", {}, "registration"), "saves the user"), "→", el("p", {}, el("b", {}, "the bus"), "carries a message"), "→", el("p", {}, el("b", {}, "bonus"), "pays 50"));

export function showSlide() {
  const name = stops[place()].slide ?? "opening";
  draw($("#slide-body"), [name, taught()], { opening: () => [path()], handlers: () => [handlers()], rules: () => [ruleList()] }[name]);
  const inviting = name === "opening" && Boolean(state.room);
  $("#slide .invitation").hidden = !inviting;
  if (inviting) showInvitation($("#slide .invitation"));
}

// The handout's table is left empty, for its reader's predictions.
export function showHandout() {
  const lanes = [["command", "no guard"], ["command-dedup", "message id"], ["event-naive", "no guard"], ["event", "user id"]];
  draw($("#sheet"), taught(), () => [
    el("h1", {}, "A new user must get 50 bonuses, once"), path(), ruleList(), handlers(),
    el("table", {}, el("caption", {}, "Predict, and then check: does each user end with 50?"),
      el("tr", {}, el("th", {}, "What goes wrong"), ...lanes.map(([lane, guard]) => el("th", {}, lane, el("small", {}, guard)))),
      ...scenarios.filter((s) => !s.story).map((s) => el("tr", {}, el("td", {}, s.summary), ...lanes.map(() => el("td", {}))))),
    el("p", {}, "In a clone of Bonus Lab, ", el("code", {}, "make demo"), " fills in this table, and ", el("code", {}, "make exercise N=1"), " checks a handler of your own."),
  ]);
}

$("#print").onclick = () => print();
