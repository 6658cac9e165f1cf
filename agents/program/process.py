"""A program's process, and the exchange of lines with it. No call waits longer than it is told."""

import contextlib
import math
import os
import re
import select
import signal
import subprocess
import sys
import weakref
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from time import monotonic
from typing import Any

from cornered.agents.program.windows import POLLIN, POLLOUT, Job, Poll
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.util.printing import as_log

MOST_OUTPUT = 1_000_000  # bytes for one answer, on standard output and standard error together

_LAST_LINES, _LAST_LINE_LENGTH = 20, 200
_CHUNK = 1 << 16
_POLL_SECONDS = 0.1  # between looks at the process, whose children may keep its pipes open
_SECONDS_TO_QUIT = 1.0
_SECONDS_TO_DIE = 0.1
# Its input ends when we do, even by `kill -9`. It then kills the process group that it was given.
_WATCHDOG = "/bin/sh", "-c", "read _; kill -9 -$0"
_LOG_LINE = re.compile(r"info|(debug|warning|error|critical):")  # the others are `logging`'s
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")  # a progress bar erases itself with these


class ProgramError(CorneredError):
    """The process hung, ended, printed too much or answered nonsense, and has been stopped."""

    def __init__(self, reason: str, last_lines: str = "") -> None:
        super().__init__(f"{reason}; its last lines:\n{last_lines}" if last_lines else reason)
        self.reason, self.last_lines = reason, last_lines


class _Session(subprocess.Popen[bytes]):
    """A process that hears no Ctrl-C, and is killed with all that it has started."""

    def __init__(self, words: Sequence[str], files: Sequence[int] = (), **options: Any) -> None:
        super().__init__(words, pass_fds=files, start_new_session=True, **options)

    def kill(self) -> None:
        with contextlib.suppress(OSError):  # the group may be empty
            os.killpg(self.pid, signal.SIGKILL)


Group = Job if sys.platform == "win32" else _Session


