// The legal actions as buttons: on the board, on the cards, or plain.

import { byId, make } from "./common.js";
import { onSpot } from "./view.js";

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

// `chip` is the one that is picked up, where an action takes both a chip and a square.
export function drawChoices(choices, chip, hinted, play) {
  const properties = ({ action }) => ({ onclick: () => play(action), title: action, ariaLabel: action });
  const mark = (button, choice) => {
    button.classList.toggle("is-hinted", choice.action === hinted);
    return button;
  };
  const onBoard = choices.filter(({ spot, item }) => spot && (!item || item === chip));
  const spots = onBoard.map((choice) => mark(onSpot("button", choice.spot, { ...properties(choice), tabIndex: -1 }), choice));
  byId("spots").replaceChildren(...spots);
  // The board is one stop for Tab, and the arrows move within it.
  const first = spots.find((spot) => spot.title === hinted) ?? spots[spots.length >> 1];
  if (first) first.tabIndex = 0;
  byId("spots").onkeydown = (event) => {
    if (!(event.key in DIRECTIONS)) return;
    event.preventDefault();
    const from = spots.indexOf(event.target);
    const to = nearest(onBoard.map(({ spot }) => spot), from, DIRECTIONS[event.key]);
    [spots[from].tabIndex, spots[to].tabIndex] = [-1, 0];
    spots[to].focus();
  };
  const plain = choices.filter(({ spot, item }) => !spot && !item);
  byId("plain-choices").replaceChildren(
    ...plain.map((choice) => {
      const words = choice.action === "keep" ? "Keep all the walls" : choice.action;
      return mark(make("button", { ...properties(choice), ariaLabel: words, className: "primary" }, words), choice);
    }),
  );
}

// Up and down go to the next row that has a choice. Left and right follow the order of reading,
// so that every choice can be reached however they are scattered.
function nearest(spots, from, [across, down]) {
  const here = spots[from];
  const order = [...spots.keys()].sort((a, b) => spots[a].y - spots[b].y || spots[a].x - spots[b].x);
  if (across) return order[order.indexOf(from) + across] ?? from;
  const distance = (place) => 100 * Math.abs(spots[place].y - here.y) + Math.abs(spots[place].x - here.x);
  const ahead = order.filter((place) => (spots[place].y - here.y) * down > 0);
  return ahead.sort((a, b) => distance(a) - distance(b))[0] ?? from;
}
