"""What agents print, on its way from a worker to the run's log."""

import contextlib
import io
import os
from collections import Counter
from collections.abc import Callable
from typing import Any

from cornered.engine.util.printing import as_log
from cornered.experiments.tournament.match.clock import Clock

MOST_PRINTED = 1_000_000  # characters for each agent

Log = Callable[[str], None]


class LabelledOutput(io.RawIOBase):
    """Standard error, with the label of the running agent at the start of each line."""

    name = "<agents' log>"

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._open_line: str | None = None  # whose line is unfinished
        self._printed: Counter[str] = Counter()

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 2

    def close(self) -> None:
        """The other agents still need it."""

    def write(self, content: Any) -> int:
        label, text = self._clock.label, bytes(content)
        size, room = len(text), MOST_PRINTED - self._printed[label]
        if size and room > 0:
            self._printed[label] += size
            text = text if size < room else text[:room] + b"\n(the rest is left out)\n"
            sign = f"[{label}] ".encode()
            start = b"" if self._open_line == label else b"\n" * bool(self._open_line) + sign
            self._open_line = None if text.endswith(b"\n") else label
            with contextlib.suppress(OSError):  # a full disk is no fault of the agent's
                os.write(2, start + text[:-1].replace(b"\n", b"\n" + sign) + text[-1:])
        return size


class BufferedLog:
    """What the agents print, which is held back until there is a place for it."""

    def __init__(self) -> None:
        self._held: list[str] = []
        self._log: Log = self._held.append

    def add(self, text: str) -> None:
        self._log(as_log(text))

    def send_to(self, log: Log) -> None:
        self._log = log
        for text in self._held:
            log(text)
