"""How fast a tournament records games, what a second worker adds, and how a long run scales."""

import functools
import tempfile
import time
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import msgspec

from cornered.agents.uniform import RandomAgent
from cornered.engine.records import GameRecord
from cornered.engine.util.checks import check_int
from cornered.experiments.bench.config import RecordingConfig, ScaleConfig, WorkersConfig
from cornered.experiments.bench.processes import in_fresh_process, peak_mb
from cornered.experiments.bench.report import GAMES, BenchReport, Measurement
from cornered.experiments.bench.results import benchmark
from cornered.experiments.bench.timing import Speed, speed_of
from cornered.experiments.report import read_report
from cornered.experiments.tournament.config import MAX_GAMES, TournamentConfig
from cornered.experiments.tournament.entrants import Source
from cornered.experiments.tournament.plan import make_plan
from cornered.experiments.tournament.runner import StopRule, run_plan, run_tournament

_RANDOMS = {"a": "random", "b": "random"}
_GAME = "brainy"
_TASKS = ("run", "resume", "report")
_SEARCHERS = {"mcts": "mcts:sims=1000", "minimax": "minimax:nodes=5000"}
_SLOWER_THROUGH_ACT = 10  # about; so the peer plays that many times fewer games


class _ThroughAct(RandomAgent):
    """With a subclass at the table, each action is a call from Python, as with a user's agent."""


class _Stopwatch(StopRule):
    def __init__(self) -> None:
        self.start = time.perf_counter()
        self.first = self.last = self.end = self.start
        self.games = self.steps = 0

    def see(self, record: GameRecord) -> None:
        self.last = time.perf_counter()
        self.first = self.first if self.games else self.last
        self.games += 1
        self.steps += len(record.actions)

    @property
    def rate(self) -> float:
        """Games a second, from the call to its return."""
        return self.games / (self.end - self.start)


@benchmark(RecordingConfig)
def bench_tournament(config: RecordingConfig, report: BenchReport) -> list[Measurement]:
    games, stepwise, rows = config.games, _RANDOMS | {"a": _ThroughAct()}, []
    for game in GAMES:
        run = functools.partial(_timed_run, game, seed=config.seed, workers=1)
        run(_RANDOMS, 2)  # which compiles
        ours, peers = [], []
        for _ in range(config.rounds):
            ours.append(run(_RANDOMS, games))
            peers.append(run(stepwise, max(2, games // _SLOWER_THROUGH_ACT)))
        rate, peer = (speed_of([each.rate for each in side]) for side in (ours, peers))
        length = ours[0].steps / ours[0].games
        rows.append(Measurement(game, "random v random", length, rate, peer))
    return rows


@benchmark(WorkersConfig)
def bench_workers(config: WorkersConfig, report: BenchReport) -> list[Measurement]:
    workers, games = config.workers, check_int("games", config.games, 2 * config.workers, MAX_GAMES)
    report.settings |= _SEARCHERS
    run = functools.partial(_timed_run, _GAME, _SEARCHERS, seed=config.seed)
    run(2, workers=1)  # which compiles
    rates: defaultdict[tuple[str, int], list[float]] = defaultdict(list)
    for _ in range(config.rounds):
        for count in (workers, 1):
            watch = run(games, workers=count)
            # By the first result, each worker may have all but finished a game.
            rates["in play", count].append((watch.games - count) / (watch.last - watch.first))
            rates["with start-up", count].append(watch.rate)
    length = watch.steps / watch.games
    return [
        Measurement(_GAME, task, length, speed_of(rates[task, workers]), speed_of(rates[task, 1]))
        for task in ("in play", "with start-up")
    ]


def _timed_run(
    game: str, agents: Mapping[str, Source], games: int, *, seed: int, workers: int
) -> _Stopwatch:
    with tempfile.TemporaryDirectory() as folder:
        watch = _Stopwatch()
        config = TournamentConfig.checked(
            game=game,
            agents=agents,
            games=games,
            seed=seed,
            workers=workers,
            out=folder,
            progress=False,
        )
        run_plan(make_plan(config), watch)
        watch.end = time.perf_counter()
    return watch


class _Cost(msgspec.Struct):
    games: int
    seconds: float
    peak_mb: float | None

    @property
    def rate(self) -> Speed:
        return speed_of([self.games / self.seconds])


@benchmark(ScaleConfig)
def bench_scale(config: ScaleConfig, report: BenchReport) -> list[Measurement]:
    """Each step is timed once. A ratio of 1 means linear growth."""
    run_tournament(_GAME, _RANDOMS, games=2, progress=False)  # which compiles
    tenth, full = (_costs(count, config.seed) for count in (config.games // 10, config.games))
    return [
        Measurement(_GAME, task, cost.games, cost.rate, peer.rate, peak_mb=cost.peak_mb)
        for task, cost, peer in zip(_TASKS, full, tenth, strict=True)
    ]


def _costs(games: int, seed: int) -> list[_Cost]:
    with tempfile.TemporaryDirectory() as folder:
        return [in_fresh_process(_take_step, task, folder, games, seed) for task in _TASKS]


def _take_step(task: str, folder: str, games: int, seed: int) -> _Cost:
    """To resume is to take stock of all the games, and play one more deal."""
    start, count = time.perf_counter(), games + 2 * (task != "run")
    if task == "report":
        read_report(folder).save(Path(folder, "report"))
    else:
        run_tournament(_GAME, _RANDOMS, games=count, seed=seed, out=folder, progress=False)
    return _Cost(count, time.perf_counter() - start, peak_mb())
