"""The files of a tournament. Its list of games only grows."""

import contextlib
import mmap
import os
import string
from collections.abc import Iterator
from pathlib import Path

import msgspec

from cornered.engine.records import GameRecord
from cornered.engine.util.errors import CorneredError, RecordError
from cornered.engine.util.textfiles import is_utf8, read_text, text_of
from cornered.experiments.runs.folder import RunFolder, write_json
from cornered.experiments.runs.migrations import MAX_JSON_LENGTH, read_json
from cornered.experiments.tournament.store.schema import (
    PROGRESS_FORMAT,
    RESULTS_FORMAT,
    SETTINGS_FORMAT,
    RunProgress,
    RunSettings,
    Summary,
    Time,
    ranked,
    times_in,
)

SETTINGS, GAMES, RESULTS, PLOT = "settings.json", "games.jsonl", "results.json", "win_rates.png"
PROGRESS, LOG, GAUNTLET, SPRT = "progress.json", "agents.log", "gauntlet.csv", "sprt.json"

MAX_LOG_BYTES = 100_000_000

_LINE_START = '{"format"'


def stored_progress(folder: Path) -> RunProgress | None:
    """None if there is none, or if a crash has left it blank."""
    path = folder / PROGRESS
    if not path.exists() or not read_text(path, MAX_JSON_LENGTH).strip(f"\0{string.whitespace}"):
        return None
    try:
        return read_json(path, RunProgress, PROGRESS_FORMAT)
    except CorneredError as error:
        raise CorneredError(f"{error}; delete it, which loses no game") from None


def stored_results(file: Path) -> Summary:
    summary = read_json(file, Summary, RESULTS_FORMAT)
    return msgspec.structs.replace(summary, standings=ranked(summary.standings, summary.against))


def append_to_log(folder: Path, text: str) -> None:
    with (folder / LOG).open("ab") as file:
        if (room := MAX_LOG_BYTES - file.tell()) > 0:
            file.write(text.encode(errors="backslashreplace")[:room])


class TournamentFolder(RunFolder[RunSettings]):
    def __init__(self, path: Path) -> None:
        super().__init__(path, "a tournament", SETTINGS, (RunSettings, SETTINGS_FORMAT))

    @contextlib.contextmanager
    def opened(self, settings: RunSettings) -> Iterator[None]:
        with self.claimed(settings):
            _mend_last_line(self.path / GAMES)
            with (self.path / GAMES).open("ab", buffering=0) as games:
                self._settings, self._games = settings, games.fileno()
                yield

    def times(self) -> dict[str, Time]:
        """How long the agents have thought so far."""
        if progress := stored_progress(self.path):
            return progress.times
        if not (self.path / RESULTS).exists():
            return {}
        return times_in(stored_results(self.path / RESULTS).standings)

    def update_settings(self) -> None:
        """To those that it was opened with, whose agents' files may have become known since."""
        if self._read() != self._settings:
            write_json(self.path / SETTINGS, self._settings)

    def add(self, record: GameRecord) -> None:
        line = msgspec.json.encode(record) + b"\n"
        try:
            while line:
                line = line[os.write(self._games, line) :]
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path / GAMES)) from None

    def save(self, now: RunProgress) -> None:
        """Put the games so far beyond the reach of a power cut."""
        os.fsync(self._games)
        write_json(self.path / PROGRESS, now)


def _mend_last_line(path: Path) -> None:
    """Drop a record that a crash cut short, or end the line of one that is whole."""
    if not path.exists() or not path.stat().st_size:
        return
    with path.open("r+b") as file:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if not is_utf8(content[:4]):
                raise CorneredError(f"games cannot be added to {path} as UTF-16; save it as UTF-8")
            start = content.rfind(b"\n") + 1
            start = max(start, content.rfind(b"\r", start) + 1)
            tail = content[start:]
        if tail and _is_torn(text_of(tail)):
            file.truncate(start)
        elif tail:
            file.seek(0, os.SEEK_END)
            file.write(b"\n")


def _is_torn(line: str) -> bool:
    try:
        GameRecord.from_json(line)
    except RecordError:
        # A power cut can leave zeros. Text that we did not write stays, for the reader to report.
        return _LINE_START.startswith(line.rstrip("\0")[: len(_LINE_START)])
    return False
