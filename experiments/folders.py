"""What the folders of all runs have in common: each holds one run, and has one writer."""

from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, Timeout

from cornered.engine.errors import CorneredError, listed, shown

LOCK = ".lock"

_CLUTTER = {LOCK, ".DS_Store", ".gitkeep", "Thumbs.db", "desktop.ini"}


def holds_a_run(folder: Path, settings_file: str, kind: str) -> bool:
    """False if the folder is new or empty. One that holds anything else is refused."""
    if folder.exists() and not folder.is_dir():
        raise CorneredError(f"{folder} is a file, not a folder")
    if (folder / settings_file).exists():
        return True
    names = {path.name for path in folder.iterdir()} if folder.exists() else set()
    if strangers := sorted(names - _CLUTTER - {f".{settings_file}.part"}):
        raise CorneredError(
            f"{folder} is not {kind}'s folder: it has no {settings_file}, and holds "
            f"{listed(map(shown, strangers))}; choose a new or empty folder"
        )
    return False


def locked(folder: Path, kind: str) -> AbstractContextManager[object]:
    """Keep other processes out."""
    try:
        return FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise CorneredError(f"another process is running {kind} in {folder}") from None
