"""The files of a PPO run."""

from collections.abc import Iterator
from pathlib import Path

from cornered.agents.weights import POLICY_FILE
from cornered.engine.game import Game
from cornered.engine.util.errors import shown
from cornered.experiments.training.ppo.checkpoint import (
    LearnerState,
    Shapes,
    encode_checkpoint,
    read_checkpoint,
)
from cornered.experiments.training.ppo.evaluation import CurvePoint
from cornered.experiments.training.ppo.results import TrainingResults
from cornered.experiments.training.ppo.settings import FORMAT, SETTINGS, PpoSettings
from cornered.experiments.training.resuming import CHECKPOINT, ResumableFolder

TENSORBOARD = "tensorboard"


class TrainingFolder(ResumableFolder[PpoSettings]):
    _weights_file, _weights_noun = POLICY_FILE, "policy"
    _curve_name = "curve"
    _packages = "torch", "sb3-contrib"

    def __init__(self, path: Path, game: Game) -> None:
        super().__init__(path, "a training job", SETTINGS, (PpoSettings, FORMAT))
        self._game = game

    def last_checkpoint(
        self, shapes: dict[str, Shapes]
    ) -> tuple[list[CurvePoint], LearnerState] | None:
        path = self.path / CHECKPOINT
        return read_checkpoint(path, self._game, shapes) if path.exists() else None

    def save(self, curve: list[CurvePoint], memory: LearnerState, policy: bytes) -> None:
        self._write_checkpoint(encode_checkpoint(self._game.spec, curve, memory))
        self._write_results(policy, TrainingResults(self._game, self.path, curve))

    def _differences(self, stored: PpoSettings, given: PpoSettings) -> Iterator[str]:
        if stored.network != given.network:  # most other settings follow from it
            yield f"network was {stored.network!r} and is now {given.network!r}"
            return
        yield from super()._differences(stored, given)
        for spec, digest in given.digests.items():
            if not {*digest.split("+")} <= {*stored.digests.get(spec, digest).split("+")}:
                yield f"the file of the agent {shown(spec)} has changed"
