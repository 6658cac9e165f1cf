"""`cornered bench`: every speed of the engine in one run, each beside its peer."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any

from cornered.agents.network.predictor import load_network
from cornered.engine.envs import GameVectorEnv
from cornered.engine.envs.ids import GAMES_BY_ID
from cornered.engine.game import Game
from cornered.engine.playouts import playouts
from cornered.engine.registry import load_game
from cornered.engine.state import State
from cornered.experiments.bench.config import AllConfig
from cornered.experiments.bench.envs import (
    record_tape,
    replaying,
    single_steps,
    steps_an_episode,
    writing,
)
from cornered.experiments.bench.measuring import Timer, Workload, on_one_core, repeating, timed
from cornered.experiments.bench.memory import memory_rows
from cornered.experiments.bench.movegen import movegen_rows
from cornered.experiments.bench.peers import libraries
from cornered.experiments.bench.peers.yardstick import Yardstick, built_yardstick
from cornered.experiments.bench.playouts import counting, playing, playouts_row, stepping
from cornered.experiments.bench.positions import mid_game_views
from cornered.experiments.bench.report import (
    NOT_INSTALLED,
    BenchReport,
    Measurement,
    game_names,
)
from cornered.experiments.bench.runner import benchmark
from cornered.experiments.bench.search import acting, searching
from cornered.experiments.bench.tournaments import hosted_row, round_trip_row
from cornered.experiments.common.machine import usable_cores
from cornered.experiments.common.terminal import progress_bar
from cornered.experiments.tournament.runner import run_tournament
from cornered.experiments.training.dataset import write_dataset

BATCHES = (1, 32, 1024, 4096)
POSITIONS = 2000
SEARCHES = {"mcts": 1000, "net": 1000, "minimax": 50_000}  # each one's default budget
TOURNAMENT_GAMES = 1000

_SIMS = 1000
_POLICY, _LADDER = "net:sims=0", "ladder:level=1"
_PLAIN_GREEDY = "minimax:depth=1,deals=8,mb=1"  # the same tree, one leaf at a time
_IDS, _CARTPOLE = {game: name for name, game in GAMES_BY_ID.items()}, "CartPole-v1"
_PGX_BATCH = 1024
_THREADS = (2, 4, 8, 16, 32)


@benchmark(AllConfig)
def bench_all(config: AllConfig, report: BenchReport) -> list[Measurement]:
    names, rows = game_names(config.games), list[Measurement]()
    found = libraries.installed_peers() if config.peers else {}
    report.settings["cores"] = usable_cores()
    report.settings |= {name: version(name) if found[name] else NOT_INSTALLED for name in found}
    with built_yardstick() if config.yardstick else nullcontext() as program:
        report.settings |= {"compiler": program.compiler} if program else {}
        suite = _Suite(config.timer, config.seed, program, {name for name in found if found[name]})
        parts = [suite.kernels, suite.playouts, suite.searches, suite.environments]
        parts += [suite.network, suite.tournaments, suite.agents, suite.memory]
        with progress_bar("Timing", len(names) * len(parts), is_shown=config.progress) as step:
            for game in map(load_game, names):
                for part in parts:
                    rows += part(game)
                    step()
    return rows


@dataclass(frozen=True)
class _Suite:
    timer: Timer
    seed: int
    program: Yardstick | None
    peers: set[str]

    def kernels(self, game: Game) -> Iterator[Measurement]:
        yield from movegen_rows(game, POSITIONS, self.timer, self.seed)
        with on_one_core():
            rows = list(
                self._compare(game, "perft", "sequences", *counting(game, self.seed, self.program))
            )
        yield from rows
        ours, length = stepping(game.new_state, State.apply, self.seed)
        peers = {}
        if "open_spiel" in self.peers:
            peers[f"OpenSpiel {libraries.QUORIDOR}"] = libraries.spiel_steps(self.seed)
        yield from self._compare(game, "steps from Python", "steps", ours, length, peers)

    def playouts(self, game: Game) -> Iterator[Measurement]:
        row = playouts_row(game, self.program, self.timer, self.seed, stand_in="brainy")
        yield row
        for threads in (count for count in _THREADS if count <= usable_cores()):
            several, one = (playing(game, self.seed, count) for count in (threads, 1))
            task = f"playouts, {threads} threads"
            yield from self._compare(game, task, "steps", several, row.found, {"one thread": one})

    def searches(self, game: Game) -> Iterator[Measurement]:
        first, middle = [game.new_state(self.seed).view(0)], mid_game_views(game, self.seed)
        peers = {"our playouts, in games": timed(lambda n: playouts(game, n, self.seed).games)}
        ours = searching("uct", middle, sims=_SIMS)
        yield from self._compare(game, "uct, mid-game", "simulations", ours, _SIMS, peers)
        if "open_spiel" in self.peers and game.name == "brainy":
            peers[f"OpenSpiel {libraries.QUORIDOR}"] = libraries.spiel_search(_SIMS, self.seed)
        ours = searching("uct", first, sims=_SIMS)
        yield from self._compare(game, "uct, first position", "simulations", ours, _SIMS, peers)
        for agent, budget in SEARCHES.items():
            option, unit = ("nodes", "nodes") if agent == "minimax" else ("sims", "simulations")
            ours = searching(agent, middle, **{option: budget})
            yield from self._compare(game, agent, unit, ours, budget)
        if game.name == "bright":
            ours, plain = (searching(spec, middle) for spec in ("greedy", _PLAIN_GREEDY))
            yield from self._compare(game, "greedy", "nodes", ours, 1, {"minimax:depth=1": plain})

    def environments(self, game: Game) -> Iterator[Measurement]:
        peers = {_CARTPOLE: single_steps(_CARTPOLE, self.seed)[0]}
        for opponent in ("random", _LADDER):
            ours, length = single_steps(_IDS[game.name], self.seed, opponent=opponent)
            task = f"environment against {opponent}"
            yield from self._compare(game, task, "steps", ours, length, peers)
        for size, copy in [*((size, True) for size in BATCHES), (_PGX_BATCH, False)]:
            envs = GameVectorEnv(game, size, opponent=None, illegal="raise", copy=copy)
            tape, peers = record_tape(envs, self.seed), {}
            if "pgx" in self.peers and size == _PGX_BATCH:
                stand_in = libraries.PGX_GAMES[game.name]
                peers[f"Pgx {stand_in}"] = libraries.pgx_steps(stand_in, size, self.seed)
            if not copy:
                peers["only writing the arrays"] = writing(envs)
            task = f"environment, batch of {size:,}" + ("" if copy else ", copy=False")
            ours = replaying(envs, tape, self.seed)
            yield from self._compare(game, task, "steps", ours, steps_an_episode(tape), peers)

    def network(self, game: Game) -> Iterator[Measurement]:
        views, network = mid_game_views(game, self.seed), load_network(game)
        yield from self._compare(game, f"act of {_POLICY}", "actions", acting(_POLICY, views), 1)
        ours, count = repeating(lambda: len(network.predict(views)[0]))
        yield from self._compare(game, "predict", "positions", ours, count)

    def tournaments(self, game: Game) -> Iterator[Measurement]:
        with tempfile.TemporaryDirectory() as folder:
            options: dict[str, Any] = {"seed": self.seed, "progress": False}

            def play(out: str) -> int:
                agents = [_POLICY, _LADDER]
                run_tournament(game, agents, games=TOURNAMENT_GAMES, workers=1, out=out, **options)
                return TOURNAMENT_GAMES

            def convert(out: str) -> int:
                return int(write_dataset(folder, out, **options)["train"]["examples"])

            play(folder)
            for task, unit, work in (
                ("tournament", "games", play),
                ("dataset", "positions", convert),
            ):
                ours, count = repeating(partial(_in_new_folder, work))
                yield from self._compare(game, task, unit, ours, count)

    def agents(self, game: Game) -> Iterator[Measurement]:
        yield hosted_row(game, self.timer, self.seed)
        yield round_trip_row(game, self.timer, self.seed)

    def memory(self, game: Game) -> Iterator[Measurement]:
        yield from memory_rows(game.name, self.seed)

    def _compare(
        self,
        game: Game,
        task: str,
        unit: str,
        ours: Workload,
        found: float,
        peers: dict[str, Workload] | None = None,
    ) -> Iterator[Measurement]:
        """A row for each peer, or one without any."""
        peers = peers or {}
        rate, *theirs = self.timer.compare([ours, *peers.values()])
        if not peers:
            yield Measurement(game.name, task, found, rate, unit=unit)
        for name, peer in zip(peers, theirs, strict=True):
            yield Measurement(game.name, task, found, rate, peer, unit=unit, against=name)


def _in_new_folder(work: Callable[[str], int]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        return work(folder)
