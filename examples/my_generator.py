"""A move generator for two-player Brainy, in plain Python. It knows nothing of seats that go out.

cornered bench movegen --game brainy --mine examples/my_generator.py::my_generator
"""

from itertools import product
from typing import Any

from cornered.engine import Game

FILES = "abcdefg"
SIDES = {f"{file}{rank}": {} for file, rank in product(FILES, range(1, 8))}  # groove: square beyond
for x, y in product(range(7), range(1, 7)):
    south, north = f"{FILES[x]}{y}", f"{FILES[x]}{y + 1}"
    west, east = f"{FILES[y - 1]}{x + 1}", f"{FILES[y]}{x + 1}"
    SIDES[south][f"{south}n"], SIDES[north][f"{south}n"] = north, south
    SIDES[west][f"{west}e"], SIDES[east][f"{west}e"] = east, west
GROOVES = {groove for sides in SIDES.values() for groove in sides}


def my_generator(game: Game, position: dict[str, Any]) -> list[str]:
    walls, pawns = set(position["walls"]), position["pawns"]
    if position["instructions"][0] == "wall any":
        return [f"wall {groove}" for groove in GROOVES - walls]

    def exits(square: str) -> list[str]:
        return [beyond for groove, beyond in SIDES[square].items() if groove not in walls]

    start = pawns[position["player"]]
    reach = {start}
    for _ in range(5 - len(exits(start))):
        reach |= {beyond for square in reach for beyond in exits(square) if beyond not in pawns}
    return [f"move {square}" for square in reach]
