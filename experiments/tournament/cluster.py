"""Plays on a Dask cluster. Each of its threads drives a worker process of ours."""

import contextlib
import functools
import itertools
import os
import pickle
import shutil
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cornered.agents.host.processes import hash_seed
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.experiments.common.dask import (
    Task,
    check_version,
    connected,
    count_threads,
    placements,
    scratch_folder,
    send,
)
from cornered.experiments.common.machine import usable_cores
from cornered.experiments.tournament.entrants import Entrant
from cornered.experiments.tournament.executor import (
    BATCHES_AHEAD,
    Executor,
    Job,
    Order,
    WorkerPool,
    payload_of,
)
from cornered.experiments.tournament.identity import below
from cornered.experiments.tournament.pool import MISSING, MatchConfig, News
from cornered.experiments.tournament.store import WRITTEN

MAX_SHIPPED_BYTES = 1 << 30

_BATCH_SECONDS = 0.25
_IDLE_SECONDS = 120  # after which a worker takes a run's client to be dead
_lock = threading.Lock()


@contextlib.contextmanager
def on_cluster(
    address: str,
    config: MatchConfig,
    entrants: Mapping[str, Entrant],
    on_news: Callable[[News], None],
    observe: Callable[[], None],
) -> Iterator[Executor]:
    """`observe` runs the agents on this machine, so that the files that they open are known."""
    run = uuid.uuid4().hex
    with connected(address) as client:
        observe()
        sent = send(client, _packed(config, entrants), f"cornered-shipment-{run}")
        # Once each worker has had a task, it holds the run's files, and Dask can choose freely.
        places = itertools.islice(placements(client), count_threads(client) + len(entrants))

        def start(order: Order, argument: Any) -> Job:
            call = call_pool, run, sent, order, argument
            task = Task(functools.partial(client.submit, *call, pure=False, **next(places, {})))
            return Job(task.result, task.cancel)

        @functools.lru_cache(maxsize=1)
        def ahead(_second: int) -> int:
            return max(1, count_threads(client)) * BATCHES_AHEAD

        def hear(news: News) -> None:
            for label, path, digest, _ in news.files:
                if digest == MISSING and path not in entrants[label].files and Path(path).is_file():
                    raise CorneredError(
                        f"the agent {short_repr(label)} needs {path}, which the cluster was not "
                        "sent; open that as the agent loads, or name it in an option"
                    )
            on_news(news)

        try:
            yield Executor(start, lambda: ahead(int(time.monotonic())), hear, _BATCH_SECONDS)
        finally:
            if client.status == "running":
                with contextlib.suppress(Exception):  # what is not reached closes when idle
                    client.run(close_remote_run, run, on_error="ignore", callback_timeout=10)


def _packed(config: MatchConfig, entrants: Mapping[str, Entrant]) -> bytes:
    """All that a machine needs which shares no disk with this one."""
    paths = {path for each in entrants.values() for path in _files_to_send(each)}
    if (size := sum(Path(path).stat().st_size for path in paths)) > MAX_SHIPPED_BYTES:
        raise CorneredError(
            f"the agents' files have {size:,} bytes, and a cluster is sent {MAX_SHIPPED_BYTES:,} "
            "at most"
        )
    contents = {path: (Path(path).read_bytes(), os.access(path, os.X_OK)) for path in paths}
    payload = payload_of(config, entrants, is_remote=True)
    return pickle.dumps(
        (version("cornered"), payload, hash_seed(), config.needs_own_core, contents)
    )


def _files_to_send(entrant: Entrant) -> Iterator[str]:
    """A copy of a file that it opens by its full path would never be found."""
    named = {path for paths in entrant.named.values() for path in paths}
    folders = Path.cwd(), entrant.home or Path.cwd()
    for path, digest in entrant.files.items():
        is_found = path in named or any(map(Path(path).is_relative_to, folders))
        if is_found and digest != WRITTEN and Path(path).is_file():
            yield path


class _RemoteRun:
    """One run's files and processes on one Dask worker."""

    def __init__(self, run: str, packed: bytes) -> None:
        theirs, payload, seed, needs_own_core, contents = pickle.loads(packed)
        check_version(theirs)
        scratch = scratch_folder()
        self._root = Path(tempfile.mkdtemp(prefix="cornered-run-", dir=scratch)).resolve()
        for path, (content, is_executable) in contents.items():
            below(self._root, path).parent.mkdir(parents=True, exist_ok=True)
            below(self._root, path).write_bytes(content)
            below(self._root, path).chmod(0o700 if is_executable else 0o600)
        self._pool = WorkerPool(payload, seed, self._root, contents)
        self._cores = threading.Semaphore(usable_cores()) if needs_own_core else None
        self.calls, self.last_call = 0, time.monotonic()
        self.is_done = threading.Event()
        threading.Thread(target=self._close_in_the_end, args=(run,), daemon=True).start()

    def call(self, order: Order, argument: Any) -> tuple[Any, News]:
        with self._cores or contextlib.nullcontext():
            answer, news = self._pool.call(order, argument)
        files = [  # those on a shared disk, and those that it missed among the copies
            (label, path.removeprefix(str(self._root)), digest, is_loading)
            for label, path, digest, is_loading in news.files
            if Path(path).is_relative_to(self._root) == (digest == MISSING)
        ]
        return answer, news._replace(files=files)

    def _close_in_the_end(self, run: str) -> None:
        while True:
            self.is_done.wait(1)
            with _lock:
                is_idle = not self.calls and time.monotonic() - self.last_call > _IDLE_SECONDS
                if is_idle or self.is_done.is_set():
                    del _remote_runs[run]
                    break
        self._pool.stop()
        while self.calls:
            time.sleep(0.05)
        self._pool.close()
        shutil.rmtree(self._root, ignore_errors=True)


_remote_runs: dict[str, _RemoteRun] = {}  # by run


def call_pool(run: str, packed: bytes, order: Order, argument: Any) -> Any:
    """The task that Dask runs. A user's mistake is returned, or Dask would log a traceback."""
    try:
        with _lock:
            remote = _remote_runs[run] = _remote_runs.get(run) or _RemoteRun(run, packed)
            remote.calls += 1
        try:
            return remote.call(order, argument)
        finally:
            with _lock:
                remote.calls, remote.last_call = remote.calls - 1, time.monotonic()
    except CorneredError as error:
        return error


def close_remote_run(run: str) -> None:
    if remote := _remote_runs.get(run):
        remote.is_done.set()
