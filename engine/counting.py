"""Bulk work in compiled code: counting action sequences, and playing random games.

Compiled loops do not see Ctrl-C, so each returns after a slice of work and is called again.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from cornered.engine.checks import MAX_THREADS, whole
from cornered.engine.errors import CorneredError, shown
from cornered.engine.game import Game
from cornered.engine.jit.bits import unsigned
from cornered.engine.jit.compiler import entry
from cornered.engine.jit.memory import assign, local_copy
from cornered.engine.jit.record import Array, Int64, Record, copy_of
from cornered.engine.jit.rng import Rng, hash_word, rng_cell
from cornered.engine.kernels.interface import MAX_ITEMS, apply, draw, item_count, legal_actions
from cornered.engine.kernels.play import playout
from cornered.engine.kernels.seats import BaseRules, BaseState, count_winners, is_over
from cornered.engine.registry import load_game
from cornered.engine.state import State

MAX_PERFT_DEPTH = 200
MAX_PLAYOUTS = 10**15

_SLICE = 1 << 21  # steps in one compiled call
_WIN_PARTS = 12  # a win splits evenly among up to four seats, so sums are exact


@dataclass(frozen=True)
class Playouts:
    """The totals of many random games."""

    games: int
    steps: int  # actions; draws are not counted
    wins: tuple[float, ...]  # by seat, with a drawn game shared out


def playouts(game: Game | str, games: int, seed: int | None = None, threads: int = 1) -> Playouts:
    """Play uniformly random games. The result is the same with any number of threads."""
    game = load_game(game)
    games = whole("games", games, 0, MAX_PLAYOUTS)
    threads = whole("threads", threads, 1, MAX_THREADS)
    fixed = game.rules, game._start[0], rng_cell(seed, "playouts")[0]
    play = play_games.bind(*fixed, 0, 0, np.zeros(1, np.int64))
    stop = threading.Event()

    def work(thread: int) -> Array:
        totals = np.zeros(1 + game.num_players, np.int64)
        number, end = games * thread // threads, games * (thread + 1) // threads
        while number < end and not stop.is_set():
            number = play(*fixed, number, end, totals)
        return totals

    with ThreadPoolExecutor(threads) as pool:
        try:
            parts = list((pool.map if threads > 1 else map)(work, range(threads)))
        finally:
            stop.set()
    steps, *wins = np.sum(parts, axis=0).tolist()
    return Playouts(games, steps, tuple(win / _WIN_PARTS for win in wins))


@entry
def play_games(
    rules: BaseRules, start: BaseState, seed: Rng, number: int, end: int, totals: Array
) -> int:
    """Add a slice of games to the steps and wins in `totals`; return the next game's number."""
    state, rng = local_copy(start), local_copy(seed)
    steps = 0
    while number < end and steps < _SLICE:
        assign(state, start)
        rng.counter = hash_word(seed.counter, unsigned(number))
        steps += playout(rules, state, rng)
        parts = _WIN_PARTS // count_winners(state)
        for seat in range(rules.players):
            totals[1 + seat] += parts * (state.ranks[seat] == 1)
        number += 1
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
