"""What `train_selfplay` returns."""

from pathlib import Path
from typing import Any

from matplotlib.axes import Axes

from cornered.engine.game import Game
from cornered.experiments.selfplay.plot import PLOT_INCHES, draw_ratings
from cornered.experiments.selfplay.ratings import ANCHOR, NET_SIMS, Point, rate, rows_of
from cornered.experiments.tournament.display import new_axes
from cornered.experiments.training.results import spec_of


class SelfplayResults:
    """Get one from `train_selfplay`. Printing it shows the last rating."""

    def __init__(self, game: Game, folder: Path, curve: list[Point]) -> None:
        self._game, self._curve = game, curve
        self.agent = spec_of("net", folder)

    def curve(self) -> list[dict[str, Any]]:
        """A row for each rating, as in `rating.csv`."""
        return rows_of(self._curve)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the rating against the training time, on a new figure by default."""
        if ax is None:
            ax = new_axes(PLOT_INCHES)
        draw_ratings(ax, self._game, self._curve)
        return ax

    def __repr__(self) -> str:
        last, rating = self._curve[-1], rate(self._curve).points[-1]
        games = sum(len(match.seats) for match in last.matches)
        return (
            f"{self._game.name}: {last.rounds:,} rounds in {last.seconds / 60:.1f} minutes\n"
            f"With {NET_SIMS} simulations it is rated {rating.elo:+.0f} Elo from {ANCHOR}, over "
            f"{games:,} games (95% interval: {rating.low:+.0f} to {rating.high:+.0f})"
        )
