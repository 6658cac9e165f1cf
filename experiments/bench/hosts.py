"""What it costs that each user's agent has a process of its own: for an action, and for a class."""

import contextlib
import math
import random
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import psutil

from cornered.agents.host.hosted import HostedInstance
from cornered.agents.host.instance import Instance, LocalInstance
from cornered.agents.program import protocol
from cornered.agents.program.agent import Program
from cornered.engine.game import Game
from cornered.engine.view import View
from cornered.experiments.bench.config import ClassConfig
from cornered.experiments.bench.report import (
    GAMES,
    HOSTED,
    ROUND_TRIP,
    BenchReport,
    Measurement,
)
from cornered.experiments.bench.results import benchmark
from cornered.experiments.bench.timing import Timer, Workload, speed_of, timed
from cornered.experiments.tournament.runner import run_tournament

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
