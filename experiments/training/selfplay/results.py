"""What `train_selfplay` returns: the network's ratings, as rows and as a plot."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from cornered.agents.ladder.levels import ratings_of, spec_of_level
from cornered.experiments.common.plotting import GUIDE, LITERAL, Curve, draw_curves, set_title
from cornered.experiments.common.rule_names import rules_name, rules_title
from cornered.experiments.training.results import RunResults
from cornered.experiments.training.selfplay.ratings import ANCHOR, NET_SIMS, RatingPoint, rate

_LABEL_GAP = 0.055  # of the axis's height
_LADDER_COLUMNS = "ladder_elo", "ladder_low", "ladder_high"


class SelfplayResults(RunResults[RatingPoint]):
    """Get one from `train_selfplay`. Printing it shows the last rating."""

    _agent_name = "net"

    def curve(self) -> list[dict[str, Any]]:
        """A row for each rating, as in `rating.csv`."""
        curve = self._curve
        return [
            {"rounds": point.rounds, "seconds": round(point.seconds, 1)}
            | {"elo": rating.elo, "low": rating.low, "high": rating.high}
            | {f"against {name}": round(rate, 6) for name, rate in point.win_rates().items()}
            | dict(zip(("value_loss", "policy_loss"), point.losses or (None, None), strict=True))
            | dict(zip(_LADDER_COLUMNS, point.ladder or (), strict=False))
            for point, rating in zip(curve, rate(curve).points, strict=True)
        ]

    def __repr__(self) -> str:
        last, rating = self._curve[-1], rate(self._curve).points[-1]
        games = sum(len(match.seats) for match in last.matches)
        text = (
            f"{rules_name(self._game.spec)}: "
            f"{last.rounds:,} rounds in {last.seconds / 60:.1f} minutes\n"
            f"With {NET_SIMS} simulations it is rated {rating.elo:+.0f} Elo from {ANCHOR}, over "
            f"{games:,} games (95% interval: {rating.low:+.0f} to {rating.high:+.0f})"
        )
        if last.ladder is None:
            return text
        elo, low, high = last.ladder
        return f"{text}\nOn the ladder it has {elo:.0f} Elo (95% interval: {low:.0f} to {high:.0f})"

    def _draw(self, ax: Axes) -> None:
        game, curve = self._game, self._curve
        guides: dict[str, float]
        if on_ladder := all(point.ladder for point in curve):
            figures = [point.ladder for point in curve if point.ladder]
            guides = {spec_of_level(level): elo for level, elo in enumerate(ratings_of(game))}
        else:
            rated = rate(curve)
            figures = [(r.elo, r.low, r.high) for r in rated.points]
            guides = {baseline.agent: baseline.elo for baseline in rated.baselines}
        minutes = [point.seconds / 60 for point in curve]
        draw_curves(ax, [Curve(f"net:sims={NET_SIMS}", minutes, figures)], by_time=True)
        for elo in guides.values():
            ax.axhline(elo, **GUIDE)
        bottom, top = ax.get_ylim()
        height = -np.inf
        for name in sorted(guides, key=guides.__getitem__):
            height = max(guides[name], height + _LABEL_GAP * (top - bottom))
            place = ax.get_yaxis_transform()
            ax.text(1.01, height, name, transform=place, va="center", color="0.3", **LITERAL)
        ax.set_ylabel(f"Elo above {'random' if on_ladder else ANCHOR}, with 95% interval")
        set_title(ax, f"Self-play in {rules_title(game.spec, game.num_players)}")
