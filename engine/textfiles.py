"""Reads text files as people and Windows save them: any line ends, with or without a BOM."""

import codecs
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from cornered.engine.errors import CorneredError, shown

PathLike = str | os.PathLike[str]


@contextmanager
def open_text(path: PathLike) -> Iterator[TextIO]:
    """Open UTF-8 text, or UTF-16 with a BOM. Failures to read it become clear errors."""
    file = as_path(path)
    try:
        with file.open("rb") as raw:
            is_utf16 = raw.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            with io.TextIOWrapper(raw, encoding="utf-16" if is_utf16 else "utf-8-sig") as text:
                yield text
    except UnicodeError:
        raise CorneredError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise CorneredError(f"cannot read {path}: {error.strerror}") from None


def as_path(path: PathLike) -> Path:
    """The path that a user named, with any `~` expanded."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise CorneredError(f"expected the path of a file, not {shown(path)}")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own raises on an unknown user)


def read_text(path: PathLike, limit: int) -> str:
    """The whole file, which may have at most `limit` characters."""
    with open_text(path) as file:
        text = file.read(limit + 1)
    if len(text) > limit:
        raise CorneredError(f"{path} is too large: the limit is {limit:,} characters")
    return text


def read_lines(path: PathLike, limit: int) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, with its number. A line may have `limit` characters."""
    with open_text(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(limit + 2), ""), start=1):
            if len(line.rstrip("\n")) > limit:
                raise CorneredError(
                    f"{path}, line {number} is too long: the limit is {limit:,} characters"
                )
            # Joining two files leaves the second one's BOM in the middle.
            if content := line.lstrip("\ufeff").strip():
                yield number, content
