import { $, ask, el } from "./dom.js";

function open(title, ...body) {
  $("#details-title").textContent = title;
  $("#details-body").replaceChildren(...body);
  $("#details").showModal();
}

const table = (caption, header, rows) =>
  el("table", {}, el("caption", {}, caption), el("tr", {}, ...header.map((name) => el("th", {}, name))),
    ...(rows.length ? rows : [["none"]]).map((row) => el("tr", {}, ...row.map((cell) => el("td", {}, cell)))));

const short = (id) => `#${id.slice(-4)}`;

const explain = (account) =>
  el("section", {},
    el("h3", {}, `User ${account.user} has ${account.balance}`),
    table("The account's events", ["version", "type", "amount", "cause"], (account.events ?? []).map((e) =>
      [e.version, e.type, e.amount, e.cause.id ? `message ${short(e.cause.id)}` : e.cause.reason ?? "a request"])),
    table("The deliveries", ["message", "consumer", "delivery", "decision", "why"], account.evidence.map((e) =>
      [short(e.id), e.consumer, e.delivery_kind + (e.operation ? ` (${e.operation.kind})` : ""), e.decision, e.reason])),
    table("users_who_received_bonus", ["user_id"], account.in_table ? [[account.user]] : []));

export async function showWhy(lane) {
  const title = `Why? The ${lane} lane`;
  try {
    const accounts = await ask(`why?${new URLSearchParams({ lane })}`);
    open(title, ...(accounts.length ? accounts.map(explain) : ["Nobody has registered yet."]));
  } catch (error) {
    open(title, error.message);
  }
}

async function listing(file) {
  const source = await (await fetch(`handlers/${file}`)).text();
  const parts = source.slice(source.indexOf("\n// ") + 1).split(/(\/\/.*|`[^`]*`)/);
  const marked = parts.map((part) => el("span", { class: { "/": "comment", "`": "sql" }[part[0]] ?? "" }, part));
  return el("figure", {}, el("figcaption", {}, `bonus/${file}`), el("pre", {}, ...marked));
}

export async function showHandlers() {
  const listings = await Promise.all(["on_grant_command.go", "on_user_registered.go"].map(listing));
  open("The two handlers, as they run", el("div", { class: "listings" }, ...listings));
}
