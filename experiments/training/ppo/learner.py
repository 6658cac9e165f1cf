"""Proximal policy optimization, with action masks, on the native batch."""

import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from cornered.agents.weights import check_tensors
from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.kernels.seats import NOBODY
from cornered.engine.util.checks import MAX_THREADS
from cornered.engine.util.seeds import derive_seed
from cornered.experiments.common.machine import usable_cores
from cornered.experiments.training.loop import ends_a_gap
from cornered.experiments.training.loss import Coefficients
from cornered.experiments.training.model import Model
from cornered.experiments.training.ppo.actors import Actors
from cornered.experiments.training.ppo.config import PpoConfig
from cornered.experiments.training.ppo.rollouts import write_examples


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
