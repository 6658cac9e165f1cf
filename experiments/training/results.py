"""What the trainers return: the learning curve as rows and as a plot, and self-play's ratings."""

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import msgspec
import numpy as np
from matplotlib.axes import Axes

from cornered.agents.ladder.levels import ratings_of, spec_of_level
from cornered.engine.game import Game
from cornered.engine.players.agent import Agent
from cornered.engine.players.spec import make_agent
from cornered.engine.util.printing import printable
from cornered.engine.util.specs import format_spec
from cornered.experiments.common.plotting import (
    GUIDE,
    LITERAL,
    WIDTH,
    Curve,
    draw_curves,
    fit_win_rates,
    new_axes,
    set_title,
)
from cornered.experiments.common.text import rules_name, rules_title
from cornered.experiments.stats.outcomes import Outcomes
from cornered.experiments.stats.ratings import Rating, fit_ratings
from cornered.experiments.training.checkpoint import Progress
from cornered.experiments.training.config import TrainingConfig
from cornered.experiments.training.evaluation import Score

PLOT_INCHES = WIDTH, 4

_LABEL_GAP = 0.055  # of the axis's height
_LADDER_COLUMNS = "ladder_elo", "ladder_low", "ladder_high"


def spec_of(agent: str, path: Path, model: str | None = None) -> str:
    """The spec that plays a run's weights, with no quotes unless it needs them."""
    options = {"path": str(path)} | ({"model": model} if model else {})
    if all(re.fullmatch(r"[\w./~-]+(::\w+)?", each) for each in options.values()):
        return f"{agent}:" + ",".join(f"{name}={each}" for name, each in options.items())
    return format_spec(agent, options)


def player_of(agent: str, path: Path, model: Any) -> str | Agent:
    """A spec, unless the model was given as an object, which no spec may be able to name."""
    if model is None or isinstance(model, str):
        return spec_of(agent, path, model)
    return make_agent(agent, path=path, model=model)


class TrainingResults:
    """Get one from `train_ppo`. Printing it shows the last evaluation."""

    _agent_name: ClassVar[str] = "ppo"
    _title: ClassVar[str] = "PPO"

    def __init__(
        self,
        game: Game,
        folder: Path,
        config: TrainingConfig,
        progress: Progress,
        model: Any = None,
    ) -> None:
        self._game, self._config, self._progress, self._model = game, config, progress, model
        self.folder = folder

    @property
    def agent(self) -> Any:
        """What plays the run's weights: a spec, or an agent if `model=` was not text."""
        return player_of(self._agent_name, self.folder, self._model)

    def curve(self) -> list[dict[str, Any]]:
        """A row for each evaluation and opponent, as in `curve.csv`."""
        return [
            {"steps": point.steps, "seconds": round(point.seconds, 1), "opponent": opponent}
            | msgspec.structs.asdict(score)
            | point.diagnostics
            | dict(zip(_LADDER_COLUMNS, point.ladder or (), strict=False))
            for point in self._progress.curve
            for opponent, score in point.scores.items()
        ]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the learning curve, by default in a new pyplot figure."""
        ax, game, curve, curves = ax or new_axes(PLOT_INCHES), self._game, self._progress.curve, []
        for style, opponent in enumerate(curve[0].scores):
            scores = {p.steps: p.scores[opponent] for p in curve if opponent in p.scores}
            label = f"against {printable(opponent)}"
            curves.append(Curve(label, list(scores), percentages(scores.values()), style))
        draw_curves(ax, curves, by_time=False)
        fit_win_rates(ax, game.num_players)
        ax.set_xlabel(f"Steps of training, over {_duration(curve[-1].seconds)}")
        set_title(ax, f"{self._title} in {rules_title(game.spec, game.num_players)}")
        return ax

    def __repr__(self) -> str:
        last, rules = self._progress.curve[-1], rules_name(self._game.spec)
        lines = [f"{rules}: {last.steps:,} steps in {_duration(last.seconds)}"]
        lines += [
            f"Against {printable(opponent)}: {score.win_rate:.1%} of {score.games:,} games "
            f"(95% interval: {score.low:.1%} to {score.high:.1%})"
            for opponent, score in last.scores.items()
        ]
        if last.ladder:
            elo, low, high = last.ladder
            lines.append(
                f"On the ladder it has {elo:.0f} Elo (95% interval: {low:.0f} to {high:.0f})"
            )
        return "\n".join(lines)


def _duration(seconds: float) -> str:
    return f"{seconds:.1f} seconds" if seconds < 60 else f"{seconds / 60:.1f} minutes"


def percentages(scores: Iterable[Score]) -> list[tuple[float, float, float]]:
    return [(100 * score.win_rate, 100 * score.low, 100 * score.high) for score in scores]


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
