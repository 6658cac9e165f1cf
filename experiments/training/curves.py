"""Reads the runs of both trainers and of users' loops, and groups those that differ by seed."""

import csv
import hashlib
import itertools
import math
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from cornered.engine.registry import game_from_spec
from cornered.engine.util.checks import normalise
from cornered.engine.util.errors import CorneredError, damaged, join, short_repr
from cornered.engine.util.files import read_lines
from cornered.experiments.common.text import escaped
from cornered.experiments.training.checkpoint import CHECKPOINT, read_checkpoint
from cornered.experiments.training.config import stored_options
from cornered.experiments.training.folder import TrainingFolder
from cornered.experiments.training.ppo.config import PpoConfig
from cornered.experiments.training.selfplay.config import SelfplayConfig

CURVE = "curve.csv"
MAX_ROWS = 200_000

_LONGEST_LINE = 100_000
_HIGHEST = {"steps": 1e18, "seconds": 1e12, "win_rate": 1, "seed": 2**63}

# Runs count as equally long if the shorter has this share of the longer one's steps.
_EQUAL_LENGTH = 0.9
_EQUAL_LENGTH_BY_TIME = 0.6  # the same, if their times are equal: a machine's speed varies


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


@dataclass(frozen=True)
class TrainingRun:
    folder: Path
    trainer: str
    game: str
    seed: int
    settings: dict[str, str]  # as they are shown
    curves: dict[str, list[Point]]  # by opponent
    steps: int  # of the saved network, which in a stopped run may be newer than a curve's end
    seconds: float

    def is_scored(self, opponent: str) -> bool:
        return opponent in self.curves and self.curves[opponent][-1].steps == self.steps

    def is_as_long_as(self, longer: "TrainingRun") -> bool:
        times = sorted([self.seconds, longer.seconds])
        least = _EQUAL_LENGTH_BY_TIME if times[0] >= _EQUAL_LENGTH * times[1] else _EQUAL_LENGTH
        return self.steps >= least * longer.steps


@dataclass(frozen=True)
class RunGroup:
    """Runs that differ only by seed."""

    label: str
    runs: list[TrainingRun]

    def curves(self, opponent: str) -> list[list[Point]]:
        return [run.curves[opponent] for run in self.runs if opponent in run.curves]

    def finals(self, opponent: str) -> list[Point]:
        return [run.curves[opponent][-1] for run in self.runs if run.is_scored(opponent)]

    def scores(self, opponent: str) -> list[float]:
        return [point.win_rate for point in self.finals(opponent)]


def read_runs(folders: Sequence[Path]) -> tuple[list[TrainingRun], list[str]]:
    """The runs that count, and a warning for each of the others."""
    begun = [f for f in folders if (f / CHECKPOINT).exists() or _kind_of(f) is None]
    if not begun:
        raise CorneredError(f"{folders[0]} has no {CHECKPOINT} yet, so there is nothing to report")
    warnings = [f"{f} is left out: it has no {CHECKPOINT}." for f in sorted({*folders} - {*begun})]
    runs: dict[object, TrainingRun] = {}
    for run in (run for f in begun for run in ([_read_run(f)] if _kind_of(f) else _others(f))):
        first = runs.setdefault((run.game, _key(run), run.seed, run.steps), run)
        if first is not run:
            warnings.append(
                f"{run.folder} is left out: it has the settings, the seed and the length of "
                f"{first.folder}."
            )
        elif names := join(name for name in run.curves if not run.is_scored(name)):
            warnings.append(
                f"{run.folder} is unfinished, and has no final score against {names}. Resume it; "
                "with a --minutes that is already spent, it only evaluates its network."
            )
    return list(runs.values()), warnings


