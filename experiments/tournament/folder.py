"""A run's folder. It holds one set-up, has one writer, and its list of games only grows."""

import codecs
import contextlib
import mmap
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from cornered.engine.errors import CorneredError, RecordError, listed
from cornered.engine.records import GameRecord, read_records
from cornered.experiments.folders import LOCK, holds_a_run, locked
from cornered.experiments.storage import read_json, write_json
from cornered.experiments.tournament import progress, summary
from cornered.experiments.tournament.progress import Progress, Time
from cornered.experiments.tournament.settings import FORMAT, Settings, differences

SETTINGS, GAMES, RESULTS, PLOT = "settings.json", "games.jsonl", "results.json", "win_rates.png"
PROGRESS, LOG, GAUNTLET, SPRT = "progress.json", "agents.log", "gauntlet.csv", "sprt.json"

MAX_LOG_BYTES = 100_000_000

_KIND = "a tournament"
_LINE_START = b'{"format"'


def check_folder(folder: Path, settings: Settings) -> None:
    """Refuse a folder that is in use, or holds anything but this run. Nothing is written."""
    _settings_to_store(folder, settings)
    if (folder / LOCK).exists():
        with locked(folder, _KIND):
            pass


@contextlib.contextmanager
def claimed(folder: Path, settings: Settings) -> Iterator["RunFolder"]:
    """Create or reopen the folder, and keep others out."""
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder, _KIND):
        settings = _settings_to_store(folder, settings)
        if not (folder / SETTINGS).exists():
            write_json(folder / SETTINGS, settings)
        _mend_last_line(folder / GAMES)
        with (folder / GAMES).open("ab", buffering=0) as games:
            yield RunFolder(folder, settings, games.fileno())


class RunFolder:
    def __init__(self, path: Path, settings: Settings, games: int) -> None:
        self.path, self._settings, self._games = path, settings, games

    def times(self) -> dict[str, Time]:
        """How long the agents have thought so far."""
        if (self.path / PROGRESS).exists():
            return read_json(self.path / PROGRESS, Progress, progress.FORMAT).times
        if not (self.path / RESULTS).exists():
            return {}
        rows = read_json(self.path / RESULTS, summary.Summary, summary.FORMAT).standings
        return {
            row.agent: Time((row.ms_per_turn or 0) * row.timed_turns / 1000, row.timed_turns)
            for row in rows
        }

    def admit_new_agents(self) -> None:
        if read_json(self.path / SETTINGS, Settings, FORMAT) != self._settings:
            write_json(self.path / SETTINGS, self._settings)

    def add(self, record: GameRecord) -> None:
        line = msgspec.json.encode(record) + b"\n"
        try:
            while line:
                line = line[os.write(self._games, line) :]
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path / GAMES)) from None

    def log(self, text: str) -> None:
        with (self.path / LOG).open("ab") as file:
            if (room := MAX_LOG_BYTES - file.tell()) > 0:
                file.write(text.encode(errors="backslashreplace")[:room])

    def save(self, now: Progress) -> None:
        """Put the games so far beyond the reach of a power cut."""
        os.fsync(self._games)
        write_json(self.path / PROGRESS, now)


def _settings_to_store(folder: Path, given: Settings) -> Settings:
    if not holds_a_run(folder, SETTINGS, _KIND):
        return given
    stored = read_json(folder / SETTINGS, Settings, FORMAT)
    if any(differences(stored, given)):
        stored = _without_non_starters(folder, stored)
    if changes := listed(differences(stored, given)):
        raise CorneredError(
            f"{folder} holds a different tournament: {changes}; choose another folder"
        )
    agents = given.agents | stored.agents
    return msgspec.structs.replace(stored, agents=agents, against=given.against)


def _without_non_starters(folder: Path, stored: Settings) -> Settings:
    """An agent that was withdrawn before it played a game may be mended, or left out."""
    if not (folder / PROGRESS).exists():
        return stored
    last = read_json(folder / PROGRESS, Progress, progress.FORMAT)
    idle = last.withdrawn.keys() - last.times.keys() - set(stored.against)
    if idle:
        with contextlib.suppress(RecordError):  # a torn last line is no game
            for record in read_records(folder / GAMES):
                idle.difference_update(record.agents)
    agents = {label: agent for label, agent in stored.agents.items() if label not in idle}
    return msgspec.structs.replace(stored, agents=agents)


def _mend_last_line(path: Path) -> None:
    """Drop a record that a crash cut short, or end the line of one that is whole."""
    if not path.exists() or not path.stat().st_size:
        return
    with path.open("r+b") as file:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
                raise CorneredError(f"games cannot be added to {path} as UTF-16; save it as UTF-8")
            start = content.rfind(b"\n") + 1
            start = max(start, content.rfind(b"\r", start) + 1)
            tail = content[start:]
        if tail and _is_torn(tail):
            file.truncate(start)
        elif tail:
            file.seek(0, os.SEEK_END)
            file.write(b"\n")


def _is_torn(line: bytes) -> bool:
    line = line.removeprefix(codecs.BOM_UTF8)
    try:
        GameRecord.from_json(line)
    except RecordError:
        # A power cut can leave zeros. Text that we did not write stays, for the reader to report.
        return _LINE_START.startswith(line.rstrip(b"\0")[: len(_LINE_START)])
    return False
