"""A long tournament is run, resumed and reported, beside one with a tenth of the games."""

import tempfile
import time
from pathlib import Path

import msgspec

from cornered.engine.util.checks import integer, whole
from cornered.engine.util.textfiles import PathLike
from cornered.experiments.bench.processes import in_fresh_process, peak_mb
from cornered.experiments.bench.report import Measurement, new_report
from cornered.experiments.bench.results import BenchResults, prepare_folder
from cornered.experiments.bench.timing import Speed, speed_of
from cornered.experiments.bench.tournaments import RANDOMS
from cornered.experiments.report import read_report
from cornered.experiments.tournament.config import MAX_GAMES
from cornered.experiments.tournament.run import run_tournament

_GAME = "brainy"
_TASKS = ("run", "resume", "report")


class _Cost(msgspec.Struct):
    games: int
    seconds: float
    peak_mb: float | None

    @property
    def rate(self) -> Speed:
        return speed_of([self.games / self.seconds])


def bench_scale(
    *, games: int = 1_000_000, seed: int = 1, out: PathLike | None = None
) -> BenchResults:
    """Time each step once, and take its peak of memory. A ratio of 1 means linear growth.

    The games go to a temporary folder, and a million take about 1.5 GB there.
    """
    games, seed = whole("games", games, 20, MAX_GAMES), integer("seed", seed)
    folder = prepare_folder(out)
    run_tournament(_GAME, RANDOMS, games=2, seed=seed, progress=False)  # which compiles
    tenth, full = (_costs(count, seed) for count in (games // 10, games))
    rows = [
        Measurement(_GAME, task, cost.games, cost.rate, peer.rate, peak_mb=cost.peak_mb)
        for task, cost, peer in zip(_TASKS, full, tenth, strict=True)
    ]
    settings = {"games": games, "seed": seed}
    return BenchResults(new_report("scale", "games", "a tenth as many", settings, rows), folder)


def _costs(games: int, seed: int) -> list[_Cost]:
    with tempfile.TemporaryDirectory() as folder:
        return [in_fresh_process(_take_step, task, folder, games, seed) for task in _TASKS]


def _take_step(task: str, folder: str, games: int, seed: int) -> _Cost:
    """To resume is to take stock of all the games, and play one more deal."""
    start, count = time.perf_counter(), games + 2 * (task != "run")
    if task == "report":
        read_report(folder).save(Path(folder, "report"))
    else:
        run_tournament(_GAME, RANDOMS, games=count, seed=seed, out=folder, progress=False)
    return _Cost(count, time.perf_counter() - start, peak_mb())
