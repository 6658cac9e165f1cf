"""Draws a learning curve."""

import itertools
import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from cornered.engine.game import Game
from cornered.experiments.report.style import COLOURS, GUIDE, LITERAL, MARKERS
from cornered.experiments.tournament.display import printable
from cornered.experiments.training.curve import Point

PLOT_INCHES = 6.5, 3.8

_MOST_MARKERS = 30


def draw_curve(ax: Axes, game: Game, curve: list[Point]) -> None:
    opponents, last = curve[0].scores, curve[-1]
    styles = zip(itertools.cycle(COLOURS), itertools.cycle(MARKERS))
    lines = []
    for opponent, (colour, marker) in zip(opponents, styles, strict=False):
        points = [point for point in curve if opponent in point.scores]
        steps, scores = [p.steps for p in points], [p.scores[opponent] for p in points]
        rates, lows, highs = 100 * np.array([(s.win_rate, s.low, s.high) for s in scores]).T
        ax.fill_between(steps, lows, highs, color=colour, alpha=0.2, linewidth=0)
        every = 1 + len(points) // _MOST_MARKERS
        lines += ax.plot(steps, rates, color=colour, marker=marker, markersize=4, markevery=every)
    ax.axhline(100 / game.num_players, **GUIDE)
    labels = [textwrap.fill(f"against {printable(name)}", 40, max_lines=2) for name in opponents]
    for text in ax.legend(lines, labels, edgecolor="none", framealpha=0.9).get_texts():
        text.set(**LITERAL)
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.set(xlim=(0, 1.01 * last.steps), ylim=(-2, 102))
    ax.set_xlabel(f"Steps of training, over {last.seconds / 60:.1f} minutes")
    ax.set_ylabel("Win rate (%) with 95% interval")
    ax.set_title(f"PPO in {game.name}, {game.num_players} players", **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)
