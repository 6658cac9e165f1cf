"""What a finished run leaves beside its games: figures, a plot, and a gauntlet's CSV file."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import partial
from pathlib import Path

from cornered.experiments.common.rule_names import rules_name
from cornered.experiments.common.tables import csv_bytes
from cornered.experiments.runs.folder import write_json, write_optional
from cornered.experiments.tournament.plan import Plan
from cornered.experiments.tournament.results.display import figure_size, plot_win_rates
from cornered.experiments.tournament.store.folder import GAUNTLET, PLOT, RESULTS
from cornered.experiments.tournament.store.schema import RESULT_COUNTS, Standing, Summary

_Plots = dict[Path, Callable[[], None]]  # the latest of each folder
_postponed: ContextVar[_Plots | None] = ContextVar("postponed", default=None)


def save_results(plan: Plan, summary: Summary, folder: Path) -> None:
    write_json(folder / RESULTS, summary)
    if plan.settings.against:
        write_optional(folder / GAUNTLET, lambda: csv_bytes(_gauntlet_rows(plan, summary)))
    save_plot = partial(write_optional, folder / PLOT, partial(_plot, summary))
    if (postponed := _postponed.get()) is None:
        save_plot()
    else:
        postponed[folder] = save_plot


@contextlib.contextmanager
def plots_last(*, are_drawn: bool = True) -> Iterator[None]:
    """Runs draw their plots only when this ends, so that a command can print its results first."""
    plots: _Plots = {}
    token = _postponed.set(plots)
    try:
        yield
    finally:
        _postponed.reset(token)
    for save_plot in plots.values() if are_drawn else ():
        save_plot()


def _plot(summary: Summary) -> bytes:
    from cornered.experiments.common.plotting import as_png  # slow to import

    return as_png(partial(plot_win_rates, summary), figure_size(summary))


def _gauntlet_rows(plan: Plan, summary: Summary) -> list[dict[str, object]]:
    """A row for each agent, even one that never played, in the order of a class list."""
    rules = rules_name(summary.game)
    columns = [name for name in Standing.__struct_fields__ if name != "is_opponent"]
    blank = dict.fromkeys(columns) | dict.fromkeys(["games", "forfeits", *RESULT_COUNTS], 0)
    played = {row.agent: {c: getattr(row, c) for c in columns} for row in summary.standings}
    return [
        played.get(label, blank | {"agent": label})
        | {
            "first_forfeit": summary.first_forfeits.get(label),
            "withdrawn": summary.withdrawn.get(label),
            "rules": rules,
        }
        for label in sorted(plan.entrants.keys() - plan.settings.against)
    ]
