"""Draws each plot on an Axes. Labels stay plain text, and no meaning rests on colour alone."""

import itertools
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from cornered.experiments.report.names import is_number, natural
from cornered.experiments.report.sections import Section
from cornered.experiments.report.sheets import milliseconds, points
from cornered.experiments.report.sweeps import Sweep
from cornered.experiments.stats.rates import Rate
from cornered.experiments.tournament.summary import Standing

MAX_ROWS = 100
MAX_LINES = 20
MAX_NUMBERED_CELLS = 24

Inches = tuple[float, float]

# Okabe and Ito's palette, without the yellow that fades on white.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_BLUE, _SKY_BLUE = _COLOURS[0], _COLOURS[5]
_MARKERS, _DASHES = "os^DvPX*<>", ("-", "--", ":")
_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_GUIDE: dict[str, Any] = {"color": "0.45", "linestyle": "--", "linewidth": 0.9, "zorder": 1}
_WIDTH, _ROW_INCHES = 6.5, 0.26
_LABEL_WIDTH, _LONGEST_LABEL = 30, 80  # in characters


def win_rates(section: Section, ax: Axes) -> None:
    rows = section.summary.standings[:MAX_ROWS]
    _rate_rows(ax, [row.agent for row in rows], rows, section.summary.players)
    ax.set_xlim(0, 100)
    _title(ax, section, len(rows))


def ratings(section: Section, ax: Axes) -> None:
    rows = section.ratings.agents[:MAX_ROWS]
    places = _rows(ax, [row.agent for row in rows], [points(row.elo) for row in rows])
    for place, row in zip(places, rows, strict=True):
        _interval(ax, place, row.elo, row.low, row.high, "D" if row.agent == row.anchor else "o")
        for end, is_given, arrow in (row.low, row.has_low, "<"), (row.high, row.has_high, ">"):
            if not is_given:
                ax.plot([end], [place], arrow, color=_BLUE, markerfacecolor="white")
    edges = _edges([row.agent for row in rows])[1:-1]
    for edge, (above, below) in zip(edges, itertools.pairwise(rows), strict=True):
        if above.anchor != below.anchor:
            ax.axhline(edge, color="black", linewidth=0.8)
    ax.axvline(0, **_GUIDE)
    anchors = {row.anchor for row in section.ratings.agents}
    anchor = _short(anchors.pop(), 24) if len(anchors) == 1 else "each group's anchor"
    arrows = "" if all(r.has_low and r.has_high for r in rows) else "\nArrow: no limit is known"
    ax.set_xlabel(f"Elo above {anchor}, with 95% interval{arrows}", **_LITERAL)
    _title(ax, section, len(rows))


def head_to_head(section: Section, ax: Axes) -> None:
    agents = section.ranking[:MAX_ROWS]
    count = len(agents)
    shares = np.full((max(count, 1),) * 2, np.nan)
    edges, places = _edges(agents or [""]), _middles(agents)
    for (row, agent), (column, opponent) in itertools.product(enumerate(agents), repeat=2):
        if rate := section.against(agent, opponent):
            shares[row, column] = share = 100 * rate.win_rate
            if count <= MAX_NUMBERED_CELLS:
                ax.text(
                    column,
                    places[row],
                    f"{share:.0f}",
                    ha="center",
                    va="center",
                    color="white" if abs(share - 50) > 32 else "black",
                    weight="normal" if rate.low <= 0.5 <= rate.high else "bold",
                    size=10 if count <= 10 else 7,
                    **_LITERAL,
                )
    sides = np.arange(len(shares) + 1) - 0.5
    cells = ax.pcolormesh(
        sides, edges, shares, cmap="PuOr", vmin=0, vmax=100, edgecolors="white", linewidth=0.4
    )
    ax.set(facecolor="0.85", ylim=(edges[-1], edges[0]))
    bar = ax.figure.colorbar(cells, ax=ax, fraction=0.05, pad=0.03, aspect=max(14, 1.5 * count))
    bar.set_label("Row's share of the wins (%)", **_LITERAL)
    rows = columns = agents
    if count * max(map(len, agents), default=0) > 36:  # too long to stand side by side
        columns = [str(rank) for rank in range(1, count + 1)]
        rows = [f"{_wrapped(agent)}  ({n})" for n, agent in zip(columns, agents, strict=True)]
    size = 10 if count <= 10 else 8 if count <= MAX_NUMBERED_CELLS else 6
    ax.set_yticks(places, rows, size=size, **_LITERAL)
    ax.set_xticks(range(count), columns, size=size, **_LITERAL)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    key = "\nBold: the 95% interval excludes 50" if count <= MAX_NUMBERED_CELLS else ""
    ax.set_xlabel(f"Opponent{key}", **_LITERAL)
    _title(ax, section, count)


