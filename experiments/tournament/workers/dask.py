"""Plays on a Dask cluster. Each of its threads supervises a worker process of ours."""

import contextlib
import functools
import itertools
import pickle
import shutil
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from cornered.engine.util.errors import CorneredError
from cornered.experiments.common.dask import (
    Task,
    check_version,
    connected,
    count_threads,
    placements,
    scratch_folder,
    send,
)
from cornered.experiments.tournament.entrants.entrant import Entrant
from cornered.experiments.tournament.entrants.files import below
from cornered.experiments.tournament.match.config import MatchConfig
from cornered.experiments.tournament.workers.executor import Executor, PoolExecutor
from cornered.experiments.tournament.workers.logs import Log
from cornered.experiments.tournament.workers.payload import pack_with_files
from cornered.experiments.tournament.workers.pool import WorkerPool

_BATCH_SECONDS = 0.25

_IDLE_SECONDS = 120  # after which a worker takes a run's client to be dead
_lock = threading.Lock()


@contextlib.contextmanager
def on_cluster(
    address: str, config: MatchConfig, entrants: Mapping[str, Entrant], log: Log
) -> Iterator[Executor]:
    packed, run = pack_with_files(config, entrants), uuid.uuid4().hex
    with connected(address) as client:
        sent = send(client, packed, f"cornered-shipment-{run}")
        # Once each worker has had a task, it holds the run's files, and Dask can choose freely.
        places = itertools.islice(placements(client), count_threads(client) + len(entrants))

        def start(method: Callable[..., Any], order: Any) -> Task:
            call = call_pool, run, sent, method, order
            return Task(functools.partial(client.submit, *call, pure=False, **next(places, {})))

        @functools.lru_cache(maxsize=1)
        def threads(_second: int) -> int:
            return count_threads(client)

        try:
            yield PoolExecutor(
                start,
                lambda: max(1, threads(int(time.monotonic()))),
                log,
                _BATCH_SECONDS,
            )
        finally:
            if client.status == "running":
                with contextlib.suppress(Exception):  # what is not reached closes when idle
                    client.run(close_remote_run, run, on_error="ignore", callback_timeout=10)


class _RemoteRun:
    """One run's files and processes on one Dask worker."""

    def __init__(self, run: str, packed: bytes) -> None:
        theirs, config, payload, contents = pickle.loads(packed)
        check_version(theirs)
        scratch = scratch_folder()
        self._root = Path(tempfile.mkdtemp(prefix="cornered-run-", dir=scratch)).absolute()
        for path, (content, is_executable) in contents.items():
            below(self._root, path).parent.mkdir(parents=True, exist_ok=True)
            below(self._root, path).write_bytes(content)
            below(self._root, path).chmod(0o700 if is_executable else 0o600)
        self.pool = WorkerPool(pickle.loads(config), payload, self._root)
        self.calls, self.last_call = 0, time.monotonic()
        self.is_done = threading.Event()
        threading.Thread(target=self._close_in_the_end, args=(run,), daemon=True).start()

    def _close_in_the_end(self, run: str) -> None:
        while True:
            self.is_done.wait(1)
            with _lock:
                is_idle = not self.calls and time.monotonic() - self.last_call > _IDLE_SECONDS
                if is_idle or self.is_done.is_set():
                    del _remote_runs[run]
                    break
        self.pool.stop()
        while self.calls:
            time.sleep(0.05)
        self.pool.close()
        shutil.rmtree(self._root, ignore_errors=True)


_remote_runs: dict[str, _RemoteRun] = {}  # by run


def call_pool(run: str, packed: bytes, method: Callable[..., Any], order: Any) -> Any:
    """The task that Dask runs. A user's mistake is returned, or Dask would log a traceback."""
    try:
        with _lock:
            remote = _remote_runs[run] = _remote_runs.get(run) or _RemoteRun(run, packed)
            remote.calls += 1
        try:
            return method(remote.pool, order)
        finally:
            with _lock:
                remote.calls, remote.last_call = remote.calls - 1, time.monotonic()
    except CorneredError as error:
        return error


def close_remote_run(run: str) -> None:
    if remote := _remote_runs.get(run):
        remote.is_done.set()
