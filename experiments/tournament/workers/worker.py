"""Worker processes, each with a referee of its own, and the pool of them on one machine."""

import contextlib
import os
import pickle
import queue
import threading
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from cornered.agents.host.instance import stop_late_calls
from cornered.agents.host.processes import (
    Connection,
    ForkServer,
    ProcessLostError,
    Spawned,
    can_fork,
    die_with_parent,
)
from cornered.engine.util.errors import CorneredError
from cornered.experiments.common.machine import usable_cores
from cornered.experiments.tournament.entrants.files import below
from cornered.experiments.tournament.match.referee import Referee

Order = Callable[[Referee, Any], Any]  # one of the referee's methods

_SECONDS_TO_QUIT = 10


class WorkerPool:
    """A worker for each thread that calls at once. `payload` is a pickled `Referee`'s arguments.

    On a cluster, `root` is the folder with the copies of the files that were `sent`.
    """

    def __init__(
        self, payload: bytes, hash_seed: str, root: Path | None = None, sent: Iterable[str] = ()
    ) -> None:
        self._start, self._hash_seed = (payload, root, list(sent)), hash_seed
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
            self._all.append(worker := Spawned(serve, seed=self._hash_seed))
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
