import { el, svg } from "./dom.js";

const order = ["you", "registration", "bus", "bonus", "bonus-2", "receiver"];
const [width, margin, lineHeight, charWidth] = [600, 56, 17, 7.4];

// diagram draws a lane's journal as a sequence diagram.
export function diagram({ label, journal }) {
  const actors = order.filter((actor, i) => i < 4 || journal.some((entry) => [entry.from, entry.to].includes(actor)));
  const x = (actor) => margin + (actors.indexOf(actor) * (width - 2 * margin)) / (actors.length - 1);
  let y = 34;
  const rows = journal.map((entry) => {
    const fault = ["fired", "killed"].includes(entry.kind);
    const lines = `${fault ? "⚠ " : ""}${entry.text}`.match(/\S.{0,69}(?=\s|$)|\S{70}/g) ?? [""];
    const half = (Math.max(...lines.map((line) => line.length)) * charWidth) / 2 + 8;
    const [from, to] = [x(entry.from), x(entry.to ?? entry.from)];
    const middle = Math.min(Math.max((from + to) / 2, half + 1), width - half - 1);
    const height = lines.length * lineHeight + 5;
    const parts = [
      svg("rect", { x: middle - half, y, width: 2 * half, height, rx: 5 }),
      ...lines.map((line, i) => svg("text", { x: middle, y: y + 15 + i * lineHeight }, line)),
    ];
    y += height;
    if (entry.to) {
      const back = to + Math.sign(from - to) * 9;
      parts.push(svg("path", { d: `M${from} ${y}H${to}M${back} ${y - 5}L${to} ${y}L${back} ${y + 5}` }));
      y += 3;
    }
    y += 5;
    return svg("g", { class: fault ? "fault" : entry.to ? "arrow" : "note" }, ...parts);
  });
  const lifelines = actors.flatMap((actor) => [
    svg("line", { x1: x(actor), x2: x(actor), y1: 24, y2: y }),
    svg("text", { x: x(actor), y: 16, class: "actor" }, actor),
  ]);
  const spoken = journal.map((entry) => `${entry.from}${entry.to ? ` to ${entry.to}` : ""}: ${entry.text}`).join(". ");
  return el("figure", {}, el("figcaption", {}, `What happened: ${label}`),
    svg("svg", { viewBox: `0 0 ${width} ${y}`, role: "img", "aria-label": spoken }, ...lifelines, ...rows));
}
