"""Self-play in the style of Gumbel AlphaZero. Workers play a round while the earlier are learnt."""

import contextlib
import copy
import pickle
import uuid
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from cornered.agents.network.model import Network
from cornered.agents.network.module import ModuleEvaluator
from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.players.imports import pickled
from cornered.engine.util.errors import CorneredError, needing
from cornered.engine.util.seeds import derive_seed
from cornered.engine.util.threads import result_of
from cornered.experiments.common.machine import usable_cores
from cornered.experiments.tournament.identity import modules_of_code
from cornered.experiments.training.loss import Coefficients
from cornered.experiments.training.model import Model, thread_pool
from cornered.experiments.training.selfplay.buffer import Buffer, write_examples
from cornered.experiments.training.selfplay.config import SelfplayConfig
from cornered.experiments.training.selfplay.games import play_chunks

Player = Network | ModuleEvaluator
# Takes the network and the round, and gives functions that each wait for a part of it.
StartRound = Callable[[Player, int], list[Callable[[], Array]]]

_AT_ONCE = 8192  # decisions, whose chunks a module plays together for larger batches


def _parts(config: SelfplayConfig, player: Player) -> list[range]:
    chunks = range(config.decisions // config.chunk)
    size = 1 if isinstance(player, Network) else max(1, _AT_ONCE // config.chunk)
    return [chunks[first : first + size] for first in chunks[::size]]


@contextlib.contextmanager
def on_threads(
    game: Game, config: SelfplayConfig, pool: ThreadPoolExecutor
) -> Iterator[StartRound]:
    stop = np.zeros(1, np.bool_)

    def start_round(player: Player, round_: int) -> list[Callable[[], Array]]:
        play = partial(play_chunks, game, config, round_=round_, stop=stop)
        if isinstance(player, ModuleEvaluator) and player.device.type != "cpu":
            # Only the learner's thread drives a device, so it plays once it has learnt.
            return [partial(play, player, numbers=range(config.decisions // config.chunk))]
        return [
            partial(result_of, pool.submit(play, _own(player), numbers=part))
            for part in _parts(config, player)
        ]

    try:
        yield start_round
    finally:
        stop[0] = True
        pool.shutdown(cancel_futures=True)


def _own(player: Player) -> Player:
    """A module may keep things in its attributes, so no two threads or devices share one."""
    if isinstance(player, Network):
        return player
    return ModuleEvaluator(player.game, copy.deepcopy(player.module).cpu())


@contextlib.contextmanager
def on_cluster(game: Game, config: SelfplayConfig, address: str) -> Iterator[StartRound]:
    """Its workers need PyTorch only for a module, and none of the user's files."""
    from cornered.experiments.common.dask import Task, connected, placements, send

    run, ours, modules = uuid.uuid4().hex, version("cornered"), modules_of_code(config.model)
    config = replace(config, model=None, loss=None)
    with connected(address) as client:

        def start_round(player: Player, round_: int) -> list[Callable[[], Array]]:
            payload = pickled((game, config, _own(player), round_), modules)
            sent = send(client, payload, f"cornered-round-{run}-{round_}")
            submit = partial(client.submit, _play_remotely, ours, sent, pure=False)
            parts = zip(_parts(config, player), placements(client), strict=False)
            return [Task(partial(submit, p.start, p.stop, **where)).result for p, where in parts]

        yield start_round


def _play_remotely(theirs: str, payload: bytes, first: int, end: int) -> Array | CorneredError:
    """The task that Dask runs. A user's mistake is returned, or Dask would log a traceback."""
    from cornered.experiments.common.dask import check_version

    try:
        check_version(theirs)
        with needing("train", "A cluster's worker that plays a module"):
            arguments: Any = pickle.loads(payload)
        return play_chunks(*arguments, range(first, end))  # type: ignore[call-arg]
    except CorneredError as error:
        return error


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
