"""What those who run games owe to an agent that plays in a process of its own."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

from cornered.engine.util.errors import CorneredError

if TYPE_CHECKING:
    from cornered.engine.state import State
    from cornered.engine.view import View


class ProgramError(CorneredError):
    """The process hung, ended, printed too much or answered nonsense, and has been stopped."""

    def __init__(self, reason: str, last_lines: str = "") -> None:
        super().__init__(f"{reason}; its last lines:\n{last_lines}" if last_lines else reason)
        self.reason, self.last_lines = reason, last_lines


class ProcessAgent(ABC):
    @abstractmethod
    def finish(self, view: "View", returns: Sequence[float]) -> None:
        """Tell it how its game ended. It raises nothing."""

    @abstractmethod
    def close(self) -> None:
        """End its process. If it plays again, it starts another."""


def tell_result(agent: object, state: "State", seat: int, returns: Sequence[float]) -> None:
    if isinstance(agent, ProcessAgent):
        agent.finish(state.view(seat), returns)


def close_agent(agent: object) -> None:
    if isinstance(agent, ProcessAgent):
        agent.close()
