// Draws a frame from the server: the board, the seats, the last turns and an agent's thinking.

import { byId, make, percent, picture } from "./common.js";

const LEAST_HEAT_SHOWN = 0.01;
const LEAST_HEAT_LABELLED = 0.05;

export function drawFrame(frame) {
  byId("game").hidden = byId("show-rules").hidden = false;
  byId("title").textContent = frame.title;
  byId("turn").textContent = `turn ${frame.turn}`;
  byId("headline").textContent = frame.headline;
  byId("task").textContent = frame.task;
  const board = frame.board ? [Object.assign(picture(frame.board), { role: "img", ariaLabel: frame.summary })] : [];
  byId("picture").replaceChildren(...board);
  byId("turns").replaceChildren(
    ...frame.turns.map(({ number, seat, actions, is_random }) =>
      make(
        "li",
        {},
        make("span", { className: "number" }, `${number}.`),
        pawn(frame, seat),
        actions.join(", "),
        is_random && make("em", {}, "random opening"),
      ),
    ),
  );
}

// `cardButton(name)` gives the properties of a card that can be clicked, and otherwise nothing.
export function drawSeats(frame, thought, cardButton = () => null) {
  const rows = frame.seats.map((seat, number) => {
    const isToAct = number === frame.player;
    const chance = seat.out ? undefined : thought?.chances[number];
    const who = make(
      "div",
      { className: "who" },
      pawn(frame, number),
      make("span", { className: "name" }, seat.name),
      seat.has_won && make("strong", {}, "★"),
      chance !== undefined && make("meter", { value: chance, ariaLabel: "Chance of winning" }),
      chance !== undefined && make("span", { className: "chance" }, percent(chance)),
    );
    const cards = [...seat.hand, ...seat.shown_hand].map((card) => drawCard(card, isToAct && thought, isToAct && cardButton));
    const row = make(
      "li",
      {},
      who,
      seat.out && make("p", { className: "faint" }, seat.out),
      cards.length > 0 && make("div", { className: "hand" }, ...cards),
    );
    row.classList.toggle("is-lit", isToAct || seat.has_won);
    row.classList.toggle("is-out", Boolean(seat.out));
    row.classList.toggle("is-mine", number === (frame.waits_for === "human" ? frame.player : frame.viewer) && cards.length > 0);
    return row;
  });
  byId("seats").replaceChildren(...rows);
}

// With an item, only the heat of that card or chip; otherwise all that falls on each spot.
export function drawHeat(thought, item = null) {
  const spots = new Map();
  for (const choice of thought?.heat ?? []) {
    if (!choice.spot || (item && choice.item !== item)) continue;
    const key = JSON.stringify(choice.spot);
    spots.set(key, { spot: choice.spot, heat: choice.heat + (spots.get(key)?.heat ?? 0) });
  }
  const warm = [...spots.values()].filter(({ heat }) => heat >= LEAST_HEAT_SHOWN);
  const most = Math.max(...warm.map(({ heat }) => heat));
  const marks = warm.map(({ spot, heat }) => {
    const mark = onSpot("div", spot, {}, heat >= LEAST_HEAT_LABELLED && make("b", {}, percent(heat)));
    mark.style.setProperty("--heat-level", heat / most);
    return mark;
  });
  byId("heat").replaceChildren(...marks);
}

export function onSpot(tag, { x, y, size, shape }, properties, ...children) {
  const style = { left: `${100 * x}%`, top: `${100 * y}%`, width: `${100 * size}%` };
  return make(tag, { className: `spot ${shape}`, style, ...properties }, ...children);
}

export function pawn(frame, seat) {
  const [background, color] = frame.seats[seat].colours;
  return make("span", { className: "pawn", style: { background, color } }, String(seat));
}

function drawCard(card, thought, cardButton) {
  if (!card) return make("div", { className: "card is-hidden", role: "img", ariaLabel: "Hidden" }, "?");
  const button = !card.is_played && cardButton && cardButton(card.name);
  const choices = thought && !card.is_played ? thought.heat.filter(({ item }) => item === card.name) : [];
  const element = make(
    button ? "button" : "div",
    { ...button, style: { background: card.colour } },
    make("strong", {}, card.name),
    ...card.lines.map((line) => make("span", {}, line)),
    button?.disabled && make("em", {}, "no move"),
    choices.length > 0 && make("b", {}, percent(choices.reduce((sum, { heat }) => sum + heat, 0))),
  );
  element.classList.add("card");
  element.classList.toggle("is-played", Boolean(card.is_played));
  return element;
}
