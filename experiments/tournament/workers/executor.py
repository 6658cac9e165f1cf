"""Where games are played: in this process, or sent out in batches. They come back in order."""

import contextlib
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol

from cornered.engine.util.threads import result_of
from cornered.experiments.tournament.entrants.entrant import Entrant
from cornered.experiments.tournament.match.config import GameResult, LoadFailure, MatchConfig
from cornered.experiments.tournament.match.isolation import borrowed_generators
from cornered.experiments.tournament.match.referee import Referee
from cornered.experiments.tournament.schedule.rotations import Fixture
from cornered.experiments.tournament.workers.logs import Log
from cornered.experiments.tournament.workers.payload import pack_payload
from cornered.experiments.tournament.workers.pool import WorkerPool

IsWanted = Callable[[Fixture], bool]

_BATCHES_AHEAD = 16  # for each worker, while an earlier batch is still awaited
_BATCH_SECONDS = 0.02
_SECONDS_BESIDE_THINKING = 1e-4  # in a game, for each seat


class Executor(Protocol):
    def load(self, labels: list[str]) -> Iterable[LoadFailure | None]:
        """For each label, why it cannot play, if it cannot."""

    def play(self, fixtures: Iterable[Fixture], is_wanted: IsWanted) -> Iterator[GameResult]:
        """The outcomes in order, of those fixtures that are still wanted when their turn comes."""


class Job(Protocol):
    def result(self) -> Any: ...

    def cancel(self) -> object: ...


class _ThreadJob:
    def __init__(self, future: Future[Any]) -> None:
        self._future = future

    def result(self) -> Any:
        return result_of(self._future)

    def cancel(self) -> object:
        return self._future.cancel()


class InlineExecutor:
    def __init__(self, referee: Referee) -> None:
        self._referee = referee
        self._referee.warm_up()

    def load(self, labels: list[str]) -> Iterable[LoadFailure | None]:
        return map(self._referee.load, labels)

    def play(self, fixtures: Iterable[Fixture], is_wanted: IsWanted) -> Iterator[GameResult]:
        return map(self._referee.play, filter(is_wanted, fixtures))


class PoolExecutor:
    """`submit` has a `WorkerPool` method called somewhere. `workers` says how many run at once."""

    def __init__(
        self,
        submit: Callable[[Callable[..., Any], Any], Job],
        workers: Callable[[], int],
        log: Log,
        batch_seconds: float = _BATCH_SECONDS,
    ) -> None:
        self._submit, self._workers, self._log = submit, workers, log
        self._batch_seconds = batch_seconds
        self._pace: dict[str, float] = {}  # by label, its recent seconds a game

    def load(self, labels: list[str]) -> Iterable[LoadFailure | None]:
        return map(self._answer, [self._submit(WorkerPool.load, label) for label in labels])

    def play(self, fixtures: Iterable[Fixture], is_wanted: IsWanted) -> Iterator[GameResult]:
        pending: deque[tuple[list[Fixture], Job]] = deque()
        for batch in self._batches(filter(is_wanted, fixtures)):
            pending.append((batch, self._submit(WorkerPool.play, batch)))
            while len(pending) >= self._workers() * _BATCHES_AHEAD:
                yield from self._collect(*pending.popleft(), is_wanted)
        while pending:
            yield from self._collect(*pending.popleft(), is_wanted)

    def _batches(self, fixtures: Iterable[Fixture]) -> Iterator[list[Fixture]]:
        """Quick games travel together. A game of a slow or untried agent ends its batch."""
        batch, seconds = [], 0.0
        for fixture in fixtures:
            batch.append(fixture)
            seconds += sum(self._pace.get(label, math.inf) for label in fixture.labels)
            if seconds >= self._batch_seconds:
                yield batch
                batch, seconds = [], 0.0
        if batch:
            yield batch

    def _collect(self, batch: list[Fixture], job: Job, is_wanted: IsWanted) -> Iterator[GameResult]:
        if not any(map(is_wanted, batch)):
            job.cancel()
            return
        for fixture, outcome in zip(batch, self._answer(job), strict=True):
            for label, spent in zip(fixture.labels, outcome.seconds, strict=True):
                seconds = spent + _SECONDS_BESIDE_THINKING
                self._pace[label] = max(seconds, 0.9 * self._pace.get(label, 0))
            if forfeit := outcome.record.forfeit:
                del self._pace[fixture.labels[forfeit.seat]]
            if is_wanted(fixture):
                yield outcome

    def _answer(self, job: Job) -> Any:
        answer, printed = job.result()
        if printed:
            self._log(printed)
        return answer


@contextlib.contextmanager
def on_this_machine(
    config: MatchConfig, entrants: Mapping[str, Entrant], workers: int, log: Log
) -> Iterator[Executor]:
    if workers == 1 and not _needs_a_process(config, entrants):
        with borrowed_generators(), contextlib.closing(Referee(config, entrants)) as referee:
            yield InlineExecutor(referee)
        return
    pool = WorkerPool(config, pack_payload(config, entrants))
    with contextlib.ExitStack() as stack:
        # Unwound in reverse: processes are killed first, which frees the threads that await them.
        stack.callback(pool.close)
        threads = ThreadPoolExecutor(workers)
        stack.callback(threads.shutdown, cancel_futures=True)
        stack.callback(pool.stop)
        for _ in range(workers):
            pool.start_worker()
        _compile_once(config, entrants)
        yield PoolExecutor(
            lambda method, order: _ThreadJob(threads.submit(method, pool, order)),
            lambda: workers,
            log,
        )


def _needs_a_process(config: MatchConfig, entrants: Mapping[str, Entrant]) -> bool:
    """Users' code plays apart, unless the caller holds an agent and may want to look at it."""
    everyone = entrants.values()
    if config.is_timed or config.load_limit or any(entrant.is_from_glob for entrant in everyone):
        return True
    has_objects = any(entrant.agent is not None for entrant in everyone)
    return not has_objects and len(config.built_in) < len(entrants)


def _compile_once(config: MatchConfig, entrants: Mapping[str, Entrant]) -> None:
    """Workers then load the built-in agents from the disk cache."""
    Referee(config, entrants).warm_up()
    for label in sorted(config.built_in):
        Referee(config, entrants).load(label)
