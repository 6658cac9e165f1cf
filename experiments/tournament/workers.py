"""Worker processes, each with a referee of its own, that talk to the parent through pipes.

They are fresh interpreters that never import the user's script, so it needs no `__main__` guard.
A worker exits when its pipe closes, as it does however the parent dies.
"""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, Any

import cloudpickle  # type: ignore[import-untyped]

from cornered.engine.errors import CorneredError
from cornered.experiments.tournament.referee import Outcome, Referee
from cornered.experiments.tournament.schedule import Fixture

Play = Callable[[Iterable[Fixture]], Iterator[Outcome]]

_GAMES_AHEAD = 16  # for each worker, while an earlier game is still awaited
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_ADVICE = "name it by a spec such as my_file.py::MyAgent, or use one worker"


@contextlib.contextmanager
def playing(referee: Referee, workers: int) -> Iterator[Play]:
    """Gives a function that plays fixtures, and yields their outcomes in the same order."""
    parcel = _packed(referee) if workers > 1 else None
    referee.prepare()  # compiles once here; workers then load from the disk cache
    if parcel is None:
        yield lambda fixtures: map(referee.play, fixtures)
        return
    idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()

    def play_one(fixture: Fixture) -> Outcome:
        worker = idle.get()
        try:
            worker.send(fixture)
            outcome: Outcome = worker.receive(f"in a game of {' v '.join(fixture.labels)}")
            return outcome
        finally:
            idle.put(worker)

    def play(fixtures: Iterable[Fixture]) -> Iterator[Outcome]:
        pending: deque[Future[Outcome]] = deque()
        for fixture in fixtures:
            pending.append(threads.submit(play_one, fixture))
            if len(pending) >= workers * _GAMES_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    with contextlib.ExitStack() as stack:
        # Unwound in reverse: processes are killed first, which frees the threads that await them.
        threads = ThreadPoolExecutor(workers)
        stack.callback(threads.shutdown, cancel_futures=True)
        crew = [stack.enter_context(contextlib.closing(_Worker())) for _ in range(workers)]
        for worker in crew:
            worker.send(parcel)
        for worker in crew:
            worker.receive("while it loaded the agents")
            idle.put(worker)
        yield play


def _packed(referee: Referee) -> bytes:
    # A worker cannot import the module that `make_agent` made from a file, so it travels whole.
    for name, module in list(sys.modules.items()):
        if name.startswith("cornered_agent_"):
            cloudpickle.register_pickle_by_value(module)
    try:
        parcel: bytes = cloudpickle.dumps(referee)
    except Exception as error:
        raise CorneredError(f"cannot send an agent to the workers ({error}); {_ADVICE}") from error
    return parcel


class _Worker:
    def __init__(self) -> None:
        # In a group of its own, it does not see the terminal's Ctrl-C: the parent stops it.
        self._process: Any = subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

    def send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # if it has died, `receive` says so
            _send(self._process.stdin, message)

    def receive(self, when: str) -> Any:
        try:
            reply = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            self._process.kill()
            status = self._process.wait()
            raise CorneredError(f"a worker process died {when} (exit status {status})") from None
        if isinstance(reply, CorneredError):
            raise reply
        return reply

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for pipe in (self._process.stdin, self._process.stdout):
            with contextlib.suppress(OSError):
                pipe.close()


def serve() -> None:
    """A worker's life: load the referee, then play each fixture that arrives."""
    requests, replies = _take_pipes()
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    try:
        referee = _unpacked(inbox.get())
        referee.prepare()
        _send(replies, "ready")
        while True:
            _send(replies, referee.play(inbox.get()))
    except CorneredError as error:
        _send(replies, error)
    except BrokenPipeError:
        pass  # the parent has gone
    os._exit(1)


def _take_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """Move the pipes out of the way of agents that print or read."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return requests, replies


def _listen(requests: IO[bytes], inbox: "queue.SimpleQueue[Any]") -> None:
    """Runs beside the game, so that even a worker whose agent hangs dies with its parent."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        os._exit(0)


def _unpacked(parcel: bytes) -> Referee:
    try:
        referee: Referee = pickle.loads(parcel)
    except Exception as error:
        raise CorneredError(f"a worker cannot load an agent ({error}); {_ADVICE}") from error
    return referee


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()
