// The page of `cornered play`. The server holds the game; this shows it and passes on clicks.

import { drawChoices } from "./choices.js";
import { ask, byId, complain, confirmed, guarded, ignoreTapsBriefly, pause, route } from "./common.js";
import { offerRules } from "./guide.js";
import { showLobby } from "./lobby.js";
import { drawFrame, drawHeat, drawSeats } from "./view.js";

const AGENT_PACE_MS = matchMedia("(prefers-reduced-motion)").matches ? 0 : 400;
const THOUGHT_PACE_MS = 1200;
const LONG_WAIT_MS = 3000;
const WAIT_SECONDS = 0.5; // for an agent, in one request, so that an undo can get through
const STALE = 409;

let frame = null; // whatever awaits checks afterwards that it is still the same one
let thought = null;
let chip = null;
let hinted = null;
let person = null; // the seat of the human who last had the controls
let lastRequest = Promise.resolve();

route(
  () => {
    frame = null;
    return showLobby();
  },
  async (key) => {
    frame = person = null;
    show(await ask(`games/${key}`));
  },
);
offerRules(() => `games/${frame.id}`);

function show(next) {
  if (location.hash !== `#${next.id}`) return;
  const isForPerson = ["human", "hand-over"].includes(next.waits_for);
  const changesHands = next.waits_for === "hand-over" || (isForPerson && next.player !== person);
  if (changesHands || frame?.waits_for === "hand-over") ignoreTapsBriefly();
  if (isForPerson) person = next.player;
  [frame, thought, hinted] = [next, null, null];
  chip = frame.choices.find(({ item, spot }) => item && spot)?.item ?? null;
  drawFrame(frame);
  drawControls(changesHands);
  carryOn(next).catch((error) => frame === next && complain(`${error.message.replace(/\w$/, "$&.")} Reload the page to go on.`));
}

async function carryOn(shown) {
  if (byId("overlay").checked && shown.can_think) await think();
  if (shown.waits_for !== "agent" || frame !== shown) return;
  await pause(thought ? THOUGHT_PACE_MS : AGENT_PACE_MS);
  if (frame === shown) await askAgent("advance", show);
}

function drawControls(changesHands = false) {
  const overlay = byId("overlay").checked ? thought : null;
  const hadFocus = document.activeElement;
  drawSeats(frame, overlay, cardButton);
  drawHeat(overlay, chip);
  drawChoices(frame.choices, chip, hinted?.action, play);
  byId("curtain").hidden = frame.waits_for !== "hand-over";
  byId("hand-over").textContent = frame.player === null ? "" : `Show the hand of ${frame.seats[frame.player].name} (seat ${frame.player})`;
  byId("hint").disabled = byId("resign").disabled = frame.waits_for !== "human";
  byId("undo").disabled = !frame.can_undo;
  byId("cover").hidden = !frame.can_cover;
  const isOver = frame.waits_for === null;
  byId("hint").hidden = byId("resign").hidden = isOver;
  Object.assign(byId("save"), { hidden: !isOver, href: `/api/games/${frame.id}/record` });
  Object.assign(byId("review"), { hidden: !isOver, href: `/review#${frame.id}` });
  byId("remark").textContent = remark(overlay);
  const hasLostFocus = hadFocus === document.body || !hadFocus.checkVisibility();
  // A second Enter must find nothing to press. The next person takes over with Tab or an arrow.
  if (hasLostFocus && (changesHands || isOver)) byId("status").focus({ preventScroll: true });
  else if (hasLostFocus) focusOnChoices();
}

// So that a whole game can be played from the keyboard without hunting for the next button.
function focusOnChoices() {
  const next = ["#curtain:not([hidden]) button", "#spots [tabindex='0']", "button.card:enabled", "#plain-choices button", "#review:not([hidden])"];
  next.map((selector) => document.querySelector(selector)).find(Boolean)?.focus({ preventScroll: true });
}

byId("status").onkeydown = (event) => {
  if (!event.key.startsWith("Arrow") || event.altKey) return;
  event.preventDefault();
  focusOnChoices();
};

function remark(overlay) {
  if (hinted) return `${thought.agent} would play ${hinted.action}.`;
  if (overlay) return `How ${overlay.agent} rates the choices, and each seat's chances.`;
  const isWithheld = byId("overlay").checked && frame.waits_for === "agent" && !frame.can_think;
  return isWithheld ? "An agent's thinking would give its hand away. Choose open_hands to see it." : "";
}

function cardButton(name) {
  const choice = frame.choices.find(({ item }) => item === name);
  if (!choice) return frame.choices.some(({ item }) => item) ? { disabled: true, title: `${name} has no move` } : null;
  if (!choice.spot) {
    const className = hinted?.item === name ? "is-hinted" : "";
    return { className, title: choice.action, onclick: () => play(choice.action) };
  }
  const pickUp = () => {
    chip = name;
    drawControls();
  };
  return { title: name, ariaPressed: String(chip === name), onclick: pickUp };
}

// Requests go one at a time, and one that the game has overtaken, like a second click, is dropped.
function request(command, details, use) {
  const asked = frame;
  const isWanted = () => frame === asked || (command === "undo" && frame?.id === asked.id && frame.can_undo);
  const answered = lastRequest.then(() => isWanted() && send(command, details, use));
  lastRequest = answered.catch(() => null);
  return answered;
}

// Returns whether an agent is still thinking.
async function send(command, details, use) {
  const { id, version } = frame;
  try {
    const answer = await ask(`games/${id}/${command}`, { version, ...details });
    if (answer.is_thinking) return true;
    use(answer);
  } catch (error) {
    if (error.status !== STALE) throw error;
    show(await ask(`games/${id}`)); // another tab got there first
  }
  return false;
}

async function askAgent(command, use) {
  const asked = frame;
  const notice = setTimeout(() => {
    if (frame !== asked) return;
    byId("remark").textContent = "Still thinking. The first time, an agent is compiled, which can take a minute. If it hangs, undo, or close the game on the start page.";
  }, LONG_WAIT_MS);
  try {
    while (frame === asked && (await request(command, { wait: WAIT_SECONDS }, use)));
  } finally {
    clearTimeout(notice);
  }
}

async function think() {
  const asked = frame;
  if (thought) return;
  await askAgent("think", (answer) => {
    if (frame !== asked) return;
    thought = answer.thought;
    drawControls();
  });
}

function play(action) {
  guarded(() => request("play", { action }, show))();
}

for (const command of ["undo", "hand-over", "cover"]) byId(command).onclick = guarded(() => request(command, {}, show));

byId("resign").onclick = guarded(async () => {
  const asked = frame;
  const others = asked.seats.filter((seat, number) => !seat.out && number !== asked.player).map(({ name }) => name);
  const outcome = others.length > 1 ? `The other ${others.length} seats then play on.` : `${others[0]} then wins.`;
  const question = `Resign for ${asked.seats[asked.player].name} (seat ${asked.player})? ${outcome}`;
  if ((await confirmed(question, "Resign the game")) && frame === asked) await request("resign", {}, show);
});

byId("hint").onclick = guarded(async () => {
  await think();
  if (!thought || frame?.waits_for !== "human") return;
  hinted = thought.best;
  if (hinted.spot) chip = hinted.item;
  drawControls();
  document.querySelector(".is-hinted")?.focus({ preventScroll: true });
});

byId("overlay").onchange = guarded(() => {
  drawControls();
  return byId("overlay").checked && frame.can_think ? think() : null;
});
