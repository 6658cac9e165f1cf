"""Random games, compiled and from Python, and perft, beside the same work in hand-written C."""

import functools
import math
import random
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from cornered.engine.game import Game
from cornered.engine.perft import perft
from cornered.engine.playouts import playouts
from cornered.engine.registry import load_game
from cornered.engine.state import State
from cornered.experiments.bench.config import PlayoutsConfig
from cornered.experiments.bench.measuring import Timer, Workload, on_one_core, repeating, timed
from cornered.experiments.bench.peers.yardstick import (
    PEER,
    YARDSTICK_GAMES,
    Yardstick,
    built_yardstick,
)
from cornered.experiments.bench.positions import mid_game_states
from cornered.experiments.bench.report import GAMES, BenchReport, Measurement
from cornered.experiments.bench.runner import benchmark

_PERFT_POSITIONS, _CHECKED_DEPTH = 20, 2
_PERFT_DEPTHS = {"brainy": 5, "bright": 5, "trapmove": 4}
# The mean length of this many games is known to about 0.3%.
_GAMES_COMPARED = 20_000
_LENGTH_TOLERANCE = 0.03
_GAMES_BY_HAND, _TOLERANCE_BY_HAND = 400, 0.15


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


@benchmark(PlayoutsConfig)
def bench_playouts(config: PlayoutsConfig, report: BenchReport) -> list[Measurement]:
    with built_yardstick() if config.yardstick else nullcontext() as program:
        if program:
            report.peer, report.settings["compiler"] = PEER, program.compiler
        return [playouts_row(load_game(name), program, config.timer, config.seed) for name in GAMES]


def playouts_row(
    game: Game, program: Yardstick | None, timer: Timer, seed: int, stand_in: str | None = None
) -> Measurement:
    """`stand_in` is the yardstick's game for one that it lacks."""
    name, ours = game.name, playing(game, seed)
    length = playouts(game, _GAMES_COMPARED, seed).steps / _GAMES_COMPARED
    by_hand = stepping(game.new_state, State.apply, seed, _GAMES_BY_HAND)[1]
    if not math.isclose(length, by_hand, rel_tol=_TOLERANCE_BY_HAND):
        raise RuntimeError(f"{name} lasts {length:.1f} steps here, but {by_hand:.1f} from Python")
    theirs = name if name in YARDSTICK_GAMES else stand_in
    if program is None or theirs is None:
        return Measurement(name, "playouts", length, timer.compare([ours])[0], unit="steps")
    in_c = program.play(theirs, _GAMES_COMPARED)[0] / _GAMES_COMPARED
    if theirs == name and not math.isclose(length, in_c, rel_tol=_LENGTH_TOLERANCE):
        raise RuntimeError(f"{name} lasts {length:.1f} steps here, but {in_c:.1f} in C")
    with on_one_core():
        rate, peer = timer.compare([ours, functools.partial(program.play, theirs)])
    against = PEER if theirs == name else f"{PEER}, {theirs}"
    return Measurement(name, "playouts", length, rate, peer, unit="steps", against=against)


def playing(game: Game, seed: int, threads: int = 1) -> Workload:
    def play(games: int) -> int:
        totals = playouts(game, games, seed, threads)
        if not math.isclose(sum(totals.wins), games):
            raise RuntimeError(f"{games:,} games of {game.name} gave the wins {totals.wins}")
        return totals.steps

    return timed(play)
