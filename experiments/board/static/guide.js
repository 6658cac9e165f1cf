// The rules of a game in a few lines with pictures: on the start page, and behind the Rules button.

import { ask, byId, guarded, make, picture } from "./common.js";

function entry(svg, heading, text) {
  const image = svg && Object.assign(picture(svg), { ariaHidden: "true" });
  return make("li", {}, image, make("div", {}, heading, make("p", {}, text)));
}

function itemEntry({ name, colour, copies, text, picture: svg }) {
  const tag = make("span", { className: "tag", style: { background: colour } }, name);
  return entry(svg, make("h3", {}, tag, make("span", { className: "faint" }, ` × ${copies}`)), text);
}

// On the start page the form explains the options, so only a game in progress lists them.
export function guideParts({ title, sections, noun, items, options }, { listsOptions }) {
  const optionEntry = ({ name, value, help }) => entry(null, make("h3", {}, `${name} = ${value.length > 60 ? "…" : value}`), help);
  return [
    make("h2", {}, `How to play ${title}`),
    sections.length === 0 && make("p", {}, "This game does not come with Cornered, so it has no guide."),
    make("ul", {}, ...sections.map(({ title, text, picture: svg }) => entry(svg, make("h3", {}, title), text))),
    items.length > 0 && make("h2", {}, `The ${noun}s`),
    items.length > 0 && make("ul", { className: `${noun}s` }, ...items.map(itemEntry)),
    listsOptions && make("h2", {}, "The options of this game"),
    listsOptions && make("ul", {}, ...options.map(optionEntry)),
  ].filter(Boolean);
}

// `path()` is that of the game on the page.
export function offerRules(path) {
  byId("show-rules").onclick = guarded(async () => {
    const guide = await ask(`${path()}/guide`);
    byId("rules-text").replaceChildren(...guideParts(guide, { listsOptions: true }));
    if (!byId("rules").open) byId("rules").showModal();
  });
  byId("close-rules").onclick = () => byId("rules").close();
}
