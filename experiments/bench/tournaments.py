"""How fast a tournament records games, and how much a second worker adds."""

import functools
import tempfile
import time
from collections import defaultdict
from collections.abc import Mapping

from cornered.agents.uniform import RandomAgent
from cornered.engine.records import GameRecord
from cornered.engine.util.checks import integer, whole
from cornered.engine.util.textfiles import PathLike
from cornered.experiments.bench.report import GAMES, Measurement, new_report
from cornered.experiments.bench.results import BenchResults, prepare_folder
from cornered.experiments.bench.timing import MOST_ROUNDS, speed_of
from cornered.experiments.tournament.config import MAX_GAMES, MAX_WORKERS, TournamentConfig
from cornered.experiments.tournament.entrants.entrant import Source
from cornered.experiments.tournament.plan import make_plan
from cornered.experiments.tournament.runner import StopRule, run_plan

RANDOMS = {"a": "random", "b": "random"}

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


def bench_tournament(
    *, games: int = 20_000, rounds: int = 3, seed: int = 1, out: PathLike | None = None
) -> BenchResults:
    """Time whole tournaments of random against random, saved to disk by one worker."""
    games, rounds = whole("games", games, 1, MAX_GAMES), whole("rounds", rounds, 1, MOST_ROUNDS)
    seed, folder, rows = integer("seed", seed), prepare_folder(out), []
    stepwise = RANDOMS | {"a": _ThroughAct()}
    for game in GAMES:
        run = functools.partial(_timed_run, game, seed=seed, workers=1)
        run(RANDOMS, 2)  # which compiles
        ours, peers = [], []
        for _ in range(rounds):
            ours.append(run(RANDOMS, games))
            peers.append(run(stepwise, max(2, games // _SLOWER_THROUGH_ACT)))
        rate, peer = (speed_of([each.rate for each in side]) for side in (ours, peers))
        length = ours[0].steps / ours[0].games
        rows.append(Measurement(game, "random v random", length, rate, peer))
    settings = {"games": games, "seed": seed}
    return BenchResults(new_report("tournament", "games", "through act", settings, rows), folder)


def bench_workers(
    *,
    workers: int = 2,
    games: int = 200,
    rounds: int = 3,
    seed: int = 1,
    out: PathLike | None = None,
) -> BenchResults:
    """Time one match of search agents on several workers, and on one."""
    workers = whole("workers", workers, 2, MAX_WORKERS)
    games = whole("games", games, 2 * workers, MAX_GAMES)
    rounds, seed = whole("rounds", rounds, 1, MOST_ROUNDS), integer("seed", seed)
    folder, run = (
        prepare_folder(out),
        functools.partial(_timed_run, "brainy", _SEARCHERS, seed=seed),
    )
    run(2, workers=1)  # which compiles
    rates: defaultdict[tuple[str, int], list[float]] = defaultdict(list)
    for _ in range(rounds):
        for count in (workers, 1):
            watch = run(games, workers=count)
            # By the first result, each worker may have all but finished a game.
            rates["in play", count].append((watch.games - count) / (watch.last - watch.first))
            rates["with start-up", count].append(watch.rate)
    length = watch.steps / watch.games
    rows = [
        Measurement(
            "brainy", task, length, speed_of(rates[task, workers]), speed_of(rates[task, 1])
        )
        for task in ("in play", "with start-up")
    ]
    settings: dict[str, float | str] = {"workers": workers, "games": games, "seed": seed}
    report = new_report("workers", "games", "one worker", settings | _SEARCHERS, rows)
    return BenchResults(report, folder)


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
