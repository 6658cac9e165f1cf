"""One instance of an agent, in this process. Each call is timed, and fails in only one way."""

import contextlib
import functools
import math
import os
import random
import re
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from importlib.util import source_from_cache
from time import perf_counter
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np
from numba.core import event
from numpy.random.mtrand import get_bit_generator, set_bit_generator

from cornered.agents.program.agent import Program
from cornered.agents.program.process import ProgramError
from cornered.engine.game import Game
from cornered.engine.players.agent import Adapter, Agent
from cornered.engine.players.imports import is_users_file
from cornered.engine.players.spec import is_ours
from cornered.engine.state import action_number
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.printing import as_log, one_line, without_addresses
from cornered.engine.view import View

GRACE = 0.25  # seconds in which a late agent may still answer, and so keep its process

_CALLERS = ("cornered.agents.host.", "cornered.engine.players.", "contextlib")
_MAX_TRACEBACK_LENGTH = 4_000
_FOLDER = re.compile(r'(?<=File ")[^"\n]*[/\\]')

Opened = dict[str, bool]  # by full path, whether the agent wrote the file

_WRITING = os.O_WRONLY | os.O_TRUNC | os.O_APPEND | os.O_EXCL

_opened: Opened | None = None


class AgentError(Exception):
    """What an agent did wrong, in words that are the same in every process and on every machine."""

    def __init__(self, reason: str, traceback: str = "", verb: str = "load") -> None:
        super().__init__(reason, traceback, verb)
        self.reason, self.traceback = reason, traceback
        self.verb = verb  # what could not be done, if it was being loaded


class LateError(AgentError):
    """The call took so much longer than its limit that it was stopped."""


class Instance:
    """`call` takes the name of one of the steps of `LocalInstance`, and its argument."""

    is_alive = True  # a dead one must be replaced
    has_finish = False
    seconds = 0.0  # of the last call, without compilation

    def __init__(self) -> None:
        self.opened: Opened = {}  # since the caller last cleared it

    def call(self, step: str, argument: Any, limit: float = math.inf) -> Any:
        raise NotImplementedError

    def load(self, build: Callable[[], Agent], game: Game, seed: int, limit: float) -> None:
        started = perf_counter()
        self.has_finish = self.call("build", (build, seed), limit)
        self.call("prepare", game, limit - (perf_counter() - started))

    @property
    def pid(self) -> int | None:
        """Of its process, if it has its own."""
        return None

    def take_output(self) -> str:
        """What it has printed since the last call, if it has its own process."""
        return ""

    def close(self) -> None:
        pass


