"""Searches with a network: `net` beside `mcts`, and `BatchSearch` beside mctx."""

import functools
import itertools
import time
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

import numpy as np

from cornered.agents.net.batch import BatchSearch
from cornered.agents.net.callback import Evaluate, blank_outputs
from cornered.agents.network.predictor import Predictor, load_network
from cornered.engine.envs import GameVectorEnv
from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.players.spec import make_agent
from cornered.engine.registry import load_game
from cornered.engine.view import View
from cornered.experiments.bench.config import NetConfig, SearchConfig
from cornered.experiments.bench.measuring import (
    Timer,
    Workload,
    in_fresh_process,
    on_one_core,
    repeating,
    timed,
)
from cornered.experiments.bench.peers import libraries
from cornered.experiments.bench.positions import mid_game_views
from cornered.experiments.bench.report import (
    GAMES,
    NOT_INSTALLED,
    BenchReport,
    Measurement,
)
from cornered.experiments.bench.runner import benchmark

_PEERS = ("mctx", "pgx")
_WIDTH = 256
_OURS = "included network"
_RANDOM_STEPS = 100  # after which the games of a batch are at all stages


@benchmark(NetConfig)
def bench_net(config: NetConfig, report: BenchReport) -> list[Measurement]:
    return [_time_game(name, config.sims, config.timer, config.seed) for name in GAMES]


def _time_game(name: str, sims: int, timer: Timer, seed: int) -> Measurement:
    views = mid_game_views(load_game(name), seed)
    ours, theirs = timer.compare([searching(agent, views, sims=sims) for agent in ("net", "mcts")])
    actions = sum(len(view.legal_actions()) for view in views) / len(views)
    return Measurement(name, "net", actions, ours, theirs)


def searching(spec: str, views: list[View], **budget: int) -> Workload:
    agent: Any = make_agent(spec, **budget)
    agent.prepare(views[0].game)
    upcoming = itertools.cycle(views)

    def workload(times: int) -> tuple[float, float]:
        done, seconds = 0, 0.0
        for view in itertools.islice(upcoming, times):
            agent.reset(0)
            start = time.perf_counter()
            agent.act(view)
            seconds += time.perf_counter() - start
            done += agent.analysis.nodes  # less than the budget once the result is proven
        return done, seconds

    return workload


def acting(spec: str, views: list[View]) -> Workload:
    agent = make_agent(spec)
    return repeating(lambda: len([agent.act(view) for view in views]))[0]


@benchmark(SearchConfig)
def bench_search(config: SearchConfig, report: BenchReport) -> list[Measurement]:
    report.settings |= {n: version(n) if find_spec(n) else NOT_INSTALLED for n in _PEERS}
    with on_one_core():  # in a new process, so that JAX and BLAS start their threads there too
        rows = in_fresh_process(_time_all, config.positions, config.sims, config.timer, config.seed)
    report.peer = "mctx" if rows[0].peer else None
    return rows


def _time_all(positions: int, sims: int, timer: Timer, seed: int) -> list[Measurement]:
    """With a network that does no work, with an MLP, and with ours."""
    options = positions, sims, seed
    networks: dict[str, Any] = {
        "no network": _no_network,
        f"MLP of width {_WIDTH}": _mlp,
        _OURS: load_network,
    }
    searches = {
        (name, task): _Searching(load_game(name), network(load_game(name)), *options)
        for task, network in networks.items()
        for name in GAMES
    }
    workloads = [search.workload for search in searches.values()]
    if all(map(find_spec, _PEERS)):
        workloads.append(libraries.mctx_search(*options))
    speeds = timer.compare(workloads)
    peer = speeds.pop() if len(speeds) > len(searches) else None
    rows = []
    for ((name, task), search), speed in zip(searches.items(), speeds, strict=True):
        row = Measurement(name, task, search.actions, speed, peer if task == "no network" else None)
        if share := search.network_seconds / search.seconds:
            row.time_shares = {"network": share, "search": 1 - share}
        rows.append(row)
    return rows


class _Searching:
    """Searches the same positions again and again, and keeps a function's time apart."""

    def __init__(self, game: Game, network: Any, positions: int, sims: int, seed: int) -> None:
        self._envs = GameVectorEnv(game, positions, opponent=None, autoreset_mode="SameStep")
        rng, masks = np.random.default_rng(seed), self._envs.reset(seed=seed)[1]["action_mask"]
        for _ in range(_RANDOM_STEPS):
            actions = (masks * (1 + rng.random(masks.shape))).argmax(axis=1)
            masks = self._envs.step(actions)[4]["action_mask"]
        self.actions = float(masks.sum() / positions)
        self._network, self.network_seconds = network, 0.0
        evaluate = network if isinstance(network, Predictor) else self._evaluate
        self._search = BatchSearch(game, evaluate, sims=sims, seed=seed)
        self._search.run(self._envs)  # which compiles it
        self.network_seconds = self.seconds = 0.0
        self.workload: Workload = timed(self._run)

    def _evaluate(self, observations: Array, masks: Array) -> object:
        began = time.perf_counter()
        answer = self._network(observations, masks)
        self.network_seconds += time.perf_counter() - began
        return answer

    def _run(self, times: int) -> int:
        began = time.perf_counter()
        simulations = sum(int(self._search.run(self._envs).visits.sum()) for _ in range(times))
        self.seconds += time.perf_counter() - began
        return simulations


def _no_network(game: Game) -> Evaluate:
    """It gives the same zeros each time, as the peer's does."""
    blank = functools.cache(functools.partial(blank_outputs, game))
    return lambda observations, masks: blank(len(masks))


def _mlp(game: Game) -> Evaluate:
    """Two hidden layers with random weights, in NumPy."""
    rng, outputs = np.random.default_rng(0), game.num_actions + game.num_players
    first, second, last = (
        rng.normal(0, rows**-0.5, (rows, columns)).astype(np.float32)
        for rows, columns in [(game.observation_size, _WIDTH), (_WIDTH, _WIDTH), (_WIDTH, outputs)]
    )

    def evaluate(observations: Array, masks: Array) -> tuple[Array, Array]:
        hidden = np.maximum(observations.astype(np.float32) @ first, 0)
        answer = np.maximum(hidden @ second, 0) @ last
        return answer[:, : game.num_actions], np.tanh(answer[:, game.num_actions :])

    return evaluate
