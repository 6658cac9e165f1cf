"""Shares rows among threads, and waits for their results."""

import itertools
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")

_POLL_SECONDS = 0.1


def result_of(future: Future[T]) -> T:
    """On Windows, Ctrl-C does not interrupt a wait that has no timeout."""
    while not future.done():
        wait([future], _POLL_SECONDS)
    return future.result()


def split_rows(rows: int, threads: int) -> list[range]:
    """In nearly equal parts, of which none is empty."""
    threads = min(threads, rows)
    edges = [rows * thread // threads for thread in range(threads + 1)]
    return [range(*pair) for pair in itertools.pairwise(edges)]
