"""A report's plots as functions. Each draws on your Axes or in a new pyplot figure, and returns it.

`rules` names the rule set, as in `report.rules`. A report that has only one needs none.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

from matplotlib.axes import Axes

from cornered.engine.util.checks import normalise
from cornered.engine.util.errors import CorneredError, join, short_repr, unknown
from cornered.experiments.common.plotting import Inches, add_fallback_fonts, new_axes
from cornered.experiments.report import drawing
from cornered.experiments.report.results import Report
from cornered.experiments.report.sections import Section

T = TypeVar("T")


def plot_win_rates(report: Report, ax: Axes | None = None, *, rules: str | None = None) -> Axes:
    """Each agent's win rate, with its interval."""
    return _plot(drawing.win_rates, drawing.rows_size, _section(report, rules), ax)


def plot_head_to_head(report: Report, ax: Axes | None = None, *, rules: str | None = None) -> Axes:
    """A matrix of each agent's share of the wins against each other one or each opponent."""
    return _plot(drawing.head_to_head, drawing.matrix_size, _section(report, rules), ax)


def plot_ratings(report: Report, ax: Axes | None = None, *, rules: str | None = None) -> Axes:
    """Each agent's Elo above the anchor, with its interval."""
    return _plot(drawing.ratings, drawing.rows_size, _section(report, rules), ax)


def plot_seats(report: Report, ax: Axes | None = None, *, rules: str | None = None) -> Axes:
    """Each seat's win rate, with its interval."""
    return _plot(drawing.seats, drawing.seats_size, _section(report, rules), ax)


def plot_lengths(report: Report, ax: Axes | None = None, *, rules: str | None = None) -> Axes:
    """A histogram of the number of actions in a game."""
    return _plot(drawing.lengths, drawing.lengths_size, _section(report, rules), ax)


def plot_times(report: Report, ax: Axes | None = None, *, rules: str | None = None) -> Axes:
    """Each agent's mean time a turn."""
    return _plot(drawing.times, drawing.rows_size, _section(report, rules), ax)


def plot_sweep(report: Report, ax: Axes | None = None, *, option: str | None = None) -> Axes:
    """Win rates against an option that varies, named as in "sims" if several do."""
    sweeps = _checked(report)._sweeps
    if not sweeps:
        raise CorneredError("no option varies among this report's rule sets or agents")
    sweep = _chosen("option", option, [((s.name, s.option), s) for s in sweeps])
    return _plot(drawing.sweep, drawing.sweep_size, sweep, ax)


def plot_heat_map(report: Report, ax: Axes | None = None, *, name: str | None = None) -> Axes:
    """Win rates against two swept options. If there are several such maps, the error names them."""
    grids = _checked(report)._grids
    if not grids:
        raise CorneredError(
            "no two options of this report's rule sets or agents were swept together"
        )
    grid = _chosen("name", name, [((each.name, each.agent), each) for each in grids])
    return _plot(drawing.grid, drawing.grid_size, grid, ax)


def _plot(
    draw: Callable[[T, Axes], None], size: Callable[[T], Inches], data: T, ax: Axes | None
) -> Axes:
    if ax is None:
        ax = new_axes(size(data))
    elif not isinstance(ax, Axes):
        raise CorneredError(f"ax must be one Matplotlib Axes, not {short_repr(ax)}")
    draw(data, ax)
    add_fallback_fonts(ax)
    return ax


def _checked(report: object) -> Report:
    if not isinstance(report, Report):
        raise CorneredError(f"a plot takes what read_report returns, not a {type(report).__name__}")
    return report


def _section(report: Report, rules: str | None) -> Section:
    sections = _checked(report)._sections
    return _chosen("rules", rules, [((s.name, s.summary.game), s) for s in sections])


def _chosen(what: str, given: str | None, choices: Sequence[tuple[tuple[str, ...], T]]) -> T:
    """The one choice that has this as its name, or else as one of its other names."""
    matches = [choice for choice in choices if given is None or given == choice[0][0]] or [
        choice for choice in choices if normalise(str(given)) in map(normalise, choice[0])
    ]
    if not matches:
        raise CorneredError(unknown(what, given, [names[0] for names, _ in choices]))
    if len(matches) > 1:
        names = join(short_repr(names[0]) for names, _ in matches)
        raise CorneredError(f"choose with {what}= from {names}")
    return matches[0][1]
