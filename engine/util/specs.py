"""Specs name a game or an agent with its options: `HEAD[:key=value,...]`."""

import functools
import re
from collections.abc import Mapping
from typing import Any

from cornered.engine.util.errors import CorneredError, short_repr

MAX_SPEC_LENGTH = 100_000
MAX_NESTING = 8

# Options that came after the first release. A game's spec leaves them out while they have these
# values, because game ids, runs and weights are tied to the spec.
_IMPLIED: dict[str, dict[str, Any]] = {
    "brainy": {"double_trap": "draw"},
    "bright": {"double_trap": "draw", "hand": 3},
    "trapmove": {"hand": 3},
}

_TEXT_OPTIONS = ("path", "label")
_WORDS = {"true": True, "false": False, "none": None}
_CLOSERS = {"(": ")", "[": "]"}
_QUOTES = ("'", '"')
# The group's own repeat is not possessive, because early releases of Python 3.11 get that wrong.
_KEY = r"\s*([A-Za-z_][\w-]*+(?: ++[\w-]++)*)\s*+="
# The look-arounds leave the `::` of `bot.py::Bot` alone.
_OPTIONS_START = re.compile(rf"(?<!:):(?={_KEY})")
_OPTION = re.compile(rf"{_KEY}(.*)", re.DOTALL)
_INTEGER = re.compile(r"[+-]?[0-9][0-9_]{0,99}(?<!_)")
_FLOAT = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_PLAIN_TEXT = re.compile(r"[\w.+-]+( [\w.+-]+)*")


def parse_spec(spec: str) -> tuple[str, dict[str, Any]]:
    """The head and the options. Values become numbers, booleans, None, tuples or text."""
    if not isinstance(spec, str):
        raise CorneredError(f"expected a name such as 'brainy' or 'mcts', not {short_repr(spec)}")
    if len(spec) > MAX_SPEC_LENGTH:
        raise CorneredError(f"a spec may have at most {MAX_SPEC_LENGTH:,} characters")
    start = _OPTIONS_START.search(spec)
    if start is None:
        return spec.strip(), {}
    options: dict[str, Any] = {}
    for part in _split(spec[start.end() :]):
        option = _OPTION.fullmatch(part)
        if option is None:
            raise CorneredError(
                f"expected key=value, not {short_repr(part)}, in {short_repr(spec)}; "
                "put a list in brackets, and text with commas in quotes"
            )
        key, text = option[1], option[2].strip()
        is_text = key.lower() in _TEXT_OPTIONS
        key = key.lower() if is_text else key
        if key in options:
            raise CorneredError(f"option {key!r} is given twice in {short_repr(spec)}")
        options[key] = _unquoted(text) if is_text else parse_value(text)
    return spec[: start.start()].strip(), options


def format_spec(head: str, options: Mapping[str, Any]) -> str:
    """The spec that `parse_spec` reads back as this head and these options."""
    pairs = ",".join(f"{key}={format_value(value)}" for key, value in options.items())
    return f"{head}:{pairs}" if pairs else head


def parse_game_spec(spec: str) -> tuple[str, dict[str, Any]]:
    """The name and all the options of a `game.spec`, with those that it leaves out."""
    name, options = parse_spec(spec)
    return name, options | {k: v for k, v in _IMPLIED.get(name, {}).items() if k not in options}


def without_implied(game: str, options: Mapping[str, Any]) -> dict[str, Any]:
    implied = _IMPLIED.get(game, {})
    return {key: value for key, value in options.items() if implied.get(key, ...) != value}


@functools.lru_cache(maxsize=256)  # Bright's spec lists its whole deck, and is read often
def _split(text: str) -> tuple[str, ...]:
    """Cut at the commas outside brackets and quotes."""
    parts: list[str] = []
    closers: list[str] = []
    start, quote, previous = 0, "", ","
    for index, character in enumerate(text):
        if quote:
            quote = "" if character == quote else quote
        elif character in _QUOTES and previous in ",=([":  # not the apostrophe of `Ann's`
            quote = character
        elif character in _CLOSERS:
            closers.append(_CLOSERS[character])
            if len(closers) > MAX_NESTING:
                raise CorneredError(f"brackets may be nested at most {MAX_NESTING} deep")
        elif character in _CLOSERS.values():
            if not closers or closers.pop() != character:
                raise CorneredError(f"unmatched {character!r} in {short_repr(text)}")
        elif character == "," and not closers:
            parts.append(text[start:index].strip())
            start = index + 1
        previous = previous if character.isspace() else character
    if quote or closers:
        raise CorneredError(f"missing a closing {quote or closers[-1]} in {short_repr(text)}")
    last = text[start:].strip()
    return (*parts, last) if last else tuple(parts)


def _unquoted(text: str) -> str:
    if len(text) < 2 or text[0] not in _QUOTES or text[-1] != text[0]:
        return text
    parts = text.split(text[0])
    # A command may begin and end with quoted words, as `"my python" "my bot.py"` does.
    is_words = len(parts) > 4 and parts[2][:1].isspace() and parts[-3][-1:].isspace()
    return text if is_words else text[1:-1]


@functools.lru_cache(maxsize=256)
def parse_value(text: str) -> Any:
    if text and text[-1] == _CLOSERS.get(text[0]):
        return tuple(parse_value(part) for part in _split(text[1:-1]))
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text.replace("_", ""))
    return float(text) if _FLOAT.fullmatch(text) else _unquoted(text)


def format_value(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"({','.join(map(format_value, value))})"
    if not isinstance(value, str):
        return str(value).lower()
    if _PLAIN_TEXT.fullmatch(value) and parse_value(value) == value:
        return value
    return f"'{value}'" if '"' in value else f'"{value}"'
