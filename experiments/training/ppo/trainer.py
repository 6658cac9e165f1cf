"""The training loop. It runs in stages, and each ends with an evaluation and a checkpoint."""

import math
import sys
import time
from collections.abc import Callable
from typing import Protocol

from msgspec.structs import replace

from cornered.engine.envs.batch_kernels import Batch, Step
from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.util.seeds import derive_seed
from cornered.experiments.training.budget import Budget, training_bar
from cornered.experiments.training.ppo.checkpoint import LearnerState, Shapes
from cornered.experiments.training.ppo.evaluation import CurvePoint, Evaluator
from cornered.experiments.training.ppo.events import Log, tensorboard_log
from cornered.experiments.training.ppo.folder import TENSORBOARD, TrainingFolder
from cornered.experiments.training.ppo.settings import PpoSettings

# In updates. Stages begin short, while the policy changes fast, and double up to the interval.
_FIRST_STAGE = 4
_LAST_LEARNING_RATE = 0.02  # as a share of the first
# An evaluation skips any opponent that has used over so many seconds plus this share of the run.
_EVALUATION_SECONDS, _EVALUATION_SHARE = 5, 0.05


class Learner(Protocol):
    """What the loop asks of either network's learner."""

    def begin_stage(self, stage: int) -> None:
        """Seed everything afresh and deal new games, so that a checkpoint need hold neither."""

    def update(self, learning_rate: float) -> dict[str, float]:
        """Play one rollout and learn from it. Returns figures on how that went."""

    def best_actions(self, batch: Batch, step: Step, rows: Array) -> Array: ...

    def shapes(self) -> dict[str, Shapes]:
        """Those of the groups in its memory."""

    def memory(self) -> LearnerState: ...

    def restore(self, memory: LearnerState) -> None: ...

    def policy_file(self, steps: int) -> bytes: ...

    def close(self) -> None: ...


class Trainer:
    def __init__(
        self,
        game: Game,
        settings: PpoSettings,
        budget: Budget,
        learner: Learner,
        evaluation_turns: int | None,
    ) -> None:
        self._settings, self._budget, self._learner = settings, budget, learner
        self._evaluators = {
            opponent: Evaluator(game, opponent, settings.evaluation_games, evaluation_turns)
            for opponent in settings.evaluate
        }
        self._steps, self._start = 0, time.monotonic()

    def train(self, folder: TrainingFolder, is_shown: bool) -> list[CurvePoint]:
        """Go on from the folder's checkpoint until the budget is spent."""
        curve: list[CurvePoint] = []
        if checkpoint := folder.last_checkpoint(self._learner.shapes()):
            curve, memory = checkpoint
            self._learner.restore(memory)
            self._save(folder, curve)  # in case the run was stopped between two files
            self._steps, self._start = curve[-1].steps, time.monotonic() - curve[-1].seconds
            if self._spent() == 1:
                if (last := curve[-1]).scores.keys() != self._evaluators.keys():  # it was stopped
                    scores = self._evaluate(lambda *_: None, {}, in_full=True).scores
                    curve[-1] = replace(last, scores=scores)
                    self._save(folder, curve)
                return curve
        with (
            tensorboard_log(folder.path / TENSORBOARD, self._steps + bool(curve)) as log,
            training_bar(self._spent, lambda: f"{self._steps:,} steps", is_shown) as show_progress,
        ):
            if not curve:
                curve.append(self._evaluate(log, {}, in_full=True))
                self._start = time.monotonic()  # so that a slow opponent cannot use up the budget
            is_last = False
            while not is_last:
                diagnostics = self._train_stage(len(curve) - 1, log, show_progress)
                is_last = self._spent() == 1
                curve.append(self._evaluate(log, diagnostics, in_full=is_last))
                self._save(folder, curve)
                if is_shown:
                    print(curve[-1], file=sys.stderr, flush=True)
        return curve

    def close(self) -> None:
        for evaluator in self._evaluators.values():
            evaluator.close()

    def _save(self, folder: TrainingFolder, curve: list[CurvePoint]) -> None:
        folder.save(curve, self._learner.memory(), self._learner.policy_file(curve[-1].steps))

    def _train_stage(
        self, stage: int, log: Log, show_progress: Callable[[], None]
    ) -> dict[str, float]:
        settings = self._settings
        self._learner.begin_stage(stage)
        for _ in range(min(_FIRST_STAGE << stage, settings.evaluation_interval)):
            share = max(1 - self._spent(), _LAST_LEARNING_RATE)
            diagnostics = self._learner.update(share * settings.learning_rate)
            self._steps += settings.envs * settings.rollout_steps
            log(self._steps, {f"train/{name}": v for name, v in diagnostics.items()})
            show_progress()
            if self._spent() == 1:
                break
        return diagnostics

    def _evaluate(self, log: Log, diagnostics: dict[str, float], in_full: bool) -> CurvePoint:
        seed = derive_seed(self._settings.seed, "evaluation")
        policy = self._learner.best_actions
        seconds = self._seconds()
        allowance = math.inf if in_full else _EVALUATION_SECONDS + _EVALUATION_SHARE * seconds
        due = {name: each for name, each in self._evaluators.items() if each.seconds < allowance}
        scores = {name: evaluator.score(policy, seed) for name, evaluator in due.items()}
        log(self._steps, {f"win_rate/{name}": s.win_rate for name, s in scores.items()})
        return CurvePoint(self._steps, seconds, scores, diagnostics)

    def _seconds(self) -> float:
        return time.monotonic() - self._start

    def _spent(self) -> float:
        return self._budget.share_spent(self._seconds(), self._steps)
