"""How an agent is named, and built from its name. The engine imports no agent itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING, Any, Self, cast

from cornered.engine.players.agent import (
    Agent,
    Policy,
    PolicyAgent,
    as_function,
    is_policy,
    takes_two_arrays,
)
from cornered.engine.players.imports import opened_reference, split_reference
from cornered.engine.util.checks import check_choice, normalise, options_for
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.specs import format_spec, parse_spec

if TYPE_CHECKING:
    from cornered.engine.view import View

PROGRAM = "program"


@dataclass(frozen=True)
class AgentSpec:
    """A spec such as `mcts:sims=1000` or `my_file.py::MyAgent:depth=3`, parsed."""

    head: str
    options: dict[str, Any]
    label: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        head, options = parse_spec(text)
        if split_reference(head) is None and not head.lower().endswith(".py"):
            head = normalise(head)
        label = options.pop("label", None)
        return cls(head, options, label)

    @property
    def file(self) -> str | None:
        return reference[0] if (reference := split_reference(self.head)) else None

    @property
    def module(self) -> str | None:
        """That of an installed agent."""
        return point.module if (point := _installed().get(self.head)) else None

    @property
    def is_program(self) -> bool:
        return self.head == PROGRAM

    @property
    def is_built_in(self) -> bool:
        """Whether it is Cornered's, and runs none of a user's code."""
        has_users_code = self.is_program or any(map(split_reference, self.options.values()))
        return (self.module or "").startswith("cornered.") and not has_users_code

    def in_file(self, file: str) -> Self:
        reference = split_reference(self.head)
        assert reference is not None
        return replace(self, head=f"{file}::{reference[1]}")

    def build(self) -> Agent:
        return self.build_many(1)[0]

    def build_many(self, count: int) -> list[Agent]:
        """A file is run now, once."""
        if reference := split_reference(self.head):
            with opened_reference(*reference) as maker:
                return [_built(reference[1], maker, self.options) for _ in range(count)]
        maker = self.entry_point().load()
        return [_built(self.head, maker, self.options) for _ in range(count)]

    def entry_point(self) -> EntryPoint:
        if self.head.lower().endswith(".py"):
            raise CorneredError(f"name the agent's class too, as in {self.head}::MyAgent")
        return _installed()[check_choice("agent", self.head, sorted(_installed()))]

    def __str__(self) -> str:
        """Without the label."""
        return format_spec(self.head, self.options)


def make_agent(spec: str | Policy | Agent, /, **options: Any) -> Agent:
    """The agent that a spec names: `mcts:sims=1000`, or `my_file.py::MyClass:depth=3`.

    The second form runs that file. Keywords override the spec's options. A function
    `policy(observations, masks)` may stand in place of the spec, or of the class. An agent
    is returned as it is.
    """
    if hasattr(spec, "act") and not (options or isinstance(spec, type)):
        return cast(Agent, spec)
    if is_policy(spec):
        return _playing("the policy", spec, options)
    parsed = AgentSpec.parse(cast(str, spec))
    options.pop("label", None)
    agent = replace(parsed, options=parsed.options | options).build()
    if hasattr(agent, "prepare") and hasattr(agent, "__dict__") and not is_ours(agent):
        _Unprepared(agent)
    return agent


def is_ours(agent: object) -> bool:
    """Whether its class is one of Cornered's agents, and no subclass of a user's."""
    return type(agent).__module__.startswith("cornered.agents.")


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


def _built(name: str, maker: Callable[..., Any], options: Mapping[str, Any]) -> Agent:
    if is_policy(maker) and takes_two_arrays(maker, options):
        return _playing(name, maker, options)
    # The signature of `object` is slow to find, and in a fork it takes megabytes.
    is_bare = not options and isinstance(maker, type) and maker.__init__ is object.__init__  # type: ignore[misc]
    agent: Agent = maker() if is_bare else maker(**options_for(name, maker, options))
    if is_policy(agent):
        return _playing(name, agent, {})
    if not callable(getattr(agent, "act", None)):
        raise CorneredError(f"{name} is not an agent: it has no method act(view)")
    return agent


def _playing(name: str, policy: Any, options: Mapping[str, Any]) -> Agent:
    """The options are the policy's further arguments."""
    policy = as_function(policy)
    if options:
        policy = partial(policy, **options_for(name, partial(policy, None, None), options))
    return PolicyAgent(policy)


@cache
def _installed() -> dict[str, EntryPoint]:
    return {normalise(point.name): point for point in entry_points(group="cornered.agents")}
