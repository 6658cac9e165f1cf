"""The training loop. In each round the workers play while the learner studies the earlier ones."""

import sys
import time
from collections.abc import Mapping

import numpy as np

from cornered.agents.network.weights import Weights
from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.util.errors import CorneredError, damaged
from cornered.experiments.training.budget import Budget, training_bar
from cornered.experiments.training.devices import checked_device
from cornered.experiments.training.resuming import CHECKPOINT
from cornered.experiments.training.selfplay.buffer import Buffer
from cornered.experiments.training.selfplay.folder import (
    FORMAT,
    KIND,
    SelfplayCheckpoint,
    SelfplayFolder,
    read_checkpoint,
)
from cornered.experiments.training.selfplay.learner import Learner
from cornered.experiments.training.selfplay.ratings import RatingPoint, ladder_rating, play_matches
from cornered.experiments.training.selfplay.settings import SelfplaySettings
from cornered.experiments.training.selfplay.workers import StartRound

_SECONDS_BETWEEN_CHECKPOINTS = 60
# In rounds. The gaps between ratings begin short, while the network changes fast, and double.
_FIRST_GAP, _LONGEST_GAP = 8, 128


class Trainer:
    def __init__(
        self,
        game: Game,
        settings: SelfplaySettings,
        budget: Budget,
        first: Mapping[str, Array],
        device: str,
    ) -> None:
        self._game, self._settings, self._budget = game, settings, budget
        self._learner = Learner(game, settings, first, checked_device(device))
        self._buffer = Buffer(game, settings)
        self._rounds, self._start = 0, time.monotonic()
        self._losses: tuple[float, float] | None = None
        self._curve: list[RatingPoint] = []

    def train(
        self, folder: SelfplayFolder, start_round: StartRound, is_shown: bool
    ) -> list[RatingPoint]:
        """Go on from the folder's checkpoint until the budget is spent."""
        if folder.has_checkpoint:
            self._restore(folder)
        else:
            self._rate(is_shown)
            self._train_round(start_round)  # which only plays, having nothing to learn from
            self._start = time.monotonic()  # so that compiling does not count
            self._save(folder)
        with training_bar(self._spent, self._status, is_shown) as show_progress:
            saved_at = time.monotonic()
            while self._spent() < 1 or self._rounds < 2:
                self._train_round(start_round)
                show_progress()
                if is_due := _is_rated(self._rounds):
                    self._rate(is_shown)
                if is_due or time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
                    self._save(folder)
                    saved_at = time.monotonic()
            show_progress()
        if self._curve[-1].rounds != self._rounds:
            self._rate(is_shown)
        self._save(folder)
        return self._curve

    def _train_round(self, start_round: StartRound) -> None:
        chunks = start_round(self._learner.network(), self._rounds)
        if self._rounds:
            self._losses = self._learner.learn(self._buffer, self._rounds)
        if not self._buffer.put(self._rounds, np.concatenate([wait() for wait in chunks])):
            raise CorneredError(
                "a worker's games break the rules; is its Cornered the same as this?"
            )
        self._rounds += 1

    def _rate(self, is_shown: bool) -> None:
        seconds = self._seconds() if self._rounds else 0
        game, settings, weights = self._game, self._settings, self._weights()
        matches = play_matches(game, settings, weights)
        ladder = ladder_rating(game, settings, weights) if settings.ladder else None
        self._curve.append(RatingPoint(self._rounds, seconds, matches, self._losses, ladder))
        if is_shown:
            print(self._curve[-1], file=sys.stderr, flush=True)

    def _save(self, folder: SelfplayFolder) -> None:
        progress = SelfplayCheckpoint(
            format=FORMAT,
            kind=KIND,
            game=self._game.spec,
            rounds=self._rounds,
            seconds=self._seconds(),
            losses=self._losses,
            curve=self._curve,
        )
        folder.save_state(progress, self._learner.memory(), self._buffer.decisions)
        folder.save_results(self._weights(), self._curve)

    def _restore(self, folder: SelfplayFolder) -> None:
        path, like = folder.path / CHECKPOINT, self._learner.memory()
        progress, memory, decisions = read_checkpoint(path, self._game, self._settings, like)
        if not self._buffer.put(0, decisions):
            raise damaged(path, "its games break the rules")
        self._learner.restore(memory)
        self._rounds, self._losses, self._curve = progress.rounds, progress.losses, progress.curve
        self._start = time.monotonic() - progress.seconds

    def _weights(self) -> Weights:
        return Weights.of(self._game, self._settings.survey, self._rounds, self._learner.network())

    def _seconds(self) -> float:
        return time.monotonic() - self._start

    def _spent(self) -> float:
        return self._budget.share_spent(self._seconds(), self._rounds)

    def _status(self) -> str:
        return f"{self._rounds * self._settings.decisions:,} decisions"


def _is_rated(rounds: int) -> bool:
    is_power_of_two = rounds.bit_count() == 1
    return rounds >= _FIRST_GAP and (is_power_of_two or rounds % _LONGEST_GAP == 0)