class LocalInstance(Instance):
    """Nothing stops a call that hangs, other than `stop_late_calls`."""

    # Whose state the global generators hold now, if several users' agents share this process.
    _last_to_run: ClassVar["LocalInstance | None"] = None

    def __init__(self, runs_users_code: bool, is_alone: bool = False) -> None:
        super().__init__()
        self._runs_users_code, self._is_alone = runs_users_code, is_alone
        self._has_company = False  # whether another user's Python agent is in its game
        self._generators: list[Any] = []
        if runs_users_code and not is_alone:
            self._generators.append((set_bit_generator, np.random.MT19937(0)))
        self._output: list[str] = []
        self._adapter = Adapter(None)
        self._view: View | None = None

    @property
    def agent(self) -> Any:
        return self._adapter.agent

    @property
    def pid(self) -> int | None:
        return self.agent.pid if isinstance(self.agent, Program) else None

    @property
    def is_alive(self) -> bool:  # type: ignore[override]
        return not isinstance(self.agent, Program) or self.agent.pid is not None

    def call(self, step: str, argument: Any, limit: float = math.inf) -> Any:
        is_guest = self._runs_users_code and not self._is_alone
        if is_guest:
            self._take_over()
        started = compilation.clock()
        try:
            if has_alarm := limit < math.inf and _alarm.is_set_up:
                _alarm.deadline = started + limit
                signal.setitimer(signal.ITIMER_REAL, max(limit, 0) + GRACE, GRACE)
            answer = getattr(self, f"_{step}")(argument)
        except BaseException as error:
            while isinstance(error, SystemError) and error.__cause__:  # from compiled code
                error = error.__cause__
            if isinstance(error, KeyboardInterrupt) and not self._is_alone:  # which hears no Ctrl-C
                raise KeyboardInterrupt from None
            answer = error
        finally:
            if has_alarm:
                _alarm.deadline = math.inf
                signal.setitimer(signal.ITIMER_REAL, 0)
            self.seconds = compilation.clock() - started
            if is_guest:
                note_opened_in(None)
        if isinstance(answer, BaseException):
            raise self._failure(step, answer)
        return answer

    def take_output(self) -> str:
        text = "".join(f"{line}\n" for line in self._output)
        self._output.clear()
        return text

    def close(self) -> None:
        self._adapter.close()
        if LocalInstance._last_to_run is self:
            LocalInstance._last_to_run = None

    def _build(self, order: tuple[Callable[[], Agent], int]) -> bool:
        build, self._load_seed = order
        self._seed_generators(self._load_seed)
        self._adapter = Adapter(build())
        if isinstance(self.agent, Program):
            self.agent.log = self._output.append
        return self._adapter.has_finish

    def _prepare(self, game: Game) -> None:
        self._seed_generators(self._load_seed)  # PyTorch may have been imported since
        self._adapter.prepare(game)

    def _reset(self, order: tuple[int, int, bool]) -> None:
        own, of_generators, self._has_company = order
        self._seed_generators(of_generators)
        self._adapter.reset(own)

    def _act(self, view: View) -> int:
        self._view = view
        if self._has_company:  # this drops a spare normal variate, as `_take_over` may have done
            set_bit_generator(get_bit_generator())
        action = self._adapter.agent.act(view)
        if type(action) is int:
            return action
        try:
            return action_number(action)
        except CorneredError as error:
            raise AgentError(f"illegal action: {one_line(str(error))}") from None

    def _finish(self, view: View) -> None:
        self._adapter.finish(view)

    def _examine(self, function: Callable[[Any, Any], Any]) -> Any:
        """The function gets the agent, and the view of its last action."""
        return function(self.agent, self._view)

    def _seed_generators(self, seed: int) -> None:
        """Many agents use the global generators, and never seed them."""
        if self._runs_users_code:
            random.seed(seed)
            np.random.seed(seed)
            if torch := sys.modules.get("torch"):
                generators = torch if torch.cuda.is_initialized() else torch.default_generator
                generators.manual_seed(seed)

    def _take_over(self) -> None:
        """It gets its own global generators, as it would in a process of its own."""
        note_opened_in(self.opened)
        if (last := LocalInstance._last_to_run) is not self:
            if last is not None:
                last._generators = _generator_states()  # noqa: SLF001
            _restore_generators(self._generators)
            LocalInstance._last_to_run = self

    def _failure(self, step: str, error: BaseException) -> AgentError:
        if isinstance(error, AgentError):
            return error
        if isinstance(error, ProgramError):
            return AgentError(one_line(error.reason), error.last_lines, "start")
        described = one_line(" ".join(traceback.format_exception_only(error)))
        if step not in ("build", "prepare"):
            return AgentError(f"{step} raised {described}", _traceback_of(error))
        if not isinstance(error, CorneredError):
            return AgentError(described, _traceback_of(error), step)
        is_plain = is_ours(self.agent) or not _ran_users_code(error)
        return AgentError(one_line(str(error)), "" if is_plain else _traceback_of(error), step)


