"""Lets a UCI engine play the two one-chip TrapMoves that Fairy-Stockfish knows as variants.

    joust       trapmove:width=8,height=8,chips=(0,0,100,0,0), with knights from d4 and e5
    snailtrail  trapmove:width=7,height=7,chips=(100,0,0,0,0), with kings from a1 and g7

    python uci.py [--go "movetime 20"] [--option Hash=64] ENGINE [ARGUMENT...]

It needs nothing but Python. docs/guides/programs.md plays a match with it.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from typing import NamedTuple


class Variant(NamedTuple):
    name: str
    side: int
    chips: str  # matches the option of that name
    piece: str
    starts: tuple[str, str]


VARIANTS = [
    Variant("joust", 8, r"0,0,\d+,0,0", "n", ("d4", "e5")),
    Variant("snailtrail", 7, r"\d+,0,0,0,0", "p", ("a1", "g7")),
]


def variant_of(rules: str) -> Variant:
    for each in VARIANTS:
        board = f"players=2,width={each.side},height={each.side}"
        if re.match(rf"trapmove:{board},chips=\({each.chips}\)", rules):
            return each
    sys.exit(f"these rules are neither joust nor snailtrail: {rules}")


def fen_of(variant: Variant, position: dict) -> str:
    """Seat 0 is White. A square that a piece has left is a wall."""
    white, black = position["pawns"]
    signs = dict.fromkeys(position["blocked"], "*")
    signs |= {white: variant.piece.upper(), black: variant.piece}
    rows = (
        "".join(signs.get(f"{file}{rank}", " ") for file in "abcdefgh"[: variant.side])
        for rank in range(variant.side, 0, -1)
    )
    board = re.sub(" +", lambda gap: str(len(gap[0])), "/".join(rows))
    return f"{board} {'wb'[position['player']]} - - 0 1"


def go_options(times: dict[str, int], usual: str) -> str:
    """The protocol tells a seat only its own bank, so the engine gets it for both sides."""
    options = []
    if "time" in times:
        bank, increment = max(times["time"], 1), times.get("increment", 0)
        options.append(f"wtime {bank} btime {bank} winc {increment} binc {increment}")
    if "limit" in times:
        options.append(f"movetime {max(times['limit'] // 2, 1)}")
    return " ".join([*options, usual]).strip() or "movetime 100"


class Engine:
    def __init__(self, command: list[str], options: list[str]) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1)
        self.ask("uci", "uciok")
        for option in options:
            self.send("setoption name {} value {}".format(*option.split("=", 1)))

    def send(self, lines: str) -> None:
        print(lines, file=self._process.stdin)

    def ask(self, lines: str, awaited: str) -> list[str]:
        self.send(lines)
        for line in self._process.stdout:
            if line.startswith(awaited):
                return line.split()
        sys.exit("the engine has stopped")

    def new_game(self, variant: Variant) -> None:
        self.ask(f"setoption name UCI_Variant value {variant.name}\nucinewgame\nisready", "readyok")

    def best_square(self, fen: str, options: str) -> str:
        return self.ask(f"position fen {fen}\ngo {options}", "bestmove")[1][2:4]


def main() -> None:
    parser = argparse.ArgumentParser(description="Lets a UCI engine play joust or snailtrail.")
    parser.add_argument("--go", default="", help="a limit for each search, such as 'nodes 1000'")
    parser.add_argument("--option", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("engine", nargs=argparse.REMAINDER)
    given = parser.parse_args()
    if not given.engine or not all("=" in option for option in given.option):
        parser.error("give each option as NAME=VALUE, and then the engine's command")
    engine = Engine(given.engine, given.option)
    for line in sys.stdin:
        word, _, rest = line.strip().partition(" ")
        if word == "cornered":
            if rules := os.environ.get("CORNERED_RULES"):  # so that no turn pays for loading
                engine.new_game(variant_of(rules))
            print("ready", flush=True)
        elif word == "newgame":
            engine.new_game(variant := variant_of(rest.partition(" rules ")[2]))
        elif word == "position":
            position = json.loads(rest)
        elif word == "legal":
            legal = {name.split()[1]: name for name in rest.split(",")}  # by square
        elif word == "go":
            if None in position["pawns"]:
                start = variant.starts[position["player"]]
                square = start if start in legal else next(iter(legal))
            else:
                times = {name: int(ms) for name, ms in re.findall(r"(\w+) (\d+)", rest)}
                square = engine.best_square(fen_of(variant, position), go_options(times, given.go))
            print("action", legal.get(square, square), flush=True)
        elif word == "quit":
            break
    engine.send("quit")


if __name__ == "__main__":
    main()
