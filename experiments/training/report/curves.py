"""Reads the `curve.csv` of someone's own training loop."""

import csv
import math
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from cornered.engine.registry import game_from_spec
from cornered.engine.util.checks import normalise
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.util.textfiles import read_lines

CURVE = "curve.csv"
MAX_ROWS = 200_000

_LONGEST_LINE = 100_000
_HIGHEST = {"steps": 1e18, "seconds": 1e12, "win_rate": 1, "seed": 2**63}


class Point(NamedTuple):
    steps: int
    seconds: float
    win_rate: float


class RunKey(NamedTuple):
    method: str
    game: str
    seed: int


def read_curves(path: Path) -> dict[RunKey, dict[str, list[Point]]]:
    """The points of each run in the file, by opponent and in the order of their steps."""
    lines, folder = read_lines(path, _LONGEST_LINE), path.resolve().parent
    header = next((line.text for line in lines), "")
    delimiter = max(",;\t", key=header.count)
    columns = [normalise(each).replace("winrate", "win_rate") for each in _cells(header, delimiter)]
    for name in "steps", "win_rate":
        if columns.count(name) != 1:
            raise CorneredError(
                f"{path} must have one column {name!r}; its first line is {short_repr(header)}"
            )
    numbered = re.fullmatch(r"seed-(\d{1,18})", folder.name)
    usual = {"method": folder.parent.name if numbered else folder.name, "game": "unnamed"}
    usual |= {"seed": numbered[1] if numbered else "1", "opponent": "an opponent", "seconds": "0"}
    points: defaultdict[RunKey, defaultdict[str, dict[int, Point]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    games: dict[str, str] = {"unnamed": "unnamed"}
    spellings: dict[tuple[str, str], str] = {}  # the first of each name
    for count, line in enumerate(lines):
        try:
            if count == MAX_ROWS:
                raise CorneredError(f"a curve may have at most {MAX_ROWS:,} rows")
            if not any(cells := _cells(line.text, delimiter)):
                continue
            if any(cells[len(columns) :]):
                raise CorneredError(f"it has {len(cells)} cells, for {len(columns)} columns")
            row = usual | {name: cell for name, cell in zip(columns, cells, strict=False) if cell}
            for name in "method", "opponent":
                row[name] = spellings.setdefault((name, normalise(row[name])), row[name])
            steps, seconds, win_rate, seed = (_number(name, row.get(name, "")) for name in _HIGHEST)
            if row["game"] not in games:
                games[row["game"]] = game_from_spec(row["game"]).spec
            curve = points[RunKey(row["method"], games[row["game"]], int(seed))][row["opponent"]]
            point = Point(int(steps), float(seconds), float(win_rate))
            if curve.setdefault(point.steps, point) != point:
                raise CorneredError(
                    f"there is another row for {point.steps:,} steps; tell them apart by a column "
                    "seed, method or opponent"
                )
        except CorneredError as error:
            raise CorneredError(f"{path}, line {line.number}: {error}") from None
    if not points:
        raise CorneredError(f"{path} has no rows")
    return {run: {k: sorted(v.values()) for k, v in each.items()} for run, each in points.items()}


def _cells(line: str, delimiter: str) -> list[str]:
    return [c.strip() for c in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _number(name: str, text: str) -> float:
    try:
        number = int(text) if text.isdecimal() else float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number <= _HIGHEST[name]:
        kind = (
            "a number from 0 to 1, such as 0.75"
            if name == "win_rate"
            else "a plain number, such as 12"
        )
        raise CorneredError(f"{name} must be {kind}, not {short_repr(text)}")
    return number
