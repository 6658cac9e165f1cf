"""A benchmark's figures as a table and as a plot, and what has changed since an earlier one."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from cornered.engine.util.errors import CorneredError
from cornered.engine.util.printing import counted, printable
from cornered.experiments.bench.measuring import Speed
from cornered.experiments.bench.report import (
    HOSTED,
    NOT_INSTALLED,
    OWN_PEER,
    ROUND_TRIP,
    BenchReport,
    Measurement,
)
from cornered.experiments.common.tables import plain_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOURS = ("#0072B2", "#E69F00")  # Okabe and Ito's blue and orange
_FLAT = 1.05
_NOISE = 0.05  # a smaller change is never called one
# The panels of the whole benchmark, with words of their tasks.
_KINDS = {
    "Move generation and trap detection": ("generation", "detection"),
    "Perft": ("perft",),
    "Steps from Python": ("from Python",),
    "Random games": ("playouts",),
    "Environments": ("environment",),
    "Tournaments and datasets": ("tournament", "dataset"),
    "The network without search": ("sims=0", "predict"),
    "Agents in other processes": (HOSTED, ROUND_TRIP),
}
_WORDS = ("Game", "Task", "Unit", "Against")


def table_text(report: BenchReport) -> str:
    (unit, scale), rows = _unit(report), report.measurements
    cells: dict[str, Callable[[Measurement], object]] = {
        "Game": lambda row: row.game,
        "Task": lambda row: row.task,
        "Unit": lambda row: _is_mixed(report) and row.unit,
        _ours(report): lambda row: _with_spread(row.engine, scale),
        report.peer or "Peer": lambda row: _with_spread(row.peer, scale),
        "Ratio": lambda row: row.ratio and f"{_figure(row.ratio)}x",
        "Against": lambda row: _is_mixed(report) and row.against,
        **{part.capitalize(): partial(_share, part) for part in rows[0].time_shares or ()},
        "Peak MB": lambda row: " to ".join(_figure(mb) for mb in (row.early_mb, row.peak_mb) if mb),
    }
    cells = {heading: cell for heading, cell in cells.items() if any(map(cell, rows))}
    columns = (Column(name, justify="left" if name in _WORDS else "right") for name in cells)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(str(cell(row) or "-")) for cell in cells.values()))
    heading = f"{unit} a second: median (lowest - highest) of "
    heading += counted(len(rows[0].engine.rounds), "round")
    missing = [f"{name} is {why}" for name, why in report.settings.items() if why == NOT_INSTALLED]
    warnings = [
        f"Warning: memory grew over {row.task} of {row.game}"
        for row in rows
        if row.early_mb and row.peak_mb and row.peak_mb > _FLAT * row.early_mb
    ]
    if report.benchmark == "workers" and rows[0].engine.median <= rows[1].engine.median:
        warnings.append("Warning: play was no faster than play with start-up; time more games")
    trips = [f"{1e6 / r.engine.median:,.0f} in {r.game}" for r in rows if r.task == ROUND_TRIP]
    times = [f"Microseconds for a {ROUND_TRIP}: {', '.join(trips)}"] if trips else []
    extras = [
        f"{1e6 / row.engine.median - 1e6 / row.peer.median:,.0f} in {row.game}"
        for row in rows
        if row.task == HOSTED and row.peer
    ]
    times += [f"Microseconds more for an action of {HOSTED}: {', '.join(extras)}"] * bool(extras)
    agreed = ["Your generator agrees with Cornered in every position."] * (report.peer == OWN_PEER)
    body = plain_text(Group(table))
    return "\n".join([*agreed, heading, body, *times, _machine(report), *missing, *warnings])


def figure_size(report: BenchReport) -> tuple[float, float]:
    if _is_mixed(report):
        return 11, 0.7 + sum(map(_panel_inches, _panels(report).values()))
    return 8, 1.8 + 0.55 * len(report.measurements)


def plot_rates(report: BenchReport, ax: "Axes") -> None:
    """The whole benchmark divides a subplot into a panel for each kind of work."""
    if not _is_mixed(report):
        _plot_rows(report, report.measurements, *_unit(report), ax)
    elif (place := ax.get_subplotspec()) is None:
        raise CorneredError("this plot has several panels, so ax must be a subplot")
    else:
        panels = _panels(report)
        heights = [len(rows) + 0.3 for rows in panels.values()]
        grid = place.subgridspec(len(panels), 1, height_ratios=heights)
        ax.set_subplotspec(grid[0])
        for number, (kind, rows) in enumerate(panels.items()):
            panel = ax.figure.add_subplot(grid[number]) if number else ax
            units = " or ".join(dict.fromkeys(str(row.unit) for row in rows))
            is_slow = max(row.engine.median for row in rows) < 1e6
            scale = ("Thousands", 1e3) if is_slow else ("Millions", 1e6)
            _plot_rows(report, rows, f"{scale[0]} of {units}", scale[1], panel)
            panel.set_title(kind, loc="left", size="medium", weight="bold")
    ax.set_title(f"{_machine(report)}\n\n", fontsize="medium", parse_math=False)
    style: dict[str, Any] = {"ncols": 2, "frameon": False, "borderaxespad": 0}
    corner, x = ("lower left", 1) if _is_mixed(report) else ("lower center", 0.5)
    ax.legend(**style | {"loc": corner, "bbox_to_anchor": (x, 1)})


def _panels(report: BenchReport) -> dict[str, list[Measurement]]:
    """By title. The rows of one task stand together, so that the games can be compared."""
    rows, panels = report.measurements, defaultdict(list)
    tasks = [row.task for row in rows]
    for row in sorted(rows, key=lambda row: tasks.index(row.task)):
        kinds = (title for title, words in _KINDS.items() if any(w in row.task for w in words))
        panels[
            "Long runs, for the peak of memory" if row.peak_mb else next(kinds, "Search")
        ].append(row)
    return panels


def _panel_inches(rows: list[Measurement]) -> float:
    return 0.85 + 0.19 * len(rows)


def _plot_rows(
    report: BenchReport, rows: list[Measurement], unit: str, scale: float, ax: "Axes"
) -> None:
    """Rates that lie far apart are dots on a log scale, and others are bars from zero."""
    is_far_apart = _is_mixed(report) or any((row.ratio or 1) > 10 for row in rows)
    peer = "its peer" if _is_mixed(report) else report.peer
    for side, label in enumerate(filter(None, [_ours(report), peer])):
        rates = [row.peer if side else row.engine for row in rows]
        shift = 0.36 * side - 0.18 if report.peer and not is_far_apart else 0
        points = [(place + shift, rate) for place, rate in enumerate(rates) if rate]
        places, medians = (
            [place for place, _ in points],
            [rate.median / scale for _, rate in points],
        )
        spread = [
            [abs(end(rate.rounds) - rate.median) / scale for _, rate in points]
            for end in (min, max)
        ]
        if is_far_apart:
            ax.errorbar(medians, places, xerr=spread, fmt="os"[side], c=_COLOURS[side], label=label)
        else:
            ax.barh(places, medians, 0.36, xerr=spread, color=_COLOURS[side], label=label)
    for place, row in enumerate(rows):
        ratio = f"{_figure(row.ratio)}×" if row.ratio else ""
        ratio += f" {row.against}" if _is_mixed(report) and row.against else ""
        ax.text(1.02, place, ratio, transform=ax.get_yaxis_transform(), va="center")
    if is_far_apart:
        from cornered.experiments.common.plotting import log_scale  # slow to import

        ax.set_xscale("log")  # first, so that the limits are found on this scale
        low, high = ax.get_xlim()
        room = max(10 * low / high, 1) ** 0.5  # a power of ten at least, so that it has ticks
        log_scale(ax, low / room, high * room)
    ax.set_yticks(range(len(rows)), [f"{row.game}, {row.task}" for row in rows], parse_math=False)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.set_xlabel(f"{unit} a second: median, lowest and highest round")
    ax.grid(axis="both" if is_far_apart else "x", color="0.9")
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)


def _is_mixed(report: BenchReport) -> bool:
    """Whether each row has its own unit and peer."""
    return report.benchmark == "all"


def _ours(report: BenchReport) -> str:
    return "net" if report.benchmark == "train" else "Cornered"


def _share(part: str, row: Measurement) -> str:
    return f"{row.time_shares[part]:.0%}" if row.time_shares else ""


def _unit(report: BenchReport) -> tuple[str, float]:
    if report.benchmark in ("train", "search"):
        return f"Thousands of {report.unit}", 1e3
    return ("Games", 1) if report.unit == "games" else (f"Millions of {report.unit}", 1e6)


def _machine(report: BenchReport) -> str:
    used = ["pdep"] * report.uses_pdep + ["AVX2"] * report.uses_avx2
    path = f"with {' and '.join(used)}" if used else "portable path"
    python, numba = report.versions["python"], report.versions["numba"]
    return f"{report.cpu} ({path}), Python {python}, Numba {numba}"


def _figure(value: float) -> str:
    """Three significant digits, and never an exponent."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def _with_spread(rate: Speed | None, scale: float) -> str:
    if rate is None:
        return ""
    low, median, high = (
        _figure(n / scale) for n in (min(rate.rounds), rate.median, max(rate.rounds))
    )
    return f"{median} ({low} - {high})"


