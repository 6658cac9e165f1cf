"""For a process that runs agents, and takes its orders through its standard input."""

import contextlib
import ctypes
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import IO, Any

_PR_SET_PDEATHSIG = 1


def command_for(function: Callable[[str], None], argument: object) -> list[str]:
    """Calls the function in a fresh interpreter, which never imports the user's script."""
    module, name = function.__module__, function.__name__
    # Collecting garbage would add a fifth to the imports.
    imports = f"gc.disable(); import {module} as m; gc.freeze(); gc.enable()"
    code = f"import gc, sys; sys.path[:] = sys.argv[2:]; {imports}; m.{name}(sys.argv[1])"
    return [sys.executable, "-c", code, str(argument), *map(str, sys.path)]


def kill_group(process: "subprocess.Popen[bytes]") -> None:
    """End a process that leads a session, and any process that its agents started."""
    with contextlib.suppress(OSError, AttributeError):  # Windows has no process groups
        os.killpg(process.pid, signal.SIGKILL)
    process.kill()


def private_pipes() -> tuple[int, int]:
    """Standard input and output, moved out of the way of agents that read or print."""
    pipes = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return pipes


def connect_to_parent() -> tuple["queue.SimpleQueue[Any]", IO[bytes]]:
    """The orders, and the pipe for replies. This process then ends when its parent does."""
    if sys.platform == "linux":  # `_listen` cannot run while compiled code holds the GIL
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    requests, replies = private_pipes()
    orders: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(os.fdopen(requests, "rb"), orders), daemon=True).start()
    return orders, os.fdopen(replies, "wb")


def send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _listen(requests: IO[bytes], orders: "queue.SimpleQueue[Any]") -> None:
    """Runs beside the game, so that even a process whose agent hangs dies with its parent."""
    try:
        while True:
            orders.put(pickle.load(requests))
    finally:
        os._exit(0)
