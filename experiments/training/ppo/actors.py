"""Plays a rollout on several threads, against the run's opponents."""

import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from cornered.agents.network.model import EvalCache, Network
from cornered.agents.network.module import ModuleEvaluator
from cornered.agents.network.policy import new_policy_workspace
from cornered.agents.ppo import Ppo
from cornered.engine.envs.batch_runner import BatchRunner
from cornered.engine.envs.options import ANY_SEAT
from cornered.engine.game import Game
from cornered.engine.inputs import FEATURES
from cornered.engine.jit.record import Array
from cornered.engine.kernels.seats import MAX_SEATS, NOBODY
from cornered.engine.players.policy import PolicyAgent
from cornered.engine.util.threads import split_rows
from cornered.experiments.training.examples import random_game
from cornered.experiments.training.model import Model
from cornered.experiments.training.ppo.config import CURRENT, POOL, PpoConfig
from cornered.experiments.training.ppo.rollouts import (
    Answers,
    Rollout,
    act,
    assign_targets,
    new_rollout,
    show,
)


class Actors:
    """With `net` in pure self-play, each thread has a batch, and never waits for another.

    Otherwise there is one, since a user's agent or module is called from the user's thread.
    """

    def __init__(self, game: Game, config: PpoConfig, model: Model) -> None:
        self._game, self._config, self._model = game, config, model
        self.rollout = new_rollout(game, config.envs, config.rollout_steps, config.leaf_share)
        is_apart = model.is_net and set(config.opponents) == {CURRENT}
        self._parts = split_rows(config.envs, model.threads.count if is_apart else 1)
        self._threads = 1 if is_apart else model.threads.count  # for each batch
        self._runners = [
            BatchRunner(game, len(part), ANY_SEAT, 0, True, self._threads) for part in self._parts
        ]
        # A longer opening would leave a short game no turn to learn from.
        usual_turns = statistics.median_low(random_game(game, seed).turn for seed in range(15))
        self._most_opening_turns = min(config.opening_turns, usual_turns // 2)
        self.pool_envs: list[int] = []
        for place, opponent in enumerate(config.opponents):
            indices = range(place, config.envs, len(config.opponents))
            if opponent == POOL:
                self.pool_envs += indices
            elif opponent != CURRENT:
                self._runners[0].set_opponents(opponent, indices)

    def deal(self, rng: np.random.Generator, pool: list[Mapping[str, Array]]) -> None:
        """New games, in which these earlier weights are the pool's opponents."""
        for place, tensors in enumerate(pool):
            self._runners[0].set_opponents(
                self._opponent(tensors, rng), self.pool_envs[place :: len(pool)]
            )
        rollout, seed, turns = self.rollout, int(rng.integers(2**62)), self._opening_turns(rng, 1)
        rollout.episode_steps[:] = 0
        rollout.rngs["counter"] = rng.integers(2**64, size=len(rollout.rngs), dtype=np.uint64)
        for runner, part in zip(self._runners, self._parts, strict=True):
            runner.batch.envs["opening_turns"] = turns[0]
            runner.start_all(seed + part.start)

    def play(self, rng: np.random.Generator) -> float:
        """Fill the rollout. Returns the environments' share of the time."""
        player = self._model.player(self._model.tensors(averaged=False))
        play = partial(self._play, player, self._opening_turns(rng, self._config.rollout_steps))
        parts = zip(self._runners, map(self.rollout.part, self._parts), strict=True)
        return statistics.mean(self._model.threads.run(partial(play, *each) for each in parts))

    def close(self) -> None:
        for runner in self._runners:
            runner.close()

    def _play(
        self,
        player: Network | ModuleEvaluator,
        opening_turns: list[int],
        runner: BatchRunner,
        rollout: Rollout,
    ) -> float:
        game, config, batch, size = self._game, self._config, runner.batch, len(rollout.actions)
        parts = split_rows(size, self._threads)
        works = [new_policy_workspace(player.copy()) for _ in parts if isinstance(player, Network)]

        def run(kernel: Callable[..., None], observer: int, *arguments: Any) -> None:
            call = partial(kernel, batch, rollout, *arguments)
            if isinstance(player, Network):
                pairs = zip(works, parts, strict=True)
                self._model.threads.run(partial(call, w, p.start, p.stop) for w, p in pairs)
            else:
                features, masks = (
                    FEATURES.empty(game, size),
                    np.empty((size, game.num_actions), np.int8),
                )
                show(batch, observer, features, masks)
                call(_answers(*player(features, masks)), 0, size)

        start, seconds = time.perf_counter(), 0.0
        for step, turns in enumerate(opening_turns):
            run(act, NOBODY, step)
            before = time.perf_counter()
            batch.envs["opening_turns"] = turns
            refused = runner.accept(rollout.actions, True, False)
            assert refused == NOBODY
            runner.play()
            seconds += time.perf_counter() - before
        for observer in range(game.num_players) if game.has_secrets else [NOBODY]:
            run(assign_targets, observer, observer, config.gamma, config.gae_lambda)
        return seconds / (time.perf_counter() - start)

    def _opening_turns(self, rng: np.random.Generator, steps: int) -> list[int]:
        """Some games have no opening, so that first turns are learnt too."""
        turns: list[int] = rng.integers(self._most_opening_turns + 1, size=steps).tolist()
        return turns

    def _opponent(self, tensors: Mapping[str, Array], rng: np.random.Generator) -> Any:
        if self._model.is_net:
            return Ppo.from_weights(self._model.weights(tensors, 0), 1, self._config.quantised)
        return _SampledModule(partial(_sample, self._model.player(tensors), rng))


def _answers(logits: Array, values: Array) -> Answers:
    shares, scratch = (
        np.zeros((1, MAX_SEATS), np.float32),
        np.zeros((2, logits.shape[1]), np.float32),
    )
    cache = EvalCache(shares, shares, shares, shares)
    return Answers(np.ascontiguousarray(logits), np.ascontiguousarray(values), cache, *scratch)


class _SampledModule(PolicyAgent):
    def _reads_features(self, game: Game) -> bool:
        return True


def _sample(module: Any, rng: np.random.Generator, features: Array, masks: Array) -> Array:
    """The largest of logits plus Gumbel noise is a sample of their softmax. It adds no sum."""
    scores = np.full(masks.shape, -np.inf)
    legal = masks.nonzero()
    scores[legal] = module(features, masks)[0][legal] + rng.gumbel(size=len(legal[0]))
    actions: Array = scores.argmax(axis=1)
    return actions
