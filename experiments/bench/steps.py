"""Walking through games from Python, and counting sequences with perft."""

import random
from collections.abc import Callable
from typing import Any

from cornered.engine.game import Game
from cornered.engine.perft import perft
from cornered.engine.state import State
from cornered.experiments.bench.peers.yardstick import PEER, Yardstick
from cornered.experiments.bench.positions import mid_game_states
from cornered.experiments.bench.timing import Workload, repeating

_PERFT_POSITIONS, _CHECKED_DEPTH = 20, 2
_PERFT_DEPTHS = {"brainy": 5, "bright": 5, "trapmove": 4}


def stepping(
    new_state: Callable[[int], Any], apply: Callable[[Any, int], None], seed: int, games: int = 20
) -> tuple[Workload, float]:
    """The loop that a student writes first, for any library. Also the steps in a mean game."""

    def play_games() -> int:
        pick, steps = random.Random(seed).random, 0
        for number in range(games):
            state = new_state(seed + number)
            while legal := state.legal_actions():
                apply(state, legal[int(pick() * len(legal))])
                steps += 1
        return steps

    workload, steps = repeating(play_games)
    return workload, steps / games


def counting(
    game: Game, seed: int, program: Yardstick | None
) -> tuple[Workload, float, dict[str, Workload]]:
    """perft in mid-game positions, the sequences from a mean one, and the C program's perft."""
    states, depth = list(mid_game_states(game, _PERFT_POSITIONS, seed)), _PERFT_DEPTHS[game.name]
    for state in states:
        if perft(state, _CHECKED_DEPTH) != _plain_perft(state, _CHECKED_DEPTH):
            raise RuntimeError(f"perft and plain Python disagree on {state.position()}")
    workload, sequences = repeating(lambda: sum(perft(state, depth) for state in states))
    if program is None:
        return workload, sequences / len(states), {}
    expected = [perft(state, depth) for state in states]

    def in_c(times: int) -> tuple[float, float]:
        counts, seconds = program.perft(states, depth, times)
        if counts != expected:
            raise RuntimeError(f"in {game.name}, perft gives {expected} here, but {counts} in C")
        return times * sequences, seconds

    return workload, sequences / len(states), {PEER: in_c}


def _plain_perft(state: State, depth: int) -> int:
    if depth == 0:
        return 1
    total = 0
    for item, _ in state.chance_outcomes():
        (after := state.clone()).draw(item)
        total += _plain_perft(after, depth)
    for action in state.legal_actions():
        (after := state.clone()).apply(action, draw=False)
        total += _plain_perft(after, depth - 1)
    return total
