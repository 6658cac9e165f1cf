// The list of a run's games, with its filters.

import { ask, byId, guarded, make, percent } from "./common.js";

const WORDS = { win: "won", loss: "lost", draw: "drew" };
const FILTER = byId("filter");

let isDrawn = false;
let search = null; // the one that is on the page

history.scrollRestoration = "manual"; // the rows come too late for the browser's own

// The filters are in the address. How far the list was read is kept for the tab.
export async function showRecords() {
  if (!isDrawn) await drawFilter();
  const { found = 0, top = 0 } = JSON.parse(sessionStorage.getItem(`list${location.search}`)) ?? {};
  if (search?.query !== location.search) {
    const given = new URLSearchParams(location.search);
    for (const field of FILTER.elements) field.value = given.get(field.name) ?? "";
    await restart();
  }
  const own = search;
  while (own === search && own.found < Math.max(found, 1) && own.next !== null) await extend(own);
  scrollTo(0, top);
}

async function drawFilter() {
  const run = await ask("run");
  isDrawn = true;
  byId("run").textContent = run.name;
  FILTER.elements.agent.append(...run.agents.map((label) => make("option", { value: label }, label)));
  FILTER.elements.result.append(...run.results.map((result) => make("option", {}, result)));
  FILTER.oninput = FILTER.onsubmit = guarded((event) => {
    event.preventDefault();
    const query = String(new URLSearchParams([...new FormData(FILTER)].filter(([, value]) => value)));
    history.replaceState(null, "", query ? `?${query}` : "/");
    return restart();
  });
  byId("more").onclick = guarded(() => extend(search));
  byId("records").onclick = keepPlace;
  addEventListener("pagehide", keepPlace);
}

function keepPlace() {
  if (byId("lobby").hidden || !search) return;
  sessionStorage.setItem(`list${search.query}`, JSON.stringify({ found: search.found, top: scrollY }));
}

function restart() {
  search = { query: location.search, filter: Object.fromEntries(new FormData(FILTER)), next: 0, found: 0, unreadable: 0 };
  byId("records").replaceChildren();
  return extend(search);
}

// The server reads a slice of the file at a time, so a rare match takes several requests.
async function extend(own) {
  byId("more").hidden = true;
  let page;
  do {
    page = await ask(`records?${new URLSearchParams({ ...own.filter, start: own.next })}`);
    if (own !== search) return;
    own.next = page.next;
    own.found += page.games.length;
    own.unreadable += page.unreadable;
    byId("records").append(...page.games.map(row));
    const extent = page.next === null ? "in all" : `in the first ${percent(Math.max(page.share_read, 0.01))} of the file`;
    const damage = own.unreadable ? `; lines that are not games: ${own.unreadable}` : "";
    byId("found").textContent = `${own.found} ${own.found === 1 ? "game" : "games"} ${extent}${damage}`;
  } while (page.games.length === 0 && page.next !== null);
  byId("more").hidden = page.next === null;
}

function row({ place, id, agents, results, forfeited }) {
  const seats = agents.map((label, seat) =>
    make("span", { className: results[seat] }, `${label} ${forfeited.includes(seat) ? "forfeited" : WORDS[results[seat]]}`),
  );
  return make("li", {}, make("a", { href: `#${place}` }, ...seats, make("span", { className: "faint" }, id)));
}
