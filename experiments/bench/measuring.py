"""How a benchmark takes times and peaks of memory."""

import contextlib
import math
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
import psutil

from cornered.agents.host.processes import Connection, Spawned, die_with_parent
from cornered.engine.util.errors import CorneredError

# Does its work so many times over, and returns the units of work done and the seconds taken.
Workload = Callable[[int], tuple[float, float]]

T = TypeVar("T")


# Workloads are timed in turn, so that a busy machine slows them alike.


class Speed(msgspec.Struct, frozen=True):
    """Units of work a second."""

    median: Annotated[float, msgspec.Meta(gt=0)]
    rounds: Annotated[list[float], msgspec.Meta(min_length=1)]


def speed_of(rounds: list[float]) -> Speed:
    return Speed(statistics.median(rounds), rounds)


@dataclass(frozen=True)
class Timer:
    rounds: int
    seconds: float

    def compare(self, workloads: Sequence[Workload]) -> list[Speed]:
        """In each round, every workload works for about `seconds`."""
        repeats = [self._calibrate(workload) for workload in workloads]
        rates: list[list[float]] = [[] for _ in workloads]
        for _ in range(self.rounds):
            for workload, times, found in zip(workloads, repeats, rates, strict=True):
                work, seconds = workload(times)
                found.append(work / seconds)
        return [speed_of(found) for found in rates]

    def _calibrate(self, workload: Workload) -> int:
        """Not from a much shorter run, whose time may be that of starting threads or a program."""
        workload(1)  # which compiles it, and warms the caches
        times = 1
        while (seconds := workload(times)[1]) < self.seconds / 2:
            times = math.ceil(times * 0.6 * self.seconds / max(seconds, self.seconds / 100))
        return math.ceil(times * self.seconds / seconds)


def timed(work: Callable[[int], float]) -> Workload:
    """A workload from a function that returns the units of work that it did."""

    def workload(times: int) -> tuple[float, float]:
        start = time.perf_counter()
        units = work(times)
        return units, time.perf_counter() - start

    return workload


def repeating(work: Callable[[], int]) -> tuple[Workload, int]:
    """A workload from work that always counts the same units, which is checked; and that count."""
    units = work()

    def repeat(times: int) -> int:
        if any(work() != units for _ in range(times)):
            raise RuntimeError("the same work gave another count")
        return times * units

    return timed(repeat), units


@contextmanager
def on_one_core() -> Iterator[None]:
    """Keep this thread and the programs that it starts together, for cores can differ in speed."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


# A job runs in a fresh process, so that the peak of memory is its own.


def in_fresh_process(job: Callable[..., T], *arguments: Any) -> T:
    child = Spawned(do_job)
    try:
        child.connection.send((job, arguments))
        result: T | Exception = child.connection.recv()
    except (EOFError, ConnectionError):
        result = CorneredError("its process died")
    finally:
        child.end()
    if isinstance(result, Exception):
        raise CorneredError(f"the step {arguments[0]!r} failed: {result}")
    return result


def do_job(connection: Connection) -> None:
    die_with_parent()
    job, arguments = connection.recv()
    try:
        connection.send(job(*arguments))
    except Exception as error:
        connection.send(CorneredError(repr(error)))


def peak_mb() -> float | None:
    if sys.platform == "win32":
        return float(psutil.Process().memory_info().peak_wset / 1e6)
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    # On Linux, `getrusage` would count the parent's peak too.
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                return int(line.split()[1]) * 1024 / 1e6
    return None
