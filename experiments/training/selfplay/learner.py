"""Self-play in the style of Gumbel AlphaZero. Workers play a round while the earlier are learnt."""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.seeds import derive_seed
from cornered.experiments.common.machine import usable_cores
from cornered.experiments.training.devices import thread_pool
from cornered.experiments.training.loss import Coefficients
from cornered.experiments.training.model import Model
from cornered.experiments.training.selfplay.buffer import Buffer, write_examples
from cornered.experiments.training.selfplay.config import SelfplayConfig
from cornered.experiments.training.selfplay.workers import on_cluster, on_threads


def usual_threads() -> int:
    """Learning is about a third of the work."""
    return min(-(-usable_cores() // 3), 8)


class Learner:
    least_updates = 2  # the first round only plays, having nothing to learn from

    def __init__(self, game: Game, config: SelfplayConfig, model: Model) -> None:
        self._config, self._model, self._buffer = config, model, Buffer(game, config)
        self._stack = ExitStack()
        self._start_round = self._stack.enter_context(
            on_threads(game, config, thread_pool(config.workers or usable_cores()))
            if config.cluster is None
            else on_cluster(game, config, config.cluster)
        )

    def update(self, updates: int, spent: float) -> dict[str, float]:
        model = self._model
        parts = self._start_round(model.player(model.tensors(averaged=True)), updates)
        figures = self._learn(updates) if updates else {}
        decisions = [wait() for wait in parts]
        joined = np.concatenate([each.view(np.uint8) for each in decisions]).view(
            decisions[0].dtype
        )
        if not self._buffer.put(updates, joined):
            raise CorneredError(
                "a worker's games break the rules; is its Cornered the same as this?"
            )
        return figures | {"episode_steps": len(joined) / int(joined["begins_game"].sum())}

    def _learn(self, rounds: int) -> dict[str, float]:
        config, rng = (
            self._config,
            np.random.default_rng(derive_seed(self._config.seed, "learning", rounds)),
        )
        steps = max(1, round(config.replay_ratio * config.decisions / config.batch_size))
        seeds = rng.integers(2**64, size=(steps, config.batch_size), dtype=np.uint64)
        write = partial(
            write_examples, self._buffer.ring, *self._buffer.recent(rounds), config.leaf_share
        )
        # The rate depends on the round alone, so a run can be extended as if it had never stopped.
        rate = config.learning_rate / (1 + rounds / config.slowing_rounds) ** 0.5
        by = Coefficients(config.value_weight, config.value_floor, config.z_loss)
        return self._model.learn(list(seeds), write, rate, by, rounds) | {"learning_rate": rate}

    def can_stop(self, updates: int) -> bool:
        return True

    def state(self) -> dict[str, Array]:
        return self._buffer.state()

    def restore(self, path: Path, tensors: Mapping[str, Array], updates: int) -> None:
        self._buffer.restore(path, tensors, updates)

    def close(self) -> None:
        self._stack.close()
