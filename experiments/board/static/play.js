// The page of `cornered play`. The server holds the game; this shows it and passes on clicks.

import { drawChoices } from "./choices.js";
import { ask, byId, complain, confirmed, guarded, ignoreTapsBriefly, pause, route } from "./common.js";
import { offerRules } from "./guide.js";
import { showLobby } from "./lobby.js";
import { drawFrame, drawHeat, drawSeats } from "./view.js";

const AGENT_PACE_MS = matchMedia("(prefers-reduced-motion)").matches ? 0 : 400;
const THOUGHT_PACE_MS = 1200;
const LONG_WAIT_MS = 3000;
const HAND_OVER_MS = 1000;
const WAIT_SECONDS = 0.5; // for an agent, in one request, so that an undo can get through
const STALE = 409;

let frame = null; // whatever awaits checks afterwards that it is still the same one
let thought = null;
let chip = null;
let hinted = null;
let lastRequest = Promise.resolve();

// The server covers every hand when a game is opened.
const reopen = route(
  () => {
    frame = null;
    return showLobby();
  },
  async (key) => {
    frame = null;
    byId("spots").replaceChildren();
    show(await ask(`games/${key}`));
  },
);
offerRules(() => `games/${frame.id}`);
byId("cover").onclick = reopen;
document.onvisibilitychange = () => frame?.can_cover && reopen();

function show(next) {
  if (location.hash !== `#${next.id}`) return;
  if (next.waits_for === "human" && next.player !== frame?.player) ignoreTapsBriefly();
  if (next.waits_for === "hand-over" && frame) ignoreTapsBriefly(HAND_OVER_MS);
  [frame, thought, hinted] = [next, null, null];
  chip = frame.choices.find(({ item, spot }) => item && spot)?.item ?? null;
  drawFrame(frame);
  drawControls();
  goOn(next);
}

function goOn(shown) {
  const retry = () => {
    complain();
    if (frame === shown) goOn(shown);
  };
  carryOn(shown).catch((error) => frame === shown && complain(error, retry));
}

async function carryOn(shown) {
  if (byId("overlay").checked && shown.can_think) await think();
  if (shown.waits_for !== "agent" || frame !== shown) return;
  await pause(thought ? THOUGHT_PACE_MS : AGENT_PACE_MS);
  if (frame === shown) await askAgent("advance", show);
}

function drawControls() {
  const overlay = byId("overlay").checked ? thought : null;
  const hadFocus = document.activeElement;
  drawSeats(frame, overlay, cardButton);
  drawHeat(overlay, chip);
  drawChoices(frame.choices, chip, hinted?.action, play);
  byId("curtain").hidden = byId("hand-over").hidden = frame.waits_for !== "hand-over";
  byId("task").hidden = frame.waits_for === "hand-over";
  byId("task").textContent = hinted ? `Hint: ${thought.words}.` : frame.task;
  byId("hand-over").textContent = frame.player === null ? "" : `Show the hand of ${frame.seats[frame.player].name}`;
  byId("hint").disabled = byId("resign").disabled = frame.waits_for !== "human";
  byId("undo").disabled = !frame.can_undo;
  byId("cover").hidden = !frame.can_cover;
  const isOver = frame.waits_for === null;
  byId("hint").hidden = byId("resign").hidden = isOver;
  Object.assign(byId("save"), { hidden: !isOver, href: `/api/games/${frame.id}/record` });
  Object.assign(byId("review"), { hidden: !isOver, href: `/review#${frame.id}` });
  byId("remark").textContent = remark(overlay);
  // Never on a choice: a second Enter must find nothing to press.
  if (hadFocus === document.body || !hadFocus.checkVisibility()) byId("status").focus({ preventScroll: true });
}

// The arrows lead to the choices, so that a whole game can be played from the keyboard.
byId("game").onkeydown = (event) => {
  if (!event.key.startsWith("Arrow") || event.altKey || event.defaultPrevented) return;
  event.preventDefault();
  const groups = ["#hand-over:not([hidden])", "#spots [tabindex='0']", "button.card:enabled", "#plain-choices button", "#review:not([hidden])"];
  const buttons = groups.map((selector) => [...document.querySelectorAll(selector)]).find(({ length }) => length) ?? [];
  const [at, step] = [buttons.indexOf(event.target), /Left|Up/.test(event.key) ? -1 : 1];
  const next = at < 0 ? (buttons.find((each) => each.matches(".is-hinted")) ?? buttons[0]) : buttons.at((at + step) % buttons.length);
  next?.focus({ preventScroll: true });
};

function remark(overlay) {
  if (overlay) return `How ${overlay.agent} rates the choices, and each seat's chances.`;
  if (frame.waits_for === null && frame.has_secrets && frame.can_undo) return "The review and the record show every hand. After that, nothing can be undone.";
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
  const asked = frame;
  const { id, version } = asked;
  try {
    const answer = await ask(`games/${id}/${command}`, { version, ...details });
    if (frame !== asked) return false; // the game was opened again meanwhile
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
  if (thought) return;
  await askAgent("think", (answer) => {
    thought = answer.thought;
    drawControls();
  });
}

function play(action) {
  guarded(() => request("play", { action }, show))();
}

byId("hand-over").onclick = guarded(() => request("hand-over", {}, show));
byId("undo").onclick = guarded(() => {
  ignoreTapsBriefly();
  byId("status").focus({ preventScroll: true });
  return request("undo", {}, show);
});
byId("save").onclick = () => {
  byId("undo").disabled ||= frame.has_secrets;
};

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
  byId("status").scrollIntoView({ block: "nearest" });
});

byId("overlay").onchange = guarded(() => {
  drawControls();
  return byId("overlay").checked && frame.can_think ? think() : null;
});