def changes_text(now: BenchReport, earlier: BenchReport) -> str:
    figures = (Column(heading, justify="right") for heading in ("Rate", "Ratio to peer"))
    table = Table(
        "Game", "Task", *figures, "", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False
    )
    is_comparable = (earlier.cpu, earlier.uses_pdep) == (now.cpu, now.uses_pdep)
    verdicts: dict[tuple[str, str], str] = {}
    for row in now.measurements:
        if (old := _match(row, earlier)) is not None:
            gain, relative = row.engine.median / old.engine.median, None
            if row.ratio and old.ratio and row.against == _peer(old, earlier):
                relative = row.ratio / old.ratio
            verdict = _verdict(row, old) if is_comparable else _verdict_by_ratio(relative)
            verdicts[row.game, row.task] = verdicts.get((row.game, row.task)) or verdict
            cells = (f"{each - 1:+.0%}" if each else "-" for each in (gain, relative))
            table.add_row(row.game, row.task, *cells, verdict)
    if not verdicts:
        return "The earlier benchmark has none of these tasks."
    slower = sum(verdict.isupper() for verdict in verdicts.values())
    lines = [f"{counted(slower, 'regression')} in {counted(len(verdicts), 'task')}."]
    if not is_comparable:
        lines.append(f"On another CPU or path ({printable(earlier.cpu)}), only ratios count.")
    return plain_text(Group(Text("Since the earlier benchmark"), table, *map(Text, lines)))


