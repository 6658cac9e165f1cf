"""One worker process, as its supervisor sees it: it answers, runs out of time, or dies."""

import contextlib
import math
import mmap
import os
import pickle
import queue
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

from cornered.engine.util.errors import CorneredError
from cornered.engine.util.pipes import command_for, kill_group, send
from cornered.experiments.tournament.match.clock import SIZE, Clock
from cornered.experiments.tournament.match.errors import stack_of
from cornered.experiments.tournament.workers import worker
from cornered.experiments.tournament.workers.logs import MOST_PRINTED

_POLL_SECONDS = 0.05  # seconds between looks at the clock
_GRACE = 0.25  # in which a late agent may still return, which saves starting a new process
_MOST_UNREAD = 4 * MOST_PRINTED
_END_OF_REPLIES = object()


class WorkerLostError(Exception):
    """The process has ended: by itself with this status, or with None because it ran too long."""

    def __init__(self, status: int | None, stack: str) -> None:
        self.status, self.stack = status, stack

    @property
    def may_be_from_outside(self) -> bool:
        """Whether it looks like `kill`, or like a system that is short of memory."""
        return self.status in (-9, -signal.SIGTERM, -signal.SIGINT)

    def __str__(self) -> str:
        with contextlib.suppress(ValueError):
            return signal.Signals(-(self.status or 0)).name
        return f"exit status {self.status}"


class WorkerProcess:
    def __init__(self, hash_seed: str) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="cornered-worker-"))
        try:
            (self._folder / worker.CLOCK).write_bytes(bytes(SIZE))
        except OSError as error:
            shutil.rmtree(self._folder, ignore_errors=True)
            raise OSError(error.errno, error.strerror, str(self._folder.parent)) from None
        with (self._folder / worker.CLOCK).open("r+b") as file:
            self.clock = Clock(mmap.mmap(file.fileno(), 0))
        self.clock.clear()
        self._prints = (self._folder / worker.PRINTS).open("a+b", buffering=0)
        self._stack = (self._folder / worker.STACK).open("a+b", buffering=0)
        self._printed = b""
        # In a group of its own, it does not see the terminal's Ctrl-C: the parent stops it.
        self._process: Any = subprocess.Popen(
            command_for(worker.serve, self._folder),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._prints,
            env=os.environ | {"PYTHONHASHSEED": hash_seed},
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._is_killed = False
        self._replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def begin(self, payload: bytes, root: Path | None) -> None:
        """Hand over the run's settings, and wait until it is ready."""
        self.send((payload, root))
        self.receive()

    def send(self, order: object) -> None:
        with contextlib.suppress(OSError):  # if it has died, `receive` says so
            send(self._process.stdin, order)

    def receive(self, within: float = math.inf) -> Any:
        deadline, has_ended = time.monotonic() + within, False
        while True:
            with contextlib.suppress(queue.Empty):
                reply = self._replies.get(timeout=_POLL_SECONDS)
                if isinstance(reply, CorneredError):
                    raise reply
                if reply is not _END_OF_REPLIES:
                    return reply
                has_ended = True
            if has_ended:
                raise self._lost(is_late=False)
            # A child that it forked may keep the pipe open, so its end must be looked for too.
            has_ended = self._process.poll() is not None
            if not has_ended and (self.clock.overdue > _GRACE or time.monotonic() > deadline):
                raise self._lost(is_late=True)
            if os.fstat(self._prints.fileno()).st_size > _MOST_UNREAD:
                self._read_prints()

    def take_prints(self) -> str:
        """What it has printed since the last call."""
        self._read_prints()
        printed, self._printed = self._printed, b""
        return printed.decode(errors="replace")

    def kill(self) -> None:
        """End it, and any process that its agents started. Any thread may call this."""
        if not self._is_killed:
            self._is_killed = True
            kill_group(self._process)

    def close(self) -> None:
        self.kill()
        self._process.wait()
        for file in (self._process.stdin, self._prints, self._stack):
            with contextlib.suppress(OSError):
                file.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _listen(self) -> None:
        with contextlib.suppress(Exception), self._process.stdout as pipe:
            while True:
                self._replies.put(pickle.load(pipe))
        self._replies.put(_END_OF_REPLIES)

    def _read_prints(self) -> None:
        if self._prints.seek(0, os.SEEK_END):
            self._prints.seek(0)
            self._printed += self._prints.read(max(0, _MOST_UNREAD - len(self._printed)))
            self._prints.truncate(0)

    def _lost(self, is_late: bool) -> WorkerLostError:
        if is_late and worker.SHOW_STACK is not None:
            self._process.send_signal(worker.SHOW_STACK)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_POLL_SECONDS if is_late else _GRACE)
        self.kill()
        status = self._process.wait()
        self._stack.seek(0)
        stack = stack_of(self._stack.read().decode(errors="replace"))
        return WorkerLostError(None if is_late else status, stack)
