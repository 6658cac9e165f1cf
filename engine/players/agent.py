"""What an agent is, and the adapter that gives any agent every method."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from cornered.engine.game import Game
    from cornered.engine.view import View


class Agent(Protocol):
    """Any object with `act` is an agent. It may also have `prepare(game)`, called once and off the
    clock, `reset(seed)`, called before each game, and `finish(view)`, called after each."""

    def act(self, view: "View") -> int:
        """One of `view.legal_actions()`."""


class ProcessAgent(ABC):
    """One that plays through a process of its own."""

    @abstractmethod
    def close(self) -> None:
        """End its process. If it plays again, it starts another."""


class Adapter:
    """A method that the agent lacks does nothing."""

    def __init__(self, agent: Any) -> None:
        self.agent = agent
        finish = getattr(agent, "finish", None)
        self.has_finish = callable(finish) and can_take(finish, 1)  # the name has other uses too

    def prepare(self, game: "Game") -> None:
        if hasattr(self.agent, "prepare"):
            self.agent.prepare(game)

    def reset(self, seed: int | None) -> None:
        if hasattr(self.agent, "reset"):
            self.agent.reset(seed)

    def act(self, view: "View") -> Any:
        return self.agent.act(view)

    def finish(self, view: "View") -> None:
        if self.has_finish:
            self.agent.finish(view)

    def close(self) -> None:
        """End a program's process."""
        if isinstance(self.agent, ProcessAgent):
            self.agent.close()


def can_take(function: Callable[..., Any], arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * arguments)
    except TypeError:
        return False
    except ValueError:  # a function written in C may have no signature
        pass
    return True
