import { address, link } from "./address.js";
import { $, draw, el } from "./dom.js";
import { constant } from "./state.js";
import { searched } from "./story.js";

// What the explorer finds in each variant, as in #explore=command-dedup&row=7.

const variants = { command: "no guard", "command-dedup": "guard: message id", "event-naive": "no guard", event: "guard: user id" };

export function showExplorer() {
  const variant = Object.keys(variants).find((name) => name === address().get("explore").trim().toLowerCase()) ?? "command";
  draw($("#variants"), variant, () => Object.entries(variants).map(([name, guard]) =>
    el("a", { href: link({ explore: name, row: null }), ...(name === variant && { "aria-current": "page" }) }, `${name} (${guard})`)));

  const search = constant(`explore?variant=${variant}`);
  draw($("#explored"), [variant, search], () => searched(search, (number) => el("a", { href: link({ row: number }) }, number)));
  for (const row of document.querySelectorAll("#explored [data-row]")) row.ariaCurrent = row.dataset.row === address().get("row");
}
