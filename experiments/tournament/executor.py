"""Hands orders to a referee in this process, or to worker processes that each have their own.

Games come back in their order.
"""

import contextlib
import itertools
import math
import os
import pickle
import queue
import statistics
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle  # type: ignore[import-untyped]

from cornered.agents.host.instance import borrowed_generators, stop_late_calls
from cornered.agents.host.processes import (
    Connection,
    ForkServer,
    ProcessLostError,
    Spawned,
    can_fork,
    die_with_parent,
    hash_seed,
)
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.threads import result_of
from cornered.experiments.common.machine import usable_cores
from cornered.experiments.tournament.entrants import Entrant
from cornered.experiments.tournament.identity import below, note_played
from cornered.experiments.tournament.pool import GameResult, MatchConfig, News
from cornered.experiments.tournament.referee import Referee
from cornered.experiments.tournament.schedule import Fixture

Order = Callable[[Referee, Any], Any]  # one of the referee's methods

_SECONDS_TO_QUIT = 10

BATCHES_AHEAD = 16  # for each worker, while an earlier batch is still awaited

_SECONDS_BESIDE_THINKING = 1e-4  # in a game, for each seat
_PLAY_FOR_EACH_LOAD = 10  # seconds of play in a span, for each second of reloading that it costs
_MOST_IN_SPAN = 50_000  # games, which wait in memory


class WorkerPool:
    """A worker for each thread that calls at once. `payload` is a pickled `Referee`'s arguments.

    On a cluster, `root` is the folder with the copies of the files that were `sent`.
    """

    def __init__(
        self,
        payload: bytes,
        hash_seed: str,
        root: Path | None = None,
        sent: Iterable[str] = (),
        shares_cores: bool = True,
    ) -> None:
        self._start, self._variables = (payload, root, list(sent)), {"PYTHONHASHSEED": hash_seed}
        if shares_cores:  # or each PyTorch takes every core, and its threads wait for each other
            self._variables["OMP_NUM_THREADS"] = os.environ.get("OMP_NUM_THREADS", "1")
        self._all: list[Spawned] = []
        self._ready: set[Spawned] = set()
        self._idle: queue.LifoQueue[Spawned] = queue.LifoQueue()
        self._lock, self._is_stopped = threading.Lock(), False

    def start_worker(self) -> None:
        """Ahead of need."""
        self._idle.put(self._spawn())

    def call(self, order: Order, argument: object, is_retry: bool = False) -> Any:
        """No user's code runs in a worker, so one that dies was killed, and another takes over."""
        try:
            worker = self._idle.get_nowait()
        except queue.Empty:
            worker = self._spawn()
        try:
            if worker not in self._ready:
                self._ready.add(worker)
                worker.connection.send(self._start)
            worker.connection.send((order, argument))
            answer = worker.connection.recv()
        except (EOFError, OSError):
            answer = ProcessLostError("a worker was killed")
        if isinstance(answer, Exception):
            worker.end()
            if isinstance(answer, ProcessLostError) and not is_retry:
                return self.call(order, argument, is_retry=True)
            raise answer
        self._idle.put(worker)
        return answer

    def stop(self) -> None:
        """Let the programs of idle workers quit, and kill all. Calls that wait for them raise."""
        with self._lock:
            self._is_stopped = True
        try:
            idle = [worker for worker in list(self._idle.queue) if worker in self._ready]
            for worker in idle:
                with contextlib.suppress(OSError):
                    worker.connection.send((Referee.close, None))
            for worker in idle:
                with contextlib.suppress(OSError):
                    worker.connection.poll(_SECONDS_TO_QUIT)
        finally:
            for worker in self._all:
                worker.kill()

    def close(self) -> None:
        """Call it when no other call is under way."""
        for worker in self._all:
            worker.end()

    def _spawn(self) -> Spawned:
        with self._lock:
            if self._is_stopped:
                raise CorneredError("the run was stopped")
            self._all.append(worker := Spawned(serve, variables=self._variables))
        return worker


