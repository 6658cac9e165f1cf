// The page of `cornered replay`, and at /review that of a finished game of `cornered play`.
// After # come the game's place in its file, or its id, and the step.

import { ask, byId, guarded, make, pause, percent, route } from "./common.js";
import { drawGraph } from "./graph.js";
import { offerRules } from "./guide.js";
import { showRecords } from "./records.js";
import { drawFrame, drawHeat, drawSeats, onSpot, pawn } from "./view.js";

const PACE_MS = 450;
const IS_REVIEW = location.pathname === "/review";

let game = null; // whatever awaits checks afterwards that it is still the same one

route(() => {
  game = null;
  return IS_REVIEW ? location.replace("/") : showRecords();
}, open);
offerRules(() => game.path);

async function open(key) {
  const [place, step] = key.split("-");
  const path = IS_REVIEW ? `games/${place}/review` : `records/${place}`;
  if (IS_REVIEW) Object.assign(byId("leave"), { href: `/#${place}`, textContent: "Back" });
  const own = { place, path, chances: [], mistakes: [], step: null, playing: null };
  Object.assign(own, await ask(own.path));
  if (location.hash !== `#${key}`) return;
  game = own;
  byId("step").max = own.steps - 1;
  byId("gif").href = `/api/${own.path}/gif`;
  byId("judge").textContent = "Judging. The first time, an agent is compiled, which can take a minute.";
  byId("reviewer").textContent = "Looking for mistakes…";
  byId("mistakes").replaceChildren();
  stop();
  await goTo(Number(step) || 0, { keepsAddress: true });
  await loadChances(own);
  await loadMistakes(own);
}

async function loadChances(own) {
  while (game === own && own.chances.length < own.stops.length) {
    const { agent, chances } = await ask(`${own.path}/chances?start=${own.chances.length}`);
    own.chances.push(...chances);
    if (game !== own) return;
    const shaded = own.opening ? " The shaded turns are a random opening." : "";
    byId("judge").textContent = `Chances of winning, by ${agent}. A ring marks a mistake.${shaded} Game ${own.id}.`;
    redrawGraph();
  }
}

async function loadMistakes(own) {
  for (let start = 0; game === own && start !== null; ) {
    const { agent, mistakes, next } = await ask(`${own.path}/mistakes?start=${start}`);
    own.mistakes.push(...mistakes);
    if (game !== own || !own.frame) return;
    byId("mistakes").append(...mistakes.map(mistakeRow));
    redrawGraph();
    start = next;
    if (next === null) byId("reviewer").textContent = own.mistakes.length ? `As ${agent} sees it, from what each seat knew.` : `${agent} finds no large mistake.`;
  }
}

const inWords = ({ played, better, before, after }) => `${played.action}: ${percent(before)} → ${percent(after)}. Better: ${better.action}`;

function mistakeRow(mistake) {
  const number = make("span", { className: "number" }, `${mistake.turn}.`);
  return make("li", {}, make("button", { onclick: () => jump(mistake.step) }, number, pawn(game.frame, mistake.seat), inWords(mistake)));
}

function redrawGraph() {
  if (!game.frame) return;
  drawGraph(game, game.stops.findLastIndex((stop) => stop <= game.step), (point) => jump(game.stops[point]));
  const mistake = game.mistakes.find(({ step }) => step === game.step);
  const spots = ["played", "better"].filter((kind) => mistake?.[kind].spot).map((kind) => {
    const mark = onSpot("div", mistake[kind].spot, {}, make("b", {}, kind));
    mark.classList.add(kind);
    return mark;
  });
  byId("better").replaceChildren(...spots);
  byId("verdict").textContent = mistake ? `Played ${inWords(mistake)}` : "";
}

async function goTo(wanted, { keepsAddress } = {}) {
  const own = game;
  const step = (own.step = Math.min(Math.max(wanted, 0), own.steps - 1));
  // Not once the answer comes, nor on opening: that could undo a Back that is under way.
  if (!keepsAddress) history.replaceState(null, "", `#${own.place}-${step}`);
  const isCurrent = () => game === own && own.step === step;
  const frame = await ask(`${own.path}/${step}`);
  if (!isCurrent()) return;
  own.frame = frame;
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
  if (!game || byId("rules").open || !(event.key in KEYS) || event.altKey || event.metaKey) return;
  event.preventDefault();
  jump(MOVES[KEYS[event.key]]());
});
