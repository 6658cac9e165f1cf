// The form that starts a game, and the list of those that are open.

import { ask, byId, guarded, make, picture } from "./common.js";

const LONG_OPTION = 40;
const BLURBS = { brainy: "Walls, and no luck", bright: "Walls, and hidden cards", trapmove: "Run until you can't" };

let catalogue;
let seating = Promise.resolve(); // done once the seats suit the options

export async function showLobby() {
  if (!catalogue) {
    catalogue = await ask("catalogue");
    drawForm();
  }
  const games = await ask("games");
  byId("open-games").hidden = games.length === 0;
  byId("open-games").querySelector("ul").replaceChildren(...games.map(openGame));
}

function openGame({ id, title, names, turns, is_over }) {
  const progress = make("span", { className: "faint" }, is_over ? "finished" : `turn ${turns + 1}`);
  const close = guarded(() => ask(`games/${id}`, undefined, "DELETE").then(showLobby));
  return make(
    "li",
    {},
    make("a", { href: `#${id}` }, make("strong", {}, title), names.join(", "), progress),
    make("button", { onclick: close }, "Close"),
  );
}

const chosenGame = () => catalogue.games.find(({ name }) => name === byId("setup").elements.game.value);
const optionsOf = (words, values = words) => words.map((word, place) => make("option", { value: values[place] }, word));

function drawForm() {
  const tiles = catalogue.games.map(({ name, title, board }, place) =>
    make(
      "label",
      {},
      make("input", { type: "radio", name: "game", value: name, checked: place === 0, onchange: drawOptions }),
      board && Object.assign(picture(board), { ariaHidden: "true" }),
      make("strong", {}, title),
      make("span", { className: "faint" }, BLURBS[name] ?? ""),
    ),
  );
  byId("games").append(make("div", {}, ...tiles));
  byId("seat-rows").append(...[0, 1, 2, 3].map(seatRow));
  drawOptions();
  byId("setup").onsubmit = guarded(start);
}

function seatRow(seat) {
  const players = [...(seat < 2 ? [] : [""]), "human", ...catalogue.agents.map(({ name }) => name)];
  const player = make("select", { ariaLabel: `Seat ${seat}` }, ...optionsOf(players.map((name) => name || "nobody"), players));
  const levels = optionsOf(catalogue.levels, catalogue.levels.map((_, place) => place + 1));
  const level = make("select", { ariaLabel: `Strength in seat ${seat}` }, ...levels);
  const name = make("input", { ariaLabel: `Name in seat ${seat}`, placeholder: "name", maxLength: 40 });
  level.value = catalogue.level;
  const refresh = () => {
    level.hidden = !catalogue.agents.find((agent) => agent.name === player.value)?.has_levels;
    name.hidden = player.value !== "human";
  };
  const row = make("div", { className: "seat-row" }, `Seat ${seat}`, player, level, name);
  player.onchange = () => {
    row.isChosen = true;
    refresh();
  };
  return Object.assign(row, { player, level, nameField: name, refresh });
}

function drawOptions() {
  const game = chosenGame();
  fillSeats(game.agent);
  byId("options").onchange = () => (seating = seating.then(seatStrongest));
  const fields = game.options.map((option) => make("label", { className: "field" }, make("span", {}, option.name), field(option)));
  byId("options").replaceChildren(...fields);
}

async function seatStrongest() {
  // Start reports a bad option, so here it only means that the agent is not known.
  const { agent } = await ask("strongest", { game: chosenGame().name, options: typedOptions() }).catch(() => ({ agent: "mcts" }));
  fillSeats(agent);
}

function fillSeats(agent) {
  [...byId("seat-rows").children].forEach((row, seat) => {
    const opponent = catalogue.own[(seat - 1) % catalogue.own.length] ?? agent;
    if (!row.isChosen) row.player.value = seat === 0 ? "human" : seat < chosenGame().players ? opponent : "";
    row.refresh();
  });
}

function typedOptions() {
  const fields = [...document.querySelectorAll(".option")];
  return Object.fromEntries(fields.map((each) => [each.name, each.type === "checkbox" ? String(each.checked) : each.value]));
}

function field({ name, value, choices }) {
  const common = { name, className: "option" };
  if (choices) return Object.assign(make("select", common, ...optionsOf(choices)), { value });
  if (["true", "false"].includes(value)) return make("input", { ...common, type: "checkbox", checked: value === "true" });
  return value.length > LONG_OPTION ? make("textarea", { ...common, value, rows: 6 }) : make("input", { ...common, value });
}

async function start(event) {
  event.preventDefault();
  await seating;
  const rows = [...byId("seat-rows").children].filter(({ player }) => player.value);
  const seed = byId("seed").value.trim();
  const frame = await ask("games", {
    game: chosenGame().name,
    seats: rows.map((row) => ({ player: row.player.value, level: Number(row.level.value), name: row.nameField.value })),
    options: typedOptions(),
    shuffle: byId("shuffle").checked,
    seed: seed ? Number(seed) : null,
  });
  location.hash = frame.id;
}
