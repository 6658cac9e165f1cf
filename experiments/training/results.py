"""What the results of both trainers share."""

import re
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from matplotlib.axes import Axes

from cornered.engine.game import Game
from cornered.engine.util.specs import format_spec
from cornered.experiments.common.plotting import WIDTH, new_axes

Point = TypeVar("Point")

PLOT_INCHES = WIDTH, 4


def spec_of(agent: str, folder: Path) -> str:
    """The spec that plays a run's weights, with no quotes unless it needs them."""
    is_plain = re.fullmatch(r"[\w./~-]+", str(folder))
    return f"{agent}:path={folder}" if is_plain else format_spec(agent, {"path": str(folder)})


class RunResults(ABC, Generic[Point]):
    """`agent` is the spec that plays the run's weights."""

    _agent_name: ClassVar[str]

    def __init__(self, game: Game, folder: Path, curve: list[Point]) -> None:
        self._game, self._curve = game, curve
        self.agent = spec_of(self._agent_name, folder)

    @abstractmethod
    def curve(self) -> list[dict[str, Any]]:
        """The rows of the run's CSV file."""

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the learning curve, by default in a new pyplot figure."""
        if ax is None:
            ax = new_axes(PLOT_INCHES)
        self._draw(ax)
        return ax

    @abstractmethod
    def _draw(self, ax: Axes) -> None: ...
