// A Cornered agent in JavaScript. It plays a random legal action: put your own ideas in choose().
//
//     cornered check node starter.js

const readline = require("node:readline");

const game = { seat: 0, seed: 0, rules: "", played: [], position: null, legal: [] };

// `times` has `time`, `increment` and `limit` in milliseconds, each only if it applies.
function choose(times) {
  return game.legal[Math.floor(random() * game.legal.length)];
}

// Math.random takes no seed, and a tournament could then not be repeated.
function random() {
  game.seed = (Math.imul(game.seed, 1664525) + 1013904223) >>> 0;
  return game.seed / 2 ** 32;
}

const handlers = new Map(Object.entries({
  cornered() {
    console.log("ready");
  },
  newgame(rest) {
    const [, seat, seed, rules] = rest.match(/^seat (\d+) seed (\d+).*? rules (.*)$/);
    Object.assign(game, { seat: Number(seat), seed: Number(seed), rules, played: [] });
  },
  played(rest) {
    const [seat, ...action] = rest.split(" ");
    game.played.push({ seat: Number(seat), action: action.join(" ") });
  },
  position(rest) {
    game.position = JSON.parse(rest);
  },
  legal(rest) {
    game.legal = rest.split(",");
  },
  go(rest) {
    const pairs = [...rest.matchAll(/(\w+) (\d+)/g)].map(([, name, ms]) => [name, Number(ms)]);
    console.log(`action ${choose(Object.fromEntries(pairs))}`);
  },
  quit() {
    process.exit(0);
  },
}));

readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const [word] = line.split(" ", 1);
  handlers.get(word)?.(line.slice(word.length + 1));
});
