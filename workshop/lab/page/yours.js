import { $, count, draw, el, sentence, showDialog, write } from "./dom.js";
import { Lane } from "./lane.js";
import { story } from "./story.js";

// YourLane is a Lane that also shows its build, and looks for counterexamples.
export class YourLane extends Lane {
  #result = el("div", { id: "counterexample" });

  constructor(search) {
    super("yours");
    $(".head", this.node).after($("#yours").content.cloneNode(true));
    $("#search", this.node).onclick = () => {
      if (!this.searched) search();
      showDialog("Is there an order of events in which your handler goes wrong?", this.#result);
    };
  }

  // data is null unless the lane runs.
  show(yours, data, playState) {
    if (data) this.update(data, playState);
    this.node.dataset.status = data ? "running" : yours.status;
    const said = {
      absent: ["This lane is absent. ", sentence(yours.problem), "."],
      building: ["Building ", el("code", {}, yours.file), "…"],
      broken: ["The file cannot be built. The lane starts once you save one that can."],
      built: [data ? "Edit and save " : "Starting ", el("code", {}, yours.file)],
    }[yours.status];
    draw($(".build", this.node), [yours.status, Boolean(data)], () => said);
    write($(".problem", this.node), yours.status === "absent" ? "" : yours.problem || (data?.failures ? "Your handler has failed. “Find a counterexample” shows on which line." : ""));
    $("#search", this.node).hidden = yours.status !== "built";
    this.searched = yours.searching || yours.report?.passed || yours.report?.check;
    draw(this.#result, [yours.status, yours.searching, yours.report], () => result(yours));
  }
}

function result({ searching, report }) {
  if (searching) return [el("p", {}, "The explorer is trying schedules: repeats, crashes, spends and two consumers at once…")];
  if (!report) return [el("p", {}, "There is no result for the file as it is now. Close this, and search again.")];
  const prints = report.prints?.length && el("figure", {}, el("figcaption", {}, "Your handler printed"), el("pre", {}, report.prints.join("\n")));
  if (report.passed) {
    return [el("p", { class: "found right" }, `✓ None found. Each user ended with 50 in all ${count(report.schedules, "schedule")} that the explorer tried.`), prints];
  }
  return [el("p", { class: "found wrong" }, report.check && `✗ ${sentence(report.check)}\n`, report.problem), report.story?.length && story(report.story), prints];
}
