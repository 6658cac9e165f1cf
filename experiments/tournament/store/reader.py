"""Reads a run's folder, finished or not. Nothing is written, and no agent is loaded."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from cornered.engine.records import GameRecord, TornRecordError, numbered_records
from cornered.engine.util.errors import RecordError, short_repr
from cornered.experiments.runs.migrations import read_json
from cornered.experiments.tournament.store.folder import (
    GAMES,
    RESULTS,
    SETTINGS,
    SPRT,
    stored_progress,
    stored_results,
)
from cornered.experiments.tournament.store.schema import (
    SETTINGS_FORMAT,
    RunSettings,
    Summary,
    Time,
    times_in,
)

MAX_SEATS = 8
MAX_DEALS = 2**40

_TEST_FORMAT = 1


class _Test(msgspec.Struct):
    """The part of `sprt.json` that a report repeats."""

    agent: str
    elo0: float
    elo1: float
    model: str
    decision: str | None
    llr: float

    def __str__(self) -> str:
        verdict = f"{self.decision} accepted" if self.decision else "undecided"
        return (
            f"{verdict} (LLR {self.llr:.2f}); {self.agent} leads by {self.elo0:g} {self.model} Elo "
            f"under H0, and by {self.elo1:g} under H1"
        )


class Run:
    """A run in a folder."""

    test: _Test | None = None

    def __init__(self, folder: Path) -> None:
        self.name, self._games = str(folder), folder / GAMES
        self.settings = read_json(folder / SETTINGS, RunSettings, SETTINGS_FORMAT)
        self.times: dict[str, Time] = {}
        self.withdrawn: dict[str, str] = {}
        self.games_at_finish: int | None = None
        self.has_torn_line = False
        if (folder / RESULTS).exists():
            self._take(stored_results(folder / RESULTS))
        if latest := stored_progress(folder):
            self.times, self.withdrawn = latest.times, latest.withdrawn
        if (folder / SPRT).exists():
            self.test = read_json(folder / SPRT, _Test, _TEST_FORMAT)

    def _take(self, ending: Summary) -> None:
        self.games_at_finish, self.withdrawn = ending.games, ending.withdrawn
        self.times = times_in(ending.standings)

    def count_games(self) -> int:
        """Roughly, for a progress bar: no line is parsed."""
        if not self._games.exists():
            return 0
        with self._games.open("rb") as file:
            return sum(piece.count(b"\n") for piece in iter(lambda: file.read(2**20), b""))

    def records(self, players: int | None = None) -> Iterator[GameRecord]:
        if not self._games.exists():
            return
        try:  # a tear can split a letter, so bytes that are not text spoil only their own line
            for number, record in numbered_records(self._games, errors="backslashreplace"):
                if problem := _problem(record, self.settings, players):
                    raise RecordError(f"{self._games}, line {number}: {problem}")
                yield record
        except TornRecordError:
            self.has_torn_line = True


def _problem(record: GameRecord, settings: RunSettings, players: int | None) -> str | None:
    """Why the game cannot be one of this run's. It is not replayed."""
    seats, returns = len(record.agents), record.returns
    if record.game != settings.game:
        return f"its rules, {short_repr(record.game)}, are not those in {SETTINGS}"
    for label in record.agents:
        if label not in settings.agents:
            return f"its agent {short_repr(label)} is not in {SETTINGS}"
    if record.deal is None or not 0 <= record.deal < MAX_DEALS:
        return "it lacks the number of a tournament's deal"
    if not 2 <= seats <= MAX_SEATS or len(returns) != seats:
        return f"it has {seats} agents and {len(returns)} returns"
    if players not in (None, seats):
        return f"it has {seats} seats, and other games with its rules have {players}"
    if abs(sum(returns)) > 1e-5 or min(returns) < -1 / (seats - 1) - 1e-5:
        return f"no game ends with the returns {short_repr(returns)}"
    for forfeit in record.forfeits:
        if not 0 <= forfeit.seat < seats:
            return f"it has no seat {forfeit.seat} to forfeit"
    return None
