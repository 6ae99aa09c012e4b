import { $, draw, el, openDialog, sentence, write } from "./dom.js";
import { Lane } from "./lane.js";
import { act, state } from "./state.js";
import { report } from "./story.js";

// YourLane is a Lane that also shows its build, and looks for counterexamples.
export class YourLane extends Lane {
  constructor() {
    super("yours");
    $(".head", this.node).after($("#yours").content.cloneNode(true));
    $("#search", this.node).onclick = () => {
      const { searching, report: found } = state.yours;
      if (!searching && !found?.passed && !found?.check) act("search");
      openDialog("Is there an order of events in which your handler goes wrong?", counterexample, () => [state.yours.searching, state.yours.report]);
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
    write($(".problem", this.node), yours.status === "absent" ? "" : yours.problem);
    $("#search", this.node).hidden = yours.status !== "built";
  }
}

function counterexample([searching, found]) {
  const waiting = searching
    ? "The explorer is trying schedules: repeats, crashes, spends and two consumers at once…"
    : "There is no result for the file as it is now. Close this, and search again.";
  return [el("div", { id: "counterexample" }, ...(found ? report(found, "None found. Each user has the right balance") : [el("p", {}, waiting)]))];
}
