// The list of the games that are saved.

import { ask, byId, confirmed, guarded, make } from "./common.js";

const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export async function showOpenGames() {
  const games = await ask("games");
  byId("open-games").hidden = games.length === 0;
  byId("open-games").querySelector("ul").replaceChildren(...games.map(row));
}

function row({ id, title, names, turns, is_over, options, played, problem }) {
  const progress = is_over ? "finished" : `turn ${turns + 1}`;
  const summary = problem
    ? make("div", { className: "damaged" }, make("strong", {}, title), problem)
    : make(
        "a",
        { href: `#${id}` },
        make("strong", {}, title),
        make("span", {}, names.join(", ")),
        options && make("span", {}, options),
        make("span", { className: "faint" }, `${progress} · `, make("time", { dateTime: played }, when(played))),
      );
  const what = problem ? "this damaged game" : `${title} (${names.join(", ")}; ${progress})`;
  const close = guarded(async () => {
    if (!(await confirmed(`Close ${what}? It will be deleted for good.`, "Close and delete"))) return;
    await ask(`games/${id}`, undefined, "DELETE").finally(showOpenGames);
  });
  return make("li", {}, summary, make("button", { onclick: close }, "Close"));
}
