// The page of `cornered play`. The server holds the game; this shows it and passes on clicks.

import { drawChoices } from "./choices.js";
import { ask, byId, complain, guarded, pause, route } from "./common.js";
import { showLobby } from "./lobby.js";
import { drawFrame, drawHeat, drawSeats } from "./view.js";

const AGENT_PACE_MS = matchMedia("(prefers-reduced-motion)").matches ? 0 : 400;
const THOUGHT_PACE_MS = 1200;
const LONG_WAIT_MS = 3000;
const STALE = 409;

let frame = null; // whatever awaits checks afterwards that it is still the same one
let thought = null;
let chip = null;
let hinted = null;
let lastRequest = Promise.resolve();

route(
  () => {
    frame = null;
    return showLobby();
  },
  async (key) => show(await ask(`games/${key}`)),
);

function show(next) {
  if (location.hash !== `#${next.id}`) return;
  [frame, thought, hinted] = [next, null, null];
  chip = frame.choices.find(({ item, spot }) => item && spot)?.item ?? null;
  drawFrame(frame);
  drawControls();
  carryOn(next).catch((error) => complain(`${error.message} Reload the page to go on.`));
}

async function carryOn(shown) {
  if (byId("overlay").checked && shown.can_think) await think();
  if (shown.waits_for !== "agent" || frame !== shown) return;
  await pause(thought ? THOUGHT_PACE_MS : AGENT_PACE_MS);
  if (frame === shown) await request("advance", {}, show);
}

function drawControls() {
  const overlay = byId("overlay").checked ? thought : null;
  const hadFocus = document.activeElement;
  drawSeats(frame, overlay, cardButton);
  drawHeat(overlay, chip);
  drawChoices(frame.choices, chip, hinted?.action, play);
  byId("curtain").hidden = frame.waits_for !== "hand-over";
  byId("hand-over").textContent = frame.player === null ? "" : `Show the hand of ${frame.seats[frame.player].name} (seat ${frame.player})`;
  byId("hint").disabled = byId("resign").disabled = frame.waits_for !== "human";
  byId("undo").disabled = !frame.can_undo;
  byId("resign").hidden = frame.waits_for === null;
  Object.assign(byId("save"), { hidden: frame.waits_for !== null, href: `/api/games/${frame.id}/record` });
  byId("remark").textContent = remark(overlay);
  if (hadFocus === document.body || !hadFocus.checkVisibility()) focusOnChoices();
}

// So that a whole game can be played from the keyboard without hunting for the next button.
function focusOnChoices() {
  const next = ["#curtain:not([hidden]) button", "#spots [tabindex='0']", "button.card", "#plain-choices button", "#save:not([hidden])"];
  next.map((selector) => document.querySelector(selector)).find(Boolean)?.focus({ preventScroll: true });
}

function remark(overlay) {
  if (hinted) return `${thought.agent} would play ${hinted.action}.`;
  if (overlay) return `How ${overlay.agent} rates the choices, and each seat's chances.`;
  const isWithheld = byId("overlay").checked && frame.waits_for === "agent" && !frame.can_think;
  return isWithheld ? "An agent's thinking would give its hand away. Choose open_hands to see it." : "";
}

function cardButton(name) {
  const choice = frame.choices.find(({ item }) => item === name);
  if (!choice) return null;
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

async function send(command, details, use) {
  const { id, version } = frame;
  const notice = setTimeout(() => {
    byId("remark").textContent = "Thinking. The first time, an agent is compiled, which can take a minute.";
  }, LONG_WAIT_MS);
  try {
    use(await ask(`games/${id}/${command}`, { version, ...details }));
  } catch (error) {
    if (error.status !== STALE) throw error;
    show(await ask(`games/${id}`)); // another tab got there first
  } finally {
    clearTimeout(notice);
  }
}

async function think() {
  const asked = frame;
  if (thought) return;
  await request("think", {}, (answer) => {
    if (frame !== asked) return;
    thought = answer.thought;
    drawControls();
  });
}

function play(action) {
  guarded(() => request("play", { action }, show))();
}

for (const command of ["undo", "resign"]) byId(command).onclick = guarded(() => request(command, {}, show));

// The button appears under the pointer and takes the focus, so it must ignore what spills over.
byId("hand-over").onclick = guarded(({ detail }) => detail < 2 && request("hand-over", {}, show));
addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault());

byId("hint").onclick = guarded(async () => {
  await think();
  if (!thought || frame.waits_for !== "human") return;
  hinted = thought.best;
  if (hinted.spot) chip = hinted.item;
  drawControls();
  document.querySelector(".is-hinted")?.focus({ preventScroll: true });
});

byId("overlay").onchange = guarded(() => {
  drawControls();
  return byId("overlay").checked && frame.can_think ? think() : null;
});
