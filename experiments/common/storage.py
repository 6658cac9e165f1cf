"""Files that are written whole or not at all, and folders that hold one run with one writer."""

import errno
import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TypeVar

import msgspec
from filelock import FileLock, Timeout

from cornered.engine.util.atomic import write_whole
from cornered.engine.util.errors import CorneredError, damaged, listed, other_format, shown
from cornered.engine.util.printing import one_line
from cornered.engine.util.textfiles import read_text

T = TypeVar("T")

MAX_JSON_LENGTH = 256_000_000

LOCK = ".lock"

_CLUTTER = {LOCK, ".DS_Store", ".gitkeep", "Thumbs.db", "desktop.ini"}
_NO_LOCKS = errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP

_log = logging.getLogger("cornered.files")


class _Versioned(msgspec.Struct):
    format: int


def write_new(path: Path, content: bytes) -> None:
    """The same for a file that must not exist yet."""
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        raise CorneredError(f"{path} exists already; choose another name") from None
    try:
        write_whole(path, content)
    except BaseException:
        path.unlink()
        raise


def write_json(path: Path, value: msgspec.Struct) -> None:
    write_whole(path, msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def read_json(path: Path, kind: type[T], version: int, oldest: int | None = None) -> T:
    """A file of this format, or of one back to `oldest`. Unknown keys are ignored."""
    text = read_text(path, MAX_JSON_LENGTH)
    try:
        found = msgspec.json.decode(text, type=_Versioned).format
        if (oldest or version) <= found <= version:
            return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise damaged(path, error) from None
    raise other_format(path, found, version)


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
    path = folder / LOCK
    try:
        return FileLock(path).acquire(blocking=False)
    except Timeout:
        raise CorneredError(
            f"another process is running {kind} in {folder}; if none is, as after a job was "
            f"killed on another machine, delete {path}"
        ) from None
    except (OSError, NotImplementedError) as error:
        if getattr(error, "errno", errno.ENOSYS) not in _NO_LOCKS:
            raise
        raise CorneredError(
            f"cannot lock {path}, because its file system has no file locks; choose a folder on "
            "another one, or have it mounted with locks"
        ) from None


def write_optional(path: Path, content: Callable[[], bytes]) -> None:
    """For a plot or a table that follows from other files. Its failure must not end a run."""
    try:
        write_whole(path, content())
    except Exception as error:  # a spreadsheet may hold the file, or Matplotlib be set up wrongly
        why = one_line(getattr(error, "strerror", None) or f"{type(error).__name__}: {error}")
        _log.warning("Warning: cannot write %s (%s). The same command tries again.", path, why)
