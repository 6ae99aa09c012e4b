import { address, link } from "./address.js";
import { $, count, draw, el } from "./dom.js";
import { guards } from "./guards.js";
import { ask } from "./server.js";
import { story } from "./story.js";

// What the explorer finds in each variant, as in #explore=command-dedup&row=7.

const variants = ["command", "command-dedup", "event-naive", "event"];
const chosen = () => variants.find((name) => name === address().get("explore")?.trim().toLowerCase()) ?? variants[0];

export async function showExplorer() {
  const variant = chosen();
  $("#variants").replaceChildren(...variants.map((name) =>
    el("a", { href: link({ explore: name, row: null }), ...(name === variant && { "aria-current": "page" }) }, `${name} (${guards[name]})`)));
  if (draw($("#explored"), variant, () => ["The explorer is trying schedules…"])) {
    const shown = await ask(`explore?variant=${variant}`, undefined, 120).then(tell, (error) => [`${error.message} Reload to try again.`]);
    if (variant === chosen()) $("#explored").replaceChildren(...shown);
  }
  for (const row of document.querySelectorAll("#explored [data-row]")) {
    $("a", row).href = link({ row: row.dataset.row });
    row.ariaCurrent = row.dataset.row === address().get("row");
  }
  $(`#explored [aria-current="true"]`)?.scrollIntoView({ block: "nearest" });
}

function tell(found) {
  const tried = count(found.schedules, "schedule");
  if (found.holds) return [el("p", { class: "found right" }, `✓ In all ${tried}, ${found.rule}.`), el("p", {}, `The bounds of the search: ${found.bounds}`)];
  if (found.verdict !== "failed") return [el("p", { class: "alarm" }, `The search stopped after ${tried}, so it proves nothing. ${found.diagnosis ?? ""}`)];
  return [el("p", { class: "found wrong" }, `✗ ${found.diagnosis || `The user ends with ${found.found} instead of ${found.expected}.`} Found after ${tried}.`),
    story(found.story, (number) => el("a", {}, number))];
}