def serve(connection: Connection) -> None:
    server = ForkServer(connection) if can_fork() else None  # before it knows the run's seed
    die_with_parent()
    stop_late_calls()
    try:
        payload, root, sent = connection.recv()
        config, entrants = pickle.loads(payload)
        if root is not None:
            entrants = {label: each.moved_below(root, sent) for label, each in entrants.items()}
            (folder := below(root, config.working_folder)).mkdir(parents=True, exist_ok=True)
            os.chdir(folder)  # so that relative paths find the copies
            config = replace(config, workers=usable_cores())
        referee = Referee(config, entrants, server)
        while True:
            order, argument = connection.recv()
            connection.send(order(referee, argument))
    except (CorneredError, EOFError, OSError) as error:
        with contextlib.suppress(OSError):  # the parent may have gone
            connection.send(error)
    os._exit(1)


class Job(NamedTuple):
    result: Callable[[], Any]
    cancel: Callable[[], object] = lambda: None


@dataclass
class _Span:
    """The games of some deals in a row."""

    waiting: deque[Fixture]  # in the order of the schedule
    results: dict[str, GameResult | None]  # by id; None for a game that is no longer wanted
    reloading: float = 0.0


class Executor:
    """`submit` has an order carried out somewhere. `ahead` says how many may be under way.

    If the instances that one deal needs do not fit in a referee's pool, each deal would load them
    all again. So deals are played in spans that are long enough to outweigh that: one seating plays
    all of a span's deals before the next seating begins.
    """

    def __init__(
        self,
        submit: Callable[[Order, Any], Job],
        ahead: Callable[[], int],
        on_news: Callable[[News], None],
        batch_seconds: float = 0.02,
    ) -> None:
        self._submit, self._ahead, self._on_news = submit, ahead, on_news
        self._batch_seconds = batch_seconds
        self._pace: dict[str, float] = {}  # by label, its recent seconds a game
        self._untried = math.inf  # the pace of an agent that has none yet
        self._reloading = 0.0  # the most seconds that it has taken in one span

    def each(self, order: Order, arguments: Iterable[object]) -> Iterator[Any]:
        for job in [self._submit(order, argument) for argument in arguments]:
            answer, news = job.result()
            self._on_news(news)
            yield answer

    def play(
        self, fixtures: Iterable[Fixture], is_wanted: Callable[[Fixture], bool] = lambda _: True
    ) -> Iterator[GameResult]:
        """The outcomes in order, of those fixtures that are still wanted when their turn comes."""
        pending: deque[tuple[_Span, list[Fixture], Job]] = deque()
        for games in self._spans(filter(is_wanted, fixtures)):
            span = _Span(deque(games), {})
            for batch in self._batches(games):
                pending.append((span, batch, self._submit(Referee.play, batch)))
                while len(pending) >= self._ahead():
                    yield from self._collect(*pending.popleft(), is_wanted)
        while pending:
            yield from self._collect(*pending.popleft(), is_wanted)

    def _seconds_for(self, games: Iterable[Fixture]) -> float:
        return sum(self._pace.get(label, self._untried) for each in games for label in each.labels)

    def _spans(self, fixtures: Iterable[Fixture]) -> Iterator[list[Fixture]]:
        span, seconds = list[Fixture](), 0.0
        for _, group in itertools.groupby(fixtures, attrgetter("deal")):
            span += (games := list(group))
            seconds += self._seconds_for(games)
            enough = max(self._batch_seconds, _PLAY_FOR_EACH_LOAD * self._reloading)
            if seconds >= enough or len(span) >= _MOST_IN_SPAN:
                yield span
                span, seconds = [], 0.0
        if span:
            yield span

    def _batches(self, span: list[Fixture]) -> Iterator[list[Fixture]]:
        """Quick games travel together. A game of a slow or untried agent ends its batch."""
        seatings = defaultdict(list)
        for fixture in span:
            seatings[fixture.id.partition("-")[2] if self._reloading else fixture].append(fixture)
        batch, seconds = [], 0.0
        for games in seatings.values():
            batch += games
            if (seconds := seconds + self._seconds_for(games)) >= self._batch_seconds:
                yield batch
                batch, seconds = [], 0.0
        if batch:
            yield batch

    def _collect(
        self, span: _Span, batch: list[Fixture], job: Job, is_wanted: Callable[[Fixture], bool]
    ) -> Iterator[GameResult]:
        if any(map(is_wanted, batch)):
            outcomes, news = job.result()
            self._on_news(news)
            span.reloading += news.reloading
            self._reloading = max(self._reloading, span.reloading)
            for fixture, outcome in zip(batch, outcomes, strict=True):
                span.results[fixture.id] = outcome
                for label, spent in zip(fixture.labels, outcome.seconds, strict=True):
                    seconds = spent + _SECONDS_BESIDE_THINKING
                    self._pace[label] = max(seconds, 0.9 * self._pace.get(label, 0))
                if outcome.record.forfeit:  # which may cost a new process
                    label = fixture.labels[outcome.record.forfeit.seat]
                    self._pace[label] = max(self._pace[label], self._batch_seconds)
            if news.reloading:  # short spans are costly now
                self._untried = statistics.fmean(self._pace.values())
        else:
            job.cancel()
            span.results |= dict.fromkeys(fixture.id for fixture in batch)
        while span.waiting and span.waiting[0].id in span.results:
            fixture = span.waiting.popleft()
            if (outcome := span.results.pop(fixture.id)) and is_wanted(fixture):
                yield outcome


