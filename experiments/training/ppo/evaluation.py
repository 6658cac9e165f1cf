"""Measures a policy in games that it never trains on."""

import time
from collections import Counter
from collections.abc import Callable
from typing import Annotated

import msgspec
import numpy as np

from cornered.engine.envs.batch_kernels import Batch, Step
from cornered.engine.envs.batch_runner import BatchRunner
from cornered.engine.envs.options import ANY_SEAT
from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.players.spec import AgentSpec, make_agent
from cornered.engine.util.printing import printable
from cornered.experiments.stats.rates import win_rate
from cornered.experiments.stats.scales import share_of_win
from cornered.experiments.tournament.schedule.openings import usual_opening_turns

# The actions for those rows of a batch that are named.
BatchPolicy = Callable[[Batch, Step, Array], Array]


class Evaluation(msgspec.Struct, frozen=True):
    """The mean share of the win, and its 95% interval."""

    games: int
    win_rate: float
    low: float
    high: float


class Evaluator:
    """Plays one game in each of a batch's environments."""

    def __init__(self, game: Game, opponent: str, games: int, opening_turns: int | None) -> None:
        # A built-in agent is built once, so that its weights stay the same along the curve.
        self._opponent = make_agent(opponent) if AgentSpec.parse(opponent).is_built_in else opponent
        self._game, self._all = game, range(games)
        turns = usual_opening_turns(game) if opening_turns is None else opening_turns
        self._runner = BatchRunner(game, games, ANY_SEAT, turns, True, 1)
        self.seconds = 0.0  # that all its scores have taken
        self._runner.set_opponents(self._opponent, self._all)
        self._runner.start_all(0)  # compiles, off the clock

    def score(self, policy: BatchPolicy, seed: int) -> Evaluation:
        runner, game, start = self._runner, self._game, time.monotonic()
        runner.set_opponents(self._opponent, self._all)
        step = runner.start_all(seed)
        runner.set_opponents(None, self._all)  # later games do not count, so make them cheap
        returns, is_running = np.zeros(len(self._all)), np.ones(len(self._all), np.bool_)
        while is_running.any():
            actions = step.masks.argmax(axis=1)
            actions[is_running] = policy(runner.batch, step, np.flatnonzero(is_running))
            runner.accept(actions, False, False)
            step = runner.play()
            returns += step.rewards * is_running
            is_running &= ~step.ended
        self.seconds += time.monotonic() - start
        shares = share_of_win(returns, game.num_players)
        counts = Counter((1, share) for share in shares.round(9).tolist())
        return Evaluation(len(returns), *win_rate(counts))

    def close(self) -> None:
        self._runner.close()


class CurvePoint(msgspec.Struct, frozen=True):
    steps: Annotated[int, msgspec.Meta(ge=0)]
    seconds: Annotated[float, msgspec.Meta(ge=0)]
    scores: dict[str, Evaluation]  # by opponent; a slow one is missing at some points
    diagnostics: dict[str, float]  # of the last update

    def __str__(self) -> str:
        scores = (f"{s.win_rate:.1%} against {printable(name)}" for name, s in self.scores.items())
        return ", ".join([f"{self.seconds / 60:.1f} minutes", f"{self.steps:,} steps", *scores])
