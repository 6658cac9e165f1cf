"""Reads the runs of both trainers, and groups those that differ only by seed."""

import hashlib
import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cornered.engine.util.errors import CorneredError, damaged, join
from cornered.experiments.common.text import escaped
from cornered.experiments.training.checkpoint import CHECKPOINT, read_checkpoint
from cornered.experiments.training.config import stored_options
from cornered.experiments.training.folder import TrainingFolder
from cornered.experiments.training.ppo.config import PpoConfig
from cornered.experiments.training.report.curves import CURVE, Point, read_curves
from cornered.experiments.training.selfplay.config import SelfplayConfig

# Runs count as equally long if the shorter has this share of the longer one's steps.
_EQUAL_LENGTH = 0.9
_EQUAL_LENGTH_BY_TIME = 0.6  # the same, if their times are equal: a machine's speed varies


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
class Group:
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


def grouped(runs: Sequence[TrainingRun]) -> list[Group]:
    """Each label names the trainer, and the settings in which runs of that kind differ. It has
    the steps too if runs with the same settings differ in length."""
    alike: defaultdict[object, list[TrainingRun]] = defaultdict(list)
    values: defaultdict[object, set[str]] = defaultdict(set)
    for run in runs:
        alike[_key(run)].append(run)
        for name, value in run.settings.items():
            values[_kind(run, name)].add(value)

    def groups(same: list[TrainingRun]) -> Iterator[Group]:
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
            yield Group(escaped(label), sorted(part, key=lambda each: each.seed))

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
    values |= {"survey": settings.survey, "digests": digests}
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
