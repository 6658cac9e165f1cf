"""One thread of random games, beside the same games in hand-written C."""

import functools
import math
from contextlib import nullcontext

from cornered.engine.game import Game
from cornered.engine.playouts import playouts
from cornered.engine.registry import load_game
from cornered.engine.state import State
from cornered.experiments.bench.config import PlayoutsConfig
from cornered.experiments.bench.peers.yardstick import (
    PEER,
    YARDSTICK_GAMES,
    Yardstick,
    built_yardstick,
)
from cornered.experiments.bench.report import GAMES, BenchReport, Measurement
from cornered.experiments.bench.results import benchmark
from cornered.experiments.bench.steps import stepping
from cornered.experiments.bench.timing import Timer, Workload, on_one_core, timed

# The mean length of this many games is known to about 0.3%.
_GAMES_COMPARED = 20_000
_LENGTH_TOLERANCE = 0.03
_GAMES_BY_HAND, _TOLERANCE_BY_HAND = 400, 0.15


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
