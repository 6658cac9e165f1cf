"""Reads text as people save it, and writes a file whole or not at all.

Text may have any line ends, and is UTF-8 or, after a BOM, UTF-16.
"""

import contextlib
import io
import os
import re
import time
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import webencodings

from cornered.engine.util.checks import normalise
from cornered.engine.util.errors import CorneredError, short_repr

PathLike = str | os.PathLike[str]

_CHUNK_BYTES = 8192
_MOST_DOTS_IN_A_LINE = 300
_WAITS = 0.01, 0.03, 0.1, 0.3, 1  # seconds


class Line(NamedTuple):
    number: int
    text: str
    is_ended: bool  # False for a last line that has no line end


def _decode(chunks: Iterable[bytes], errors: str) -> tuple[Iterator[str], Any]:
    """The text, piece by piece, and its encoding."""
    text, encoding = webencodings.iter_decode(chunks, webencodings.UTF8, errors)
    return text, encoding


def text_of(content: bytes) -> str:
    """Bytes that are not text are spelt out, in a form that JSON refuses."""
    return "".join(_decode([content], "backslashreplace")[0])


def is_utf8(start: bytes) -> bool:
    """Whether a file that begins with these bytes is read as UTF-8."""
    return _decode([start], "replace")[1] is webencodings.UTF8


def _read(path: PathLike, errors: str) -> Iterator[str]:
    """A file's text, piece by piece, with LF for every line end."""
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    try:
        with as_path(path).open("rb") as file:
            chunks = iter(lambda: file.read(_CHUNK_BYTES), b"")
            yield from map(line_ends.decode, _decode(chunks, errors)[0])
    except UnicodeError:
        raise CorneredError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise CorneredError(f"cannot read {path}: {error.strerror}") from None
    yield line_ends.decode("", final=True)


def as_path(path: PathLike) -> Path:
    """The path that a user named, with any `~` expanded."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise CorneredError(f"expected the path of a file, not {short_repr(path)}")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own raises on an unknown user)


def read_text(path: PathLike, limit: int) -> str:
    """The whole file, which may have at most `limit` characters."""
    text = ""
    for piece in _read(path, "strict"):
        text += piece
        if len(text) > limit:
            raise CorneredError(f"{path} is too large: the limit is {limit:,} characters")
    return text


def read_lines(path: PathLike, limit: int, errors: str = "strict") -> Iterator[Line]:
    """Each line that is not blank. A line may have `limit` characters."""
    number, line = 1, ""
    for piece in _read(path, errors):
        for part in io.StringIO(piece, newline="\n"):
            line += part
            is_ended = part.endswith("\n")
            if len(line) - is_ended > limit:
                raise CorneredError(
                    f"{path}, line {number} is too long: the limit is {limit:,} characters"
                )
            if is_ended:
                yield from _unless_blank(number, line, is_ended)
                number, line = number + 1, ""
    yield from _unless_blank(number, line, False)


def _unless_blank(number: int, line: str, is_ended: bool) -> list[Line]:
    content = line.lstrip("\ufeff").strip()  # joining two files leaves a BOM in the middle
    return [Line(number, content, is_ended)] if content else []


def parse_toml(text: str) -> dict[str, Any]:
    """The top-level keys come squeezed."""
    # tomllib's time and memory grow with the square of a dotted key's length.
    if any(line.count(".") > _MOST_DOTS_IN_A_LINE for line in text.split("\n")):
        raise CorneredError(f"it is nested too deeply: a line may have {_MOST_DOTS_IN_A_LINE} dots")
    try:
        table = tomllib.loads(text.replace("\N{NO-BREAK SPACE}", " "))  # as pasted from a page
    except ValueError as error:
        has_curly_quotes = any(quote in text for quote in "\u2018\u2019\u201c\u201d")
        hint = '; TOML needs straight quotes (")' if has_curly_quotes else ""
        if re.search(r'"[^"\n]*\\', text):
            hint += r"; a path with backslashes goes in single quotes: 'C:\me\bot.py'"
        raise CorneredError(f"not valid TOML: {error}{hint}") from None
    except RecursionError:
        raise CorneredError("its brackets are nested too deeply") from None
    options: dict[str, Any] = {}
    for key, value in table.items():
        if normalise(key) in options:
            raise CorneredError(f"{short_repr(key)} is given twice, in different letter case")
        options[normalise(key)] = value
    return options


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