class _Compilation(event.Listener):  # type: ignore[misc]
    """Counts the time in which Numba compiles, as it may in an agent's first turn."""

    def __init__(self) -> None:
        self.seconds = self._started = self._depth = 0.0
        self.on_change: Callable[[bool], object] = lambda is_compiling: None

    def clock(self) -> float:
        """It stands still meanwhile."""
        return (self._started if self._depth else perf_counter()) - self.seconds

    def on_start(self, _: object) -> None:
        self._depth += 1
        if self._depth == 1:
            self._started = perf_counter()
            self.on_change(True)

    def on_end(self, _: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            self.seconds += perf_counter() - self._started
            self.on_change(False)


compilation = _Compilation()
event.register("numba:compiler_lock", compilation)
_alarm = SimpleNamespace(is_set_up=False, deadline=math.inf)


def stop_late_calls() -> None:
    """For a worker, where only built-in agents and the drivers of programs run locally."""

    def ring(*_: object) -> None:
        if compilation.clock() > _alarm.deadline:
            _alarm.deadline = math.inf
            raise LateError("it took too long")

    if hasattr(signal, "setitimer"):
        _alarm.is_set_up = True
        signal.signal(signal.SIGALRM, ring)


@contextlib.contextmanager
def borrowed_generators() -> Iterator[None]:
    """Hands the global generators back to the caller as they were."""
    states = [*_generator_states(), (np.random.set_state, np.random.get_state(legacy=False))]
    try:
        yield
    finally:
        _restore_generators(states)


def _generator_states() -> list[Any]:
    """NumPy's generator is swapped whole, since its state is slow to copy."""
    states: list[Any] = [(random.setstate, random.getstate())]
    states += [(set_bit_generator, get_bit_generator())]
    if torch := sys.modules.get("torch"):
        states += [(torch.set_rng_state, torch.get_rng_state())]
    return states


def _restore_generators(states: list[Any]) -> None:
    for restore, state in states:
        restore(state)


def _ran_users_code(error: BaseException) -> bool:
    """Whether its traceback has anything to show but Cornered's own frames."""
    frames = traceback.walk_tb(error.__traceback__)
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in frames)
    ours = all(name.startswith(("cornered.", "contextlib")) for name in modules)
    return error.__cause__ is not None or not ours


def _traceback_of(error: BaseException) -> str:
    """From the agent's own code down."""
    if isinstance(error, CorneredError) and error.__cause__:
        error = error.__cause__
    frames = error.__traceback__
    while frames and str(frames.tb_frame.f_globals.get("__name__")).startswith(_CALLERS):
        frames = frames.tb_next
    return tidied("".join(traceback.format_exception(type(error), error, frames)))


def tidied(text: str) -> str:
    """A traceback of bounded length. Files go by their names, without their folders."""
    if len(text) > _MAX_TRACEBACK_LENGTH * 4:
        text = f"{text[: _MAX_TRACEBACK_LENGTH * 2]}\n{text[-_MAX_TRACEBACK_LENGTH * 2 :]}"
    text = without_addresses(_FOLDER.sub("", text)).strip()
    if len(text) > _MAX_TRACEBACK_LENGTH:
        text = f"{text[: _MAX_TRACEBACK_LENGTH // 2]}\n...\n{text[-_MAX_TRACEBACK_LENGTH // 2 :]}"
    return as_log(text)


# The files that an agent opens are noted through Python's audit events.


def note_opened_in(opened: Opened | None) -> None:
    """From now on; None stops it."""
    global _opened
    _listen()
    _opened = opened


def note_safetensors_too() -> None:
    """That library opens files in compiled code, which raises no event."""
    import safetensors

    original = safetensors.safe_open

    def safe_open(filename: Any, *args: Any, **kwargs: Any) -> Any:
        _note(filename, is_written=False)
        return original(filename, *args, **kwargs)

    for name in "safetensors", "safetensors.numpy":
        if name in sys.modules:
            vars(sys.modules[name])["safe_open"] = safe_open


@functools.cache
def _listen() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if _opened is None:
        return
    if event == "open":
        caller = sys._getframe().f_back  # noqa: SLF001
        if not caller or caller.f_globals.get("__name__") != "tokenize":  # a line for a warning
            _note(arguments[0], bool(arguments[2] & _WRITING))
    elif event == "os.rename":
        _note(arguments[1], is_written=True)
    elif event in ("ctypes.dlopen", "import"):  # a compiled library, or an extension module
        _note(arguments[event == "import"], is_written=False)


def _note(name: object, is_written: bool) -> None:
    if _opened is not None and isinstance(name, str | bytes | os.PathLike):
        path = os.path.abspath(os.fsdecode(name))  # noqa: PTH100 (a link keeps its own name)
        with contextlib.suppress(ValueError):  # a module may be read from its cache alone
            path = path if is_written or not path.endswith(".pyc") else source_from_cache(path)
        if is_users_file(path):
            _opened[path] = is_written or _opened.get(path, False)