def _peer(row: Measurement, report: BenchReport) -> str | None:
    return row.against or report.peer


def _match(row: Measurement, earlier: BenchReport) -> Measurement | None:
    """The same task, and if possible the same peer."""
    alike = [old for old in earlier.measurements if (old.game, old.task) == (row.game, row.task)]
    return min(alike, key=lambda old: _peer(old, earlier) != row.against, default=None)


def _verdict(row: Measurement, old: Measurement) -> str:
    """A change counts only if it parts all the rounds of one run from all of the other's."""
    if row.peak_mb and old.peak_mb and row.peak_mb > old.peak_mb * (1 + 2 * _NOISE):
        return "MORE MEMORY"
    if min(len(row.engine.rounds), len(old.engine.rounds)) == 1:  # which shows no noise
        return ""
    gain = row.engine.median / old.engine.median
    if gain < 1 - _NOISE and max(row.engine.rounds) < min(old.engine.rounds):
        return "SLOWER"
    is_faster = gain > 1 + _NOISE and min(row.engine.rounds) > max(old.engine.rounds)
    return "faster" if is_faster else ""


def _verdict_by_ratio(relative: float | None) -> str:
    if relative is None or abs(relative - 1) < 4 * _NOISE:
        return ""
    return "SLOWER" if relative < 1 else "faster"
