"""A worker process: it has a referee of its own, and takes orders through a pipe.

It is a fresh interpreter that never imports the user's script, which so needs no `__main__` guard.
It exits when its pipe closes, as that does however the parent dies.
"""

import faulthandler
import io
import math
import mmap
import os
import pickle
import shutil
import signal
import sys
from pathlib import Path

from numba.core import event

from cornered.engine.players import spawned
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.pipes import connect_to_parent, send
from cornered.experiments.tournament.entrants.files import below
from cornered.experiments.tournament.match.clock import Clock
from cornered.experiments.tournament.match.referee import Referee
from cornered.experiments.tournament.workers.logs import LabelledOutput

CLOCK, PRINTS, STACK = "clock", "prints", "stack"  # the files that it shares with its supervisor
SHOW_STACK = getattr(signal, "SIGUSR1", None)
ADVICE = "name it by a spec such as my_file.py::MyAgent, or use one worker"


def serve(folder: str) -> None:
    """Take the run's settings, then load each label and play each list of fixtures that arrives."""
    clock = _open_shared_files(Path(folder))
    inbox, replies = connect_to_parent()
    sys.stdout = sys.stderr = io.TextIOWrapper(
        LabelledOutput(clock), "utf-8", "backslashreplace", write_through=True
    )
    sys.argv[:] = [""]
    sys.modules["__main__"].__spec__ = spawned.__spec__  # which `multiprocessing` runs in children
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


def _open_shared_files(folder: Path) -> Clock:
    with (folder / CLOCK).open("r+b") as file:
        clock = Clock(mmap.mmap(file.fileno(), 0))
    stack = os.open(folder / STACK, os.O_WRONLY | os.O_APPEND)
    # Both sides have the files open. Without their names, not even `kill -9` leaves litter.
    shutil.rmtree(folder, ignore_errors=True)
    faulthandler.enable(stack, all_threads=False)
    if SHOW_STACK is not None:
        faulthandler.register(SHOW_STACK, stack, all_threads=False)
    return clock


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
