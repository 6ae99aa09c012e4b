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

export function showDialog(title, ...body) {
  $("#details-title").textContent = title;
  $("#details-body").replaceChildren(...body);
  $("#details").showModal();
}
