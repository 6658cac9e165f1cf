"""How long a search may run, and running it in slices until then.

Compiled code sees neither the clock nor Ctrl-C, so every search can stop and carry on. Where the
slices are cut changes nothing, and so a simulation or node limit is repeatable anywhere.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import NamedTuple

import numpy as np

from cornered.engine.jit.record import Array
from cornered.engine.util.checks import check_float, check_int
from cornered.engine.util.errors import CorneredError
from cornered.engine.view import View

MOST_WORK = 2 * 10**9  # visit counts are 32 bits
LONGEST_MS = 24 * 3600 * 1000
MOST_MB = 1 << 16
UNLIMITED = 1 << 62

# Of a game on the clock.
_USUAL_TURNS = {"brainy": 40, "bright": 64, "trapmove": 80}  # of all seats, in strong play
_LEAST_TURNS_LEFT = 10  # of one seat
_RESERVE = 0.15  # seconds of the bank, since the system may pause any process
_TURNS_IN_RESERVE = 50
# An action's time, as a multiple of the planned one, if it follows how settled the root is.
_LEAST_STRETCH, _STRETCH_BY_DOUBT, _MOST_STRETCH = 0.3, 2.5, 2.2

_LONGEST_SLICE = 0.05
_MOST_BYTES_A_SECOND = 3e9  # above the fastest that a tree grows


def checked_count(name: str, count: int | None) -> int | None:
    return None if count is None else check_int(name, count, 1, MOST_WORK)


def checked_bytes(mb: float) -> int:
    return int(check_float("mb", mb, 1, MOST_MB) * 2**20)


def bytes_a_thread(size: int, threads: int) -> int:
    """A thread's share of the memory, which is never less than the least `mb`."""
    return max(size // threads, 2**20)


@contextmanager
def allocating() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise CorneredError("there is not enough memory: choose a smaller mb") from None


def checked_seconds(ms: float) -> float:
    return check_float("ms", ms, 1, LONGEST_MS) / 1000


def seconds_for_turn(view: View, bank: float) -> float:
    """The increment, and an equal share of the bank for each turn that is likely to remain."""
    game = view.game
    usual = _USUAL_TURNS.get(game.name, _LEAST_TURNS_LEFT)
    turns_left = max((usual - view.turn) / game.num_players, _LEAST_TURNS_LEFT)
    planned = view.increment() + (bank - _RESERVE) / turns_left
    return max(min(planned, bank - _RESERVE), bank / _TURNS_IN_RESERVE)


class TimePlan(NamedTuple):
    """For one action on a bank, which can lend time and take it back."""

    started: float
    seconds: float

    def longest(self, view: View, actions_left: int) -> float:
        spare = ((view.time_left() or 0) - _RESERVE) / 2 / actions_left
        return max(self.seconds, min(_MOST_STRETCH * self.seconds, spare))

    def is_spent(self, visits: list[int]) -> bool:
        """By the visits of the root's children."""
        doubt = 1 - max(visits, default=0) / max(sum(visits), 1)
        stretch = _LEAST_STRETCH + _STRETCH_BY_DOUBT * doubt
        return perf_counter() - self.started > stretch * self.seconds


class TurnClock:
    """Shares out the time for a whole turn among its actions."""

    # Seconds set aside for each action's work outside the search.
    _OVERHEAD = 40e-6

    def __init__(self, seconds: float) -> None:
        self._seconds = self._left = seconds

    def touch(self, memory: Array) -> None:
        """Fault in as much of a zeroed array as a turn can fill, or the first turns pay for it."""
        memory.view(np.uint8)[: int(self._seconds * _MOST_BYTES_A_SECOND)] = 0

    def start_turn(self) -> None:
        self._left = self._seconds

    def allowance(self, actions_left: int, eagerness: float = 1) -> float:
        """Seconds for the next action, which gets `eagerness` times as long as each later one."""
        share = eagerness / (eagerness + actions_left - 1)
        return (self._left - self._OVERHEAD * actions_left) * share

    def charge(self, seconds: float) -> None:
        self._left -= seconds


def run_in_slices(
    work: Callable[[int], bool], count: int | None, deadline: float | None, size: int = 2
) -> None:
    """Call `work(steps)` until it says that it is finished, or the count or the time runs out.

    The first slice has `size` steps, and runs even if no time is left.
    """
    left = UNLIMITED if count is None else count
    before = perf_counter()
    while left:
        size = min(size, left)
        if work(size):
            return
        left -= size
        now = perf_counter()
        # Aiming at an eighth of the time left allows for a slice far slower than the last.
        aim = _LONGEST_SLICE if deadline is None else min(_LONGEST_SLICE, (deadline - now) / 8)
        size = min(int(size * aim / max(now - before, 1e-7)), 8 * size)
        if size < 1 and deadline is not None and aim < _LONGEST_SLICE:
            return
        size, before = max(size, 1), now
