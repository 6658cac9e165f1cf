"""Reads the runs of both trainers, and groups those that differ only by seed."""

import hashlib
import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import asdict

from cornered.agents.weights import Header, read_weights
from cornered.engine.util.errors import CorneredError, damaged, listed
from cornered.experiments.common.text import escaped
from cornered.experiments.runs.migrations import read_json
from cornered.experiments.training.ppo import checkpoint as ppo
from cornered.experiments.training.ppo import settings as ppo_settings
from cornered.experiments.training.resuming import CHECKPOINT, MAX_CHECKPOINT_BYTES
from cornered.experiments.training.selfplay import folder as selfplay
from cornered.experiments.training.selfplay import settings as selfplay_settings

_NOT_SETTINGS = "format", "game", "seed", "versions", "machine"
# Runs count as equally long if the shorter has this share of the longer one's steps.
_EQUAL_LENGTH = 0.9
_EQUAL_LENGTH_BY_TIME = 0.6  # the same, if their times are equal: a machine's speed varies


class Point(NamedTuple):
    steps: int
    seconds: float
    win_rate: float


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
    begun = [folder for folder in folders if (folder / CHECKPOINT).exists()]
    if not begun:
        raise CorneredError(f"{folders[0]} has no {CHECKPOINT} yet, so there is nothing to report")
    warnings = [f"{f} is left out: it has no {CHECKPOINT}." for f in sorted({*folders} - {*begun})]
    runs: dict[object, TrainingRun] = {}
    for run in map(_read_run, begun):
        first = runs.setdefault((run.game, _key(run), run.seed, run.steps), run)
        if first is not run:
            warnings.append(
                f"{run.folder} is left out: it has the settings, the seed and the length of "
                f"{first.folder}."
            )
        elif names := listed(name for name in run.curves if not run.is_scored(name)):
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
        own = [f"{k}={v}" for k, v in run.settings.items() if len(values[_kind(run, k)]) > 1]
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


def _read_run(folder: Path) -> TrainingRun:
    path = folder / CHECKPOINT
    settings: Any
    header: Header
    end: tuple[int, float]
    if (folder / selfplay.SETTINGS).exists():
        trainer, kind = "selfplay", selfplay_settings.SelfplaySettings
        settings = read_json(folder / selfplay.SETTINGS, kind, selfplay_settings.FORMAT)
        header = progress = selfplay.read_progress(path)
        if not all(
            m.shares and m.fits(len(m.shares[0])) for p in progress.curve for m in p.matches
        ):
            raise damaged(path, "its matches do not fit the game")
        points = [(p.rounds * settings.decisions, p.seconds, p.win_rates()) for p in progress.curve]
        end = progress.rounds * settings.decisions, progress.seconds
    else:
        trainer, file = "ppo", folder / ppo_settings.SETTINGS
        settings = read_json(file, ppo_settings.PpoSettings, ppo_settings.FORMAT)
        header = stored = read_weights(path, {ppo.KIND: ppo.PpoCheckpoint}, MAX_CHECKPOINT_BYTES)[0]
        points = [
            (p.steps, p.seconds, {name: score.win_rate for name, score in p.scores.items()})
            for p in stored.curve
        ]
        end = points[-1][:2]
    curves = defaultdict(list)
    for steps, seconds, win_rates in points:
        for opponent, win_rate in win_rates.items():
            curves[opponent].append(Point(steps, seconds, win_rate))
    if not curves:
        raise damaged(path, "it has no evaluation")
    shown = {k: _shown(v) for k, v in asdict(settings).items() if k not in _NOT_SETTINGS}
    return TrainingRun(folder, trainer, header.game, settings.seed, shown, dict(curves), *end)


def _shown(value: object) -> str:
    if isinstance(value, dict):  # the digests of the opponents' files
        digest = hashlib.sha256(ascii(sorted(value.items())).encode()).hexdigest()
        return f"#{digest[:8]}" if value else "none"
    return "+".join(value) if isinstance(value, tuple) else str(value)
