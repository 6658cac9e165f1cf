"""Measures a network against fixed opponents, in games that it never trains on."""

import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Annotated, Self

import msgspec
import numpy as np
from msgspec import Meta

from cornered.agents.ladder.levels import ratings_of
from cornered.agents.net.agent import Net
from cornered.agents.net.batch import BatchSearch
from cornered.agents.network.model import Network
from cornered.agents.network.module import AnyWeights, ModuleEvaluator
from cornered.agents.network.predictor import Predictor, predict_rows
from cornered.engine.envs.batch import BatchRunner
from cornered.engine.envs.batch_kernels import show_opponents
from cornered.engine.envs.options import ANY_SEAT
from cornered.engine.game import Game
from cornered.engine.inputs import FEATURES
from cornered.engine.internal import rules_array
from cornered.engine.jit.compiler import Entry
from cornered.engine.jit.record import Array
from cornered.engine.players.spec import AgentSpec, make_agent
from cornered.engine.util.printing import printable
from cornered.engine.util.seeds import derive_seed
from cornered.experiments.stats.outcomes import share_of_win
from cornered.experiments.stats.performance import REACH
from cornered.experiments.stats.rates import win_rate
from cornered.experiments.tournament.rate import rate_agent
from cornered.experiments.tournament.runner import run_tournament
from cornered.experiments.training.config import MAX_ENVS, TrainingConfig

# An evaluation skips any opponent that has used over so many seconds plus this share of the run.
_SECONDS_ALLOWED, _SHARE_ALLOWED = 5, 0.05

Count = Annotated[int, Meta(ge=0, le=2 * MAX_ENVS)]
Share = Annotated[float, Meta(ge=0, le=1)]


def clock() -> float:
    """In seconds. It stands still while kernels are compiled."""
    return time.monotonic() - Entry.seconds


class Score(msgspec.Struct, frozen=True):
    """The mean share of the win, and its 95% interval."""

    games: Count
    win_rate: Share
    low: Share
    high: Share
    wins: Count | None = None
    ties: Count | None = None
    losses: Count | None = None

    @classmethod
    def of(cls, shares: Iterable[float]) -> Self:
        counts = Counter((1, abs(round(share, 6))) for share in shares)
        games, wins, losses = counts.total(), counts[1, 1], counts[1, 0]
        return cls(games, *win_rate(counts), wins, games - wins - losses, losses)


class CurvePoint(msgspec.Struct, frozen=True):
    steps: Annotated[int, Meta(ge=0)]
    seconds: Annotated[float, Meta(ge=0)]
    scores: dict[str, Score]  # by opponent; a slow one is missing at some points
    diagnostics: dict[str, float]  # of the last update
    ladder: tuple[float, float, float] | None = None  # its rating there, and the 95% interval

    def __str__(self) -> str:
        scores = (f"{s.win_rate:.1%} against {printable(name)}" for name, s in self.scores.items())
        parts = [f"{self.seconds / 60:.1f} minutes", f"{self.steps:,} steps", *scores]
        return ", ".join([*parts, f"{self.ladder[0]:.0f} on the ladder"] if self.ladder else parts)


