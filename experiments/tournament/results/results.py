"""What a tournament returns: plain tables, a plot and its games."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from cornered.engine.records import MAX_LINE_LENGTH, GameRecord, read_records
from cornered.engine.util.textfiles import PathLike, read_lines
from cornered.experiments.tournament.results.display import (
    figure_size,
    plot_win_rates,
    standings_text,
)
from cornered.experiments.tournament.results.headline import headline
from cornered.experiments.tournament.results.scoreboard import Scoreboard
from cornered.experiments.tournament.store.folder import GAMES, RESULTS, SETTINGS, stored_results
from cornered.experiments.tournament.store.reader import Run
from cornered.experiments.tournament.store.schema import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
    for label, time in run.times.items():
        scoreboard.add_time(label, time.seconds, time.turns)
    for label, reason in run.withdrawn.items():
        scoreboard.withdraw(label, reason)
    return scoreboard.summary()
