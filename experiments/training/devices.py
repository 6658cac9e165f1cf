"""Where PyTorch runs."""

import contextlib
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.util.threads import result_of

T = TypeVar("T")


def checked_device(name: str, wants_gpu: bool) -> torch.device:
    """`auto` passes over a GPU that is there but cannot run this build of PyTorch."""
    if name == "auto":
        with warnings.catch_warnings(action="ignore"):
            has_gpu = wants_gpu and torch.cuda.is_available() and _failure_on("cuda") is None
        name = "cuda" if has_gpu else "cpu"
    if reason := _failure_on(name):
        raise CorneredError(f"cannot train on the device {short_repr(name)}: {reason}")
    return torch.device(name)


def _failure_on(name: str) -> str | None:
    try:
        ones = torch.ones(2, 2, device=name)
        (ones @ ones).relu().cpu()
    except Exception as error:  # each backend fails in its own way
        return str(error).partition("\n")[0].partition(". ")[0] or type(error).__name__
    return None


@contextlib.contextmanager
def torch_threads(threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def thread_pool(count: int) -> ThreadPoolExecutor:
    # PyTorch's count is for each thread. A second OpenMP team would slow the whole process.
    return ThreadPoolExecutor(count, "cornered-training", torch.set_num_threads, (1,))


class Threads:
    """The caller's own thread is one of them."""

    def __init__(self, count: int) -> None:
        self.count, self._others = count, thread_pool(count - 1) if count > 1 else None

    def run(self, jobs: Iterable[Callable[[], T]]) -> list[T]:
        own, *others = jobs
        if self._others is None:
            return [job() for job in (own, *others)]
        futures = [self._others.submit(job) for job in others]
        return [own(), *map(result_of, futures)]

    def close(self) -> None:
        if self._others:
            self._others.shutdown()
