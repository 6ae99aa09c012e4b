import { go, link, toView, view } from "./address.js";
import { showBoard } from "./board.js";
import { $, sentence, write } from "./dom.js";
import { showExplorer } from "./explorer.js";
import { openGame } from "./game.js";
import { openNotes } from "./notes.js";
import { showProgress } from "./progress.js";
import { showQuestion } from "./question.js";
import { refreshInvitations, showInvitation } from "./room.js";
import { pause, recording } from "./server.js";
import { showHandout, showSlide } from "./slides.js";
import { act, busy, refresh, state, trouble, voteOn } from "./state.js";
import { showTalk } from "./talk.js";

// These views follow the lab's state. The others are drawn once, when the address changes.
const following = {
  lab: showBoard, question: showQuestion, slide: showSlide, handout: showHandout,
  room: () => showInvitation($("#room .invitation")), progress: showProgress,
};

function showView() {
  const shown = view();
  document.body.dataset.view = shown;
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== shown;
  for (const a of document.querySelectorAll("a[data-view]")) a.href = link(toView(a.dataset.view));
  $(`#${shown}`).insertBefore($("#notice"), shown === "lab" ? $("#lanes") : null); // below the buttons, so that it moves none
  $("#more").hidePopover();
  showTalk();
  openGame();
  if (shown === "explore") showExplorer();
  if (shown === "notes") openNotes();
  notify("");
}

function notify(problem, otherwise = "") {
  write($("#notice"), sentence(problem) || otherwise);
  $("#notice").className = problem ? "alarm" : "";
}

async function poll() {
  try {
    await refresh();
    document.body.classList.toggle("with-room", Boolean(state.room));
    if (state.room) {
      await refreshInvitations();
      write($("#phones"), String(state.room.phones));
    }
    const shown = view();
    if (!state.room && ["room", "progress"].includes(shown)) return notify("this lab has no room. Start it with: make lab ARGS=--room");
    await following[shown]?.();
    if (following[shown]) notify(trouble || state.error, state.lanes.length || shown !== "lab" ? "" : "Starting fresh processes and databases…");
    showTalk();
    document.body.dataset.busy = busy();
    $("#lanes").classList.remove("stale");
  } catch (error) {
    notify(`${error.message} The figures below may be old. Trying again…`);
    $("#lanes").classList.add("stale");
  }
}

if (recording) {
  document.body.classList.add("recorded");
  write($("#recorded-version"), `Bonus Lab ${recording.version}, on ${recording.date}`);
}
$("#to-attack").onclick = () => {
  go({ talk: null, ...toView("lab") });
  if (!voteOn("attack")) act("attack");
};

let wake;
for (const event of ["hashchange", "clicked"]) addEventListener(event, () => wake?.());
addEventListener("hashchange", showView);
showView();
for (;;) {
  const woken = new Promise((resolve) => (wake = resolve));
  if (view() !== "notes") await poll();
  await Promise.race([woken, pause(document.hidden || !following[view()] ? 1000 : 200)]);
}