def seats(section: Section, ax: Axes) -> None:
    labels = [f"Seat {seat}" if seat else "Seat 0 (first)" for seat in range(len(section.seats))]
    _rate_rows(ax, labels, section.seats, section.summary.players)
    _title(ax, section)


def lengths(section: Section, ax: Axes) -> None:
    actions, games = list(section.lengths), list(section.lengths.values())
    if games:
        # Whole widths, and even ones if wide, so that no bar gets more of a turn's ends.
        span = max(actions) - min(actions) + 1
        width = 1 if span <= 40 else 2 * -(-span // 80)
        edges = np.arange(min(actions), max(actions) + width + 1, width) - 0.5
        ax.hist(actions, edges.tolist(), weights=games, color=_SKY_BLUE, edgecolor="white", lw=0.5)
        mean = np.average(actions, weights=games)
        ax.axvline(float(mean), **_GUIDE)
        ax.set_xlabel(f"Actions in a game; dashed: the mean, {mean:,.1f}", **_LITERAL)
    else:
        _nothing(ax, "No game was played to its end")
    ax.set_ylabel("Games", **_LITERAL)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5]))
    ax.spines[["top", "right"]].set_visible(False)
    _title(ax, section)


def times(section: Section, ax: Axes) -> None:
    rows = section.summary.standings[:MAX_ROWS]
    places = _rows(ax, [r.agent for r in rows], [milliseconds(r.ms_per_turn) for r in rows])
    timed = {y: row.ms_per_turn for y, row in zip(places, rows, strict=True) if row.ms_per_turn}
    if timed:
        ax.plot(list(timed.values()), list(timed), "o", color=_BLUE)
        _log_scale(ax, min(timed.values()) / 4, max(timed.values()) * 4)
    else:
        _nothing(ax, "No times were saved")
    ax.set_xlabel("Mean time a turn (ms)", **_LITERAL)
    _title(ax, section, len(rows))


