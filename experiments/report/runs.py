"""Finds runs and reads them, finished or not. Nothing is written, and no agent is loaded."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from cornered.engine.records import GameRecord
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.files import PathLike, as_path
from cornered.experiments.tournament.results import TournamentResults
from cornered.experiments.tournament.store import (
    GAMES,
    RESULTS,
    SETTINGS,
    SETTINGS_FORMAT,
    Run,
    RunSettings,
)

MAX_RUNS = 10_000

Source = PathLike | TournamentResults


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
            openings=ending.openings,
            clock=ending.clock,
            turn_limit=ending.turn_limit,
            against=ending.against,
        )
        self.has_torn_line = False
        self._take(ending)

    def count_games(self) -> int:
        return self.games_at_finish or 0

    def records(self, players: int | None = None) -> Iterator[GameRecord]:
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
