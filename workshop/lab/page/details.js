import { el, listing, openDialog, table } from "./dom.js";
import { state } from "./state.js";

// The two dialogs about lanes. Both follow the lab while they are open.

const laneNamed = (label) => [...state.lanes, state.your_lane].find((lane) => lane?.label === label);

const standings = {
  right: "which is right",
  overpaid: "which is too much",
  "on-the-way": "and a message is on its way",
  lost: "because the message is lost, and the bus will not deliver it",
  parked: "because a message is parked",
  unpaid: "which is too little",
};

const deliveries = (all) =>
  table("The deliveries", ["message", "contract", "how it came", "what bonus did", "the ledger's word"],
    (all ?? []).map((d) => [d.message, d.consumer, d.how, d.outcome, el("small", {}, d.decision)]));

const signed = (amount) => (amount > 0 ? `+${amount}` : `−${-amount}`);

function explain({ name, entries, deliveries: all, in_table: inTable }, user) {
  if (!user) return el("section", {}, el("h3", {}, "Messages that could not be tied to a user"), deliveries(all));
  const { balance, meant, standing } = user;
  return el("section", { "data-standing": standing },
    el("h3", {}, `${name} has ${balance}${balance === meant ? "" : ` instead of ${meant}`}, ${standings[standing]}`),
    deliveries(all),
    table("The account's events", ["type", "amount", "cause"], (entries ?? []).map((e) => [e.type, signed(e.amount), e.cause])),
    el("p", {}, `${name} is ${inTable ? "" : "not "}in the table users_who_received_bonus.`));
}

export function openWhy(label) {
  const read = () => laneNamed(label) && [laneNamed(label).accounts ?? [], laneNamed(label).users];
  openDialog(`Why? The lane “${label}”`, (data) => {
    if (!data) return ["That lane is not running."];
    const [accounts, users] = data;
    const userOf = (account) => users.find((user) => user.id === account.user);
    const wrongFirst = (a, b) => (userOf(a)?.standing === "right") - (userOf(b)?.standing === "right");
    return accounts.length ? accounts.toSorted(wrongFirst).map((account) => explain(account, userOf(account))) : ["Nobody has registered yet."];
  }, read);
}

// labels says which lanes are shown.
export function openCode(labels) {
  const guard = (receipts) => (receipts
    ? "Receipts are on: the service stores each message id, and skips one that it has seen."
    : "Receipts (stored message ids) are off: the handler gets every delivery.");
  const body = (code) => (code
    ? [el("p", {}, guard(code.receipts)), ...code.listings.flatMap((l) => [el("p", { class: "file" }, l.file), listing(l)])]
    : ["That lane is not running."]);
  const figure = ([label, code]) => el("figure", { "data-code": label }, el("figcaption", {}, label), ...body(code));
  openDialog("The code that each lane runs", (lanes) => [el("div", { class: "listings" }, ...lanes.map(figure))],
    () => labels().map((label) => [label, laneNamed(label)?.code]));
}
