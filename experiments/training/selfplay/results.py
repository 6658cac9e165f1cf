"""What `train_selfplay` returns: the network's ratings, from one joint fit of all its matches."""

from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from cornered.agents.ladder.levels import ratings_of, spec_of_level
from cornered.engine.util.printing import printable
from cornered.experiments.common.plotting import (
    GUIDE,
    LITERAL,
    Curve,
    draw_curves,
    new_axes,
    set_title,
)
from cornered.experiments.common.rule_names import rules_title
from cornered.experiments.stats.outcomes import Outcomes
from cornered.experiments.stats.ratings import Rating, fit_ratings
from cornered.experiments.training.evaluation import Score
from cornered.experiments.training.results import PLOT_INCHES, TrainingResults

_LABEL_GAP = 0.055  # of the axis's height
_LADDER_COLUMNS = "ladder_elo", "ladder_low", "ladder_high"


class SelfplayResults(TrainingResults):
    """Get one from `train_selfplay`. Printing it shows the last evaluation and rating."""

    _agent_name, _title = "net", "Self-play"

    def curve(self) -> list[dict[str, Any]]:
        """A row for each rating, as in `rating.csv`."""
        return [
            {"rounds": point.steps // self._config.steps_an_update}
            | {"seconds": round(point.seconds, 1)}
            | {"elo": rating.elo, "low": rating.low, "high": rating.high}
            | {f"against {name}": round(score.win_rate, 6) for name, score in point.scores.items()}
            | {"value_loss": None, "policy_loss": None}
            | point.diagnostics
            | dict(zip(_LADDER_COLUMNS, point.ladder or (), strict=False))
            for point, rating in self._rated_points
        ]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the rating against training time, by default in a new pyplot figure."""
        ax, game, points = ax or new_axes(PLOT_INCHES), self._game, self._rated_points
        guides: dict[str, float]
        if self._config.ladder:
            figures = [point.ladder or (0, 0, 0) for point, _ in points]
            guides = {spec_of_level(level): elo for level, elo in enumerate(ratings_of(game))}
        else:
            figures = [(rating.elo, rating.low, rating.high) for _, rating in points]
            guides = {printable(name): self._ratings[name].elo for name in points[0][0].scores}
        minutes = [point.seconds / 60 for point, _ in points]
        label = f"net:sims={self._config.evaluation_sims}"
        draw_curves(ax, [Curve(label, minutes, figures)], by_time=True)
        for elo in guides.values():
            ax.axhline(elo, **GUIDE)
        bottom, top = ax.get_ylim()
        height = -np.inf
        for name in sorted(guides, key=guides.__getitem__):
            height = max(guides[name], height + _LABEL_GAP * (top - bottom))
            place = ax.get_yaxis_transform()
            ax.text(1.01, height, name, transform=place, va="center", color="0.3", **LITERAL)
        anchor = "random" if self._config.ladder else printable(points[-1][1].anchor)
        ax.set_ylabel(f"Elo above {anchor}, with 95% interval", **LITERAL)
        set_title(ax, f"{self._title} in {rules_title(game.spec, game.num_players)}")
        return ax

    def __repr__(self) -> str:
        rating = self._rated_points[-1][1]
        return (
            f"{super().__repr__()}\nAfter {self._progress.updates:,} rounds, with "
            f"{self._config.evaluation_sims} simulations, it is rated {rating.elo:+.0f} Elo from "
            f"{printable(rating.anchor)} (95% interval: {rating.low:+.0f} to {rating.high:+.0f})"
        )

    @property
    def _rated_points(self) -> list[tuple[Any, Rating]]:
        return [(p, self._ratings[f" {p.steps}"]) for p in self._progress.curve if p.scores]

    @cached_property
    def _ratings(self) -> dict[str, Rating]:
        """Each point's network is a player of its own. No spec begins with a space."""
        players, opponents = self._game.num_players, list(self._progress.curve[0].scores)
        matches = self._progress.baselines | {f" {p.steps}": p.scores for p in self._progress.curve}
        tables, shares = [], []
        for agent, scores in matches.items():
            for opponent, score in scores.items():
                for share in _shares_of(score):  # in every seat, since theirs are not kept
                    for seat in range(players):
                        tables.append(np.roll([agent, *[opponent] * (players - 1)], seat))
                        shares.append(
                            np.roll([share, *[(1 - share) / (players - 1)] * (players - 1)], seat)
                        )
        labels, agents = np.unique(tables, return_inverse=True)
        deals = np.arange(len(tables)) // players
        outcomes = Outcomes(labels.tolist(), agents.reshape(-1, players), np.array(shares), deals)
        anchor = "greedy" if "greedy" in opponents else opponents[0]
        return {each.agent: each for each in fit_ratings(outcomes, anchor).agents}


def _shares_of(score: Score) -> list[float]:
    wins, ties, losses = score.wins or 0, score.ties or 0, score.losses or 0
    tied = (score.win_rate * score.games - wins) / max(ties, 1)
    return [1.0] * wins + [tied] * ties + [0.0] * losses
