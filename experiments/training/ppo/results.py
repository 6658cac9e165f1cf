"""What `train_ppo` returns: the learning curve, as rows and as a plot."""

import itertools
import textwrap
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from cornered.engine.util.printing import printable
from cornered.experiments.common.plotting import COLOURS, GUIDE, LITERAL, MARKERS, set_title
from cornered.experiments.common.rule_names import rules_name, rules_title
from cornered.experiments.training.ppo.evaluation import CurvePoint, Evaluation
from cornered.experiments.training.results import RunResults

_MOST_MARKERS = 30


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
                f"(95% interval: {score.low:.1%} - {score.high:.1%})"
                for opponent, score in last.scores.items()
            ]
        )

    def _draw(self, ax: Axes) -> None:
        game, curve = self._game, self._curve
        opponents, last = curve[0].scores, curve[-1]
        styles = zip(itertools.cycle(COLOURS), itertools.cycle(MARKERS))
        lines = []
        for opponent, (colour, marker) in zip(opponents, styles, strict=False):
            points = [point for point in curve if opponent in point.scores]
            steps, scores = [p.steps for p in points], [p.scores[opponent] for p in points]
            lines.append(draw_curve(ax, steps, scores, colour, marker))
        label_win_rates(ax, game.num_players)
        labels = [
            textwrap.fill(f"against {printable(name)}", 40, max_lines=2) for name in opponents
        ]
        for text in ax.legend(lines, labels, edgecolor="none", framealpha=0.9).get_texts():
            text.set(**LITERAL)
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
        ax.set_xlim(0, 1.01 * last.steps)
        ax.set_xlabel(f"Steps of training, over {last.seconds / 60:.1f} minutes")
        set_title(ax, f"PPO in {rules_title(game.spec, game.num_players)}")


def draw_curve(
    ax: Axes, places: Sequence[float], scores: Sequence[Evaluation], colour: str, marker: str
) -> Line2D:
    rates, lows, highs = 100 * np.array([(s.win_rate, s.low, s.high) for s in scores]).T
    ax.fill_between(places, lows, highs, color=colour, alpha=0.2, linewidth=0)
    every = 1 + len(places) // _MOST_MARKERS
    return ax.plot(places, rates, color=colour, marker=marker, markersize=4, markevery=every)[0]


def label_win_rates(ax: Axes, players: int) -> None:
    ax.axhline(100 / players, **GUIDE)
    ax.set(ylim=(-2, 102), ylabel="Win rate (%) with 95% interval")
    ax.spines[["top", "right"]].set_visible(False)
