"""What `train_ppo` returns."""

import re
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes

from cornered.engine.game import Game
from cornered.engine.specs import format_spec
from cornered.experiments.tournament.display import new_axes, printable
from cornered.experiments.training.curve import Point, rows_of
from cornered.experiments.training.plot import PLOT_INCHES, draw_curve


def spec_of(agent: str, folder: Path) -> str:
    """The spec that plays a run's weights, with no quotes unless it needs them."""
    is_plain = re.fullmatch(r"[\w./~-]+", str(folder))
    return f"{agent}:path={folder}" if is_plain else format_spec(agent, {"path": str(folder)})


class TrainingResults:
    """Get one from `train_ppo`. Printing it shows the last evaluation."""

    def __init__(self, game: Game, folder: Path, curve: list[Point]) -> None:
        self._game, self._curve = game, curve
        self.agent = spec_of("ppo", folder)

    def curve(self) -> list[dict[str, Any]]:
        """A row for each evaluation and opponent, as in `curve.csv`."""
        return rows_of(self._curve)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the win rates against the steps of training, on a new figure by default."""
        if ax is None:
            ax = new_axes(PLOT_INCHES)
        draw_curve(ax, self._game, self._curve)
        return ax

    def __repr__(self) -> str:
        last = self._curve[-1]
        lines = [f"{self._game.name}: {last.steps:,} steps in {last.seconds / 60:.1f} minutes"]
        return "\n".join(
            lines
            + [
                f"Against {printable(opponent)}: {score.win_rate:.1%} of {score.games:,} games "
                f"(95% interval: {score.low:.1%} - {score.high:.1%})"
                for opponent, score in last.scores.items()
            ]
        )
