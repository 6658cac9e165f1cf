"""An agent in a process of its own: the referee's side, and then the process itself.

The referee sends a step and its argument, and gets an `Instance.call`'s answer back. A view travels
as its state's bytes, with only what is new in its logs.
"""

import contextlib
import faulthandler
import functools
import io
import math
import os
import pickle
import re
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from cornered.agents.host.instance import (
    GRACE,
    AgentError,
    Instance,
    LateError,
    LocalInstance,
    compilation,
    note_opened_in,
    note_safetensors_too,
    tidied,
)
from cornered.agents.host.processes import Channel, Connection, ForkServer, Spawned, die_with_parent
from cornered.engine.game import Game
from cornered.engine.internal import packed_view, unpacked_view
from cornered.engine.players.imports import is_users_file, keep_next_file
from cornered.engine.view import View

_POLL_SECONDS = 0.1
_SECONDS_TO_SHOW_STACK = 0.05
_SECONDS_BEFORE_BLAME = 1  # for a signal that may be on its way to every process of the run
_MOST_UNREAD = 2_000_000  # bytes of output
_HAS_TIMERS = hasattr(signal, "setitimer")
_SHOW_STACK = getattr(signal, "SIGUSR1", None)
# What `faulthandler` writes, which has the innermost call first, down to the first frame of ours.
_STACK = re.compile(
    r"(?m)^(Fatal Python error.*\n\n)?Stack \(most.*\n(  File (?!.*[/\\]host[/\\]).*\n)*"
)


class HostedInstance(Instance):
    """Without a fork server, its process is spawned. Compiling may take `compile_limit` seconds."""

    def __init__(
        self, game: Game, server: ForkServer | None = None, compile_limit: float = math.inf
    ) -> None:
        super().__init__()
        self._compile_limit = compile_limit
        self._view: View | None = None  # the last that it was sent in this game
        self._printed, self._is_ready = b"", False
        self._output = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._warm_up = functools.partial(_warmed, cloudpickle.dumps(game))
        self._child = (
            server.start(host, self._output.fileno(), self._warm_up)
            if server
            else Spawned(host, self._output.fileno())
        )
        self._connection = self._child.connection
        self._channel = Channel(self._connection, _POLL_SECONDS)

    @property
    def pid(self) -> int | None:
        return None if self._connection.closed else self._child.pid

    @property
    def is_alive(self) -> bool:  # type: ignore[override]
        with contextlib.suppress(OSError):  # a closed connection, or on Windows a broken one
            return not self._connection.poll()
        return False

    def call(self, step: str, argument: Any, limit: float = math.inf) -> Any:
        if self._connection.closed:
            raise AgentError("its process has ended")
        if not self._is_ready:  # starting the process is no part of any limit
            self._is_ready = True
            self._exchange((self._warm_up, Path.cwd()), math.inf)
        if type(argument) is View:
            argument, self._view = packed_view(argument, self._view), argument
        elif step == "reset":
            self._view = None
        elif step == "prepare":
            argument = None
        answer, self.seconds, opened = self._exchange((step, argument), limit)
        for path, is_written in opened.items():
            self.opened[path] = is_written or self.opened.get(path, False)
        if isinstance(answer, AgentError):
            raise answer
        return answer

    def take_output(self) -> str:
        self._read_output()
        printed, self._printed = self._printed, b""
        return printed.decode(errors="replace").replace("\r\n", "\n")

    def close(self) -> None:
        if not self._connection.closed:
            self._end()

    def _exchange(self, message: object, limit: float) -> Any:
        started = time.monotonic()
        deadline, left = started + limit + GRACE, limit
        try:
            self._channel.send(message)
            while True:
                try:
                    reply = self._channel.receive()
                except BlockingIOError:
                    self._read_output()
                    if time.monotonic() > deadline:
                        self.seconds = time.monotonic() - started
                        raise self._stopped() from None
                    continue
                if type(reply) is not bool:
                    return reply
                if reply:  # it has begun to compile
                    left, deadline = deadline - time.monotonic(), deadline + self._compile_limit
                else:
                    deadline = time.monotonic() + left
        except (EOFError, OSError, pickle.UnpicklingError):
            self.seconds = 0
            raise self._died() from None

    def _stopped(self) -> LateError:
        if _SHOW_STACK is not None:
            os.kill(self._child.pid, _SHOW_STACK)
            time.sleep(_SECONDS_TO_SHOW_STACK)
        self._end()
        return LateError("it took too long", self._take_stack())

    def _died(self) -> AgentError:
        status = self._end()
        if status in (-9, -signal.SIGTERM):
            time.sleep(_SECONDS_BEFORE_BLAME)
        names = {-each.value: each.name for each in signal.Signals}
        how = names.get(status, f"exit status {status}")
        return AgentError(f"it killed its process ({how})", self._take_stack())

    def _end(self) -> int:
        try:
            return self._child.end()
        finally:
            self._read_output()
            self._output.close()

    def _read_output(self) -> None:
        if not self._output.closed and (size := self._output.seek(0, os.SEEK_END)):
            self._output.seek(max(0, size - _MOST_UNREAD))
            self._printed = (self._printed + self._output.read(_MOST_UNREAD))[-_MOST_UNREAD:]
            self._output.truncate(self._output.seek(0))

    def _take_stack(self) -> str:
        text = self._printed.decode(errors="replace").replace("\r\n", "\n")
        if not (found := _STACK.search(text)):
            return ""
        self._printed = text[: found.start()].encode()
        return tidied(found[0])


