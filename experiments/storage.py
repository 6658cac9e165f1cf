"""Files that are written whole or not at all, and JSON files that carry a format number."""

import os
from pathlib import Path
from typing import TypeVar

import msgspec

from cornered.engine.errors import CorneredError, damaged, other_format
from cornered.engine.textfiles import read_text

T = TypeVar("T")

MAX_JSON_LENGTH = 256_000_000


class _Versioned(msgspec.Struct):
    format: int


def write_whole(path: Path, content: bytes) -> None:
    """Replace a file in one step, so that a crash leaves the old one or the new one."""
    draft = path.with_name(f".{path.name}.part")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)  # a full disk names no file
        raise
    finally:
        draft.unlink(missing_ok=True)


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


def read_json(path: Path, kind: type[T], version: int) -> T:
    """A file of this format. Keys that `kind` does not know are ignored."""
    text = read_text(path, MAX_JSON_LENGTH)
    try:
        found = msgspec.json.decode(text, type=_Versioned).format
        if found == version:
            return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise damaged(path, error) from None
    raise other_format(path, found, version)
