// The page of `cornered replay`. After # come the game's place in its file, and the step.

import { ask, byId, guarded, pause, route } from "./common.js";
import { drawGraph } from "./graph.js";
import { showRecords } from "./records.js";
import { drawFrame, drawHeat, drawSeats } from "./view.js";

const PACE_MS = 450;

let game = null; // whatever awaits checks afterwards that it is still the same one

route(() => {
  game = null;
  return showRecords();
}, open);

async function open(key) {
  const [place, step = 0] = key.split("-").map(Number);
  const own = { place, path: `records/${place}`, chances: [], step: null, playing: null };
  Object.assign(own, await ask(own.path));
  if (location.hash !== `#${key}`) return;
  game = own;
  byId("step").max = own.steps - 1;
  byId("gif").href = `/api/${own.path}/gif`;
  byId("judge").textContent = "Judging. The first time, an agent is compiled, which can take a minute.";
  stop();
  await goTo(step || 0);
  while (game === own && own.chances.length < own.stops.length) {
    const { agent, chances } = await ask(`${own.path}/chances?start=${own.chances.length}`);
    own.chances.push(...chances);
    if (game !== own) return;
    byId("judge").textContent = `Chances by ${agent}, as the seat to act saw them. Game ${own.id}.`;
    redrawGraph();
  }
}

function redrawGraph() {
  if (!game.frame) return;
  const turn = game.stops.findLastIndex((stop) => stop <= game.step);
  drawGraph(game.frame.seats, game.chances, game.stops.length - 1, turn, (chosen) => jump(game.stops[chosen]));
}

async function goTo(wanted) {
  const own = game;
  const step = (own.step = Math.min(Math.max(wanted, 0), own.steps - 1));
  const isCurrent = () => game === own && own.step === step;
  const frame = await ask(`${own.path}/${step}`);
  if (!isCurrent()) return;
  own.frame = frame;
  history.replaceState(null, "", `#${own.place}-${step}`);
  byId("step").value = step;
  byId("svg").href = `/api/${own.path}/${step}/svg`;
  drawFrame(frame);
  redrawGraph();
  drawThought(frame, null);
  if (!byId("overlay").checked || frame.player === null) return;
  const { thought } = await ask(`${own.path}/${step}/thought`);
  if (isCurrent()) drawThought(frame, thought);
}

function drawThought(frame, thought) {
  drawSeats(frame, thought);
  drawHeat(thought);
  byId("remark").textContent = thought ? `${thought.agent} would play ${thought.best.action}.` : "";
}

function stop() {
  game.playing = null;
  byId("run-on").textContent = "Play";
}

function jump(step) {
  stop();
  guarded(() => goTo(step))();
}

byId("run-on").onclick = guarded(async () => {
  if (game.playing) return stop();
  const [own, token] = [game, {}];
  own.playing = token;
  byId("run-on").textContent = "Pause";
  do {
    await goTo((own.step + 1) % own.steps);
    if (game === own && own.step === own.steps - 1) stop();
    await pause(PACE_MS);
  } while (game === own && own.playing === token);
});

const MOVES = { first: () => 0, back: () => game.step - 1, next: () => game.step + 1, last: () => Infinity };
const KEYS = { Home: "first", ArrowLeft: "back", ArrowRight: "next", End: "last" };

for (const [id, step] of Object.entries(MOVES)) byId(id).onclick = () => jump(step());
byId("step").oninput = ({ target }) => jump(Number(target.value));
byId("overlay").onchange = guarded(() => goTo(game.step));

addEventListener("keydown", (event) => {
  if (!game || !(event.key in KEYS) || event.altKey || event.metaKey) return;
  event.preventDefault();
  jump(MOVES[KEYS[event.key]]());
});
