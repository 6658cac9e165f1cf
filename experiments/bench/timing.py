"""Times workloads in turn, so that a busy machine slows them alike."""

import math
import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

import msgspec

# Does its work so many times over, and returns the units of work done and the seconds taken.
Workload = Callable[[int], tuple[float, float]]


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
        workload(1)  # which compiles it, and warms the caches
        times = 1
        while (seconds := workload(times)[1]) < self.seconds / 10:
            times *= 4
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