@contextlib.contextmanager
def on_this_machine(
    config: MatchConfig, entrants: Mapping[str, Entrant], on_news: Callable[[News], None]
) -> Iterator[Executor]:
    # A timed run has a load limit too. Only in a worker can any late call be stopped.
    start = _in_workers if config.workers > 1 or config.load_limit else _in_this_process
    with contextlib.ExitStack() as stack:
        submit, ahead = start(config, entrants, stack)
        yield Executor(submit, lambda: ahead, on_news)


def _in_this_process(
    config: MatchConfig, entrants: Mapping[str, Entrant], stack: contextlib.ExitStack
) -> tuple[Callable[[Order, Any], Job], int]:
    """Agent objects play here too, so that the caller can debug them and look at them later."""
    stack.enter_context(borrowed_generators())
    stack.enter_context(contextlib.chdir(Path.cwd()))
    for each in entrants.values():
        if each.object_digest and not each.is_built_in:
            stack.callback(note_played, each.agent, each.object_digest)
    is_any_hosted = any(each.is_users_python and each.agent is None for each in entrants.values())
    server = ForkServer() if is_any_hosted and can_fork() else None
    if server:
        stack.callback(server.close)
    referee = stack.enter_context(contextlib.closing(Referee(config, entrants, server)))
    if server:  # first, since Ctrl-C may have come in the middle of a request
        stack.callback(server.close)
    return lambda order, argument: Job(partial(order, referee, argument)), 1


def _in_workers(
    config: MatchConfig, entrants: Mapping[str, Entrant], stack: contextlib.ExitStack
) -> tuple[Callable[[Order, Any], Job], int]:
    pool = WorkerPool(payload_of(config, entrants), hash_seed(), shares_cores=config.workers > 1)
    # Unwound in reverse: processes are killed first, which frees the threads that await them.
    stack.callback(pool.close)
    threads = ThreadPoolExecutor(config.workers)
    stack.callback(threads.shutdown, cancel_futures=True)
    stack.callback(pool.stop)
    for _ in range(config.workers):
        pool.start_worker()
    # The workers then find the built-in agents in the compile cache.
    for label, entrant in entrants.items():
        if entrant.is_built_in:
            Referee(config, {**entrants, label: entrant.to_send()}).load(label)

    def submit(order: Order, argument: object) -> Job:
        future = threads.submit(pool.call, order, argument)
        return Job(partial(result_of, future), future.cancel)

    return submit, config.workers * BATCHES_AHEAD


def payload_of(
    config: MatchConfig, entrants: Mapping[str, Entrant], is_remote: bool = False
) -> bytes:
    sent = {label: each.to_send(with_modules=is_remote) for label, each in entrants.items()}
    return bytes(cloudpickle.dumps((config, sent)))
