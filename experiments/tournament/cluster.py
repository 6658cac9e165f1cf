"""Plays on Dask distributed. Each of its threads supervises a worker process of ours."""

import contextlib
import functools
import logging
import sys
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from typing import Any

from cornered.engine.errors import CorneredError, shown
from cornered.engine.extras import needing
from cornered.experiments.tournament.entrants import Entrant
from cornered.experiments.tournament.faults import one_line
from cornered.experiments.tournament.prints import Log
from cornered.experiments.tournament.shipment import shipment_of
from cornered.experiments.tournament.terms import Terms
from cornered.experiments.tournament.venues import Away, Venue

with needing("cluster", "--cluster"):
    import distributed

    from cornered.experiments.tournament.station import call_crew, close_station

_CONNECT_SECONDS = 10
_BATCH_SECONDS = 0.25
_MOST_TRIES = 5  # of a batch that Dask has given up on, for the workers lost under it


@contextlib.contextmanager
def on_cluster(
    address: str, terms: Terms, entrants: Mapping[str, Entrant], log: Log
) -> Iterator[Venue]:
    shipment, run = shipment_of(terms, entrants), uuid.uuid4().hex
    with _without_dask_logs(), _connected(address) as client:
        # As a task and not as scattered data, it outlives the loss of the workers that hold it.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            sent = client.submit(bytes, shipment, key=f"cornered-shipment-{run}")
        submit = functools.partial(client.submit, call_crew, run, sent, pure=False)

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
                    client.run(close_station, run, on_error="ignore", callback_timeout=10)


@contextlib.contextmanager
def _without_dask_logs() -> Iterator[None]:
    """It would print tracebacks for a lost scheduler, which we report in a line."""
    with contextlib.ExitStack() as stack:
        for logger in map(logging.getLogger, ["distributed", "distributed.client"]):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        yield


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
    except CancelledError as error:
        raise CorneredError("the cluster's scheduler is lost; the same command resumes") from error
    except Exception as error:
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