def sweep(swept: Sweep, ax: Axes) -> None:
    def mean_rate(line: str) -> float:
        return float(np.mean([point.standing.win_rate for point in swept.lines[line]]))

    lines = sorted(swept.lines, key=mean_rate, reverse=True)[:MAX_LINES]
    drawn = [point for line in lines for point in swept.lines[line]]
    places = _sweep_axis(ax, sorted({point.value for point in drawn}, key=natural))
    is_scale = all(map(is_number, places))
    handles = []
    for index, line in enumerate(lines):
        rows = [point.standing for point in swept.lines[line]]
        aside = 0 if is_scale else 0.6 * ((index + 0.5) / len(lines) - 0.5)
        handles.append(
            ax.errorbar(
                [places[point.value] + aside for point in swept.lines[line]],
                [100 * row.win_rate for row in rows],
                [
                    [100 * (r.win_rate - r.low) for r in rows],
                    [100 * (r.high - r.win_rate) for r in rows],
                ],
                color=_COLOURS[index % len(_COLOURS)],
                marker=_MARKERS[index % len(_MARKERS)],
                linestyle=_DASHES[index // len(_COLOURS)] if is_scale else "none",
                markersize=5,
                linewidth=1.2,
                elinewidth=0.8,
                capsize=2,
            )
        )
    # Matplotlib drops an entry that begins with an underscore, so the text is put in afterwards.
    legend = ax.legend(
        handles, ["line"] * len(lines), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )
    for text, line in zip(legend.get_texts(), lines, strict=True):
        text.set(text=_wrapped(line), size=9, **_LITERAL)
    if len(players := {point.section.summary.players for point in drawn}) == 1:
        ax.axhline(100 / players.pop(), **_GUIDE)
    ax.set_ylim(-2, 102)
    ax.set_xlabel(textwrap.fill(_short(swept.title), 50), **_LITERAL)
    ax.set_ylabel("Win rate (%), with 95% interval", **_LITERAL)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", color="0.92")
    if len(lines) < len(swept.lines):
        ax.set_title(f"The best {len(lines)} of {len(swept.lines)}", size="medium", **_LITERAL)


def rows_size(section: Section) -> Inches:
    """Room for a row for each agent."""
    return _WIDTH, 1.3 + _height(section.ranking[:MAX_ROWS])


def matrix_size(section: Section) -> Inches:
    agents = section.ranking[:MAX_ROWS]
    width = _WIDTH if len(agents) <= 12 else min(4 + 0.25 * len(agents), 7 + 0.1 * len(agents))
    shrink = 1 if len(agents) <= MAX_NUMBERED_CELLS else 0.6
    return width, 1.3 + max(1.7, shrink * _height(agents), min(0.45 * len(agents), 3.6))


def seats_size(section: Section) -> Inches:
    return _WIDTH, 1.3 + _ROW_INCHES * len(section.seats)


def lengths_size(section: Section) -> Inches:
    return _WIDTH, 3


def sweep_size(swept: Sweep) -> Inches:
    return _WIDTH, max(3.6, 0.8 + _height(list(swept.lines)[:MAX_LINES]))


def _height(labels: Sequence[str]) -> float:
    return _ROW_INCHES * _edges(labels)[-1]


def _edges(labels: Sequence[str]) -> list[float]:
    """Of rows that are 1 high, or higher where a label takes more lines."""
    heights = (1 + 0.7 * _wrapped(label).count("\n") for label in labels)
    return list(itertools.accumulate(heights, initial=0.0))


def _middles(labels: Sequence[str]) -> list[float]:
    return [(top + bottom) / 2 for top, bottom in itertools.pairwise(_edges(labels))]


def _rate_rows(
    ax: Axes, labels: Sequence[str], rows: Sequence[Rate | Standing], players: int
) -> None:
    places = _rows(ax, labels, [f"{row.win_rate:.1%}" for row in rows])
    for place, row in zip(places, rows, strict=True):
        _interval(ax, place, 100 * row.win_rate, 100 * row.low, 100 * row.high)
    ax.axvline(100 / players, **_GUIDE)
    ax.set_xlabel("Win rate (%), with 95% interval\nDashed: an even share", **_LITERAL)


def _interval(ax: Axes, place: float, x: float, low: float, high: float, marker: str = "o") -> None:
    ax.plot([low, high], [place, place], color=_BLUE, linewidth=1.6, solid_capstyle="butt")
    ax.plot([x], [place], marker, color=_BLUE, markersize=5.5, clip_on=False, zorder=3)


def _rows(ax: Axes, labels: Sequence[str], figures: Sequence[str]) -> list[float]:
    """A label to the left of each row, and its figure to the right. Returns the rows' places."""
    places = _middles(labels)
    ax.set_yticks(places, [_wrapped(label) for label in labels], **_LITERAL)
    ax.set_ylim(max(_edges(labels)[-1], 1), 0)
    for place, figure in zip(places, figures, strict=True):
        text = figure.replace("-", "−")
        ax.text(1.03, place, text, transform=ax.get_yaxis_transform(), va="center", **_LITERAL)
    ax.tick_params(axis="y", length=0, pad=6)
    ax.grid(color="0.92")
    ax.set_axisbelow(True)
    ax.spines[["top", "right", "left"]].set_visible(False)
    return places


def _sweep_axis(ax: Axes, values: Sequence[Any]) -> dict[Any, float]:
    """Sets up the horizontal axis. Returns the place of each value on it."""
    if not all(map(is_number, values)):
        labels = [textwrap.fill(_short(str(value), 40), 20) for value in values]
        is_crowded = len(labels) * max(map(len, labels)) > 40
        slant: dict[str, Any] = {"rotation": 45, "ha": "right"} if is_crowded else {}
        ax.set_xticks(range(len(values)), labels, **slant, **_LITERAL)
        ax.set_xlim(-0.5, len(values) - 0.5)
        return {value: place for place, value in enumerate(values)}
    spread = np.array(values, float)
    if spread[0] > 0 and spread[-1] / spread[0] >= 16:
        _log_scale(ax, spread[0] / 1.3, spread[-1] * 1.3)
        spread = np.log(spread)
    if np.diff(spread).min() >= np.ptp(spread) / 8:
        ax.set_xticks(values, [f"{value:,}" for value in values], **_LITERAL)
        ax.set_xticks([], minor=True)
    return {value: value for value in values}


def _log_scale(ax: Axes, low: float, high: float) -> None:
    ax.set_xscale("log")
    ax.set_xlim(low, high)
    if high / low < 100:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())


def _nothing(ax: Axes, words: str) -> None:
    ax.text(0.5, 0.5, words, transform=ax.transAxes, ha="center", va="center", **_LITERAL)
    ax.set_xticks([])


def _title(ax: Axes, section: Section, agents_shown: int | None = None) -> None:
    title, agents = textwrap.fill(_short(section.title, 120), 48), len(section.ranking)
    if agents_shown is not None and agents_shown < agents:
        title += f"\nThe first {agents_shown} of {agents:,} agents"
    ax.set_title(title, size="medium", **_LITERAL)


def _wrapped(label: str) -> str:
    return textwrap.fill(_short(label), _LABEL_WIDTH)


def _short(text: str, limit: int = _LONGEST_LABEL) -> str:
    """Cut in the middle, since labels tend to differ at their ends."""
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[1 - limit // 2 :]}"
