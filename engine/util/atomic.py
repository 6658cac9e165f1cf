"""Writes a file whole or not at all."""

import contextlib
import os
import time
from pathlib import Path

_WAITS = 0.01, 0.03, 0.1, 0.3, 1  # seconds


def write_whole(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Replace a file in one step, so that a crash leaves the old one or the new one.

    Unless it is `durable`, a power cut may damage it.
    """
    draft = path.with_name(f".{path.name}.part")
    try:
        with draft.open("wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        (move if durable else os.replace)(draft, path)
    except OSError as error:
        error.filename = error.filename2 or error.filename or str(path)  # a full disk names none
        raise
    finally:
        draft.unlink(missing_ok=True)


def move(source: Path, target: Path) -> None:
    """Windows refuses while a reader, an indexer or a virus scanner has either open, so wait."""
    for seconds in (*_WAITS, None):
        try:
            source.replace(target)
            return _sync_folder(target.parent)
        except PermissionError:
            if seconds is None:
                raise
            time.sleep(seconds)


def _sync_folder(folder: Path) -> None:
    """Until then, a power cut can undo the rename. Windows and some file systems refuse."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
