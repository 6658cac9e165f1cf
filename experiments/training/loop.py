"""The training loop of every method: update, evaluate, keep a snapshot, save."""

import gc
import math
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol

from cornered.agents.network.module import AnyWeights
from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.experiments.common.terminal import progress_bar
from cornered.experiments.training.checkpoint import CHECKPOINT, FORMAT, KIND, Progress
from cornered.experiments.training.config import TrainingConfig
from cornered.experiments.training.evaluation import CurvePoint, Evaluator, Score, clock
from cornered.experiments.training.folder import Log, TrainingFolder
from cornered.experiments.training.model import Model
from cornered.experiments.training.results import TrainingResults

_SECONDS_BETWEEN_SAVES = 60
_FIRST_GAP = 8  # in updates


class Learner(Protocol):
    """A method. It plays games, and has the model learn from them."""

    least_updates: int

    def update(self, updates: int, spent: float) -> dict[str, float]:
        """After so many, and with that share of the budget spent. Returns figures for the log."""

    def can_stop(self, updates: int) -> bool:
        """Whether a run that goes on from here is the same as one that never stopped."""

    def state(self) -> dict[str, Array]: ...

    def restore(self, path: Path, tensors: Mapping[str, Array], updates: int) -> None: ...

    def close(self) -> None: ...


def ends_a_gap(updates: int, longest: int) -> bool:
    """Gaps begin short, while the network changes fast, and double up to the longest."""
    return updates % longest == 0 or (_FIRST_GAP <= updates < longest and updates.bit_count() == 1)


