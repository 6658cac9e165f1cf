"""Finds runs and reads them, finished or not. Nothing is written, and no agent is loaded."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import msgspec

from cornered.engine.records import GameRecord, TornRecordError, numbered_records
from cornered.engine.util.errors import CorneredError, RecordError, shown
from cornered.engine.util.textfiles import PathLike, as_path
from cornered.experiments.common.storage import read_json
from cornered.experiments.tournament.results.results import TournamentResults
from cornered.experiments.tournament.store.folder import (
    GAMES,
    RESULTS,
    SETTINGS,
    SPRT,
    stored_progress,
)
from cornered.experiments.tournament.store.schema import (
    RESULTS_FORMAT,
    SETTINGS_FORMAT,
    RunSettings,
    Standing,
    Summary,
    Time,
    times_in,
)

MAX_RUNS = 10_000
MAX_SEATS = 8
MAX_DEALS = 2**40

_TEST_FORMAT = 1

Source = PathLike | TournamentResults


class _Ending(msgspec.Struct):
    """The part of `results.json` that the games do not give."""

    games: int
    standings: list[Standing]
    withdrawn: dict[str, str] = {}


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
            self._take(read_json(folder / RESULTS, _Ending, RESULTS_FORMAT))
        if latest := stored_progress(folder):
            self.times, self.withdrawn = latest.times, latest.withdrawn
        if (folder / SPRT).exists():
            self.test = read_json(folder / SPRT, _Test, _TEST_FORMAT)

    def _take(self, ending: _Ending | Summary) -> None:
        self.games_at_finish, self.withdrawn = ending.games, ending.withdrawn
        self.times = times_in(ending.standings)

    def records(self) -> Iterator[GameRecord]:
        if not self._games.exists():
            return
        try:  # a tear can split a letter, so bytes that are not text spoil only their own line
            for number, record in numbered_records(self._games, errors="backslashreplace"):
                if problem := _problem(record, self.settings):
                    raise RecordError(f"{self._games}, line {number}: {problem}")
                yield record
        except TornRecordError:
            self.has_torn_line = True


class UnsavedRun(Run):
    """A run that was played without a folder."""

    def __init__(self, results: TournamentResults, number: int) -> None:
        ending, self._results = results._summary, results
        self.name = f"unsaved run {number}"
        self.settings = RunSettings(
            format=SETTINGS_FORMAT,
            version="",
            game=ending.game,
            agents=ending.agents,
            table=None,
            seed=ending.seed,
            opening_turns=ending.opening_turns,
            against=ending.against,
        )
        self.has_torn_line = False
        self._take(ending)

    def records(self) -> Iterator[GameRecord]:
        return self._results.records()


def find_runs(sources: Sequence[Source]) -> list[Run]:
    """Each run once, in an order that does not depend on that of the folders given."""
    if not sources:
        raise CorneredError("a report needs the folder of at least one tournament")
    folders: dict[Path, Path] = {}
    unsaved: list[Run] = []
    for source in dict.fromkeys(map(_located, sources)):
        if isinstance(source, TournamentResults):
            unsaved.append(UnsavedRun(source, len(unsaved) + 1))
        else:
            folders |= {folder.resolve(): folder for folder in _runs_under(source)}
        if len(folders) + len(unsaved) > MAX_RUNS:
            raise CorneredError(f"a report may merge at most {MAX_RUNS:,} runs")
    return [Run(folders[place]) for place in sorted(folders)] + unsaved


def _located(source: Source) -> Path | TournamentResults:
    if isinstance(source, TournamentResults):
        return source._games.parent if isinstance(source._games, Path) else source
    path = as_path(source)
    is_part_of_run = path.name in (SETTINGS, GAMES, RESULTS) and path.is_file()
    return path.parent if is_part_of_run else path


def folders_with(names: Collection[str], top: Path) -> dict[Path, list[str]]:
    """Those at or under `top` that have one of these files, each with all its files."""
    found = {}
    for folder, children, files in os.walk(top, onerror=_refuse) if top.is_dir() else ():
        children[:] = [child for child in children if not child.startswith(".")]
        if any(name in files for name in names):
            found[Path(folder)] = files
    return found


def _runs_under(top: Path) -> list[Path]:
    if not top.is_dir():
        problem = "is a file, not a tournament's folder" if top.exists() else "does not exist"
        raise CorneredError(f"{top} {problem}")
    found = folders_with([GAMES], top)
    for folder, files in found.items():
        if SETTINGS not in files:
            raise CorneredError(f"{folder} has {GAMES}, but no {SETTINGS} to say who played them")
    if not found and not (top / SETTINGS).exists():
        raise CorneredError(f"there is no tournament in {top}: no folder in it has {GAMES}")
    return list(found) or [top]


def _refuse(error: OSError) -> None:
    raise CorneredError(f"cannot read {error.filename}: {error.strerror}")


def _problem(record: GameRecord, settings: RunSettings) -> str | None:
    """Why the game cannot be one of this run's. It is not replayed."""
    seats, returns = len(record.agents), record.returns
    if record.game != settings.game:
        return f"its rules, {shown(record.game)}, are not those in {SETTINGS}"
    for label in record.agents:
        if label not in settings.agents:
            return f"its agent {shown(label)} is not in {SETTINGS}"
    if record.deal is None or not 0 <= record.deal < MAX_DEALS:
        return "it lacks the number of a tournament's deal"
    if not 2 <= seats <= MAX_SEATS or len(returns) != seats:
        return f"it has {seats} agents and {len(returns)} returns"
    if abs(sum(returns)) > 1e-5 or min(returns) < -1 / (seats - 1) - 1e-5:
        return f"no game ends with the returns {shown(returns)}"
    for forfeit in record.forfeits:
        if not 0 <= forfeit.seat < seats:
            return f"it has no seat {forfeit.seat} to forfeit"
    return None
