"""A machine's worker processes, of which each calling thread gets one."""

import contextlib
import queue
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from cornered.experiments.tournament.schedule import Fixture
from cornered.experiments.tournament.supervisor import Supervisor
from cornered.experiments.tournament.terms import Outcome, Terms, Unfit


class Crew:
    """A supervisor for each thread that calls at once. Each answer comes with what was printed."""

    def __init__(self, terms: Terms, parcel: bytes, root: Path | None = None) -> None:
        self._job = terms, parcel, root
        self._all: list[Supervisor] = []
        self._idle: queue.LifoQueue[Supervisor] = queue.LifoQueue()
        self._is_stopped = threading.Event()

    def hire(self) -> None:
        """Start a process ahead of need."""
        self._all.append(supervisor := Supervisor(*self._job, self._is_stopped))
        supervisor.spawn()
        self._idle.put(supervisor)

    def load(self, label: str) -> tuple[Unfit | None, str]:
        with self._supervisor() as supervisor:
            return supervisor.load(label), supervisor.take_prints()

    def play(self, fixtures: Sequence[Fixture]) -> tuple[list[Outcome], str]:
        with self._supervisor() as supervisor:
            return supervisor.play(fixtures), supervisor.take_prints()

    def stop(self) -> None:
        """Kill the processes, which makes the calls that wait for them raise."""
        self._is_stopped.set()
        for supervisor in self._all:
            supervisor.kill()

    def close(self) -> None:
        """Call it when no other call is under way."""
        for supervisor in self._all:
            supervisor.dismiss()

    @contextlib.contextmanager
    def _supervisor(self) -> Iterator[Supervisor]:
        try:
            supervisor = self._idle.get_nowait()
        except queue.Empty:
            self._all.append(supervisor := Supervisor(*self._job, self._is_stopped))
        try:
            yield supervisor
        except BaseException:
            supervisor.dismiss()
            raise
        finally:
            self._idle.put(supervisor)
