"""What `train_ppo` returns: the learning curve, as rows and as a plot."""

from collections.abc import Iterable
from typing import Any

import msgspec
from matplotlib.axes import Axes

from cornered.engine.util.printing import printable
from cornered.experiments.common.plotting import Curve, draw_curves, fit_win_rates, set_title
from cornered.experiments.common.rule_names import rules_name, rules_title
from cornered.experiments.training.ppo.evaluation import CurvePoint, Evaluation
from cornered.experiments.training.results import RunResults


class TrainingResults(RunResults[CurvePoint]):
    """Get one from `train_ppo`. Printing it shows the last evaluation."""

    _agent_name = "ppo"

    def curve(self) -> list[dict[str, Any]]:
        """A row for each evaluation and opponent, as in `curve.csv`."""
        return [
            {"steps": point.steps, "seconds": round(point.seconds, 1), "opponent": opponent}
            | msgspec.structs.asdict(score)
            | point.diagnostics
            for point in self._curve
            for opponent, score in point.scores.items()
        ]

    def __repr__(self) -> str:
        last = self._curve[-1]
        rules = rules_name(self._game.spec)
        lines = [f"{rules}: {last.steps:,} steps in {last.seconds / 60:.1f} minutes"]
        return "\n".join(
            lines
            + [
                f"Against {printable(opponent)}: {score.win_rate:.1%} of {score.games:,} games "
                f"(95% interval: {score.low:.1%} to {score.high:.1%})"
                for opponent, score in last.scores.items()
            ]
        )

    def _draw(self, ax: Axes) -> None:
        game, curve = self._game, self._curve
        curves = []
        for style, opponent in enumerate(curve[0].scores):
            scores = {p.steps: p.scores[opponent] for p in curve if opponent in p.scores}
            label = f"against {printable(opponent)}"
            curves.append(Curve(label, list(scores), percentages(scores.values()), style))
        draw_curves(ax, curves, by_time=False)
        fit_win_rates(ax, game.num_players)
        ax.set_xlabel(f"Steps of training, over {curve[-1].seconds / 60:.1f} minutes")
        set_title(ax, f"PPO in {rules_title(game.spec, game.num_players)}")


def percentages(scores: Iterable[Evaluation]) -> list[tuple[float, float, float]]:
    return [(100 * score.win_rate, 100 * score.low, 100 * score.high) for score in scores]
