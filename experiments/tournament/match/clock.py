"""The clock of a game: whose code is running, until when it may, and what has been played.

It lies in memory that a supervisor can share, and so still read once the process has hung or died.
"""

import math
import mmap
from time import monotonic, perf_counter
from typing import Any

_SEAT, _DEADLINE, _IS_BANK, _PLAYED = range(4)  # floats, followed by 16-bit actions
_HEAD = 4 * 8
_MOST_ACTIONS = 1 << 18
_NOBODY = -1

SIZE = _HEAD + 2 * _MOST_ACTIONS


class Clock:
    def __init__(self, memory: mmap.mmap | bytearray) -> None:
        self._head: Any = memoryview(memory)[:_HEAD].cast("d")
        self._actions = memoryview(memory)[_HEAD:].cast("H")
        self._started = self._paused = self._left = 0.0
        self.label = ""  # of the agent whose code ran last

    def clear(self) -> None:
        self._head[_SEAT], self._head[_DEADLINE], self._head[_PLAYED] = _NOBODY, math.inf, 0

    def start(self, label: str, seat: int, seconds: float, is_bank: bool = False) -> None:
        self.label, self._head[_IS_BANK] = label, is_bank
        self._head[_SEAT], self._head[_DEADLINE] = seat, monotonic() + seconds
        self._started = perf_counter()

    def stop(self) -> float:
        """The seconds since the start, pauses aside."""
        seconds = perf_counter() - self._started
        self._head[_SEAT], self._head[_DEADLINE] = _NOBODY, math.inf
        return seconds

    def pause(self, longest: float) -> None:
        self._paused = perf_counter()
        self._left = self._head[_DEADLINE] - monotonic()
        self._head[_DEADLINE] += longest

    def resume(self) -> None:
        self._started += perf_counter() - max(self._paused, self._started)
        if self.seat is not None:
            self._head[_DEADLINE] = monotonic() + self._left

    def note(self, action: int) -> None:
        if (played := int(self._head[_PLAYED])) < _MOST_ACTIONS:
            self._actions[played] = action
            self._head[_PLAYED] = played + 1

    @property
    def seat(self) -> int | None:
        """That of the agent whose code is running."""
        return None if (seat := int(self._head[_SEAT])) == _NOBODY else seat

    @property
    def is_bank(self) -> bool:
        """Whether the deadline is the end of the seat's bank, and not the turn limit."""
        return bool(self._head[_IS_BANK])

    @property
    def overdue(self) -> float:
        """Seconds past the deadline."""
        return monotonic() - float(self._head[_DEADLINE])

    @property
    def actions(self) -> list[int]:
        """The agents' actions in this game."""
        return self._actions[: int(self._head[_PLAYED])].tolist()
