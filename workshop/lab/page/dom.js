// Everything on the page is built from nodes, so text from outside stays text.

export const $ = (selector, root = document) => root.querySelector(selector);

const fill = (node, attributes, children) => {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
};

export const el = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// draw rebuilds a node only when its data has changed, which keeps focus and selection.
export function draw(node, data, children) {
  const key = JSON.stringify(data);
  if (node.drawn !== key) node.replaceChildren(...children());
  node.drawn = key;
}

export async function ask(path, body) {
  const response = await fetch(path, body && { method: "POST", body: JSON.stringify(body) });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}
