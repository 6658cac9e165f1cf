"""What the trainers return: the learning curve, as rows and as a plot."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

import msgspec
from matplotlib.axes import Axes

from cornered.engine.game import Game
from cornered.engine.players.agent import Agent
from cornered.engine.players.spec import make_agent
from cornered.engine.util.printing import printable
from cornered.engine.util.specs import format_spec
from cornered.experiments.common.plotting import (
    WIDTH,
    Curve,
    draw_curves,
    fit_win_rates,
    new_axes,
    set_title,
)
from cornered.experiments.common.rule_names import rules_name, rules_title
from cornered.experiments.training.checkpoint import Progress
from cornered.experiments.training.config import TrainingConfig
from cornered.experiments.training.evaluation import Score

PLOT_INCHES = WIDTH, 4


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
            | dict(
                zip(("ladder_elo", "ladder_low", "ladder_high"), point.ladder or (), strict=False)
            )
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
        ax.set_xlabel(f"Steps of training, over {curve[-1].seconds / 60:.1f} minutes")
        set_title(ax, f"{self._title} in {rules_title(game.spec, game.num_players)}")
        return ax

    def __repr__(self) -> str:
        last, rules = self._progress.curve[-1], rules_name(self._game.spec)
        lines = [f"{rules}: {last.steps:,} steps in {last.seconds / 60:.1f} minutes"]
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


def percentages(scores: Iterable[Score]) -> list[tuple[float, float, float]]:
    return [(100 * score.win_rate, 100 * score.low, 100 * score.high) for score in scores]
