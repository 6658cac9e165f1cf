"""One thread of random games, beside the same games in hand-written C."""

import functools
import math
from contextlib import nullcontext

from cornered.engine.checks import flag, integer
from cornered.engine.counting import playouts
from cornered.engine.registry import load_game
from cornered.engine.textfiles import PathLike
from cornered.experiments.bench.report import GAMES, Measurement, new_report
from cornered.experiments.bench.results import BenchResults, prepare_folder
from cornered.experiments.bench.timing import Timer, timed
from cornered.experiments.bench.yardstick import YARDSTICK_GAMES, Yardstick, built_yardstick

# The mean length of this many games is known to about 0.3%.
_GAMES_COMPARED = 20_000
_LENGTH_TOLERANCE = 0.03


def bench_playouts(
    *,
    yardstick: bool = False,
    rounds: int = 5,
    seconds: float = 0.5,
    seed: int = 1,
    out: PathLike | None = None,
) -> BenchResults:
    """Time `playouts` in each game, and with `yardstick` the C program too, turn and turn about.

    Each side works for about `seconds` in each round. The folder `out` gets new files.
    """
    timer, seed = Timer(rounds, seconds), integer("seed", seed)
    settings: dict[str, float | str] = {"seconds": timer.seconds, "seed": seed}
    with built_yardstick() if flag("yardstick", yardstick) else nullcontext() as program:
        folder = prepare_folder(out)
        rows = [_time_game(name, program, timer, seed) for name in GAMES]
    if program:
        settings["compiler"] = program.compiler
    peer = "hand-written C" if program else None
    return BenchResults(new_report("playouts", "steps", peer, settings, rows), folder)


def _time_game(name: str, program: Yardstick | None, timer: Timer, seed: int) -> Measurement:
    game = load_game(name)
    length = playouts(game, _GAMES_COMPARED, seed).steps / _GAMES_COMPARED
    contenders = [timed(lambda games: playouts(game, games, seed).steps)]
    if program and name in YARDSTICK_GAMES:
        theirs = program.play(name, _GAMES_COMPARED)[0] / _GAMES_COMPARED
        if not math.isclose(length, theirs, rel_tol=_LENGTH_TOLERANCE):
            raise RuntimeError(f"{name} lasts {length:.1f} steps here, but {theirs:.1f} in C")
        contenders.append(functools.partial(program.play, name))
    ours, *peers = timer.race(contenders)
    return Measurement(name, "playouts", length, ours, peers[0] if peers else None)
