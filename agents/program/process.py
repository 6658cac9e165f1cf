"""A program's process, and the exchange of lines with it. No call waits longer than it is told."""

import contextlib
import math
import os
import select
import signal
import subprocess
import sys
import weakref
from collections import deque
from collections.abc import Mapping, Sequence
from time import monotonic
from typing import Any

from cornered.engine.players.process_agent import ProgramError
from cornered.engine.util.errors import CorneredError, shown
from cornered.engine.util.printing import as_log

MOST_OUTPUT = 1_000_000  # bytes for one answer, on standard output and standard error together
MOST_RUNNING = 200

_LAST_LINES, _LAST_LINE_LENGTH = 20, 200
_CHUNK = 1 << 16
_POLL_SECONDS = 0.1  # between looks at the process, whose children may keep its pipes open
_SECONDS_TO_QUIT = 1.0
_SECONDS_TO_DIE = 0.1
# Its input ends when we do, even by `kill -9`. It then kills the process group that it was sent.
_WATCHDOG = "/bin/sh", "-c", "read group && { read _; kill -9 -$group; }"

_running: "weakref.WeakSet[Process]" = weakref.WeakSet()


class Process:
    def __init__(self, words: Sequence[str], variables: Mapping[str, str]) -> None:
        if sum(each.is_running for each in _running) >= MOST_RUNNING:
            raise CorneredError(f"one process may run at most {MOST_RUNNING} programs at once")
        self._child, watchdog = _start(words, variables)
        self._owner = os.getpid()
        self._kill = weakref.finalize(self, _kill, self._child, watchdog, self._owner)
        _running.add(self)
        self._input, self._output = self._child.stdin.fileno(), self._child.stdout.fileno()
        self._unfinished = dict.fromkeys([self._output, self._child.stderr.fileno()], b"")
        self._poll = select.poll()
        for pipe in self._unfinished:
            self._poll.register(pipe, select.POLLIN)
        os.set_blocking(self._input, False)
        self._answers: deque[str] = deque()
        self._printed, self._has_been_told = 0, False
        self.last_lines: deque[str] = deque(maxlen=_LAST_LINES)

    @property
    def is_running(self) -> bool:
        """As far as we know. A forked copy of ours has no claim to it."""
        return self._kill.alive and self._owner == os.getpid()

    def ask(self, lines: str, seconds: float) -> str:
        """Send the lines, and return the next line that is neither blank nor `info`."""
        deadline = monotonic() + seconds
        self.tell(lines, seconds)
        while not self._answers:
            self._wait(deadline, f"did not answer in {seconds:.3g} s (is its output flushed?)")
        return self._answers.popleft()

    def tell(self, lines: str, seconds: float) -> None:
        deadline, unsent = monotonic() + seconds, memoryview(lines.encode())
        self._printed = sum(map(len, self._unfinished.values()))
        if self._has_been_told:  # an early `ready` is no fault
            self._read(0)
        self._has_been_told = True
        if self._answers:
            raise self.failure(f"printed {shown(self._answers[0])} without being asked")
        while unsent := unsent[self._write(unsent) :]:
            self._poll.register(self._input, select.POLLOUT)
            self._wait(deadline, f"did not read its input for {seconds:.3g} s")
            self._poll.unregister(self._input)

    def failure(self, what: str) -> ProgramError:
        """Kill it, and say why."""
        for rest in filter(None, self._unfinished.values()):
            self._take(rest, is_output=False)
        self._kill()
        return ProgramError(f"the program {what}", as_log("\n".join(self.last_lines)))

    def end(self, last_lines: str | None) -> bool:
        """Send these lines, or with None end its input. Says whether it then ended by itself."""
        if not self.is_running:
            return False
        with contextlib.suppress(ProgramError, subprocess.TimeoutExpired):
            if last_lines is None:
                self._child.stdin.close()
            else:
                self.tell(last_lines, _SECONDS_TO_QUIT)
            self._drain(_SECONDS_TO_QUIT)
        has_ended = self._kill.alive and self._child.poll() is not None
        self._kill()
        return has_ended

    def kill(self) -> None:
        self._kill()

    def _write(self, content: memoryview) -> int:
        try:
            return os.write(self._input, content)
        except BlockingIOError:
            return 0
        except BrokenPipeError:
            raise self._death() from None

    def _wait(self, deadline: float, lateness: str) -> None:
        if self._output not in self._unfinished:
            raise self._death()
        if (left := deadline - monotonic()) <= 0:
            raise self.failure(lateness)
        if not self._read(min(left, _POLL_SECONDS)) and self._child.poll() is not None:
            self._read(0)  # it may have answered just before it ended
            if not self._answers:
                raise self._death()

    def _read(self, seconds: float) -> bool:
        """Take what it has printed, as soon as there is anything. Says whether there was."""
        events = self._poll.poll(math.ceil(1000 * seconds))
        for pipe, _ in events:
            if pipe == self._input:
                continue
            chunk = os.read(pipe, _CHUNK)
            self._printed += len(chunk)
            if self._printed > MOST_OUTPUT:
                raise self.failure(f"printed over {MOST_OUTPUT:,} bytes without an answer")
            if chunk:
                lines, _, self._unfinished[pipe] = (self._unfinished[pipe] + chunk).rpartition(
                    b"\n"
                )
            else:
                lines = self._unfinished.pop(pipe)
                self._poll.unregister(pipe)
            self._take(lines, is_output=pipe == self._output)
        return bool(events)

    def _take(self, content: bytes, is_output: bool) -> None:
        logged = []
        for line in content.decode("utf-8-sig", "backslashreplace").splitlines():
            if words := line.split(maxsplit=1):
                self.last_lines.append(line[:_LAST_LINE_LENGTH])
                if is_output and words[0].lower() != "info":
                    self._answers.append(line.strip())
                else:
                    logged.append(line)
        if logged:
            print(as_log("\n".join(logged)), file=sys.stderr)

    def _drain(self, seconds: float) -> None:
        """Read until it ends, or raise `TimeoutExpired`."""
        deadline = monotonic() + seconds
        while self._unfinished and (left := deadline - monotonic()) > 0:
            if not self._read(min(left, _POLL_SECONDS)) and self._child.poll() is not None:
                break
        self._child.wait(max(deadline - monotonic(), 0))

    def _death(self) -> ProgramError:
        try:
            self._drain(_SECONDS_TO_DIE)
        except subprocess.TimeoutExpired:
            return self.failure("closed its input or output")
        status = self._child.returncode
        if -status in signal.Signals.__members__.values():
            return self.failure(f"was killed by {signal.Signals(-status).name}")
        return self.failure(f"ended with exit status {status}")


def _start(words: Sequence[str], variables: Mapping[str, str]) -> tuple[Any, Any]:
    """The program and its watchdog. In sessions of their own, they hear no Ctrl-C."""
    pipe, null = subprocess.PIPE, subprocess.DEVNULL
    common: dict[str, Any] = {"stdin": pipe, "bufsize": 0, "start_new_session": True}
    watchdog = subprocess.Popen(_WATCHDOG, stdout=null, stderr=null, **common)
    try:
        environment = os.environ | dict(variables)
        child = subprocess.Popen(words, stdout=pipe, stderr=pipe, env=environment, **common)
    except OSError as error:
        watchdog.communicate()
        raise ProgramError(f"cannot start {shown(words[0])}: {error.strerror}") from None
    assert watchdog.stdin is not None
    watchdog.stdin.write(b"%d\n" % child.pid)
    return child, watchdog


def _kill(child: Any, watchdog: Any, owner: int) -> None:
    if os.getpid() != owner:
        return
    with contextlib.suppress(OSError):  # the group may be empty
        os.killpg(child.pid, signal.SIGKILL)
    with child, watchdog:  # which close their pipes, and wait
        watchdog.kill()
