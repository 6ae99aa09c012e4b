// Everything on the page is built from nodes, so text from outside stays text.

export const $ = (selector, root = document) => root.querySelector(selector);

// el makes an element. Children that are null, false or "" are left out.
export function el(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

// draw rebuilds a node only when its data has changed, which keeps focus and selection. It says whether it did.
export function draw(node, data, children) {
  const key = JSON.stringify(data);
  const changed = node.drawn !== key;
  if (changed) node.replaceChildren(...children().filter(Boolean));
  node.drawn = key;
  return changed;
}

export const write = (node, text) => draw(node, text, () => [text]);

export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export const sentence = (text) => text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1));

export const table = (caption, header, rows) =>
  el("table", {}, caption && el("caption", {}, caption), el("tr", {}, ...header.map((name) => el("th", {}, name))),
    ...(rows.length ? rows : [["(no rows)"]]).map((row) => el("tr", {}, ...row.map((cell) => el("td", {}, cell)))));

// listing shows Go code, with an element for each line.
export function listing({ text, line }) {
  const lines = [el("span", {})];
  for (const part of text.trimEnd().split(/(\/\/.*|`[^`]*`)/)) {
    part.split("\n").forEach((piece, i) => {
      if (i > 0) lines.push(el("span", {}));
      lines.at(-1).append(el("span", { class: part.startsWith("//") ? "comment" : part.startsWith("`") ? "sql" : "" }, piece));
    });
  }
  lines.forEach((node, i) => (node.dataset.line = line + i));
  return el("pre", {}, ...lines);
}

// select shows a value in a menu, unless it does already: setting it would close a menu that is open.
export function select(menu, value) {
  if (menu.shows !== value) menu.value = menu.shows = value;
}

let dialog;

// openDialog shows the nodes that children makes of what read returns, and makes them anew whenever that changes.
export function openDialog(title, children, read) {
  dialog = { title, children, read };
  $("#details").showModal();
  showDialog();
}

export function showDialog() {
  if (!$("#details").open) return;
  const data = dialog.read();
  write($("#details-title"), dialog.title);
  draw($("#details-body"), [dialog.title, data], () => dialog.children(data));
}

let focused;
addEventListener("focusin", ({ target }) => (focused = target));

// keepingFocus makes a change. If that takes away what has the focus, its successor gets it, or else the view.
export function keepingFocus(change) {
  change();
  const usable = (node) => node.isConnected && node.checkVisibility();
  if (!focused || usable(focused) || (document.activeElement !== document.body && usable(document.activeElement))) return;
  const twins = [...document.querySelectorAll(focused.localName)].filter((node) =>
    usable(node) && node.textContent === focused.textContent && node.name === focused.name && node.value === focused.value);
  (twins.length === 1 ? twins[0] : $("main:not([hidden])")).focus({ preventScroll: true });
}
