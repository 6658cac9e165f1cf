// Each seat's chances, turn by turn. A line has its own colour and dashes, which the legend shows.

import { byId, make, percent } from "./common.js";
import { pawn } from "./view.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [32, 348, 10, 150];
// Like the pawns' colours, but light enough for a dark background.
const COLOURS = ["#ffffff", "#4fd8c6", "#c9a0ff", "#ff9d4d"];
const DASHES = ["none", "6 2.5", "2 2.5", "8 2.5 2 2.5"];
const MOST_TICKS = 8;

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const line = (seat, points, kind = "play") => shape("path", { d: `M${points}`, class: kind, stroke: COLOURS[seat], "stroke-dasharray": DASHES[seat] });

function tickStep(turns) {
  for (let power = 1; ; power *= 10) {
    const step = [1, 2, 5].find((each) => turns / (each * power) <= MOST_TICKS);
    if (step) return step * power;
  }
}

// There is a point for each of `game.stops`, though the verdicts may still be short of them.
// `goTo(point)` is called for a click.
export function drawGraph({ frame, verdicts, stops, first_turn, opening }, now, goTo) {
  const last = stops.length - 1;
  const x = (point) => LEFT + ((RIGHT - LEFT) * point) / Math.max(last, 1);
  const y = (chance) => BOTTOM - (BOTTOM - TOP) * chance;
  const guides = [0, 0.25, 0.5, 0.75, 1].flatMap((chance) => [
    shape("line", { class: "guide", x1: LEFT, x2: RIGHT, y1: y(chance), y2: y(chance) }),
    shape("text", { x: LEFT - 3, y: y(chance) + 3, "text-anchor": "end" }, percent(chance)),
  ]);
  const ticks = [...Array(last).keys()]
    .filter((point) => (first_turn + point) % tickStep(last) === 0)
    .flatMap((point) => [
      shape("line", { class: "guide", x1: x(point), x2: x(point), y1: TOP, y2: BOTTOM + 4 }),
      shape("text", { class: "tick", x: x(point), y: BOTTOM + 15, "text-anchor": "middle" }, first_turn + point),
    ]);
  const randomWidth = x(stops.findIndex((stop) => stop >= opening)) - LEFT;
  const marks = verdicts.flatMap(({ seat, after, better }, point) =>
    better.length ? [shape("circle", { class: "mistake", cx: x(point + 1), cy: y(after[seat]), r: 3.5, stroke: COLOURS[seat] })] : [],
  );
  // A turn slopes from one stop to the next, and luck then goes straight up or down.
  const path = (seat, stroke) => verdicts.map((verdict, point) => stroke(verdict, point).map(([at, chances]) => `${x(at)},${y(chances[seat])}`).join(" ")).join(" M");
  const play = ({ before, after }, point) => [[point, before], [point + 1, after]];
  const luck = ({ after, after_luck }, point) => [[point + 1, after], [point + 1, after_luck]];
  const lines = verdicts.length ? frame.seats.flatMap((_, seat) => [line(seat, path(seat, luck), "luck"), line(seat, path(seat, play))]) : [];
  const chances = verdicts[now]?.before ?? (now === verdicts.length ? verdicts.at(-1)?.after_luck : null);
  const graph = byId("graph");
  graph.replaceChildren(
    shape("rect", { class: "opening", x: LEFT, y: TOP, width: randomWidth, height: BOTTOM - TOP }, shape("title", {}, "Random opening")),
    ...guides,
    ...ticks,
    shape("text", { x: 4, y: BOTTOM + 15 }, "turn"),
    shape("line", { class: "now", x1: x(now), x2: x(now), y1: TOP - 4, y2: BOTTOM + 4 }),
    ...lines,
    ...marks,
  );
  graph.onclick = ({ clientX }) => {
    const box = graph.getBoundingClientRect();
    const across = ((clientX - box.left) / box.width) * graph.viewBox.baseVal.width;
    goTo(Math.min(Math.max(Math.round((last * (across - LEFT)) / (RIGHT - LEFT)), 0), last));
  };
  const keys = frame.seats.map((_, seat) =>
    make("li", {}, pawn(frame, seat), shape("svg", { viewBox: "0 0 24 6" }, line(seat, "0,3 24,3")), chances && percent(chances[seat])),
  );
  byId("legend").replaceChildren(...keys);
}
