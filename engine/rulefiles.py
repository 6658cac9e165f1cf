"""Rule files: TOML with `game = "bright"` and that game's options."""

import re
import tomllib
from typing import Any

from cornered.engine.checks import integer, squeeze
from cornered.engine.errors import CorneredError, shown
from cornered.engine.textfiles import PathLike, read_text

FORMAT = 1
MAX_RULE_FILE_LENGTH = 100_000
_MOST_DOTS_IN_A_LINE = 300


def read_rule_file(path: PathLike) -> tuple[str, dict[str, Any]]:
    """The game's name and its options."""
    text = read_text(path, MAX_RULE_FILE_LENGTH)
    try:
        options = parse_toml(text)
        version = integer("format", options.pop("format", FORMAT))
        if version != FORMAT:
            raise CorneredError(f"this version of Cornered reads format {FORMAT} only")
        name = options.pop("game", None)
        if not isinstance(name, str):
            raise CorneredError('it must name its game above any table, as in: game = "bright"')
    except CorneredError as error:
        raise CorneredError(f"{path}: {error}") from None
    return name, options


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
        if squeeze(key) in options:
            raise CorneredError(f"{shown(key)} is given twice, in different letter case")
        options[squeeze(key)] = value
    return options