def host(connection: Connection) -> None:
    die_with_parent()
    _set_up_process(connection)
    instance, view, is_in_call = LocalInstance(runs_users_code=True, is_alone=True), None, False
    folder: Path | None = None
    channel, opened = Channel(connection), instance.opened
    compilation.on_change = lambda is_compiling: channel.send(is_compiling) if is_in_call else None
    with contextlib.suppress(EOFError, OSError):  # the referee has gone
        warm_up, working_folder = channel.receive()
        game = warm_up()
        os.chdir(working_folder)
        channel.send(None)
        note_opened_in(opened)
        while True:
            step, argument = channel.receive()
            if step == "act" or step == "finish":
                argument = view = unpacked_view(game, argument, view)
            elif step == "reset":
                view, folder = None, folder or Path.cwd()
                os.chdir(folder)  # each game begins as the first did
            elif step == "prepare":
                argument = game
            is_in_call = True
            try:
                answer = instance.call(step, argument)
            except AgentError as error:
                answer = error
            is_in_call = False
            if _HAS_TIMERS:  # one that it left running would ring in a later call
                signal.setitimer(signal.ITIMER_REAL, 0)
            files = opened and {path: opened.pop(path) for path in list(opened)}
            channel.send((answer, instance.seconds, files))
    os._exit(0)


def _set_up_process(connection: Connection) -> None:
    def disconnect() -> None:
        """A child of the agent's would otherwise hide its death, or speak for it."""
        compilation.on_change = lambda _: None
        connection.close()

    if hasattr(os, "fork"):
        os.set_inheritable(connection.fileno(), False)
        os.register_at_fork(after_in_child=disconnect)
    sys.stdout = sys.stderr = io.TextIOWrapper(
        _Output(2, "w", closefd=False), "utf-8", "backslashreplace", write_through=True
    )
    sys.argv[:] = [""]
    faulthandler.enable(2, all_threads=False)
    if _SHOW_STACK is not None:
        faulthandler.register(_SHOW_STACK, 2, all_threads=False)
    keep_next_file()


class _Output(io.FileIO):
    def write(self, content: Any) -> int:
        with contextlib.suppress(OSError):  # a full disk is no fault of the agent's
            return super().write(content)
        return len(content)


@functools.cache
def _warmed(pickled_game: bytes) -> Game:
    """The game, with all compiled that an agent may ask of a view. A fork server does this once."""
    note_safetensors_too()
    note_opened_in(None)
    is_users_file("")  # which looks up the installed folders
    game: Game = pickle.loads(pickled_game)
    view = game.new_state(0).view(0)
    view.observation()
    state = view.sample(0)
    state.evaluate()
    state.key()
    state.playout(0)
    state.apply(state.legal_actions()[0])
    return game