class Evaluator:
    """Plays one game in each environment of a batch, against one opponent after another."""

    def __init__(self, game: Game, config: TrainingConfig, opening_turns: int) -> None:
        self._game, self._config = game, config
        self._seed = derive_seed(config.seed, "evaluation") >> 1
        # A built-in agent is built once, so that its weights stay the same along the curve.
        self._opponents = {
            spec: make_agent(spec) if AgentSpec.parse(spec).is_built_in else spec
            for spec in config.evaluate
        }
        self._seconds = dict.fromkeys(self._opponents, 0.0)
        self._all = range(config.evaluation_games)
        self._runner = BatchRunner(game, len(self._all), ANY_SEAT, opening_turns, True, 1)
        for opponent in self._opponents.values():  # which refuses one that cannot play
            self._runner.set_opponents(opponent, self._all)
        if config.ladder:
            ratings_of(game)  # which refuses rules that have none

    def scores(self, player: Network | ModuleEvaluator, seconds: float) -> dict[str, Score]:
        """After so many seconds of training. With infinity, no opponent is skipped."""
        allowance, choose = _SECONDS_ALLOWED + _SHARE_ALLOWED * seconds, self._policy(player)
        due = [spec for spec, used in self._seconds.items() if used < allowance]
        return {spec: self._score(choose, spec) for spec in due}

    def baselines(self) -> dict[str, dict[str, Score]]:
        """Each opponent's score against the next, which ties their ratings together."""
        game, found = self._game, {}
        for one, other in itertools.pairwise(self._opponents):
            records = run_tournament(
                game,
                {"one": one, "other": other},
                table=["one", *["other"] * (game.num_players - 1)],
                games=self._config.evaluation_games,
                seed=self._seed,
                progress=False,
            ).records()
            returns = (record.returns[record.agents.index("one")] for record in records)
            found[one] = {other: Score.of(share_of_win(r, game.num_players) for r in returns)}
        return found

    def ladder_rating(self, weights: AnyWeights) -> tuple[float, float, float]:
        """From as many games as the opponents get. A figure off the scale is put at its edge."""
        found = rate_agent(
            self._game,
            Net.from_weights(weights, self._config.evaluation_sims, mb=8),
            margin=1,
            games=len(self._opponents) * self._config.evaluation_games,
            seed=self._seed,
            progress=False,
        ).summary()
        edge = ratings_of(self._game)[-1] + REACH if found["high"] is None else -REACH
        elo, low, high = (
            edge if found[key] is None else found[key] for key in ("elo", "low", "high")
        )
        return elo, min(low, elo), max(high, elo)

    def close(self) -> None:
        self._runner.close()

    def _policy(self, player: Network | ModuleEvaluator) -> Callable[[Array], Array]:
        """The best actions in those environments that are named."""
        game, batch, sims = self._game, self._runner.batch, self._config.evaluation_sims
        network = Predictor.over(player, game, None) if isinstance(player, Network) else player
        if sims:
            inputs = "observation" if isinstance(network, Predictor) else "features"
            search = BatchSearch(
                game, network, inputs=inputs, sims=sims, algorithm="puct", seed=self._seed
            )
            return lambda rows: search.run_states(batch.states[rows], rows >= 0, True).actions

        def best_actions(rows: Array) -> Array:
            scores = np.zeros((len(rows), game.num_actions), np.float32)
            if isinstance(network, Predictor):
                values = np.empty((len(rows), game.num_players), np.float32)
                predict_rows(rules_array(game), batch.states[rows], network, scores, values)
            else:
                features, masks = FEATURES.empty(game, len(rows)), np.empty(scores.shape, np.int8)
                show_opponents(batch, FEATURES, rows, features, masks)
                scores = np.where(masks, network(features, masks)[0], -np.inf)
            actions: Array = scores.argmax(axis=1)
            return actions

        return best_actions

    def _score(self, choose: Callable[[Array], Array], spec: str) -> Score:
        runner, start = self._runner, clock()
        runner.set_opponents(self._opponents[spec], self._all)
        step = runner.start_all(self._seed)
        runner.set_opponents(None, self._all)  # later games do not count, so make them cheap
        returns, is_running = np.zeros(len(self._all)), np.ones(len(self._all), np.bool_)
        while is_running.any():
            actions = step.masks.argmax(axis=1)
            actions[is_running] = choose(np.flatnonzero(is_running))
            runner.accept(actions, False, False)
            step = runner.play()
            returns += step.rewards * is_running
            is_running &= ~step.ended
        self._seconds[spec] += clock() - start
        return Score.of(share_of_win(returns, self._game.num_players).tolist())
