"""Has a round's chunks played by this machine's threads, while the learner learns."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.util.threads import result_of
from cornered.experiments.training.selfplay.games import play_chunk
from cornered.experiments.training.selfplay.settings import CHUNK, SelfplaySettings

# Takes the weights and the round, and gives for each chunk a function that waits for it.
StartRound = Callable[[Mapping[str, Array], int], list[Callable[[], Array]]]


@contextlib.contextmanager
def on_threads(game: Game, settings: SelfplaySettings, threads: int) -> Iterator[StartRound]:
    pool, stop = ThreadPoolExecutor(threads), np.zeros(1, np.bool_)

    def start_round(tensors: Mapping[str, Array], round_: int) -> list[Callable[[], Array]]:
        return [
            partial(
                result_of, pool.submit(play_chunk, game, settings, tensors, round_, chunk, stop)
            )
            for chunk in range(settings.decisions // CHUNK)
        ]

    try:
        yield start_round
    finally:
        stop[0] = True
        pool.shutdown(cancel_futures=True)
