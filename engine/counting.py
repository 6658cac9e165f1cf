"""Bulk work in compiled code: counting action sequences, and playing random games.

Compiled loops do not see Ctrl-C, so each returns after a slice of work and is called again.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cornered.engine.checks import MAX_THREADS, whole
from cornered.engine.errors import CorneredError, shown
from cornered.engine.game import Game
from cornered.engine.jit.bits import USES_PACKS, unsigned
from cornered.engine.jit.compiler import entry, kernel
from cornered.engine.jit.memory import assign, local_array
from cornered.engine.jit.packs import PACK
from cornered.engine.jit.record import Array, Int64, Record, copy_of
from cornered.engine.jit.rng import Rng, hash_word, rng_cell
from cornered.engine.kernels.interface import (
    MAX_ITEMS,
    apply,
    draw,
    item_count,
    legal_actions,
    play_side_by_side,
)
from cornered.engine.kernels.play import playout
from cornered.engine.kernels.seats import BaseRules, count_winners, is_over
from cornered.engine.registry import load_game
from cornered.engine.state import State

MAX_PERFT_DEPTH = 200
MAX_PLAYOUTS = 10**15

_SLICE = 1 << 21  # steps in one compiled call
_LOTS_A_THREAD, _MOST_PACKS_A_LOT = 32, 1024
_WIN_PARTS = 12  # a win splits evenly among up to four seats, so sums are exact


@dataclass(frozen=True)
class Playouts:
    """The totals of many random games."""

    games: int
    steps: int  # actions; draws are not counted
    wins: tuple[float, ...]  # by seat, with a drawn game shared out


class _Games(NamedTuple):
    """One thread's pack of games."""

    start: Array
    seed: Array
    states: Array
    rngs: Array


def _new_games(game: Game, seed: Array) -> _Games:
    return _Games(game._start, seed, game._state_type.array(PACK), Rng.array(PACK))


def playouts(game: Game | str, games: int, seed: int | None = None, threads: int = 1) -> Playouts:
    """Play uniformly random games. The result is the same with any number of threads."""
    game = load_game(game)
    games = whole("games", games, 0, MAX_PLAYOUTS)
    threads = whole("threads", threads, 1, MAX_THREADS)
    rng, stop = rng_cell(seed, "playouts"), threading.Event()

    # Threads take small lots as they come free, since one core may be slower than another.
    lot = PACK * min(games // (PACK * _LOTS_A_THREAD * threads) + 1, _MOST_PACKS_A_LOT)
    firsts, lock = iter(range(0, games, lot)), threading.Lock()

    def work(thread: int) -> Array:
        totals, own = np.zeros(1 + game.num_players, np.int64), _new_games(game, rng)
        number = end = 0
        while not stop.is_set():
            if number >= end:
                with lock:
                    number = next(firsts, games)
                if number == (end := min(number + lot, games)):
                    break
            number = play(game.rules, own, number, end, totals)
        return totals

    play = play_games.bind(game.rules, _new_games(game, rng), 0, 0, np.zeros(1, np.int64))
    with ThreadPoolExecutor(threads) as pool:
        try:
            parts = list((pool.map if threads > 1 else map)(work, range(threads)))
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
    states, rngs, head_starts = games.states, games.rngs, local_array(PACK, np.int64)
    steps = 0
    while number < end and steps < _SLICE:
        for lane in range(PACK):
            assign(states[lane], games.start[0])
            rngs[lane].counter = hash_word(games.seed[0].counter, unsigned(number + lane))
            head_starts[lane] = 0
        if USES_PACKS:
            play_side_by_side(rules, states, rngs, head_starts)
        for lane in range(min(PACK, end - number)):
            state = states[lane]
            steps += head_starts[lane] + playout(rules, state, rngs[lane])
            parts = _WIN_PARTS // count_winners(state)
            for seat in range(rules.players):
                totals[1 + seat] += parts * (state.ranks[seat] == 1)
        number += PACK
    totals[0] += steps
    return number


class _Level(Record):
    """One level of perft's stack."""

    actions_left: Int64
    branches: Int64  # still to try; UNLISTED before the first visit


_UNLISTED = -1


def perft(state: State, depth: int) -> int:
    """Count the sequences of exactly `depth` actions. A draw before an action branches on each
    distinct item."""
    if not isinstance(state, State):
        raise CorneredError(f"perft needs a state, not {shown(state)}")
    depth = whole("depth", depth, 0, MAX_PERFT_DEPTH)
    if depth == 0:
        return 1
    states = copy_of(state._cell)
    choices = np.empty((1, max(state.game.num_actions, MAX_ITEMS)), np.int16)
    levels = _Level.array(1)
    levels[0].actions_left, levels[0].branches = depth, _UNLISTED
    total = top = 0
    while top >= 0:
        if top == len(states) - 1:  # any number of draws may come between two actions
            states, choices, levels = (np.concatenate([a, a]) for a in (states, choices, levels))
        found, top = count_sequences(state.game.rules, states, choices, levels, top)
        total += found
    return total


@entry
def count_sequences(
    rules: BaseRules, states: Array, choices: Array, levels: Array, top: int
) -> tuple[int, int]:
    """Walk a slice of the tree; return the sequences found and the new top of the stack."""
    found = 0
    for _ in range(_SLICE):
        state, level = states[top], levels[top]
        if level.branches == _UNLISTED:
            level.branches = 0
            if state.draws_due:
                for item in range(rules.num_items):
                    choices[top, level.branches] = item
                    level.branches += item_count(rules, state, item) > 0
            elif not is_over(state):
                count = legal_actions(rules, state, choices[top])
                if level.actions_left == 1:
                    found += count
                else:
                    level.branches = count
        if level.branches == 0:
            top -= 1
            if top < 0:
                break
            continue
        level.branches -= 1
        child = states[top + 1]
        assign(child, state)
        if state.draws_due:
            draw(rules, child, choices[top, level.branches])
        else:
            apply(rules, child, choices[top, level.branches])
        top += 1
        levels[top].actions_left = level.actions_left - (state.draws_due == 0)
        levels[top].branches = _UNLISTED
        if top == len(states) - 1:
            break
    return found, top
