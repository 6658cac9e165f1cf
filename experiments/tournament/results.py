"""What a tournament returns, and what a finished one leaves beside its games."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from cornered.engine.records import MAX_LINE_LENGTH, GameRecord, read_records
from cornered.engine.util.files import PathLike, read_lines
from cornered.experiments.common.tables import csv_bytes
from cornered.experiments.common.text import rules_name
from cornered.experiments.runs.folder import write_json, write_optional
from cornered.experiments.tournament.display import (
    figure_size,
    headline,
    plot_win_rates,
    standings_text,
)
from cornered.experiments.tournament.scoreboard import Scoreboard
from cornered.experiments.tournament.store import (
    GAMES,
    GAUNTLET,
    PLOT,
    RESULT_COUNTS,
    RESULTS,
    SETTINGS,
    Run,
    Standing,
    Summary,
    stored_results,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from cornered.experiments.tournament.plan import Plan

_Plots = dict[Path, Callable[[], None]]  # the latest of each folder
_postponed: ContextVar[_Plots | None] = ContextVar("postponed", default=None)


class TournamentResults:
    """Get one from `run_tournament` or `read_results`. Printing it shows the standings."""

    def __init__(self, summary: Summary, games: Path | Sequence[GameRecord]) -> None:
        self._summary, self._games = summary, games

    @property
    def game(self) -> str:
        """The game's spec."""
        return self._summary.game

    @property
    def games(self) -> int:
        return self._summary.games

    @property
    def distinct_share(self) -> float:
        """The number of different sequences of actions and draws, over the number of games."""
        return self._summary.distinct_share

    @property
    def withdrawn(self) -> dict[str, str]:
        """Why each agent that was taken out of the run was, by label."""
        return dict(self._summary.withdrawn)

    def standings(self) -> list[dict[str, Any]]:
        """A row for each agent, best first. A gauntlet's opponents come last."""
        rows: list[dict[str, Any]] = msgspec.to_builtins(self._summary.standings)
        return rows

    def matchups(self) -> list[dict[str, Any]]:
        """A row for each agent at each table."""
        rows: list[dict[str, Any]] = msgspec.to_builtins(self._summary.matchups)
        return rows

    def records(self) -> Iterator[GameRecord]:
        """The games that the standings cover, though the run's folder may have gained more."""
        games = read_records(self._games) if isinstance(self._games, Path) else self._games
        return itertools.islice(games, self.games)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the win rates and their intervals, by default in a new pyplot figure."""
        from cornered.experiments.common.plotting import new_axes  # slow to import

        if ax is None:
            ax = new_axes(figure_size(self._summary))
        plot_win_rates(self._summary, ax)
        return ax

    def __repr__(self) -> str:
        return f"{headline(self._summary).text}\n\n{standings_text(self._summary)}"


def read_results(path: PathLike) -> TournamentResults:
    """The results of a run, from its folder or its `results.json`. No agent is loaded.

    The run must have finished once. The games of an unfinished extension count too.
    """
    file = Path(path).expanduser()
    if file.is_dir():
        file /= RESULTS
    summary, games = stored_results(file), file.absolute().with_name(GAMES)
    if file.name == RESULTS and games.exists() and file.with_name(SETTINGS).exists():
        lines = read_lines(games, MAX_LINE_LENGTH, errors="backslashreplace")
        lacks_counts = any(row.wins is None for row in summary.standings)
        if lacks_counts or summary.games != sum(1 for _ in lines):
            summary = _recounted(Run(file.parent), summary.players)
    return TournamentResults(summary, games)


def _recounted(run: Run, players: int) -> Summary:
    scoreboard = Scoreboard(run.settings, players)
    for record in run.records(players):
        scoreboard.add(record)
    scoreboard.add_progress(run.times, run.withdrawn)
    return scoreboard.summary()


def save_results(plan: "Plan", summary: Summary, folder: Path) -> None:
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


def _gauntlet_rows(plan: "Plan", summary: Summary) -> list[dict[str, object]]:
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
