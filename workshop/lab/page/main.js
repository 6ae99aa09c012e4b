import { address, go, link, toView, view } from "./address.js";
import { showBoard } from "./board.js";
import { $, keepingFocus, sentence, showDialog, write } from "./dom.js";
import { showExplorer } from "./explorer.js";
import { openGame, showGame } from "./game.js";
import { openNotes } from "./notes.js";
import { refreshProgress, showProgress } from "./progress.js";
import { showQuestion } from "./question.js";
import { leadPhones, refreshInvitations, showInvitation, showRoomStatus } from "./room.js";
import { pause, recording } from "./server.js";
import { showHandout, showSlide } from "./slides.js";
import { act, busy, refresh, state, trouble } from "./state.js";
import { showTalk } from "./talk.js";

const views = {
  lab: showBoard, game: showGame, explore: showExplorer, question: showQuestion, slide: showSlide, handout: showHandout,
  room: () => showInvitation($("#room .invitation")), progress: showProgress,
};
const needsRoom = () => ["room", "progress"].includes(view());

let silence = ""; // why the lab's state could not be had

// showPage draws all of the page anew, from the address and the lab's state.
function showPage() {
  const shown = view();
  document.body.dataset.view = shown;
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== shown;
  for (const a of document.querySelectorAll("a[data-view]")) a.href = link(toView(a.dataset.view));
  $("#to-room").href = link({ room: address().has("room") ? null : "" });
  $("#leave-room").href = link({ room: null });
  if ($("#notice").parentNode.id !== shown) $(`#${shown}`).insertBefore($("#notice"), shown === "lab" ? $("#lanes") : null); // below the buttons, so that it moves none
  showTalk();
  showNotice();
  if (!state) return;

  showRoomStatus();
  if (state.room || !needsRoom()) views[shown]?.();
  showDialog();
  document.body.dataset.busy = busy();
  $("#lanes").classList.toggle("stale", Boolean(silence));
}

function showNotice() {
  const noRoom = state && !state.room && needsRoom() && "this lab has no room. Start it with: make lab ARGS=--room";
  const problem = silence || noRoom || trouble || (view() === "lab" && state?.error) || "";
  const starting = view() === "lab" && state?.lanes.length === 0 ? "Starting fresh processes and databases…" : "";
  write($("#notice"), sentence(problem) || starting);
  $("#notice").className = problem ? "alarm" : "";
}

async function poll() {
  try {
    await refresh();
    if (state.room) await Promise.all([refreshInvitations(), view() === "progress" && refreshProgress()]);
    silence = "";
    leadPhones(false);
  } catch (error) {
    silence = `${error.message} The figures below may be old. Trying again…`;
  }
  keepingFocus(showPage);
}

function followAddress() {
  $("#more").hidePopover();
  leadPhones(true);
  openGame();
  if (view() === "notes") openNotes();
  keepingFocus(showPage);
}

if (recording) {
  document.body.classList.add("recorded");
  write($("#recorded-version"), `Bonus Lab ${recording.version}, on ${recording.date}`);
}
$("#to-attack").onclick = () => {
  go({ talk: null, ...toView("lab") });
  if (!state.attack.on) act("attack");
};

let wake;
for (const event of ["hashchange", "news"]) addEventListener(event, () => wake?.());
addEventListener("hashchange", followAddress);
followAddress();
for (;;) {
  const woken = new Promise((resolve) => (wake = resolve));
  if (view() !== "notes") await poll();
  await Promise.race([woken, pause(document.hidden || ["game", "explore", "handout"].includes(view()) ? 1000 : 200)]);
}
