"""The folder of any training run. It holds one set-up, has one writer, and can be resumed."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from msgspec.structs import replace

from cornered.agents.weights import Header, has_same_tensors, other_rules, read_weights
from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.util.atomic import write_whole
from cornered.engine.util.errors import CorneredError, listed, shown
from cornered.experiments.common.machine import machine, versions
from cornered.experiments.common.plotting import images
from cornered.experiments.common.storage import (
    holds_a_run,
    locked,
    write_json,
    write_optional,
)
from cornered.experiments.common.tables import csv_bytes
from cornered.experiments.training.migrations import read_settings
from cornered.experiments.training.results import PLOT_INCHES, RunResults

CHECKPOINT = "checkpoint/state.safetensors"
MAX_CHECKPOINT_BYTES = 2**33  # above what the largest settings write

H = TypeVar("H", bound=Header)
S = TypeVar("S")


def read_checkpoint_file(
    path: Path, kind: str, header_type: type[H], game: Game
) -> tuple[H, dict[str, Array]]:
    header, tensors = read_weights(path, {kind: header_type}, MAX_CHECKPOINT_BYTES)
    if difference := other_rules(header.game, game):
        raise CorneredError(f"{path} is for other rules: {difference}")
    return header, tensors


def stored_settings(folder: Path, name: str, kind: type[S], version: int) -> S | None:
    """Those of the run in the folder, if it has one."""
    is_there = os.path.isfile(folder / name)  # noqa: PTH113 (which never raises)
    return read_settings(folder / name, kind, version) if is_there else None


def has_checkpoint(folder: Path) -> bool:
    return os.path.isfile(folder / CHECKPOINT)  # noqa: PTH113 (which never raises)


class ResumableFolder:
    """Its settings are a struct with a `format`, a `game`, `versions` and a `machine`."""

    _kind: ClassVar[str]
    _settings_file: ClassVar[str]
    _weights_file: ClassVar[str]
    _weights_noun: ClassVar[str]
    _curve_name: ClassVar[str]  # of its CSV file and its plot
    _packages: ClassVar[tuple[str, ...]]  # whose versions it records

    def __init__(self, path: Path, game: Game, settings: Any) -> None:
        self.path, self._game, self._settings = path, game, settings

    def check(self) -> None:
        """Refuse a folder that holds anything but this run. Nothing is written."""
        path, given = self.path, self._settings
        if not holds_a_run(path, self._settings_file, self._kind):
            return
        stored = read_settings(path / self._settings_file, type(given), given.format)
        if changes := listed(self._differences(stored)):
            raise CorneredError(
                f"{path} holds a different run: {changes}; "
                "give its settings, or choose another folder"
            )
        if (path / self._weights_file).exists() and not (path / CHECKPOINT).exists():
            raise CorneredError(
                f"{path} has no {CHECKPOINT} to go on from, and a new start would overwrite its "
                f"{self._weights_noun}; choose another folder"
            )

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Create or reopen it, and keep others out."""
        self.path.mkdir(parents=True, exist_ok=True)
        with locked(self.path, self._kind):
            self.check()
            if not (self.path / self._settings_file).exists():
                origin = {"versions": versions(*self._packages), "machine": machine()}
                write_json(self.path / self._settings_file, replace(self._settings, **origin))
            yield

    def _write_checkpoint(self, content: bytes) -> None:
        """Before any other file, because they can all be made again from it."""
        (self.path / CHECKPOINT).parent.mkdir(exist_ok=True)
        write_whole(self.path / CHECKPOINT, content)

    def _write_results(self, weights: bytes, results: RunResults[Any]) -> None:
        # Tournaments know an agent by its file's bytes, so a new header alone is not written.
        if not has_same_tensors(self.path / self._weights_file, weights):
            write_whole(self.path / self._weights_file, weights)
        curve = self.path / self._curve_name
        write_optional(curve.with_suffix(".csv"), lambda: csv_bytes(results.curve()))
        write_optional(
            curve.with_suffix(".png"), lambda: images(results.plot, PLOT_INCHES, ["png"])["png"]
        )

    def _differences(self, stored: Any) -> Iterator[str]:
        """Why the stored run cannot go on with the given settings, in words."""
        if rules := other_rules(stored.game, self._game):
            yield f"the game was {rules}"
        for name in stored.__struct_fields__:
            was, now = getattr(stored, name), getattr(self._settings, name)
            if was != now and name not in ("format", "game", "digests", "versions", "machine"):
                yield f"{name} was {shown(was)} and is now {shown(now)}"
