import { $, count, draw, el, write } from "./dom.js";
import { ask } from "./server.js";
import { send, state } from "./state.js";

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

export const closeVote = () => send("room/close");

// showVoting fills a node with the state of a vote, and its one button. open asks the room, or asks it again.
export function showVoting(node, vote, open) {
  node.hidden = !state.room;
  if (node.hidden) return;
  draw(node, "", () => [el("button", {}), el("span", { role: "status" })]);
  const [button, status] = node.children;
  write(button, !vote ? "Ask the room" : vote.open ? "Close the vote" : vote.kind === "attack" && vote.result ? "Next round" : "Vote again");
  button.className = vote?.open ? "primary" : "";
  // The second click of a double click would undo the first.
  button.onclick = ({ detail }) => detail < 2 && (vote?.open ? closeVote() : open());
  const { voted, phones } = state.room, { host, code } = invitation();
  draw(status, [vote?.open, voted, phones, host, code], () => (vote
    ? [el("b", {}, `${voted} of ${phones} ${vote.open ? "have voted." : "voted."}`), vote.open && el("span", { class: "join" }, ` Join at ${host}/${code}`)]
    : []));
}
