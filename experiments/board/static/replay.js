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
  const own = { place, path, verdicts: [], step: null, playing: null, isPlaced: step !== undefined };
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
  await loadVerdicts(own);
}

async function loadVerdicts(own) {
  while (game === own && !own.is_complete) {
    const { verdicts, ...rest } = await ask(`${own.path}/verdicts?start=${own.verdicts.length}`);
    Object.assign(own, rest).verdicts.push(...verdicts);
    if (game !== own) return;
    const notes = [own.has_luck && "An upright stroke is luck.", own.opening && "The shaded turns are a random opening."];
    byId("judge").textContent = [`Chances of winning, by ${own.agent}. A ring marks a mistake.`, ...notes.filter(Boolean), `Game ${own.id}.`].join(" ");
    redrawReview();
  }
  if (game !== own) return;
  const decisive = own.verdicts.find(isDecisive);
  const mistakes = own.verdicts.filter(({ better }) => better.length);
  byId("reviewer").textContent = mistakes.length ? "Each turn is judged by what its seat knew." : "No large mistake was found.";
  byId("mistakes").replaceChildren(...[...new Set([decisive, ...mistakes])].filter(Boolean).map(verdictRow));
  if (decisive && !own.isPlaced) await goTo(decisive.step, { keepsAddress: true });
}

const isDecisive = ({ turn }) => turn === game.decisive?.turn;
const names = (choices) => choices.map(({ action }) => action).join(", ");
const seatOf = (verdict) => (isDecisive(verdict) ? game.decisive.seat : verdict.seat);

// The figures are the graph's.
function inWords(verdict) {
  const seat = seatOf(verdict);
  const [before, after, last] = [verdict.before, verdict.after, verdict.after_luck].map((each) => percent(each[seat]));
  const actions = [names(verdict.played), verdict.is_forfeit && "resigned or forfeited"].filter(Boolean).join(", then ");
  const played = `${seat === verdict.seat ? "" : `Seat ${verdict.seat}, `}${actions}`;
  const luck = last === after ? "" : `, then ${last} by luck`;
  const better = verdict.better.length ? ` Better: ${names(verdict.better)}.` : "";
  return `${played}: ${before} → ${after}${luck}.${better}${isDecisive(verdict) ? " This decided the game." : ""}`;
}

function verdictRow(verdict) {
  const onclick = () => {
    jump(verdict.step);
    scrollTo(0, 0); // on a phone, the board is above the list
  };
  const number = make("span", { className: "number" }, `${verdict.turn}.`);
  return make("li", {}, make("button", { onclick }, number, game.frame && pawn(game.frame, seatOf(verdict)), inWords(verdict)));
}

function redrawReview() {
  if (!game.frame) return;
  const now = game.stops.findLastIndex((stop) => stop <= game.step);
  drawGraph(game, now, (point) => jump(game.stops[point]));
  const verdict = game.verdicts[now]?.step === game.step ? game.verdicts[now] : null;
  const spots = (verdict?.better.length ? ["played", "better"] : []).flatMap((kind) =>
    verdict[kind].filter(({ spot }) => spot).map(({ spot }) => onSpot("div", { ...spot, shape: `${spot.shape} ${kind}` }, {}, make("b", {}, kind))),
  );
  byId("better").replaceChildren(...spots);
  byId("verdict").textContent = verdict && (verdict.better.length || isDecisive(verdict)) ? inWords(verdict) : "";
}

async function goTo(wanted, { keepsAddress } = {}) {
  const own = game;
  const step = (own.step = Math.min(Math.max(wanted, 0), own.steps - 1));
  // Not once the answer comes, nor on opening: that could undo a Back that is under way.
  own.isPlaced ||= !keepsAddress;
  if (!keepsAddress) history.replaceState(null, "", `#${own.place}-${step}`);
  const isCurrent = () => game === own && own.step === step;
  const frame = await ask(`${own.path}/${step}`);
  if (!isCurrent()) return;
  own.frame = frame;
  byId("step").value = step;
  byId("svg").href = `/api/${own.path}/${step}/svg`;
  drawFrame(frame);
  redrawReview();
  drawThought(frame, null);
  if (!byId("overlay").checked || frame.player === null) return;
  const { thought } = await ask(`${own.path}/${step}/thought`);
  if (isCurrent()) drawThought(frame, thought);
}

function drawThought(frame, thought) {
  drawSeats(frame, thought);
  drawHeat(thought);
  byId("remark").textContent = thought ? `Best for this seat: ${thought.words}.` : "";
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
