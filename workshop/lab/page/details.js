import { el, listing, showDialog, table } from "./dom.js";
import { ask } from "./server.js";

const short = (id) => (id ? `#${id.length > 12 ? id.slice(-4) : id}` : "(no id)");

const standings = {
  right: "which is right",
  overpaid: "which is too much",
  "on-the-way": "and a message is on its way",
  lost: "because the message is lost: bonus has no record of it, and the bus will not deliver it",
  parked: "because a message is parked",
  unpaid: "which is too little",
};

const deliveries = (evidence) =>
  table("The deliveries", ["message", "consumer", "delivery", "decision", "why"], evidence.map((e) =>
    [short(e.id), e.consumer, e.delivery_kind + (e.operation ? ` (${e.operation.kind})` : ""), e.decision, e.reason]));

function explain({ user, balance, meant, standing, events, evidence, in_table: inTable }) {
  if (!user) return el("section", {}, el("h3", {}, "Messages that could not be tied to a user"), deliveries(evidence));
  return el("section", { "data-standing": standing },
    el("h3", {}, `User ${short(user)} has ${balance}${balance === meant ? "" : ` instead of ${meant}`}, ${standings[standing]}`),
    deliveries(evidence),
    table("The account's events", ["version", "type", "amount", "cause"], (events ?? []).map((e) =>
      [e.version, e.type, e.amount, e.cause.id ? `message ${short(e.cause.id)}` : e.cause.reason ?? "a request"])),
    table("users_who_received_bonus", ["user_id"], inTable ? [[user]] : []));
}

const ofLane = (path, lane) => ask(`${path}?${new URLSearchParams({ lane })}`);

export async function showWhy(lane) {
  const wrongFirst = (a, b) => (a.standing === "right") - (b.standing === "right");
  const body = await ofLane("why", lane).then(
    (users) => (users.length ? users.sort(wrongFirst).map(explain) : ["Nobody has registered yet."]),
    (error) => [error.message]);
  showDialog(`Why? The lane “${lane}”`, ...body);
}

export async function showCode(lanes) {
  const guard = (receipts) => (receipts
    ? "Receipts are on: the service stores each message id, and skips one that it has seen."
    : "Receipts (stored message ids) are off: the handler gets every delivery.");
  const code = async (lane) => {
    const body = await ofLane("code", lane).then(
      ({ receipts, listings }) => [el("p", {}, guard(receipts)), ...listings.flatMap((l) => [el("p", { class: "file" }, l.file), listing(l)])],
      (error) => [error.message]);
    return el("figure", { "data-code": lane }, el("figcaption", {}, lane), ...body);
  };
  showDialog("The code that each lane runs", el("div", { class: "listings" }, ...(await Promise.all(lanes.map(code)))));
}
