"""The files of a training run: settings, a checkpoint, weights, snapshots, a curve and a log."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from cornered.agents.network.module import AnyWeights
from cornered.agents.weights import (
    NET_FILE,
    POLICY_FILE,
    encode_weights,
    has_same_tensors,
    other_rules,
)
from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.util.errors import CorneredError, join, short_repr
from cornered.engine.util.files import write_whole
from cornered.experiments.common.machine import machine, versions
from cornered.experiments.common.plotting import images
from cornered.experiments.common.tables import csv_bytes
from cornered.experiments.runs.folder import RunFolder, write_optional
from cornered.experiments.training.checkpoint import CHECKPOINT, Progress, read_checkpoint
from cornered.experiments.training.config import TrainingConfig, settings_type, stored_options
from cornered.experiments.training.results import PLOT_INCHES, TrainingResults

Log = Callable[[int, Mapping[str, float]], None]  # takes the step, and values by tag

WEIGHTS_FILES = {"ppo": POLICY_FILE, "selfplay": NET_FILE}


class TrainingFolder(RunFolder[Any]):
    def __init__(self, path: Path, config: type[TrainingConfig]) -> None:
        self._config, (file, version) = config, config.settings_file
        super().__init__(path, "a training job", file, (settings_type(config), version))
        self.weights_path = path / WEIGHTS_FILES[config.method]

    @property
    def has_checkpoint(self) -> bool:
        return (self.path / CHECKPOINT).exists()

    def check(self, game: Game, settings: Any) -> None:
        """Refuse a stored run that cannot go on with these settings."""
        if self.stored and (changes := join(self._differences(game, settings))):
            raise CorneredError(
                f"{self.path} holds a different run: {changes}; "
                "give its settings, or choose another folder"
            )
        if self.weights_path.exists() and not self.has_checkpoint:
            raise CorneredError(
                f"{self.path} has no {CHECKPOINT} to go on from, and a new start would overwrite "
                "its weights; choose another folder"
            )
        self.check_free()

    def opened(self, settings: Any) -> contextlib.AbstractContextManager[None]:
        return self.claimed(replace(settings, versions=versions("torch"), machine=machine()))

    def read_checkpoint(self, game: Game) -> tuple[Progress, dict[str, Array]]:
        progress, tensors = read_checkpoint(self.path, self.stored)
        if difference := other_rules(progress.game, game):
            raise CorneredError(f"{self.path / CHECKPOINT} is for other rules: {difference}")
        return progress, tensors

    def save_checkpoint(self, progress: Progress, tensors: Mapping[str, Array]) -> None:
        """Before the results, because they can all be made again from it."""
        (self.path / CHECKPOINT).parent.mkdir(exist_ok=True)
        write_whole(self.path / CHECKPOINT, encode_weights(progress, tensors))

    def save_results(self, weights: AnyWeights, results: TrainingResults, with_plots: bool) -> None:
        content = encode_weights(weights.header, weights.tensors)
        # Tournaments know an agent by its file's bytes, so a new header alone is not written.
        if not has_same_tensors(self.weights_path, content):
            write_whole(self.weights_path, content)
        kinds = {"curve": TrainingResults} | {"rating": type(results)}
        for name, kind in list(kinds.items())[: 1 + self._config.is_rated]:
            write_optional(self.path / f"{name}.csv", partial(_table, kind, results))
            if with_plots:
                write_optional(self.path / f"{name}.png", partial(_plot, kind, results))

    def save_snapshot(self, weights: AnyWeights, steps: int) -> None:
        path = self.path / "snapshots" / f"{steps:012}.safetensors"
        path.parent.mkdir(exist_ok=True)
        if not path.exists():  # as after a run was killed; a tournament may be playing it
            write_whole(path, encode_weights(weights.header, weights.tensors))

    @contextlib.contextmanager
    def log(self, first_step: int) -> Iterator[Log]:
        """A new file for TensorBoard, which hides what earlier ones hold from `first_step` on.

        TensorBoard's own writer uses a thread, whose errors no caller can catch.
        """
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        (folder := self.path / "tensorboard").mkdir(exist_ok=True)
        with (folder / f"events.out.tfevents.{time.time_ns()}").open("xb") as file:
            records = RecordWriter(file)

            def write(**fields: Any) -> None:
                records.write(Event(wall_time=time.time(), **fields).SerializeToString())
                file.flush()

            def log(step: int, values: Mapping[str, float]) -> None:
                scalars = [{"tag": tag, "simple_value": value} for tag, value in values.items()]
                write(step=step, summary={"value": scalars})

            write(file_version="brain.Event:2")
            write(step=first_step, session_log={"status": "START"})
            yield log

    def _differences(self, game: Game, given: Any) -> Iterator[str]:
        """Why the stored run cannot go on with the given settings, in words."""
        stored: Any = self.stored
        if rules := other_rules(stored.game, game):
            yield f"the game was {rules}"
        for name in "feature_set", *stored_options(self._config):
            if (was := getattr(stored, name)) != (now := getattr(given, name)):
                yield f"{name} was {short_repr(was)} and is now {short_repr(now)}"
        for name, digest in given.digests.items():
            if not {*digest.split("+")} <= {*stored.digests.get(name, digest).split("+")}:
                is_code = name in ("model", "loss")
                what = (
                    f"the code of the {name}"
                    if is_code
                    else f"the file of the agent {short_repr(name)}"
                )
                yield f"{what} has changed"


def _table(kind: type[TrainingResults], results: TrainingResults) -> bytes:
    return csv_bytes(kind.curve(results))


def _plot(kind: type[TrainingResults], results: TrainingResults) -> bytes:
    return images(partial(kind.plot, results), PLOT_INCHES, ["png"])["png"]
