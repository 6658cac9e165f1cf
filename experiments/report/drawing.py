"""Draws each plot on an Axes: those of one rule set, and win rates against swept options."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation

from cornered.experiments.common import plotting
from cornered.experiments.common.plotting import (
    BLUE,
    COLOURS,
    GUIDE,
    LITERAL,
    MARKERS,
    MAX_ROWS,
    ROW_HEIGHT,
    SKY_BLUE,
    WIDTH,
    Inches,
    add_legend,
    draw_interval,
    draw_win_rates,
    fit_win_rates,
    label_rows,
    legend_size,
    log_scale,
    row_edges,
    row_middles,
    set_title,
)
from cornered.experiments.common.text import breadth, fit_labels, short, wrapped
from cornered.experiments.report.names import is_number, natural
from cornered.experiments.report.sections import Section
from cornered.experiments.report.sweeps import Grid, Sweep
from cornered.experiments.report.tables import percent, points
from cornered.experiments.stats.rates import Rate
from cornered.experiments.tournament.display import first_of, milliseconds, plot_win_rates
from cornered.experiments.tournament.store import Standing

MAX_NUMBERED_CELLS = 24
MAX_LINES = 20

_DASHES = ("-", "--", ":")


def win_rates(section: Section, ax: Axes) -> None:
    plot_win_rates(section.summary, ax, section.title)


def ratings(section: Section, ax: Axes) -> None:
    rows = section.ratings.agents[:MAX_ROWS]
    places = label_rows(ax, [row.agent for row in rows], [points(row.elo) for row in rows])
    for place, row in zip(places, rows, strict=True):
        draw_interval(
            ax, place, row.elo, row.low, row.high, "D" if row.agent == row.anchor else "o"
        )
        for end, is_given, arrow in (row.low, row.has_low, "<"), (row.high, row.has_high, ">"):
            if not is_given:
                ax.plot([end], [place], arrow, color=BLUE, markerfacecolor="white")
    edges = row_edges([row.agent for row in rows])[1:-1]
    for edge, (above, below) in zip(edges, itertools.pairwise(rows), strict=True):
        if above.anchor != below.anchor:
            ax.axhline(edge, color="black", linewidth=0.8)
    ax.axvline(0, **GUIDE)
    ax.locator_params(axis="x", nbins=5)
    anchors = {row.anchor for row in section.ratings.agents}
    anchor = short(anchors.pop(), 24) if len(anchors) == 1 else "each group's anchor"
    arrows = "" if all(r.has_low and r.has_high for r in rows) else "\nArrow: no limit is known"
    ax.set_xlabel(f"Elo above {anchor}, with 95% interval{arrows}", **LITERAL)
    _title(ax, section, len(rows))


def head_to_head(section: Section, ax: Axes) -> None:
    agents, opponents = (side[:MAX_ROWS] for side in section.matrix)
    count, rates = len(agents), [[section.against(x, other) for other in opponents] for x in agents]
    is_numbered = heat_map(ax, rates, row_edges(agents or [""]), 0.5, "Row's share of the wins (%)")
    rows, columns = fit_labels(agents), fit_labels(opponents, max(48 // max(len(opponents), 1), 16))
    is_crowded = len(opponents) * max(map(breadth, opponents), default=0) > 36
    slant: dict[str, Any] = {"rotation": 45, "ha": "right"} if len(opponents) > 3 else {}
    if is_crowded and not section.opponents:  # the rows name them
        columns = [str(rank) for rank in range(1, count + 1)]
        rows = [f"{agent}  ({n})" for n, agent in zip(columns, rows, strict=True)]
    size = 10 if count <= 10 else 8 if count <= MAX_NUMBERED_CELLS else 6
    ax.set_yticks(row_middles(agents), rows, size=size, **LITERAL)
    style = slant if is_crowded and section.opponents else {}
    ax.set_xticks(range(len(opponents)), columns, size=size, **style, **LITERAL)
    key = "\nBold: the 95% interval excludes 50" if is_numbered else ""
    ax.set_xlabel(f"Opponent{key}", **LITERAL)
    _title(ax, section, count + len(section.ranking) - len(section.matrix[0]))


def heat_map(
    ax: Axes,
    rates: Sequence[Sequence[Rate | Standing | None]],
    edges: Sequence[float],
    even: float | None,
    meaning: str,
    span: tuple[float, float] | None = None,
) -> bool:
    """The rows lie between these edges. Says whether the cells have room for numbers.

    The colours run from light to dark over `span`, or else diverge from 50%.
    """
    colours, scale = colormaps["Purples" if span else "PuOr"], Normalize(*span or (0, 100))
    columns = max(map(len, rates), default=1)
    shares, most = np.full((len(edges) - 1, columns), np.nan), max(len(rates), columns)
    is_numbered = columns <= MAX_NUMBERED_CELLS
    for row, column in itertools.product(range(len(rates)), range(columns)):
        if rate := rates[row][column]:
            shares[row, column] = share = 100 * rate.win_rate
            if is_numbered:
                is_clear = even is not None and not rate.low <= even <= rate.high
                ax.text(
                    column,
                    (edges[row] + edges[row + 1]) / 2,
                    percent(rate.win_rate),
                    ha="center",
                    va="center",
                    color="black" if np.mean(colours(scale(share))[:3]) > 0.5 else "white",
                    weight="bold" if is_clear else "normal",
                    size=10 if most <= 10 else 7,
                    **LITERAL,
                )
    sides = np.arange(columns + 1) - 0.5
    cells = ax.pcolormesh(
        sides, edges, shares, cmap=colours, norm=scale, edgecolors="white", lw=0.4
    )
    ax.set(facecolor="0.85", ylim=(edges[-1], edges[0]))
    aspect = max(14, 1.5 * len(rates))
    bar = ax.figure.colorbar(cells, ax=ax, fraction=0.05, pad=0.03, aspect=aspect)
    bar.set_label(meaning, **LITERAL)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return is_numbered


def seats(section: Section, ax: Axes) -> None:
    labels = [f"Seat {seat}" if seat else "Seat 0 (first)" for seat in range(len(section.seats))]
    draw_win_rates(ax, labels, section.seats, section.summary.players)
    _title(ax, section)


def lengths(section: Section, ax: Axes) -> None:
    actions, games = list(section.lengths), list(section.lengths.values())
    if games:
        # Whole widths, and even ones if wide, so that no bar gets more of a turn's ends.
        span = max(actions) - min(actions) + 1
        width = 1 if span <= 12 else 2 * -(-span // 80)
        edges = np.arange(min(actions), max(actions) + width + 1, width) - 0.5
        ax.hist(actions, edges.tolist(), weights=games, color=SKY_BLUE, edgecolor="white", lw=0.5)
        mean = np.average(actions, weights=games)
        ax.axvline(float(mean), **GUIDE)
        ax.set_xlabel(f"Actions in a game; dashed: the mean, {mean:,.1f}", **LITERAL)
    else:
        _nothing(ax, "No game was played to its end")
    ax.set_ylabel("Games", **LITERAL)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5]))
    ax.spines[["top", "right"]].set_visible(False)
    _title(ax, section)


def times(section: Section, ax: Axes) -> None:
    rows = section.summary.standings[:MAX_ROWS]
    places = label_rows(ax, [r.agent for r in rows], [milliseconds(r.ms_per_turn) for r in rows])
    timed = {y: row.ms_per_turn for y, row in zip(places, rows, strict=True) if row.ms_per_turn}
    if timed:
        ax.plot(list(timed.values()), list(timed), "o", color=BLUE)
        log_scale(ax, min(timed.values()) / 4, max(timed.values()) * 4)
    else:
        _nothing(ax, "No times were saved")
    ax.set_xlabel("Mean time a turn (ms)", **LITERAL)
    _title(ax, section, len(rows))


def rows_size(section: Section) -> Inches:
    """Room for a row for each agent."""
    return plotting.rows_size(section.ranking)


def matrix_size(section: Section) -> Inches:
    agents, columns = section.matrix[0][:MAX_ROWS], len(section.matrix[1][:MAX_ROWS])
    width = WIDTH if columns <= 12 else min(4 + 0.25 * columns, 7 + 0.1 * columns)
    shrink = 1 if len(agents) <= MAX_NUMBERED_CELLS else 0.6
    margins = 2.0 if len(section.opponents) > 3 else 1.3
    height = shrink * ROW_HEIGHT * row_edges(agents)[-1]
    return width, margins + max(1.7, height, min(0.45 * len(agents), 3.6))


def seats_size(section: Section) -> Inches:
    return WIDTH, 1.3 + ROW_HEIGHT * len(section.seats)


def lengths_size(section: Section) -> Inches:
    return WIDTH, 3


def _nothing(ax: Axes, words: str) -> None:
    ax.text(0.5, 0.5, words, transform=ax.transAxes, ha="center", va="center", **LITERAL)
    ax.set_xticks([])


def _title(ax: Axes, section: Section, agents_shown: int | None = None) -> None:
    agents = len(section.ranking)
    set_title(ax, section.title, first_of(agents_shown or agents, agents))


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
