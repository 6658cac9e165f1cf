"""Plays on Dask distributed. Each of its threads supervises a worker process of ours."""

import contextlib
import functools
import pickle
import shutil
import sys
import sysconfig
import tempfile
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from cornered.engine.errors import CorneredError, shown
from cornered.engine.extras import needing
from cornered.experiments.tournament.entrants import Entrant
from cornered.experiments.tournament.faults import one_line
from cornered.experiments.tournament.files import below
from cornered.experiments.tournament.supervisor import Crew
from cornered.experiments.tournament.terms import Terms
from cornered.experiments.tournament.venues import Away, Log, Venue, packed

with needing("cluster", "--cluster"):
    import distributed

MAX_SHIPPED_BYTES = 1 << 30

_CONNECT_SECONDS = 10
_BATCH_SECONDS = 0.25
_IDLE_SECONDS = 120  # after which a worker takes a run's client to be dead
_MOST_TRIES = 5  # of a batch that Dask has given up on, for the workers lost under it


@contextlib.contextmanager
def on_cluster(
    address: str, terms: Terms, entrants: Mapping[str, Entrant], log: Log
) -> Iterator[Venue]:
    shipment, run = _shipment(terms, entrants), uuid.uuid4().hex
    with _connected(address) as client:
        # As a task and not as scattered data, it outlives the loss of the workers that hold it.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            sent = client.submit(bytes, shipment, key=f"cornered-shipment-{run}")
        submit = functools.partial(client.submit, _call_crew, run, sent, pure=False)

        @functools.lru_cache(maxsize=1)
        def threads(_second: int) -> int:
            with _scheduler_errors():
                return sum(client.nthreads().values())

        if not threads(0):
            print(f"Waiting for a worker to join {address} ...", file=sys.stderr, flush=True)
        try:
            yield Away(
                lambda method, order: _Task(functools.partial(submit, method, order)),
                lambda: max(1, threads(int(time.monotonic()))),
                log,
                _BATCH_SECONDS,
            )
        finally:
            if client.status == "running":
                with contextlib.suppress(Exception):  # what is not reached closes when idle
                    client.run(_close_station, run, on_error="ignore", callback_timeout=10)


def _connected(address: str) -> Any:
    connect: Any = distributed.Client
    try:
        return connect(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise CorneredError(
            f"cannot reach a Dask scheduler at {shown(address)}: {one_line(str(error))}"
        ) from None


@contextlib.contextmanager
def _scheduler_errors() -> Iterator[None]:
    try:
        yield
    except (CorneredError, distributed.KilledWorker):
        raise
    except (Exception, CancelledError) as error:
        raise CorneredError(
            f"the cluster failed ({type(error).__name__}: {one_line(str(error))}); "
            "the same command resumes"
        ) from error


class _Task:
    def __init__(self, submit: Callable[[], Any]) -> None:
        self._submit = submit
        with _scheduler_errors():
            self._future = submit()

    def result(self) -> Any:
        for _ in range(_MOST_TRIES):
            with contextlib.suppress(distributed.KilledWorker), _scheduler_errors():
                answer = self._future.result()
                if isinstance(answer, CorneredError):
                    raise answer
                return answer
            with _scheduler_errors():
                self._future = self._submit()
        raise CorneredError("the cluster's workers keep dying; the same command resumes")

    def cancel(self) -> None:
        self._future.release()


def _shipment(terms: Terms, entrants: Mapping[str, Entrant]) -> bytes:
    """All that a machine needs which shares no disk with this one."""
    paths = {path for each in entrants.values() if each.agent is None for path in each.digests}
    if (size := sum(Path(path).stat().st_size for path in paths)) > MAX_SHIPPED_BYTES:
        raise CorneredError(
            f"the agents' files have {size:,} bytes, and a cluster is sent {MAX_SHIPPED_BYTES:,} "
            "at most"
        )
    with contextlib.ExitStack() as stack:
        for module in _uninstalled_modules(entrants):
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        parcel = packed(terms, entrants)
    contents = {path: Path(path).read_bytes() for path in paths}
    return pickle.dumps((version("cornered"), cloudpickle.dumps(terms), parcel, contents))


def _uninstalled_modules(entrants: Mapping[str, Entrant]) -> list[Any]:
    """The user's own modules that define the classes of agent objects."""
    kinds = {kind for entrant in entrants.values() for kind in type(entrant.agent).__mro__}
    names = {kind.__module__ for kind in kinds} - cloudpickle.list_registry_pickle_by_value()
    installed = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    return [
        module
        for name in names
        if not name.startswith("cornered.")
        and (file := getattr(module := sys.modules.get(name), "__file__", None))
        and not file.startswith(installed)
    ]


class _Station:
    """One run's files and processes on one Dask worker."""

    def __init__(self, run: str, shipment: bytes) -> None:
        theirs, terms, parcel, contents = pickle.loads(shipment)
        if theirs != (ours := version("cornered")):
            raise CorneredError(f"a cluster's worker has Cornered {ours}, and the run has {theirs}")
        self._root = Path(tempfile.mkdtemp(prefix="cornered-run-"))
        for path, content in contents.items():
            below(self._root, path).parent.mkdir(parents=True, exist_ok=True)
            below(self._root, path).write_bytes(content)
        self.crew = Crew(pickle.loads(terms), parcel, self._root)
        self.calls, self.last_call = 0, time.monotonic()
        self.is_done = threading.Event()
        threading.Thread(target=self._close_in_the_end, args=(run,), daemon=True).start()

    def _close_in_the_end(self, run: str) -> None:
        while True:
            self.is_done.wait(1)
            with _lock:
                is_idle = not self.calls and time.monotonic() - self.last_call > _IDLE_SECONDS
                if is_idle or self.is_done.is_set():
                    del _stations[run]
                    break
        self.crew.stop()
        while self.calls:
            time.sleep(0.05)
        self.crew.close()
        shutil.rmtree(self._root, ignore_errors=True)


_stations: dict[str, _Station] = {}  # by run
_lock = threading.Lock()


def _call_crew(run: str, shipment: bytes, method: Callable[..., Any], order: Any) -> Any:
    """The task that Dask runs. A user's mistake is returned, or Dask would log a traceback."""
    try:
        with _lock:
            station = _stations[run] = _stations.get(run) or _Station(run, shipment)
            station.calls += 1
        try:
            return method(station.crew, order)
        finally:
            with _lock:
                station.calls, station.last_call = station.calls - 1, time.monotonic()
    except CorneredError as error:
        return error


def _close_station(run: str) -> None:
    if station := _stations.get(run):
        station.is_done.set()
