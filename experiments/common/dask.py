"""Talks to a Dask scheduler: its failures become plain errors, and lost tasks are sent again."""

import contextlib
import itertools
import logging
import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from importlib.metadata import version
from typing import Any

from cornered.engine.util.errors import CorneredError, needing, short_repr
from cornered.engine.util.printing import one_line

_CONNECT_SECONDS = 10
_MOST_TRIES = 5  # of a task that Dask has given up on, for the workers lost under it


with needing("cluster", "--cluster"):
    import distributed


@contextlib.contextmanager
def connected(address: str) -> Iterator[Any]:
    """Gives Dask's client."""
    with _without_dask_logs(), _client_of(address) as client:
        if not count_threads(client):
            print(f"Waiting for a worker to join {address} ...", file=sys.stderr, flush=True)
        yield client


def count_threads(client: Any) -> int:
    with scheduler_errors():
        return sum(client.nthreads().values())


def placements(client: Any) -> Iterator[dict[str, Any]]:
    """Options for one `submit` after another, which give each thread of each worker a task in turn.

    Dask would put all tasks that need one input on the worker that has it. It can still move them.
    """
    with scheduler_errors():
        threads = client.nthreads()
    turns = sorted((n / count, worker) for worker, count in threads.items() for n in range(count))
    places = [{"workers": [worker], "allow_other_workers": True} for _, worker in turns]
    return itertools.cycle(places or [{}])


def scratch_folder() -> str:
    """On a Dask worker. Dask clears it, even that of a worker that was killed."""
    return str(distributed.get_worker().local_directory)


def send(client: Any, content: bytes, key: str) -> Any:
    """As a task and not as scattered data, it outlives the loss of the workers that hold it."""
    with warnings.catch_warnings(), scheduler_errors():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(bytes, content, key=key)


@contextlib.contextmanager
def _without_dask_logs() -> Iterator[None]:
    """It would print tracebacks for a lost scheduler, which we report in a line."""
    with contextlib.ExitStack() as stack:
        for logger in map(logging.getLogger, ["distributed", "distributed.client"]):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        yield


def _client_of(address: str) -> Any:
    connect: Any = distributed.Client
    try:
        return connect(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise CorneredError(
            f"cannot reach a Dask scheduler at {short_repr(address)}: {one_line(str(error))}"
        ) from None


@contextlib.contextmanager
def scheduler_errors() -> Iterator[None]:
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


class Task:
    def __init__(self, submit: Callable[[], Any]) -> None:
        self._submit = submit
        with scheduler_errors():
            self._future = submit()

    def result(self) -> Any:
        for _ in range(_MOST_TRIES):
            with contextlib.suppress(distributed.KilledWorker), scheduler_errors():
                answer = self._future.result()
                if isinstance(answer, CorneredError):
                    raise answer
                return answer
            with scheduler_errors():
                self._future = self._submit()
        raise CorneredError("the cluster's workers keep dying; the same command resumes")

    def cancel(self) -> None:
        self._future.release()


def check_version(theirs: str) -> None:
    """On a cluster's worker, with the version that sent the work."""
    if theirs != (ours := version("cornered")):
        raise CorneredError(f"a cluster's worker has Cornered {ours}, and the run has {theirs}")
