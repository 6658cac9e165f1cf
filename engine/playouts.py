"""Many uniformly random games, on any number of threads.

Compiled loops do not see Ctrl-C, so each call returns after a slice of the work.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cornered.engine.game import Game
from cornered.engine.jit.bits import USES_LANES, unsigned
from cornered.engine.jit.compiler import entry, kernel
from cornered.engine.jit.memory import assign, local_array
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import Rng, hash_word, rng_cell
from cornered.engine.jit.simd_ints import INT_LANES
from cornered.engine.kernels.interface import play_in_lanes
from cornered.engine.kernels.play import playout
from cornered.engine.kernels.seats import BaseRules, count_winners
from cornered.engine.registry import load_game
from cornered.engine.util.checks import MAX_THREADS, check_int
from cornered.engine.util.threads import result_of

MAX_PLAYOUTS = 10**15
_SLICE = 1 << 21  # steps in one compiled call
_CHUNKS_A_THREAD, _MOST_VECTORS_A_CHUNK = 32, 1024
_WIN_PARTS = 12  # a win splits evenly among up to four seats, so sums are exact


@dataclass(frozen=True)
class Playouts:
    """The totals of many random games."""

    games: int
    steps: int  # actions; draws are not counted
    wins: tuple[float, ...]  # by seat, with a drawn game shared out


class _Games(NamedTuple):
    """One thread's games, one for each SIMD lane."""

    start: Array
    seed: Array
    states: Array
    rngs: Array


def _new_games(game: Game, seed: Array) -> _Games:
    return _Games(game._start, seed, game._state_type.array(INT_LANES), Rng.array(INT_LANES))


def playouts(game: Game | str, games: int, seed: int | None = None, threads: int = 1) -> Playouts:
    """Play uniformly random games. The result is the same with any number of threads."""
    game = load_game(game)
    games = check_int("games", games, 0, MAX_PLAYOUTS)
    threads = check_int("threads", threads, 1, MAX_THREADS)
    rng, stop = rng_cell(seed, "playouts"), threading.Event()

    # Threads take small chunks as they come free, since one core may be slower than another.
    chunk = INT_LANES * min(
        games // (INT_LANES * _CHUNKS_A_THREAD * threads) + 1, _MOST_VECTORS_A_CHUNK
    )
    firsts, lock = iter(range(0, games, chunk)), threading.Lock()

    def work(thread: int) -> Array:
        totals, own = np.zeros(1 + game.num_players, np.int64), _new_games(game, rng)
        number = end = 0
        while not stop.is_set():
            if number >= end:
                with lock:
                    number = next(firsts, games)
                if number == (end := min(number + chunk, games)):
                    break
            number = play(game.rules, own, number, end, totals)
        return totals

    play = play_games.bind(game.rules, _new_games(game, rng), 0, 0, np.zeros(1, np.int64))
    with ThreadPoolExecutor(threads) as pool:
        try:
            futures = [pool.submit(work, thread) for thread in range(threads) if threads > 1]
            parts = list(map(result_of, futures)) or [work(0)]
        finally:
            stop.set()
    steps, *wins = np.sum(parts, axis=0).tolist()
    return Playouts(games, steps, tuple(win / _WIN_PARTS for win in wins))


@entry
def play_games(rules: BaseRules, games: _Games, number: int, end: int, totals: Array) -> int:
    return play_slice(rules, games, number, end, totals)  # a kernel counts no references


@kernel
def play_slice(rules: BaseRules, games: _Games, number: int, end: int, totals: Array) -> int:
    """Add a slice of games to the steps and wins in `totals`; return the next game's number."""
    states, rngs, head_starts = games.states, games.rngs, local_array(INT_LANES, np.int64)
    steps = 0
    while number < end and steps < _SLICE:
        for lane in range(INT_LANES):
            assign(states[lane], games.start[0])
            rngs[lane].counter = hash_word(games.seed[0].counter, unsigned(number + lane))
            head_starts[lane] = 0
        if USES_LANES:
            play_in_lanes(rules, states, rngs, head_starts)
        for lane in range(min(INT_LANES, end - number)):
            state = states[lane]
            steps += head_starts[lane] + playout(rules, state, rngs[lane])
            parts = _WIN_PARTS // count_winners(state)
            for seat in range(rules.players):
                totals[1 + seat] += parts * (state.ranks[seat] == 1)
        number += INT_LANES
    totals[0] += steps
    return number
