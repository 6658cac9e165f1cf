"""Tournaments: recording games, more workers, long runs, and a process for each user's agent."""

import contextlib
import functools
import math
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import psutil

from cornered.agents.host.hosted import HostedInstance
from cornered.agents.host.instance import Instance, LocalInstance
from cornered.agents.program import protocol
from cornered.agents.program.agent import Program
from cornered.agents.uniform import RandomAgent
from cornered.engine.game import Game
from cornered.engine.records import GameRecord
from cornered.engine.util.checks import check_int
from cornered.engine.view import View
from cornered.experiments.bench.config import (
    ClassConfig,
    RecordingConfig,
    ScaleConfig,
    WorkersConfig,
)
from cornered.experiments.bench.measuring import (
    Speed,
    Timer,
    Workload,
    in_fresh_process,
    peak_mb,
    speed_of,
    timed,
)
from cornered.experiments.bench.report import (
    GAMES,
    HOSTED,
    ROUND_TRIP,
    BenchReport,
    Measurement,
)
from cornered.experiments.bench.runner import benchmark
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
_STUDENT = """import random

class Agent:
    def act(self, view):
        return random.choice(view.legal_actions())
"""
_PLAYS_FIRST_LEGAL = """
import sys
for line in sys.stdin:
    if line.startswith("legal"):
        first = line[6:-1].partition(",")[0]
    elif line.startswith(("go", "cornered")):
        sys.stdout.write(f"action {first}\\n" if line[0] == "g" else "ready\\n")
        sys.stdout.flush()
"""
_COMMAND = sys.executable, "-I", "-S", "-c", _PLAYS_FIRST_LEGAL
_PEER = "a bare pipe"
_TABLES_AN_AGENT = 5
_SECONDS_BETWEEN_SAMPLES = 1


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


class _FirstLegal:
    def act(self, view: View) -> int:
        return view.legal_actions()[0]


def _views_of_a_game(game: Game, seed: int) -> list[View]:
    state, views, rng = game.new_state(seed), [], random.Random(seed)
    while state.player is not None:
        views += [state.view(0)] * (state.player == 0)
        state.apply(rng.choice(state.legal_actions()))
    return views


def round_trip_row(game: Game, timer: Timer, seed: int) -> Measurement:
    """The peer sends ready-made questions to the same program, and does not parse the answers."""
    views, program = _views_of_a_game(game, seed), Program(command=_COMMAND)
    questions = [protocol.question(view, view.legal_actions()).encode() for view in views]

    def play(games: int) -> int:
        for _ in range(games):
            program.reset(seed)
            for view in views:
                program.act(view)
        return games * len(views)

    def exchange(games: int) -> int:
        for question in questions * games:
            bare.stdin.write(question)
            bare.stdin.flush()
            bare.stdout.readline()
        return games * len(questions)

    pipe = subprocess.PIPE
    bare: Any = subprocess.Popen(_COMMAND, stdin=pipe, stdout=pipe)
    with contextlib.closing(program), bare:
        ours, peer = timer.compare([timed(play), timed(exchange)])
    return Measurement(game.name, ROUND_TRIP, len(views), ours, peer, unit="actions", against=_PEER)


def hosted_row(game: Game, timer: Timer, seed: int) -> Measurement:
    views = _views_of_a_game(game, seed)

    def playing(instance: Instance) -> Workload:
        def play(games: int) -> int:
            for _ in range(games):
                instance.call("reset", (0, 0, False))
                for view in views:
                    instance.call("act", view)
            return games * len(views)

        instance.load(_FirstLegal, game, 0, math.inf)
        return timed(play)

    with contextlib.closing(HostedInstance(game)) as hosted:
        ours, peer = timer.compare([playing(hosted), playing(LocalInstance(runs_users_code=False))])
    against = "the calling process"
    return Measurement(game.name, HOSTED, len(views), ours, peer, unit="actions", against=against)


@benchmark(ClassConfig)
def bench_class(config: ClassConfig, report: BenchReport) -> list[Measurement]:
    options, rows = {"games": config.games, "workers": config.workers, "seed": config.seed}, []
    kinds: dict[str, dict[str, Any]] = {
        "gauntlet": {"against": "random"},
        "round robin": {"tables": config.agents * _TABLES_AN_AGENT},
    }
    for game in GAMES:
        run_tournament(game, [_FirstLegal(), "random"], games=2, progress=False)  # which compiles
        rows += [_class_row(game, task, config.agents, options | kinds[task]) for task in kinds]
    return rows


def _class_row(game: str, task: str, agents: int, options: dict[str, Any]) -> Measurement:
    peaks, is_over = [_memory_in_all()], threading.Event()

    def watch() -> None:
        while not is_over.wait(_SECONDS_BETWEEN_SAMPLES):
            peaks.append(_memory_in_all())

    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        for number in range(agents):
            Path(folder, f"student_{number}.py").write_text(_STUDENT)
        stack.callback(is_over.set)
        threading.Thread(target=watch, daemon=True).start()
        start, files, out = time.perf_counter(), [f"{folder}/*.py::Agent"], Path(folder, "run")
        played = run_tournament(game, files, out=out, progress=False, **options).games
        rate = speed_of([played / (time.perf_counter() - start)])
    return Measurement(game, task, played, rate, peak_mb=max(peaks) / 1e6)


def _memory_in_all() -> int:
    """On Linux, a page that several processes share counts once."""
    total = 0
    for process in (caller := psutil.Process()), *caller.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            memory = process.memory_full_info()
            total += getattr(memory, "pss", memory.rss)
    return total
