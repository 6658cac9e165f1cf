"""Child processes that talk to their parent through a connection.

None imports the user's script, which so needs no `__main__` guard. Each leads a session of its own,
so it does not hear the terminal's Ctrl-C, and all that it starts can be killed with it.
"""

import contextlib
import ctypes
import gc
import os
import pickle
import signal
import socket
import struct
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from multiprocessing import Pipe, reduction
from typing import Any

import psutil

from cornered.agents.program.process import Group
from cornered.engine.util.errors import CorneredError

Connection = Any  # of `multiprocessing.connection`, whose class depends on the system
Target = Callable[[Connection], None]  # the child's work: a function of a module

_CHUNK = 1 << 14
_PR_SET_PDEATHSIG = 1
_USUAL_HASH_SEED, _DASKS_HASH_SEED = "0", "6640"


class Channel:
    """Pickles through a connection, with one system call at each end where that can be done.

    `receive` raises `BlockingIOError` if no message has come within the `timeout`, in seconds.
    """

    def __init__(self, connection: Connection, timeout: float | None = None) -> None:
        self._connection, self._timeout = connection, timeout
        self._file, self._unread = connection.fileno(), bytearray()
        if sys.platform == "win32":
            self.send, self.receive = connection.send, self._receive_portably
        elif timeout:
            with socket.socket(fileno=os.dup(self._file)) as copy:
                microseconds = struct.pack("ll", *divmod(round(timeout * 10**6), 10**6))
                copy.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, microseconds)
                copy.setblocking(True)  # whatever the default timeout of sockets is

    def send(self, message: object) -> None:
        content = pickle.dumps(message)
        unsent: Any = len(content).to_bytes(8) + content
        while (sent := os.write(self._file, unsent)) < len(unsent):
            unsent = memoryview(unsent)[sent:]

    def receive(self) -> Any:
        unread = self._unread
        while not unread or len(unread) < (end := 8 + int.from_bytes(unread[:8])):
            if not (part := os.read(self._file, _CHUNK)):
                raise EOFError
            unread += part
        content = unread[8:end]
        del unread[:end]
        return pickle.loads(content)

    def _receive_portably(self) -> Any:
        if not self._connection.poll(self._timeout):
            raise BlockingIOError
        return self._connection.recv()


def can_fork() -> bool:
    return hasattr(os, "fork") and os.environ.get("CORNERED_START_METHOD") != "spawn"


def hash_seed() -> str:
    """The PYTHONHASHSEED of children, so that all order a set of strings alike."""
    seed = os.environ.get("PYTHONHASHSEED", "")  # which a local Dask cluster sets here too
    return _USUAL_HASH_SEED if seed in ("", _DASKS_HASH_SEED) else seed


def kill_group(pid: int) -> None:
    for kill in getattr(os, "killpg", os.kill), os.kill:  # a new fork may have no group yet
        with contextlib.suppress(OSError):
            kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))


def die_with_parent() -> None:
    if sys.platform == "linux":  # where it works even while compiled code holds the GIL
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    elif sys.platform != "win32":  # where its job ends it
        threading.Thread(target=_exit_after, args=[os.getppid()], daemon=True).start()


def _exit_after(pid: int) -> None:
    with contextlib.suppress(psutil.Error):
        psutil.Process(pid).wait()
    kill_group(os.getpid())


class Spawned:
    """A fresh interpreter. `output` is a file that takes its standard output and error."""

    def __init__(
        self, target: Target, output: int | None = None, variables: Mapping[str, str] | None = None
    ) -> None:
        self.connection, theirs = Pipe()
        code = (
            "import gc, sys; sys.path[:] = sys.argv[2:]; "
            "gc.disable(); "  # collecting garbage would add a fifth to the imports
            f"from {target.__module__} import {target.__name__} as target; "
            f"from multiprocessing.connection import {type(theirs).__name__} as Connection; "
            "gc.freeze(); gc.enable(); target(Connection(int(sys.argv[1])))"
        )
        with theirs:
            self._process = Group(
                [sys.executable, "-c", code, str(theirs.fileno()), *map(str, sys.path)],
                [theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL if output is None else output,
                stderr=output,
                env={**os.environ, "PYTHONHASHSEED": hash_seed(), **(variables or {})},
            )
        self.pid = self._process.pid

    def kill(self) -> None:
        if self._process.returncode is None:
            self._process.kill()

    def wait(self) -> int:
        self.connection.close()
        return self._process.wait()

    def end(self) -> int:
        self.kill()
        return self.wait()


class ForkServer:
    """A process that has Cornered loaded, and forks a child in milliseconds. It is never told a
    run's seed, so no child finds that in its memory. When it is closed, it kills its children."""

    def __init__(self, parents: Connection | None = None) -> None:
        """A process that is fresh itself gives the connection to its parent, and is forked."""
        self._wait: Callable[[], object]
        if parents is None:
            spawned = Spawned(serve_forks)
            self._connection, self._wait = spawned.connection, spawned.wait
        else:
            self._connection, theirs = Pipe()
            with theirs:
                pid = _fork(lambda: serve_forks(theirs), parents, self._connection)
            self._wait = lambda: os.waitpid(pid, 0)

    def start(self, target: Target, output: int, warm_up: Callable[[], object]) -> "Forked":
        ours, theirs = Pipe()
        with theirs:
            return Forked(self, ours, self.ask((target, warm_up), theirs.fileno(), output))

    def ask(self, request: object, *files: int) -> int:
        if self._connection.closed:
            return 0
        try:
            self._connection.send(request)
            for file in files:
                reduction.send_handle(self._connection, file, 0)
            return int(self._connection.recv())
        except (EOFError, ConnectionError):
            raise ProcessLostError("the process that starts the agents was killed") from None

    def close(self) -> None:
        self._connection.close()
        self._wait()


class ProcessLostError(CorneredError):
    """One of our own processes has died, which is no agent's fault."""


class Forked:
    def __init__(self, server: ForkServer, connection: Connection, pid: int) -> None:
        self._server, self.connection, self.pid = server, connection, pid

    def end(self) -> int:
        self.connection.close()
        try:
            return self._server.ask(self.pid)
        except ProcessLostError:
            kill_group(self.pid)  # for what it has started
            raise


def serve_forks(connection: Connection) -> None:
    """A request is a child to start, or the pid of one to end."""
    children: set[int] = set()
    try:
        while True:
            if isinstance(request := connection.recv(), int):
                children.remove(request)
                kill_group(request)
                connection.send(os.waitstatus_to_exitcode(os.waitpid(request, 0)[1]))
            else:
                children.add(pid := _fork_child(connection, *request))
                connection.send(pid)
    except (EOFError, ConnectionError):
        pass  # the parent has gone
    finally:
        for pid in children:
            kill_group(pid)
    for pid in children:
        os.waitpid(pid, 0)
    os._exit(0)


def _fork_child(server: Connection, target: Target, warm_up: Callable[[], object]) -> int:
    handle, output = reduction.recv_handle(server), reduction.recv_handle(server)
    warm_up()
    gc.freeze()  # or a child's collector would touch, and so copy, every page

    def run() -> None:
        os.dup2(output, 1)
        os.dup2(output, 2)
        target(type(server)(handle))

    pid = _fork(run, server)
    os.close(handle)
    os.close(output)
    return pid


def _fork(run: Callable[[], None], *others: Connection) -> int:
    if pid := os.fork():
        return pid
    try:
        os.setsid()
        for connection in others:
            connection.close()
        run()
    except BaseException:
        traceback.print_exc()
    os._exit(1)
