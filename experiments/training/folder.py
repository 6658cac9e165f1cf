"""A training run's folder. It holds one set-up, and has one writer."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from cornered.agents.ppo import network
from cornered.agents.ppo.layout import layout_of
from cornered.engine.errors import CorneredError, listed
from cornered.engine.game import Game
from cornered.experiments.folders import holds_a_run, locked
from cornered.experiments.machine import machine, versions
from cornered.experiments.report.images import images
from cornered.experiments.report.tables import csv_bytes
from cornered.experiments.storage import read_json, write_json, write_whole
from cornered.experiments.training.checkpoint import Memory, encode_checkpoint, read_checkpoint
from cornered.experiments.training.curve import Point, rows_of
from cornered.experiments.training.plot import PLOT_INCHES, draw_curve
from cornered.experiments.training.settings import FORMAT, Settings, differences

SETTINGS, POLICY, CSV, PLOT = "training.json", network.FILE_NAME, "curve.csv", "curve.png"
CHECKPOINT, TENSORBOARD = "checkpoint/state.safetensors", "tensorboard"

_KIND = "a training job"


class TrainingFolder:
    def __init__(self, path: Path, game: Game, settings: Settings) -> None:
        self.path, self._game, self._settings = path, game, settings
        self._layout = layout_of(game, settings.channels, settings.layers)

    def check(self) -> None:
        """Refuse a folder that holds anything but this run. Nothing is written."""
        path = self.path
        if not holds_a_run(path, SETTINGS, _KIND):
            return
        stored = read_json(path / SETTINGS, Settings, FORMAT)
        if changes := listed(differences(stored, self._settings, self._game)):
            raise CorneredError(f"{path} holds a different run: {changes}; choose another folder")
        if (path / POLICY).exists() and not (path / CHECKPOINT).exists():
            raise CorneredError(
                f"{path} has no {CHECKPOINT} to go on from, and a new start would overwrite its "
                "policy; choose another folder"
            )

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Create or reopen it, and keep others out."""
        self.path.mkdir(parents=True, exist_ok=True)
        with locked(self.path, _KIND):
            self.check()
            if not (self.path / SETTINGS).exists():
                origin = {"versions": versions("torch", "sb3-contrib"), "machine": machine()}
                write_json(self.path / SETTINGS, replace(self._settings, **origin))
            yield

    def last_checkpoint(self) -> tuple[list[Point], Memory] | None:
        path = self.path / CHECKPOINT
        return read_checkpoint(path, self._game, self._layout) if path.exists() else None

    def save(self, curve: list[Point], memory: Memory) -> None:
        """The checkpoint goes first, because all the other files can be made again from it."""
        (self.path / CHECKPOINT).parent.mkdir(exist_ok=True)
        write_whole(self.path / CHECKPOINT, encode_checkpoint(self._game.spec, curve, memory))
        policy = network.encode_policy(self._game, self._layout, curve[-1].steps, memory.policy)
        write_whole(self.path / POLICY, policy)
        write_whole(self.path / CSV, csv_bytes(rows_of(curve)))
        plot = images(lambda ax: draw_curve(ax, self._game, curve), PLOT_INCHES, ["png"])
        write_whole(self.path / PLOT, plot["png"])
