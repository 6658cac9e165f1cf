"""A run's folder. It holds one set-up, has one writer, and its list of games only grows."""

import codecs
import contextlib
import mmap
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from cornered.engine.errors import CorneredError, RecordError, listed, shown
from cornered.engine.records import GameRecord
from cornered.experiments.storage import read_json, write_json
from cornered.experiments.tournament.settings import FORMAT, Settings, differences

SETTINGS, GAMES, RESULTS, PLOT = "settings.json", "games.jsonl", "results.json", "win_rates.png"
PROGRESS = "progress.json"

_LOCK = ".lock"
_CLUTTER = {_LOCK, f".{SETTINGS}.part", ".DS_Store", ".gitkeep", "Thumbs.db", "desktop.ini"}
_LINE_START = b'{"format"'


def check_folder(folder: Path, settings: Settings) -> None:
    """Refuse a folder that holds anything but a run with these settings. Nothing is written."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise CorneredError(f"{folder} is a file, not a folder")
    if (folder / SETTINGS).exists():
        stored = read_json(folder / SETTINGS, Settings, FORMAT)
        if changes := listed(differences(stored, settings)):
            raise CorneredError(
                f"{folder} holds a different tournament: {changes}; choose another folder"
            )
    elif names := sorted({path.name for path in folder.iterdir()} - _CLUTTER):
        raise CorneredError(
            f"{folder} is not a tournament's folder: it has no {SETTINGS}, and holds "
            f"{listed(map(shown, names))}; choose a new or empty folder"
        )


@contextlib.contextmanager
def claimed(folder: Path, settings: Settings) -> Iterator[Callable[[GameRecord], None]]:
    """Create or reopen the folder, and keep others out. Gives a function that adds a game."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout:
        raise CorneredError(f"another process is running a tournament in {folder}") from None
    with lock:
        check_folder(folder, settings)
        if not (folder / SETTINGS).exists():
            write_json(folder / SETTINGS, settings)
        _mend_last_line(folder / GAMES)
        with (folder / GAMES).open("ab") as file:

            def add(record: GameRecord) -> None:
                file.write(record.to_json().encode() + b"\n")
                file.flush()

            yield add
            os.fsync(file.fileno())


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