def grouped(runs: Sequence[TrainingRun]) -> list[RunGroup]:
    """Each label names the trainer, and the settings in which runs of that kind differ. It has
    the steps too if runs with the same settings differ in length."""
    alike: defaultdict[object, list[TrainingRun]] = defaultdict(list)
    values: defaultdict[object, set[str]] = defaultdict(set)
    for run in runs:
        alike[_key(run)].append(run)
        for name, value in run.settings.items():
            values[_kind(run, name)].add(value)

    def groups(same: list[TrainingRun]) -> Iterator[RunGroup]:
        run, lengths = same[0], _by_length(same)
        varied = {k: v for k, v in run.settings.items() if len(values[_kind(run, k)]) > 1}
        for name in varied.keys() & {"model", "loss"}:  # the digest, only if the name is not enough
            names = [value.partition("#")[0] for value in values[_kind(run, name)]]
            if names.count(short := varied[name].partition("#")[0]) == 1:
                varied[name] = short
        own = [f"{name}={value}" for name, value in varied.items() if value != "None"]
        for part in lengths:
            steps = [f"steps={statistics.median_low(each.steps for each in part)}"]
            label = " ".join([run.trainer, *own, *(steps if len(lengths) > 1 else ())])
            yield RunGroup(escaped(label), sorted(part, key=lambda each: each.seed))

    return sorted(
        (group for same in alike.values() for group in groups(same)), key=lambda g: g.label
    )


def _by_length(runs: Sequence[TrainingRun]) -> list[list[TrainingRun]]:
    """Runs with equal steps stay together, and no part has a seed twice."""
    parts: list[list[TrainingRun]] = []
    longest_first = sorted(runs, key=lambda run: -run.steps)
    for _, found in itertools.groupby(longest_first, key=lambda run: run.steps):
        equal, last = list(found), parts[-1] if parts else []
        seeds = {run.seed for run in last}
        if last and all(run.seed not in seeds and run.is_as_long_as(last[0]) for run in equal):
            last += equal
        else:
            parts.append(equal)
    return parts


def _kind(run: TrainingRun, setting: str) -> object:
    """Each of PPO's networks has its own defaults, which its name in a label stands for."""
    return run.trainer, setting, setting != "network" and run.settings.get("network")


def _key(run: TrainingRun) -> object:
    return run.trainer, *run.settings.items()


def _kind_of(folder: Path) -> Any:
    kinds = SelfplayConfig, PpoConfig
    return next((kind for kind in kinds if (folder / kind.settings_file[0]).exists()), None)


def _read_run(folder: Path) -> TrainingRun:
    kind = _kind_of(folder)
    settings: Any = TrainingFolder(folder, kind).stored
    progress, curves = read_checkpoint(folder, settings)[0], defaultdict(list)
    for point in progress.curve:
        for opponent, score in point.scores.items():
            curves[opponent].append(Point(point.steps, point.seconds, score.win_rate))
    if not curves:
        raise damaged(folder / CHECKPOINT, "it has no evaluation")
    values = {name: getattr(settings, name) for name in stored_options(kind)}
    digests = dict(settings.digests)
    for name in digests.keys() & {"model", "loss"}:
        values[name] = f"{values[name]}#{digests.pop(name)[-8:]}"
    steps = progress.updates * kind(**values).steps_an_update
    values |= {"feature_set": settings.feature_set, "digests": digests}
    shown = {name: _shown(value) for name, value in values.items() if name != "seed"}
    return TrainingRun(
        folder,
        kind.method,
        progress.game,
        settings.seed,
        shown,
        dict(curves),
        steps,
        progress.seconds,
    )


def _others(folder: Path) -> Iterator[TrainingRun]:
    """Those in the curve of someone's own loop."""
    for (label, game, seed), curves in read_curves(folder / CURVE).items():
        steps, seconds, _ = max(curve[-1] for curve in curves.values())
        yield TrainingRun(folder, label, game, seed, {}, curves, steps, seconds)


def _shown(value: object) -> str:
    if isinstance(value, dict):  # the digests of the opponents' files
        digest = hashlib.sha256(ascii(sorted(value.items())).encode()).hexdigest()
        return f"#{digest[:8]}" if value else "none"
    return "+".join(value) if isinstance(value, list) else str(value)
