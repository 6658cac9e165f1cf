"""Reads the runs of both trainers, and groups those that differ only by seed."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import asdict

from cornered.agents.weights import Header, read_weights
from cornered.engine.util.errors import CorneredError, damaged
from cornered.experiments.common.text import counted, escaped
from cornered.experiments.stats.seeds import ENOUGH_SEEDS
from cornered.experiments.training.migrations import read_settings
from cornered.experiments.training.ppo import checkpoint as ppo
from cornered.experiments.training.ppo import settings as ppo_settings
from cornered.experiments.training.resuming import CHECKPOINT, MAX_CHECKPOINT_BYTES
from cornered.experiments.training.selfplay import folder as selfplay
from cornered.experiments.training.selfplay import settings as selfplay_settings

_NOT_SETTINGS = "format", "game", "seed", "versions", "machine"
_EQUAL_LENGTH = 0.9  # runs count as equally long if the shortest is this share of the longest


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

    @property
    def end(self) -> Point:
        return max(curve[-1] for curve in self.curves.values())


@dataclass(frozen=True)
class Group:
    """Runs that differ only by seed."""

    label: str
    runs: list[TrainingRun]

    def curves(self, opponent: str) -> list[list[Point]]:
        return [run.curves[opponent] for run in self.runs if opponent in run.curves]

    def scores(self, opponent: str) -> list[float]:
        return [curve[-1].win_rate for curve in self.curves(opponent)]

    def warnings(self) -> Iterator[str]:
        if len(self.runs) == 1:
            yield f"{self.label} has one seed, so it has no interval. Another seed may differ much."
        elif len(self.runs) < ENOUGH_SEEDS:
            yield (
                f"{self.label} has {counted(len(self.runs), 'seed')}. With fewer than "
                f"{ENOUGH_SEEDS}, a bootstrap interval is too narrow."
            )
        steps, seconds, _ = zip(*(run.end for run in self.runs), strict=True)
        if all(min(each) < _EQUAL_LENGTH * max(each) for each in (steps, seconds)):
            yield (
                f"The runs of {self.label} have from {min(steps):,} to {max(steps):,} steps. Its "
                "curves end with the shortest, but its final scores are those at each run's end."
            )


def read_runs(folders: Sequence[Path]) -> tuple[list[TrainingRun], list[str]]:
    """The runs that count, and a warning for each of the others."""
    begun = [folder for folder in folders if (folder / CHECKPOINT).exists()]
    if not begun:
        raise CorneredError(f"{folders[0]} has no {CHECKPOINT} yet, so there is nothing to report")
    warnings = [f"{f} is left out: it has no {CHECKPOINT}." for f in sorted({*folders} - {*begun})]
    runs: dict[object, TrainingRun] = {}
    for run in sorted(map(_read_run, begun), key=lambda run: -run.end.steps):
        first = runs.setdefault((run.game, _key(run), run.seed), run)
        if first is not run:
            warnings.append(
                f"{run.folder} is left out: it has the settings and the seed of {first.folder}, "
                "and is no longer."
            )
    return sorted(runs.values(), key=lambda run: (run.seed, run.folder)), warnings


def grouped(runs: Sequence[TrainingRun]) -> list[Group]:
    """Each label names the trainer, and the settings in which runs of that kind differ."""
    alike: defaultdict[object, list[TrainingRun]] = defaultdict(list)
    values: defaultdict[object, set[str]] = defaultdict(set)
    for run in runs:
        alike[_key(run)].append(run)
        for name, value in run.settings.items():
            values[_kind(run, name)].add(value)

    def label(run: TrainingRun) -> str:
        own = (f"{k}={v}" for k, v in run.settings.items() if len(values[_kind(run, k)]) > 1)
        return escaped(" ".join([run.trainer, *own]))

    return sorted((Group(label(each[0]), each) for each in alike.values()), key=lambda g: g.label)


def _kind(run: TrainingRun, setting: str) -> object:
    """Each of PPO's networks has its own defaults, which its name in a label stands for."""
    return run.trainer, setting, setting != "network" and run.settings.get("network")


def _key(run: TrainingRun) -> object:
    return run.trainer, *run.settings.items()


def _read_run(folder: Path) -> TrainingRun:
    path = folder / CHECKPOINT
    settings: Any
    header: Header
    if (folder / selfplay.SETTINGS).exists():
        trainer, kind = "selfplay", selfplay_settings.SelfplaySettings
        settings = read_settings(folder / selfplay.SETTINGS, kind, selfplay_settings.FORMAT)
        header = progress = selfplay.read_progress(path)
        if not all(
            m.shares and m.fits(len(m.shares[0])) for p in progress.curve for m in p.matches
        ):
            raise damaged(path, "its matches do not fit the game")
        points = [(p.rounds * settings.decisions, p.seconds, p.win_rates()) for p in progress.curve]
    else:
        trainer, file = "ppo", folder / ppo_settings.SETTINGS
        settings = read_settings(file, ppo_settings.PpoSettings, ppo_settings.FORMAT)
        header = stored = read_weights(path, {ppo.KIND: ppo.PpoCheckpoint}, MAX_CHECKPOINT_BYTES)[0]
        points = [
            (p.steps, p.seconds, {name: score.win_rate for name, score in p.scores.items()})
            for p in stored.curve
        ]
    curves = defaultdict(list)
    for steps, seconds, win_rates in points:
        for opponent, win_rate in win_rates.items():
            curves[opponent].append(Point(steps, seconds, win_rate))
    if not curves:
        raise damaged(path, "it has no evaluation")
    shown = {k: _shown(v) for k, v in asdict(settings).items() if k not in _NOT_SETTINGS}
    return TrainingRun(folder, trainer, header.game, settings.seed, shown, dict(curves))


def _shown(value: object) -> str:
    if isinstance(value, dict):  # the digests of the opponents' files
        digest = hashlib.sha256(ascii(sorted(value.items())).encode()).hexdigest()
        return f"#{digest[:8]}" if value else "none"
    return "+".join(value) if isinstance(value, tuple) else str(value)
