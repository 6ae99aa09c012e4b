import { $, count, draw, el, write } from "./dom.js";
import { ask } from "./server.js";
import { isSideView, thisWindow, windowBeforeReload } from "./shown.js";
import { act, clickUnderWay, state } from "./state.js";

// How people join the room, and how far they are with a vote.

let invitations = []; // one for each network of this laptop
const invitation = () => invitations.find(({ host }) => host === sessionStorage.getItem("network")) ?? invitations[0];

// The laptop may move to another network, and a lab that is started again has another code.
let refreshed = 0;
export async function refreshInvitations() {
  if (Date.now() - refreshed < 2000) return;
  invitations = await ask("room/invitations");
  refreshed = Date.now();
}

const spaced = (code) => `${code.slice(0, 3)} ${code.slice(3)}`;

export const exerciseCommand = () => `make exercise N=1 ROOM=${invitation().host}/${invitation().code} NICK=yourname`;

export function showInvitation(node) {
  if (!invitation()) return;
  const { host, code, qr } = invitation();
  draw(node, [invitations, host], () => [
    el("img", { src: `data:image/png;base64,${qr}`, alt: "A QR code that joins the room" }),
    el("div", {},
      el("p", {}, "Scan the code, or open"), el("strong", { class: "address" }, `http://${host}`),
      el("p", {}, "and type"), el("strong", { class: "code" }, spaced(code)),
      el("p", { class: "present", role: "status" }),
      host.startsWith("127.") && el("p", { class: "alarm" }, "This address works on this computer alone. For phones, the room must listen on their network."),
      invitations.length > 1 && networks(host)),
  ]);
  write($(".present", node), `${count(state.room.phones, "phone")} ${state.room.phones === 1 ? "has" : "have"} joined.`);
}

function networks(chosen) {
  const menu = el("select", {}, ...invitations.map(({ host }) => el("option", host === chosen ? { selected: "" } : {}, host)));
  menu.onchange = () => sessionStorage.setItem("network", menu.value);
  return el("label", {}, "Phones cannot reach it? Try this laptop's other address: ", menu);
}

const leadsPhones = () => state.shown.window === thisWindow;

// vote is the one that the phones show, if they have caught up with this window.
export const vote = () => (state.room && leadsPhones() && state.shown.address === location.hash ? state.room.vote ?? undefined : undefined);

let lastOpen = 0; // when the window that the phones follow was last seen to be open
const reloadTime = 2000;

// leadPhones tells the lab what this window shows. Unless the teacher has just moved in it, it leaves the phones to another that has them.
export function leadPhones(moved) {
  if (!state?.room || (clickUnderWay() && !moved)) return;
  if (state.shown.view !== "closed") lastOpen = Date.now();
  const isFree = ["", windowBeforeReload].includes(state.shown.window) || Date.now() - lastOpen > reloadTime;
  if (leadsPhones() ? state.shown.address !== location.hash || moved : (moved || isFree) && !isSideView()) act("show");
}

export function showRoomStatus() {
  document.body.classList.toggle("with-room", Boolean(state.room));
  write($("#phones"), String(state.room?.phones));
  $("#elsewhere").hidden = !state.room || leadsPhones() || isSideView() || clickUnderWay();
}

addEventListener("pagehide", () => state?.room && navigator.sendBeacon("do", JSON.stringify({ action: "close-window", argument: thisWindow })));
$("#lead").onclick = () => act("show");

// showVoting fills a node with the state of the vote, and its one button.
export function showVoting(node) {
  node.hidden = !vote() || !invitation() || (vote().locked && vote().kind !== "attack");
  if (node.hidden) return;
  draw(node, "", () => [el("button", {}), el("span", { role: "status" })]);
  const [button, status] = node.children;
  const { open, locked } = vote();
  const [says, action] = open ? ["Close the vote", "close-vote"] : locked ? ["Next round", "attack"] : ["Vote again", "open-vote"];
  write(button, says);
  button.className = open ? "primary" : "";
  // The second click of a double click would undo the first.
  button.onclick = ({ detail }) => detail < 2 && act(action);
  const { voted, phones } = state.room, { host, code } = invitation();
  draw(status, [open, voted, phones, host, code], () =>
    [el("b", {}, `${voted} of ${phones} ${open ? "have voted." : "voted."}`), open && el("span", { class: "join" }, ` Join at ${host}/${code}`)]);
}