class Process:
    def __init__(
        self, words: Sequence[str], variables: Mapping[str, str], log: Callable[[str], None]
    ) -> None:
        self._child, *watchdog = _start(words, os.environ | dict(variables))
        self.pid: int = self._child.pid
        self.log, self._owner = log, os.getpid()
        self._kill = weakref.finalize(self, _kill, self._owner, self._child, *watchdog)
        self._input, self._output = self._child.stdin.fileno(), self._child.stdout.fileno()
        self._pipes = {pipe.fileno(): pipe for pipe in (self._child.stdout, self._child.stderr)}
        self._unfinished = dict.fromkeys(self._pipes, b"")
        self._poll = getattr(select, "poll", Poll)()
        for pipe in self._unfinished:
            self._poll.register(pipe, POLLIN)
        self._answers: deque[str] = deque()
        self._printed, self._is_ready = 0, False
        self.last_lines: deque[str] = deque(maxlen=_LAST_LINES)

    @property
    def is_running(self) -> bool:
        """As far as we know. A forked copy of ours has no claim to it."""
        return self._kill.alive and self._owner == os.getpid()

    def ask(self, lines: str, seconds: float) -> str:
        """Send the lines, and return the answer: at first `ready`, and later any but a log line."""
        deadline = monotonic() + seconds
        self.tell(lines, seconds)
        while not self._answers:
            if not self._wait(deadline):
                raise self.failure(f"did not answer in {seconds:.3g} s (is its output flushed?)")
        return self._answers.popleft()

    def tell(self, lines: str, seconds: float) -> None:
        deadline, unsent = monotonic() + seconds, memoryview(lines.encode())
        self._printed = 0
        if self._is_ready:  # an early `ready` is no fault
            self._read(0)
        self._log_unfinished()
        if self._answers:
            raise self.failure(f"printed {short_repr(self._answers[0])} without being asked")
        while unsent := unsent[self._write(unsent) :]:
            self._poll.register(self._input, POLLOUT)
            if not self._wait(deadline):
                raise self.failure(f"did not read its input for {seconds:.3g} s")
            self._poll.unregister(self._input)

    def failure(self, what: str) -> ProgramError:
        """Kill it, and say why."""
        self._kill()
        self._log_unfinished()
        return ProgramError(f"the program {what}", "\n".join(self.last_lines))

    def end(self, last_lines: str, closes_input: bool = True) -> bool:
        """Send these lines. Says whether it then ended by itself."""
        if not self.is_running:
            return False
        try:
            self.tell(last_lines, _SECONDS_TO_QUIT)
            if closes_input:
                self._child.stdin.close()
            return self._drain(_SECONDS_TO_QUIT)
        except ProgramError:
            return False
        finally:
            self._kill()

    def kill(self) -> None:
        self._kill()

    def _write(self, content: memoryview) -> int:
        try:
            return self._child.stdin.write(content) or 0
        except ConnectionError:
            raise self._death() from None

    def _wait(self, deadline: float) -> bool:
        """Wait a little for it to print or read. False if the time is up."""
        if self._output not in self._unfinished:
            raise self._death()
        if (left := deadline - monotonic()) <= 0:
            return False
        if not self._read(min(left, _POLL_SECONDS)) and self._child.poll() is not None:
            self._read(0)  # it may have answered just before it ended
            if not self._answers:
                raise self._death()
        return True

    def _read(self, seconds: float) -> bool:
        """Take what it has printed, as soon as there is anything. Says whether there was."""
        events = self._poll.poll(math.ceil(1000 * seconds))
        for pipe, _ in events:
            if pipe == self._input:
                continue
            chunk = self._pipes[pipe].read(_CHUNK)
            self._printed += len(chunk)
            if self._printed > MOST_OUTPUT:
                raise self.failure(f"printed over {MOST_OUTPUT:,} bytes without an answer")
            if chunk:
                text = self._unfinished[pipe] + chunk
                lines, _, self._unfinished[pipe] = text.rpartition(b"\n")
            else:
                lines = self._unfinished.pop(pipe)
                self._poll.unregister(pipe)
            self._take(lines, is_output=pipe == self._output)
        return bool(events)

    def _take(self, content: bytes, is_output: bool) -> None:
        text = _TERMINAL_CODES.sub("", content.decode("utf-8-sig", "backslashreplace"))
        for line in text.split("\n"):
            # A carriage return redraws a line, as a progress bar does.
            parts = line.rstrip("\r").split("\r")
            for part in filter(str.strip, parts):
                self.last_lines.append(as_log(part[:_LAST_LINE_LENGTH]))
                if is_output and self._is_answer(part.strip().lower(), is_redrawn=len(parts) > 1):
                    self._answers.append(part.strip())
                    self._is_ready = True
                else:
                    self.log(as_log(part))

    def _is_answer(self, line: str, is_redrawn: bool) -> bool:
        if not self._is_ready:
            return line == "ready"
        return line.split()[0] == "action" or not (is_redrawn or _LOG_LINE.match(line))

    def _log_unfinished(self) -> None:
        """Such as a row of dots, which would otherwise grow from one question to the next."""
        for pipe, rest in self._unfinished.items():
            if rest:
                self._unfinished[pipe] = b""
                self._take(rest, is_output=False)

    def _drain(self, seconds: float) -> bool:
        """Read until it ends. Says whether it did in time."""
        deadline = monotonic() + seconds
        while self._unfinished and (left := deadline - monotonic()) > 0:
            if not self._read(min(left, _POLL_SECONDS)) and self._child.poll() is not None:
                break
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(max(deadline - monotonic(), 0))
        return self._child.returncode is not None

    def _death(self) -> ProgramError:
        if not self._drain(_SECONDS_TO_DIE):
            return self.failure("closed its input or output")
        status = self._child.returncode
        if -status in signal.Signals.__members__.values():
            return self.failure(f"was killed by {signal.Signals(-status).name}")
        return self.failure(f"ended with exit status {status}")


def _start(words: Sequence[str], environment: Mapping[str, str]) -> list[Any]:
    """The program, and any watchdog."""
    started: list[Any] = []

    def start(command: Sequence[str], stdin: int, output: int) -> None:
        streams: dict[str, Any] = {"stdin": stdin, "stdout": output, "stderr": output}
        started.append(Group(command, bufsize=0, env=environment, **streams))

    try:
        start(words, subprocess.PIPE, subprocess.PIPE)
        if sys.platform != "win32":
            os.set_blocking(started[0].stdin.fileno(), False)
            watchdog = [*_WATCHDOG, str(started[0].pid)]
            start(watchdog, _watchdog_input(os.getpid()), subprocess.DEVNULL)
    except OSError as error:
        _kill(os.getpid(), *started)
        raise ProgramError(f"cannot start {short_repr(words[0])}: {error.strerror}") from None
    return started


@cache
def _watchdog_input(owner: int) -> int:
    """One pipe for all the watchdogs of a process. A fork must not keep it open."""
    reading, writing = os.pipe()
    os.register_at_fork(after_in_child=os.fdopen(writing, "wb", buffering=0).close)
    return reading


def _kill(owner: int, *processes: Any) -> None:
    if os.getpid() == owner:
        for process in processes:
            with process:
                process.kill()