class Loop:
    def __init__(
        self,
        game: Game,
        config: TrainingConfig,
        model: Model,
        learner: Learner,
        evaluator: Evaluator,
        folder: TrainingFolder,
        results_of: Callable[[Progress], TrainingResults],
    ) -> None:
        self._game, self._config, self._folder, self._results_of = game, config, folder, results_of
        self._model, self._learner, self._evaluator = model, learner, evaluator
        self._updates, self._start, self._plotted_at = 0, clock(), -math.inf
        self._has_chosen_times = bool(config.evaluate_at or config.evaluation_minutes)
        self._diagnostics: dict[str, float] = {}
        self._curve: list[CurvePoint] = []
        self._baselines: dict[str, dict[str, Score]] = {}

    def run(self) -> TrainingResults:
        """Go on from the folder's checkpoint until the budget is spent."""
        if self._folder.has_checkpoint:
            self._restore()
            last = self._curve[-1]
            is_scored = last.steps == self._steps and last.scores.keys() == {*self._config.evaluate}
            if self._is_finished(self._spent()) and is_scored:
                return self._save_results(is_last=True)  # in case it was stopped between two files
        with self._folder.log(self._steps + bool(self._curve)) as log:
            if not self._curve:
                self._baselines = self._evaluator.baselines() if self._config.is_rated else {}
                self._evaluate(log, 0.0, is_complete=True)
                self._start = clock()  # so that a slow opponent cannot use up the budget
            self._train(log)
            self._start += self._evaluate(log, self._seconds(), is_complete=True)
        return self._save(is_last=True)

    def _train(self, log: Log) -> None:
        config, saved_at, has_news = self._config, clock(), False
        percent = int(100 * self._spent())
        with progress_bar(
            "Training",
            100,
            percent,
            is_shown=config.progress,
            status=lambda: f"{self._steps:,} steps",
        ) as advance:
            spent, seconds = self._spent(), self._seconds()
            is_finished = self._is_finished(spent)
            while not is_finished:
                figures = self._learner.update(self._updates, spent)
                self._diagnostics = {k: v for k, v in figures.items() if math.isfinite(v)}
                self._updates += 1
                log(self._steps, {f"train/{k}": v for k, v in self._diagnostics.items()})
                before, spent = spent, self._spent()
                is_finished = self._is_finished(spent)
                if int(config.snapshots * spent) > int(config.snapshots * before):
                    self._folder.save_snapshot(self._weights(), self._steps)
                earlier, seconds = seconds, self._seconds()
                if not is_finished and self._is_evaluated(earlier, seconds):
                    self._evaluate(log, seconds, is_complete=self._has_chosen_times)
                    has_news = True
                is_due = has_news or clock() - saved_at > _SECONDS_BETWEEN_SAVES
                if is_due and not is_finished and self._learner.can_stop(self._updates):
                    self._save(is_last=False)
                    saved_at, has_news = clock(), False
                for _ in range(percent, percent := int(100 * spent)):
                    advance()

    def _is_evaluated(self, earlier: float, seconds: float) -> bool:
        """After an update that lasted from `earlier` to `seconds`."""
        config = self._config
        if not self._has_chosen_times:
            return ends_a_gap(self._updates, config.evaluation_interval)
        before = self._steps - config.steps_an_update
        gap = 60 * (config.evaluation_minutes or math.inf)
        is_named = any(before < steps <= self._steps for steps in config.evaluate_at or ())
        return is_named or seconds // gap > earlier // gap

    def _evaluate(self, log: Log, seconds: float, *, is_complete: bool) -> float:
        """Returns how long it took."""
        model, start = self._model, clock()
        with model.seeded("evaluation"):
            player = model.player(model.tensors(averaged=True))
            scores = self._evaluator.scores(player, math.inf if is_complete else seconds)
        ladder = self._evaluator.ladder_rating(self._weights()) if self._config.ladder else None
        self._curve = [point for point in self._curve if point.steps < self._steps]
        self._curve.append(CurvePoint(self._steps, seconds, scores, self._diagnostics, ladder))
        log(self._steps, {f"win_rate/{name}": score.win_rate for name, score in scores.items()})
        if self._config.progress:
            print(self._curve[-1], file=sys.stderr, flush=True)
        return clock() - start

    def _save(self, *, is_last: bool) -> TrainingResults:
        self._folder.save_checkpoint(self._progress(), self._model.state() | self._learner.state())
        return self._save_results(is_last=is_last)

    def _save_results(self, *, is_last: bool) -> TrainingResults:
        with_plots = is_last or clock() - self._plotted_at > _SECONDS_BETWEEN_SAVES / 2
        results = self._results_of(self._progress())
        self._folder.save_results(self._weights(), results, with_plots)
        if with_plots and not is_last:
            gc.collect()  # figures are cycles with large images, and kernels set off no collection
            self._plotted_at = clock()
        return results

    def _restore(self) -> None:
        progress, tensors = self._folder.read_checkpoint(self._game)
        self._model.restore(self._folder.path / CHECKPOINT, tensors)
        self._learner.restore(self._folder.path / CHECKPOINT, tensors, progress.updates)
        self._updates, self._diagnostics = progress.updates, progress.diagnostics
        self._curve, self._baselines = progress.curve, progress.baselines
        self._start = clock() - progress.seconds

    def _progress(self) -> Progress:
        return Progress(
            format=FORMAT,
            kind=KIND,
            game=self._game.spec,
            updates=self._updates,
            seconds=self._seconds(),
            diagnostics=self._diagnostics,
            curve=self._curve,
            baselines=self._baselines,
        )

    def _weights(self) -> AnyWeights:
        return self._model.weights(self._model.tensors(averaged=True), self._updates)

    @property
    def _steps(self) -> int:
        return self._updates * self._config.steps_an_update

    def _seconds(self) -> float:
        return clock() - self._start

    def _spent(self) -> float:
        """The share of the budget. The first limit to be reached ends the run."""
        by_time = self._seconds() / 60 / (self._config.minutes or math.inf)
        return min(1.0, max(by_time, self._steps / (self._config.most_steps or math.inf)))

    def _is_finished(self, spent: float) -> bool:
        return spent == 1 and self._updates >= self._learner.least_updates
