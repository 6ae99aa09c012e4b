import { $, el, write } from "./dom.js";
import { stops } from "./stops.js";
import { moveOf } from "./talk.js";

// The presenter's notes, in a window of their own. It follows the window that opened it, and passes the clicker's keys on to it.
// Opened by its address, it is a plain list to read or print.

const tellProjector = (message) => opener?.postMessage(message, "*"); // a file on disk has no origin to name

const startClock = () => sessionStorage.setItem("began", Date.now());

export function openNotes() {
  if ($("#stops").children.length > 0) return;
  $("#stops").append(...stops.map((stop, i) => {
    const title = el("button", {}, stop.title);
    const item = el("li", {}, el("h2", {}, title, el("small", {}, ` minute ${stop.minute}`)), el("p", {}, stop.notes));
    item.onclick = () => {
      title.blur(); // or Enter would start the stop again
      tellProjector({ jump: i });
    };
    return item;
  }));
  $("#clock").onclick = startClock;
  if (!sessionStorage.getItem("began")) startClock();
  addEventListener("keydown", (event) => opener && tellProjector({ move: moveOf(event) }));
  addEventListener("message", ({ source, data }) => source === opener && follow(data));
  setInterval(() => tellProjector({}), 250);
}

function follow({ place, next }) {
  const seconds = Math.floor((Date.now() - sessionStorage.getItem("began")) / 1000);
  $("#prompter").hidden = false;
  write($("#clock"), `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`);
  write($("#next-key"), next);
  const present = $("#stops").children[place];
  if (present.ariaCurrent) return;
  $("#stops [aria-current]")?.removeAttribute("aria-current");
  present.ariaCurrent = "step";
  present.scrollIntoView({ block: "center" });
}
