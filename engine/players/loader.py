"""What an agent is, and how one is found by name. The engine imports no agent itself."""

import contextlib
import hashlib
import inspect
import sys
from collections.abc import Callable, Mapping
from functools import cache, partial
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Protocol, cast

from cornered.engine.players.import_isolation import import_scope_of
from cornered.engine.players.policy import Policy, PolicyAgent, is_policy, takes_two_arrays
from cornered.engine.util.checks import choice, options_for, squeeze
from cornered.engine.util.errors import CorneredError, shown, unknown
from cornered.engine.util.specs import parse_spec

if TYPE_CHECKING:
    from cornered.engine.view import View

FILE_MODULES = "cornered_agent_"  # how the name of a module that was made from a file begins


class Agent(Protocol):
    """Any object with `act` is an agent. It may also have `reset(seed)`, called before each game,
    and `prepare(game)`, called once and off the clock."""

    def act(self, view: "View") -> int:
        """One of `view.legal_actions()`."""


def make_agent(spec: str | Policy, /, **options: Any) -> Agent:
    """The agent that a spec names: `mcts:sims=1000`, or `my_file.py::MyClass:depth=3`.

    The second form runs that file. Keywords override the spec's options. A function
    `policy(observations, masks)` may stand in place of the spec, or of the class.
    """
    if is_policy(spec):
        return _playing("the policy", spec, options)
    head, given = parse_spec(cast(str, spec))
    agent = build_agent(head, given | options)
    is_ours = type(agent).__module__.startswith("cornered.agents.")  # those prepare themselves
    if hasattr(agent, "prepare") and hasattr(agent, "__dict__") and not is_ours:
        _Unprepared(agent)
    return agent


class _Unprepared:
    """Stands in for an agent's `act` and `prepare`, until either is called."""

    def __init__(self, agent: Any) -> None:
        self._agent, members = agent, vars(agent)
        self._own = {name: members[name] for name in ("act", "prepare") if name in members}
        members.update(act=self.act, prepare=self.prepare)

    def act(self, view: "View") -> Any:
        if self._step_aside():
            self._agent.prepare(view.game)
        return self._agent.act(view)

    def prepare(self, game: Any) -> Any:
        self._step_aside()
        return self._agent.prepare(game)

    def _step_aside(self) -> bool:
        """False if it has already: a caller may have kept `agent.act`."""
        members = vars(self._agent)
        if is_standing := members.get("act") == self.act:
            del members["act"], members["prepare"]
            members.update(self._own)
        return bool(is_standing)


def _playing(name: str, policy: Any, options: Mapping[str, Any]) -> Agent:
    """The options are the policy's further arguments."""
    if options:
        policy = partial(policy, **options_for(name, partial(policy, None, None), options))
    return PolicyAgent(policy)


def build_agent(head: str, options: Mapping[str, Any]) -> Agent:
    """`make_agent` for a spec that is parsed already."""
    name, maker = load_from_file(head) if "::" in head else _installed(head)
    given = {key: value for key, value in options.items() if key != "label"}
    if is_policy(maker) and takes_two_arrays(maker, given):
        return _playing(name, maker, given)
    with import_scope_of(_file_in(head)) if "::" in head else contextlib.nullcontext():
        agent: Agent = maker(**options_for(name, maker, given))
    if is_policy(agent):
        return _playing(name, agent, {})
    if not callable(getattr(agent, "act", None)):
        raise CorneredError(f"{name} is not an agent: it has no method act(view)")
    return agent


def is_built_in_name(name: str) -> bool:
    """Whether this is the name of one of Cornered's own agents."""
    installed = _entry_points()
    return name in installed.names and installed[name].module.startswith("cornered.")


def installed_module(name: str) -> str | None:
    """The module of the installed agent that `make_agent` takes this name for, if there is one."""
    found = (point for point in _entry_points() if squeeze(point.name) == squeeze(name))
    return next((point.module for point in found), None)


@cache
def _entry_points() -> EntryPoints:
    return entry_points(group="cornered.agents")


def _installed(head: str) -> tuple[str, Callable[..., Any]]:
    if head.lower().endswith(".py"):
        raise CorneredError(f"name the agent's class too, as in {head}::MyAgent")
    name = choice("agent", head, sorted(_entry_points().names))
    return name, _entry_points()[name].load()


def load_from_file(head: str) -> tuple[str, Callable[..., Any]]:
    """The name and the value of `my_file.py::name`, which is a class or a function."""
    path, _, name = (part.strip() for part in head.rpartition("::"))
    if not (file := _file_in(head)).is_file():
        raise CorneredError(f"there is no file {shown(path)}")
    module = _import_file(file, module_name_of(file))
    if not callable(maker := getattr(module, name, None)):
        own = [
            k for k, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__
        ]
        raise CorneredError(f"{path}: {unknown('name', name, own)}")
    return name, maker


def function_named(option: str, value: object) -> Callable[..., Any]:
    """An option's value, which is a function or `my_file.py::name`."""
    if isinstance(value, str) and "::" in value:
        return load_from_file(value)[1]
    if not callable(value):
        raise CorneredError(
            f"{option} must be a function, or my_file.py::my_function, not {shown(value)}"
        )
    return value


def can_take(function: Callable[..., Any], arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * arguments)
    except TypeError:
        return False
    except ValueError:  # a function written in C may have no signature
        pass
    return True


def _file_in(head: str) -> Path:
    return Path(head.rpartition("::")[0].strip()).expanduser().resolve()


def module_name_of(file: Path) -> str:
    """Each file, and each edit of it, is a module of its own, so equal names never clash."""
    content = hashlib.sha256(file.read_bytes()).hexdigest()
    return FILE_MODULES + hashlib.sha256(f"{file}{content}".encode()).hexdigest()[:16]


@cache
def _import_file(file: Path, name: str) -> ModuleType:
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(file)
    try:
        with import_scope_of(file, afresh=True):
            exec(compile(file.read_bytes(), file, "exec"), vars(module))
    except Exception as error:
        del sys.modules[name]
        raise CorneredError(f"cannot load {file}: {type(error).__name__}: {error}") from error
    return module
