"""A worker process: it has a referee of its own, and takes orders through a pipe.

It is a fresh interpreter that never imports the user's script, which so needs no `__main__` guard.
It exits when its pipe closes, as that does however the parent dies.
"""

import ctypes
import faulthandler
import io
import math
import mmap
import os
import pickle
import queue
import shutil
import signal
import sys
import threading
from pathlib import Path
from typing import IO, Any

from numba.core import event

from cornered.engine.players import spawned
from cornered.engine.util.errors import CorneredError
from cornered.experiments.tournament.entrants.files import below
from cornered.experiments.tournament.match.clock import Clock
from cornered.experiments.tournament.match.referee import Referee
from cornered.experiments.tournament.workers.logs import LabelledOutput

CLOCK, PRINTS, STACK = "clock", "prints", "stack"  # the files that it shares with its supervisor
SHOW_STACK = getattr(signal, "SIGUSR1", None)
ADVICE = "name it by a spec such as my_file.py::MyAgent, or use one worker"

_PR_SET_PDEATHSIG = 1


def serve(folder: str) -> None:
    """Take the run's settings, then load each label and play each list of fixtures that arrives."""
    clock, requests, replies = _open_channels(Path(folder))
    sys.argv[:] = [""]
    sys.modules["__main__"].__spec__ = spawned.__spec__  # which `multiprocessing` runs in children
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    try:
        referee = _referee(clock, *inbox.get())
        send(replies, None)
        while True:
            order = inbox.get()
            if order is None:
                referee.close()
                send(replies, None)
            elif isinstance(order, str):
                send(replies, referee.load(order))
            else:
                for fixture in order:
                    send(replies, referee.play(fixture))
    except CorneredError as error:
        send(replies, CorneredError(str(error)))
    except BrokenPipeError:
        pass  # the parent has gone
    os._exit(1)


def send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _open_channels(folder: Path) -> tuple[Clock, IO[bytes], IO[bytes]]:
    """Open the shared files, and move the pipes out of the way of agents that print or read."""
    with (folder / CLOCK).open("r+b") as file:
        clock = Clock(mmap.mmap(file.fileno(), 0))
    stack = os.open(folder / STACK, os.O_WRONLY | os.O_APPEND)
    # Both sides have the files open. Without their names, not even `kill -9` leaves litter.
    shutil.rmtree(folder, ignore_errors=True)
    faulthandler.enable(stack, all_threads=False)
    if SHOW_STACK is not None:
        faulthandler.register(SHOW_STACK, stack, all_threads=False)
    if sys.platform == "linux":  # `_listen` cannot run while compiled code holds the GIL
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr = io.TextIOWrapper(
        LabelledOutput(clock), "utf-8", "backslashreplace", write_through=True
    )
    return clock, requests, replies


def _listen(requests: IO[bytes], inbox: "queue.SimpleQueue[Any]") -> None:
    """Runs beside the game, so that even a worker whose agent hangs dies with its parent."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        os._exit(0)


def _referee(clock: Clock, payload: bytes, root: Path | None) -> Referee:
    try:
        config, entrants = pickle.loads(payload)
    except Exception as error:
        raise CorneredError(f"a worker cannot load an agent ({error}); {ADVICE}") from error
    if root is not None:
        entrants = {label: entrant.moved_below(root) for label, entrant in entrants.items()}
        below(root, config.working_folder).mkdir(parents=True, exist_ok=True)
        os.chdir(below(root, config.working_folder))  # so that relative paths find the copies
    referee = Referee(config, entrants, clock)
    referee.warm_up()
    event.register("numba:compiler_lock", _OffTheClock(clock, config.load_limit or math.inf))
    return referee


class _OffTheClock(event.Listener):  # type: ignore[misc]
    """Stops the clock while Numba compiles, as it may in an agent's first turn."""

    def __init__(self, clock: Clock, longest: float) -> None:
        self._clock, self._longest, self._depth = clock, longest, 0

    def on_start(self, _: object) -> None:
        self._depth += 1
        if self._depth == 1:
            self._clock.pause(self._longest)

    def on_end(self, _: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._clock.resume()
