"""What the folders of both trainers have: settings, a checkpoint, weights and a curve."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from cornered.agents.weights import Header, has_same_tensors, other_rules, read_weights
from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.util.atomic import write_whole
from cornered.engine.util.errors import CorneredError, listed, shown
from cornered.experiments.common.machine import machine, versions
from cornered.experiments.common.plotting import images
from cornered.experiments.common.tables import csv_bytes
from cornered.experiments.runs.folder import RunFolder, write_optional
from cornered.experiments.training.results import PLOT_INCHES, RunResults

CHECKPOINT = "checkpoint/state.safetensors"
MAX_CHECKPOINT_BYTES = 2**33  # above what the largest settings write

H = TypeVar("H", bound=Header)
S = TypeVar("S", bound=Struct)


def read_checkpoint_file(
    path: Path, kind: str, header_type: type[H], game: Game
) -> tuple[H, dict[str, Array]]:
    header, tensors = read_weights(path, {kind: header_type}, MAX_CHECKPOINT_BYTES)
    if difference := other_rules(header.game, game):
        raise CorneredError(f"{path} is for other rules: {difference}")
    return header, tensors


class ResumableFolder(RunFolder[S]):
    """Its settings have a `game`, `versions` and a `machine`."""

    _weights_file: ClassVar[str]
    _weights_noun: ClassVar[str]
    _curve_name: ClassVar[str]  # of its CSV file and its plot
    _packages: ClassVar[tuple[str, ...]]  # whose versions it records
    _game: Game

    @property
    def has_checkpoint(self) -> bool:
        return (self.path / CHECKPOINT).exists()

    def check(self, given: S) -> None:
        """Refuse a stored run that cannot go on with these settings."""
        if self.stored and (changes := listed(self._differences(self.stored, given))):
            raise CorneredError(
                f"{self.path} holds a different run: {changes}; "
                "give its settings, or choose another folder"
            )
        if (self.path / self._weights_file).exists() and not self.has_checkpoint:
            raise CorneredError(
                f"{self.path} has no {CHECKPOINT} to go on from, and a new start would overwrite "
                f"its {self._weights_noun}; choose another folder"
            )
        self.check_free()

    def opened(self, settings: S) -> AbstractContextManager[None]:
        origin = {"versions": versions(*self._packages), "machine": machine()}
        return self.claimed(replace(settings, **origin))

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

    def _differences(self, stored: Any, given: Any) -> Iterator[str]:
        """Why the stored run cannot go on with the given settings, in words."""
        if rules := other_rules(stored.game, self._game):
            yield f"the game was {rules}"
        for name in stored.__struct_fields__:
            was, now = getattr(stored, name), getattr(given, name)
            if was != now and name not in ("format", "game", "digests", "versions", "machine"):
                yield f"{name} was {shown(was)} and is now {shown(now)}"
