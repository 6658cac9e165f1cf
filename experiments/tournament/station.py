"""What runs on a cluster's worker: it unpacks a run's files, and keeps a crew for the run."""

import pickle
import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from distributed import get_worker

from cornered.engine.errors import CorneredError
from cornered.experiments.tournament.crew import Crew
from cornered.experiments.tournament.files import below
from cornered.experiments.tournament.shipment import check_version

_IDLE_SECONDS = 120  # after which a worker takes a run's client to be dead


class _Station:
    """One run's files and processes on one Dask worker."""

    def __init__(self, run: str, shipment: bytes) -> None:
        theirs, terms, parcel, contents = pickle.loads(shipment)
        check_version(theirs)
        # Dask clears this folder, even that of a worker that was killed.
        scratch = get_worker().local_directory
        self._root = Path(tempfile.mkdtemp(prefix="cornered-run-", dir=scratch)).absolute()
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


def call_crew(run: str, shipment: bytes, method: Callable[..., Any], order: Any) -> Any:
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


def close_station(run: str) -> None:
    if station := _stations.get(run):
        station.is_done.set()
