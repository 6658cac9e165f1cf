"""Draws a network's rating against its training time."""

import numpy as np
from matplotlib.axes import Axes

from cornered.engine.game import Game
from cornered.experiments.report.style import BLUE, GUIDE, LITERAL
from cornered.experiments.selfplay.ratings import ANCHOR, NET_SIMS, Point, rate

PLOT_INCHES = 6.5, 3.8

_LABEL_GAP = 0.055  # of the axis's height


def draw_ratings(ax: Axes, game: Game, curve: list[Point]) -> None:
    rated = rate(curve)
    minutes = [point.seconds / 60 for point in curve]
    elos, lows, highs = np.array([(r.elo, r.low, r.high) for r in rated.points]).T
    ax.fill_between(minutes, lows, highs, color=BLUE, alpha=0.2, linewidth=0)
    ax.plot(minutes, elos, color=BLUE, marker="o", markersize=4, label=f"net:sims={NET_SIMS}")
    for baseline in rated.baselines:
        ax.axhline(baseline.elo, **GUIDE)
    bottom, top = ax.get_ylim()
    height = -np.inf
    for baseline in sorted(rated.baselines, key=lambda each: each.elo):
        height = max(baseline.elo, height + _LABEL_GAP * (top - bottom))
        place = ax.get_yaxis_transform()
        ax.text(1.01, height, baseline.agent, transform=place, va="center", color="0.3", **LITERAL)
    ax.legend(loc="best", edgecolor="none", framealpha=0.9)
    ax.set_xlim(0, 1.02 * max(minutes[-1], 0.01))
    ax.set_xlabel("Minutes of training")
    ax.set_ylabel(f"Elo above {ANCHOR}, with 95% interval")
    ax.set_title(f"Self-play in {game.name}, {game.num_players} players", **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)
