"""What Windows has in place of process groups, and of pipes that can be polled."""

import contextlib
import os
import select
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

import psutil

POLLIN, POLLOUT = 1, 4  # as `select` has them elsewhere

_CREATE_SUSPENDED = 0x4
_CHUNK = 1 << 16


class Job(subprocess.Popen[bytes]):
    """A process that hears no Ctrl-C. All that it starts dies when it is killed, or when we are.

    It inherits only the `handles`. Our ends of its pipes are sockets, for `Poll`.
    """

    _job: Any

    def __init__(self, words: Sequence[str], handles: Sequence[int] = (), **options: Any) -> None:
        if sys.platform != "win32":
            raise NotImplementedError
        import win32job

        self._job = win32job.CreateJobObject(None, "")
        kind = win32job.JobObjectExtendedLimitInformation
        limits = win32job.QueryInformationJobObject(self._job, kind)
        limits["BasicLimitInformation"]["LimitFlags"] = win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
        win32job.SetInformationJobObject(self._job, kind, limits)
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        super().__init__(
            words,
            startupinfo=subprocess.STARTUPINFO(lpAttributeList={"handle_list": list(handles)}),
            # Until it is in the job, it must start nothing.
            creationflags=subprocess.CREATE_NEW_PROCESS_GROUP | _CREATE_SUSPENDED,
            **options,
        )
        win32job.AssignProcessToJobObject(self._job, self._handle)
        psutil.Process(self.pid).resume()
        self.stdin, self.stdout, self.stderr = (
            pipe and _as_socket(pipe) for pipe in (self.stdin, self.stdout, self.stderr)
        )

    def kill(self) -> None:
        if sys.platform == "win32":
            import win32job

            win32job.TerminateJobObject(self._job, 1)


def _as_socket(pipe: Any) -> Any:
    """A thread copies between the two. Writing to the socket never blocks."""
    ours, theirs = socket.socketpair()
    for end in ours, theirs:
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    theirs.setblocking(True)

    def copy(read: Callable[[int], bytes], write: Callable[[bytes], object]) -> None:
        with contextlib.suppress(OSError), theirs, pipe:
            while chunk := read(_CHUNK):
                write(chunk)

    ways = (theirs.recv, pipe.write) if pipe.writable() else (pipe.read, theirs.sendall)
    with ours:  # which stays open until its file is closed
        ours.setblocking(pipe.readable())
        threading.Thread(target=copy, args=ways, daemon=True).start()
        return ours.makefile("rwb", buffering=0)


class Poll:
    """`select.poll` for sockets."""

    def __init__(self) -> None:
        self._events: dict[int, int] = {}
        self.register, self.unregister = self._events.__setitem__, self._events.__delitem__

    def poll(self, ms: int) -> list[tuple[int, int]]:
        if not self._events:
            return []
        reading = [file for file, event in self._events.items() if event == POLLIN]
        writing = [file for file, event in self._events.items() if event == POLLOUT]
        readable, writable, _ = select.select(reading, writing, [], ms / 1000)
        return [(file, self._events[file]) for file in readable + writable]
