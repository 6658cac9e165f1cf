// Each seat's chances, turn by turn. A line has its pawn's colour and number, and its own dashes.

import { byId } from "./common.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [30, 346, 10, 112];
const DASHES = ["none", "5 2", "2 2", "7 2 2 2"];

function shape(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

// `chances` may still be short of `turns`. `goTo(turn)` is called for a click.
export function drawGraph(seats, chances, turns, now, goTo) {
  const x = (turn) => LEFT + ((RIGHT - LEFT) * turn) / Math.max(turns, 1);
  const y = (chance) => BOTTOM - (BOTTOM - TOP) * chance;
  const guides = [0, 0.5, 1].flatMap((chance) => [
    shape("line", { class: "guide", x1: LEFT, x2: RIGHT, y1: y(chance), y2: y(chance) }),
    shape("text", { x: LEFT - 3, y: y(chance) + 3, "text-anchor": "end" }, `${100 * chance}%`),
  ]);
  const lines = seats.flatMap(({ colours: [paint, ink] }, seat) => {
    if (chances.length === 0) return [];
    const points = chances.map((each, turn) => `${x(turn)},${y(each[seat])}`).join(" ");
    const end = { x: x(chances.length - 1), y: y(chances.at(-1)[seat]) };
    const number = shape("text", { x: end.x, y: end.y + 3, "text-anchor": "middle" }, seat);
    number.style.fill = ink;
    return [
      shape("polyline", { points, stroke: "#aab6c8", class: "halo" }),
      shape("polyline", { points, stroke: paint, "stroke-dasharray": DASHES[seat] }),
      shape("circle", { cx: end.x, cy: end.y, r: 6, fill: paint, stroke: "#aab6c8" }),
      number,
    ];
  });
  const graph = byId("graph");
  graph.replaceChildren(
    ...guides,
    shape("text", { x: LEFT, y: 125 }, "start"),
    shape("text", { x: RIGHT - 8, y: 125, "text-anchor": "end" }, `turn ${turns}`),
    shape("line", { class: "now", x1: x(now), x2: x(now), y1: TOP - 4, y2: BOTTOM + 4 }),
    ...lines,
  );
  graph.onclick = ({ clientX }) => {
    const box = graph.getBoundingClientRect();
    const across = ((clientX - box.left) / box.width) * graph.viewBox.baseVal.width;
    goTo(Math.min(Math.max(Math.round((turns * (across - LEFT)) / (RIGHT - LEFT)), 0), turns));
  };
}
