// The form that starts a game, with the rules that it has chosen.

import { ask, byId, complain, guarded, make, picture } from "./common.js";
import { guideParts } from "./guide.js";
import { showOpenGames } from "./open-games.js";

const LONG_OPTION = 40;
const BLURBS = { brainy: "Walls, and no luck", bright: "Walls, and hidden cards", trapmove: "Run until you can't" };

let catalogue;
let latestGuide = null; // the request whose answer is still wanted

export async function showLobby() {
  if (!catalogue) {
    catalogue = await ask("catalogue");
    drawForm();
  }
  byId("start").disabled = false;
  await showOpenGames();
}

const chosenGame = () => catalogue.games.find(({ name }) => name === byId("setup").elements.game.value);
const seatRows = () => [...byId("seat-rows").children];
const takenRows = () => seatRows().filter(({ player }) => player.value);
const option = (value, words = value) => make("option", { value }, words);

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
  byId("options").onchange = drawGuide;
  byId("to-guide").onclick = () => byId("guide").scrollIntoView();
  // At once: on leaving the field, the page would shift under the click on Start.
  byId("setup").oninput = () => {
    latestGuide = null;
    showFault();
    complain();
  };
  byId("setup").onsubmit = guarded(start);
}

function seatRow(seat) {
  const player = make(
    "select",
    { ariaLabel: `Seat ${seat}` },
    seat >= 2 && option("", "Nobody"),
    option("human", "Human"),
    option("ladder", "Computer"),
    catalogue.own.length > 0 && make("optgroup", { label: "Your agents" }, ...catalogue.own.map((name) => option(name))),
  );
  const level = make("select", { ariaLabel: `Strength in seat ${seat}` });
  const name = make("input", { ariaLabel: `Name in seat ${seat}`, placeholder: "name", maxLength: 40 });
  const refresh = () => {
    const levels = chosenGame().ladder.map((words, place) => `${place + 1}. ${words}`);
    if (level.offered !== String(levels)) {
      level.offered = String(levels);
      level.replaceChildren(...levels.map((words, place) => option(place + 1, words)));
      level.value = catalogue.level;
    }
    level.hidden = player.value !== "ladder";
    name.hidden = player.value !== "human";
  };
  const row = make("div", { className: "seat-row" }, `Seat ${seat}`, player, level, name);
  player.onchange = () => {
    row.isChosen = true;
    refresh();
    drawGuide();
  };
  return Object.assign(row, { player, level, nameField: name, refresh });
}

function drawOptions() {
  const game = chosenGame();
  seatRows().forEach((row, seat) => {
    const opponent = catalogue.own[(seat - 1) % catalogue.own.length] ?? "ladder";
    if (!row.isChosen) row.player.value = seat === 0 ? "human" : seat < game.players ? opponent : "";
    row.refresh();
  });
  game.fields ??= game.options.map((each) =>
    make("label", { className: "field" }, make("span", {}, each.name), field(each), make("small", { className: "faint" }, each.help)),
  );
  byId("options").replaceChildren(...game.fields);
  drawGuide();
}

async function drawGuide() {
  const options = { ...typedOptions(), players: String(takenRows().length) };
  const asked = (latestGuide = ask("guide", { game: chosenGame().name, options }));
  try {
    const guide = await asked;
    if (asked !== latestGuide) return;
    byId("guide").replaceChildren(...guideParts(guide, { listsOptions: false }));
    showFault();
  } catch (error) {
    if (asked === latestGuide) showFault(error.message);
  }
}

// Beside the field that the message names, if it names one. Returns that field.
function showFault(message = "") {
  const fields = [...document.querySelectorAll(".option, #seed")];
  const faulty = message.split(/\W+/).map((word) => fields.find(({ name }) => name === word)).find(Boolean);
  for (const each of fields) each.ariaInvalid = String(each === faulty);
  const note = byId("fault") ?? make("p", { id: "fault" });
  note.textContent = message;
  (faulty?.parentElement ?? byId("options")).after(note);
  return faulty;
}

function typedOptions() {
  const fields = [...document.querySelectorAll(".option")];
  return Object.fromEntries(fields.map((each) => [each.name, each.type === "checkbox" ? String(each.checked) : each.value]));
}

function field({ name, value, choices }) {
  const common = { name, className: "option" };
  if (choices) return Object.assign(make("select", common, ...choices.map((each) => option(each))), { value });
  if (["true", "false"].includes(value)) return make("input", { ...common, type: "checkbox", checked: value === "true" });
  return value.length > LONG_OPTION ? make("textarea", { ...common, value, rows: 6 }) : make("input", { ...common, value });
}

function typedSeed() {
  const text = byId("seed").value.trim();
  if (!/^\d{0,15}$/.test(text)) throw Object.assign(new Error("the seed must be a whole number of up to 15 digits, or empty"), { status: 400 });
  return text ? Number(text) : null;
}

async function start(event) {
  event.preventDefault();
  latestGuide = null;
  byId("start").disabled = true; // until the start page is shown again
  try {
    const frame = await ask("games", {
      game: chosenGame().name,
      seats: takenRows().map((row) => ({ player: row.player.value, level: Number(row.level.value), name: row.nameField.value })),
      options: typedOptions(),
      shuffle: byId("shuffle").checked,
      seed: typedSeed(),
    });
    location.hash = frame.id;
  } catch (error) {
    byId("start").disabled = false;
    if (error.status === 400) {
      byId("more-options").open = true;
      showFault(error.message)?.focus();
    }
    throw error;
  }
}
