"""What it costs that each user's agent has a process of its own: for an action, and for a class."""

import contextlib
import math
import random
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import psutil

from cornered.agents.host.hosted import HostedInstance
from cornered.agents.host.instance import Instance, LocalInstance
from cornered.engine.game import Game
from cornered.engine.util.checks import integer, whole
from cornered.engine.util.textfiles import PathLike
from cornered.engine.view import View
from cornered.experiments.bench.report import GAMES, HOSTED, Measurement, new_report
from cornered.experiments.bench.results import BenchResults, prepare_folder
from cornered.experiments.bench.timing import Timer, Workload, speed_of, timed
from cornered.experiments.tournament.config import MAX_GAMES, MAX_WORKERS
from cornered.experiments.tournament.entrants.labels import MAX_AGENTS
from cornered.experiments.tournament.run import run_tournament

_STUDENT = """import random

class Agent:
    def act(self, view):
        return random.choice(view.legal_actions())
"""
_TABLES_AN_AGENT = 5
_SECONDS_BETWEEN_SAMPLES = 1


class _FirstLegal:
    def act(self, view: View) -> int:
        return view.legal_actions()[0]


def hosted_row(game: Game, timer: Timer, seed: int) -> Measurement:
    state, views, rng = game.new_state(seed), [], random.Random(seed)
    while state.player is not None:
        views += [state.view(0)] * (state.player == 0)
        state.apply(rng.choice(state.legal_actions()))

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


def bench_class(
    *,
    agents: int = 60,
    games: int = 40,
    workers: int = 2,
    seed: int = 1,
    out: PathLike | None = None,
) -> BenchResults:
    """Time a class of agent files in a gauntlet and in a sampled round robin, with `games` at each
    table. The peak of memory is that of all the processes together."""
    agents, games = whole("agents", agents, 2, MAX_AGENTS), whole("games", games, 1, MAX_GAMES)
    settings = {"games": games, "workers": whole("workers", workers, 1, MAX_WORKERS)}
    settings["seed"], folder, rows = integer("seed", seed), prepare_folder(out), []
    kinds: dict[str, dict[str, Any]] = {
        "gauntlet": {"against": "random"},
        "round robin": {"tables": agents * _TABLES_AN_AGENT},
    }
    for game in GAMES:
        run_tournament(
            game, {"a": _FirstLegal(), "b": "random"}, games=2, progress=False
        )  # compiles
        rows += [_class_row(game, task, agents, settings | kind) for task, kind in kinds.items()]
    return BenchResults(
        new_report("class", "games", None, settings | {"agents": agents}, rows), folder
    )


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
