"""Draws win rates against a swept option, or against two as a heat map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from cornered.experiments.common.plotting import (
    COLOURS,
    LITERAL,
    MARKERS,
    WIDTH,
    Inches,
    add_legend,
    fit_win_rates,
    legend_size,
    log_scale,
    set_title,
)
from cornered.experiments.common.text import fit_labels, short, wrapped
from cornered.experiments.report.drawing import heat_map
from cornered.experiments.report.names import is_number, natural
from cornered.experiments.report.sweeps import Grid, Sweep

MAX_LINES = 20

_DASHES = ("-", "--", ":")


def sweep(swept: Sweep, ax: Axes) -> None:
    lines = _best_lines(swept)
    drawn = [point for line in lines for point in swept.lines[line]]
    places = _axis(ax, sorted({point.value for point in drawn}, key=natural))
    is_scale = all(map(is_number, places))
    step = min(0.05 if is_scale else 0.12, 1.2 / len(places) / len(lines))  # in inches
    handles = []
    for index, line in enumerate(lines):
        points = swept.lines[line]
        x = [places[point.value] for point in points]
        rows = [point.standing for point in points]
        rate, low, high = 100 * np.array([(r.win_rate, r.low, r.high) for r in rows]).T
        # Side by side, so that no interval hides another.
        aside = ScaledTranslation(
            step * (index - (len(lines) - 1) / 2), 0, ax.figure.dpi_scale_trans
        )
        shared: dict[str, Any] = {
            "color": COLOURS[index % len(COLOURS)],
            "transform": ax.transData + aside,
        }
        ax.vlines(x, low, high, linewidth=0.8, **shared)
        ax.update_datalim([(0, low.min()), (0, high.max())], updatex=False)  # shifted lines do not
        handles += ax.plot(
            x,
            rate,
            marker=MARKERS[index % len(MARKERS)],
            linestyle=_DASHES[index // len(COLOURS)] if is_scale else "none",
            markersize=5,
            linewidth=1.2,
            **shared,
        )
    ax.autoscale(axis="y")
    players = {point.section.summary.players for point in drawn}
    fit_win_rates(ax, players.pop() if len(players) == 1 else None)
    add_legend(ax, handles, lines)
    ax.set_xlabel(wrapped(short(swept.title), 50), **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)
    set_title(
        ax,
        swept.caption,
        swept.rules,
        f"The best {len(lines)} of {len(swept.plotted)}" if len(lines) < len(swept.plotted) else "",
    )


def sweep_size(swept: Sweep) -> Inches:
    return legend_size(_best_lines(swept))


def grid(swept: Grid, ax: Axes) -> None:
    rows, columns, points = swept.rows, swept.columns, swept.cells
    rates = [[(p := points.get((row, x))) and p.standing for x in columns] for row in rows]
    players = {point.section.summary.players for point in points.values()}
    even = 1 / players.pop() if len(players) == 1 else None
    is_numbered = heat_map(ax, rates, range(len(rows) + 1), even, "Win rate (%)", swept.span)
    size = 10 if max(len(rows), len(columns)) <= 12 else 7
    ax.set_yticks(np.arange(len(rows)) + 0.5, _value_labels(rows), size=size, **LITERAL)
    labels = _value_labels(columns)
    ax.set_xticks(range(len(columns)), labels, size=size, **_slant(labels), **LITERAL)
    key = "\nBold: the 95% interval excludes an even share" if is_numbered and even else ""
    ax.set_xlabel(wrapped(short(str(swept.across)), 50) + key, **LITERAL)
    ax.set_ylabel(wrapped(short(str(swept.down))), **LITERAL)
    set_title(ax, swept.caption, swept.rules)


def grid_size(swept: Grid) -> Inches:
    rows, columns = len(swept.rows), len(swept.columns)
    return max(WIDTH, 3 + 0.14 * columns), 1.6 + max(1.6, min(0.45 * rows, 3.6), 0.15 * rows)


def _value_labels(values: Sequence[Any]) -> list[str]:
    return fit_labels([str(value) for value in values], width=20, limit=40)


def _slant(labels: Sequence[str]) -> dict[str, Any]:
    is_crowded = len(labels) * max(map(len, labels)) > 40
    return {"rotation": 45, "ha": "right"} if is_crowded else {}


def _best_lines(swept: Sweep) -> list[str]:
    def mean_rate(line: str) -> float:
        return float(np.mean([point.standing.win_rate for point in swept.lines[line]]))

    return sorted(swept.plotted, key=mean_rate, reverse=True)[:MAX_LINES]


def _axis(ax: Axes, values: Sequence[Any]) -> dict[Any, float]:
    """Sets up the horizontal axis. Returns the place of each value on it."""
    if not all(map(is_number, values)):
        labels = _value_labels(values)
        ax.set_xticks(range(len(values)), labels, **_slant(labels), **LITERAL)
        ax.set_xlim(-0.5, len(values) - 0.5)
        return {value: place for place, value in enumerate(values)}
    spread = np.array(values, float)
    is_wide = spread[0] > 0 and spread[-1] / spread[0] >= 16
    spread = np.log(spread) if is_wide else spread
    margin = np.ptp(spread) * max(0.05, 0.3 / len(values))
    if is_wide:
        log_scale(ax, *np.exp([spread[0] - margin, spread[-1] + margin]))
    else:
        ax.set_xlim(spread[0] - margin, spread[-1] + margin)
    if np.diff(spread).min() >= np.ptp(spread) / 10:
        ax.set_xticks(values, [f"{value:,}" for value in values], **LITERAL)
        ax.set_xticks([], minor=True)
    return {value: value for value in values}
