"""Proximal policy optimization: threads play a rollout on the batch, and an update follows."""

import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cornered.agents.network.model import EvalCache, Network, new_policy_workspace
from cornered.agents.network.module import ModuleEvaluator
from cornered.agents.ppo import Ppo
from cornered.agents.weights import check_tensors
from cornered.engine.envs.batch import BatchRunner
from cornered.engine.envs.options import ANY_SEAT
from cornered.engine.game import Game
from cornered.engine.inputs import FEATURES
from cornered.engine.jit.record import Array
from cornered.engine.kernels.seats import MAX_SEATS, NOBODY
from cornered.engine.players.agent import PolicyAgent
from cornered.engine.util.checks import MAX_THREADS
from cornered.engine.util.seeds import derive_seed
from cornered.engine.util.threads import split_rows
from cornered.experiments.common.machine import usable_cores
from cornered.experiments.training.examples import random_game
from cornered.experiments.training.loop import ends_a_gap
from cornered.experiments.training.loss import Coefficients
from cornered.experiments.training.model import Model
from cornered.experiments.training.ppo.config import CURRENT, POOL, PpoConfig
from cornered.experiments.training.ppo.rollouts import (
    Answers,
    Rollout,
    act,
    assign_targets,
    new_rollout,
    show,
    write_examples,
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


def usual_threads() -> int:
    return min(usable_cores(), MAX_THREADS)


class Learner:
    """It runs in stages. Each has its own seeds and new games, so a checkpoint holds neither."""

    least_updates = 1

    def __init__(self, game: Game, config: PpoConfig, model: Model) -> None:
        self._game, self._config, self._model = game, config, model
        self._actors = Actors(game, config, model)
        self._pool: list[Mapping[str, Array]] = []  # earlier weights, oldest first
        self._rng: np.random.Generator | None = None
        self.seconds = dict.fromkeys(("environment", "inference", "update"), 0.0)

    def update(self, updates: int, spent: float) -> dict[str, float]:
        if self._rng is None or self.can_stop(updates):
            self._rng = np.random.default_rng(derive_seed(self._config.seed, "stage", updates))
            self._actors.deal(self._rng, self._draw_from_pool(self._rng))
        start = time.perf_counter()
        with self._model.seeded("playing", updates):
            share, played = self._actors.play(self._rng), time.perf_counter()
        figures = self._learn(updates, spent, self._rng)
        self.seconds["environment"] += share * (played - start)
        self.seconds["inference"] += (1 - share) * (played - start)
        self.seconds["update"] += time.perf_counter() - played
        return figures | self._rollout_figures()

    def _draw_from_pool(self, rng: np.random.Generator) -> list[Mapping[str, Array]]:
        """It gains the newest weights. Earlier ones play too, so that no old trick is forgotten."""
        if not self._actors.pool_envs:
            return []
        pool, config = self._pool, self._config
        if len(pool) == config.pool_size:
            del pool[rng.integers(len(pool) - 1)]
        older = [pool[number] for number in rng.permutation(len(pool))[: config.pool_seats - 1]]
        pool.append(self._model.tensors(averaged=False))
        return [pool[-1], *older]

    def _learn(self, updates: int, spent: float, rng: np.random.Generator) -> dict[str, float]:
        config, rollout = self._config, self._actors.rollout
        steps = rollout.transitions.reshape(-1)
        advantages = steps["advantage"].copy()
        if len(choices := advantages[steps["has_choice"]]) > 1:
            steps["advantage"] = advantages = (advantages - choices.mean()) / (choices.std() + 1e-8)

        # Advantage filtering (Cusumano-Towner et al., 2025), with a quantile as the threshold.
        sizes = np.abs(advantages)
        kept = np.flatnonzero(sizes >= np.quantile(sizes, config.advantage_filter, method="lower"))
        numbers = np.concatenate([kept, len(steps) + kept[steps["leaf_observer"][kept] != NOBODY]])
        minibatches = [
            np.sort(minibatch)
            for _ in range(config.epochs)
            for minibatch in np.array_split(
                rng.permutation(numbers), max(1, round(len(kept) / config.batch_size))
            )
        ]

        rate = config.learning_rate * max(1 - spent, config.final_learning_rate)
        entropy = config.entropy * config.final_entropy**spent
        by = Coefficients(
            config.value_weight, config.value_floor, config.z_loss, config.clip, entropy, config.kl
        )
        write = partial(write_examples, rollout, config.leaf_weight)
        return self._model.learn(minibatches, write, rate, by, updates) | {"learning_rate": rate}

    def _rollout_figures(self) -> dict[str, float]:
        steps, figures = self._actors.rollout.transitions.reshape(-1), {}
        rows, seats = np.arange(len(steps)), steps["seat"]
        targets = steps["targets"][rows, seats * self._game.has_secrets, seats]
        if variance := targets.var():
            errors = targets - steps["values"][rows, seats]
            figures["explained_variance"] = float(1 - errors.var() / variance)
        if len(ends := np.flatnonzero(steps["has_ended"])):
            figures["episode_return"] = float(steps["reward"][ends].mean())
            figures["episode_steps"] = float(steps["episode_steps"][ends].mean())
        return figures

    def can_stop(self, updates: int) -> bool:
        return ends_a_gap(updates, self._config.stage_updates)

    def state(self) -> dict[str, Array]:
        return {f"pool{n}/{k}": v for n, member in enumerate(self._pool) for k, v in member.items()}

    def restore(self, path: Path, tensors: Mapping[str, Array], updates: int) -> None:
        like = self._model.tensors(averaged=False)
        for prefix in (f"pool{number}/" for number in range(self._config.pool_size)):
            if any(name.startswith(prefix) for name in tensors):
                for name, each in like.items():
                    check_tensors(path, tensors, {prefix + name: each.shape}, each.dtype.type)
                self._pool.append({name: tensors[prefix + name] for name in like})

    def close(self) -> None:
        self._actors.close()
