"""A machine's worker processes."""

import contextlib
import queue
import threading
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from cornered.experiments.tournament.match.config import GameResult, LoadFailure, MatchConfig
from cornered.experiments.tournament.schedule.rotations import Fixture
from cornered.experiments.tournament.workers.confirmation import ConfirmingSupervisor, KnownFaults
from cornered.experiments.tournament.workers.supervisor import Supervisor


class WorkerPool:
    """A supervisor for each thread that calls at once. Each answer comes with what was printed."""

    def __init__(self, config: MatchConfig, payload: bytes, root: Path | None = None) -> None:
        self._all: list[ConfirmingSupervisor] = []
        self._idle: queue.LifoQueue[ConfirmingSupervisor] = queue.LifoQueue()
        self._is_stopped = threading.Event()
        new_supervisor = partial(Supervisor, config, payload, root, self._is_stopped)
        self._new = partial(ConfirmingSupervisor, new_supervisor, KnownFaults())

    def start_worker(self) -> None:
        """Start a process ahead of need."""
        self._all.append(supervisor := self._new())
        supervisor.main.spawn()
        self._idle.put(supervisor)

    def load(self, label: str) -> tuple[LoadFailure | None, str]:
        with self._supervisor() as supervisor:
            return supervisor.load(label), supervisor.take_prints()

    def play(self, fixtures: Sequence[Fixture]) -> tuple[list[GameResult], str]:
        with self._supervisor() as supervisor:
            return supervisor.play(fixtures), supervisor.take_prints()

    def stop(self) -> None:
        """Kill the processes, which makes the calls that wait for them raise."""
        self._is_stopped.set()
        with contextlib.suppress(queue.Empty):
            while idle := self._idle.get_nowait():
                idle.main.end_programs()
                idle.spare.end_programs()
        for supervisor in self._all:
            supervisor.main.kill()
            supervisor.spare.kill()

    def close(self) -> None:
        """Call it when no other call is under way."""
        for supervisor in self._all:
            supervisor.shut_down()

    @contextlib.contextmanager
    def _supervisor(self) -> Iterator[ConfirmingSupervisor]:
        try:
            supervisor = self._idle.get_nowait()
        except queue.Empty:
            self._all.append(supervisor := self._new())
        try:
            yield supervisor
        except BaseException:
            supervisor.shut_down()
            raise
        finally:
            self._idle.put(supervisor)
