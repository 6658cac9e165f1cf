"""Users' text and rules as labels: safe to show, and short enough for a message or a plot."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any
from unicodedata import category, east_asian_width

from cornered.engine.registry import changed_options, preset_name
from cornered.engine.util.checks import normalise
from cornered.engine.util.errors import CorneredError, join, short_repr, unknown
from cornered.engine.util.printing import printable
from cornered.engine.util.specs import format_value, parse_spec

MAX_LABEL_LENGTH = 500
LINE_WIDTH, LONGEST = 30, 80  # in narrow letters

_CONTEXT = 12  # letters kept on each side of a difference

_LONGEST_VALUE = 60  # a deck is longer, and goes by a digest


def escaped(text: str) -> str:
    """The text with its control characters spelt out."""
    return printable(text, lambda letter: ascii(letter)[1:-1])


def as_label(path: str) -> str:
    """Any space becomes a plain one, invisible marks go, and the rest is spelt out."""
    spaced = printable(path, lambda c: " " if c.isspace() else "" if category(c) == "Cf" else c)
    return escaped(spaced).strip() or ascii(path)


def checked_label(label: object) -> str:
    if not isinstance(label, str) or not label.strip() or not label.isprintable():
        raise CorneredError(f"a label must be printable text on one line, not {short_repr(label)}")
    if len(label) > MAX_LABEL_LENGTH:
        raise CorneredError(
            f"the label {short_repr(label)} is over {MAX_LABEL_LENGTH} characters; give a short "
            "label="
        )
    return label.strip()


def one_of(what: str, given: str, names: Sequence[str]) -> str:
    """In any letter case and spacing, unless that makes it ambiguous."""
    if given in names:
        return given
    alike = [n for n in names if isinstance(given, str) and normalise(n) == normalise(given)]
    if len(alike) > 1:
        raise CorneredError(f"the {what} {short_repr(given)} could be any of {join(alike)}")
    if not alike:
        raise CorneredError(unknown(what, given, names))
    return alike[0]


def fit_labels(labels: Sequence[str], width: int = LINE_WIDTH, limit: int = LONGEST) -> list[str]:
    """Cut and wrapped for a plot, so that different labels still look different."""
    alike = defaultdict(list)
    for label in labels:
        alike[short(label, limit)].append(label)
    told_apart = {
        label: short(difference, limit)
        for group in alike.values()
        for label, difference in zip(group, _differences(group), strict=True)
    }
    return [wrapped(told_apart[label], width) for label in labels]


def short(text: str, limit: int = LONGEST) -> str:
    """Cut in the middle, since labels tend to differ at their ends."""
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[1 - limit // 2 :]}"


def wrapped(text: str, width: int = LINE_WIDTH) -> str:
    """Lines break where a spec or a path has a joint, if they can."""
    lines = [""]
    for word in re.split(r"(?<=[ ,/\\])|(?<=:)(?!:)", text):
        for piece in [word] if breadth(word) <= width else word:
            if breadth((lines[-1] + piece).rstrip()) > width:
                lines.append("")
            lines[-1] += piece
    return "\n".join(line.rstrip() for line in lines)


def breadth(text: str) -> int:
    return len(text) + sum(east_asian_width(letter) in "WF" for letter in text)


def _differences(labels: list[str]) -> list[str]:
    """The labels without most of the start and the end that they share."""
    if len(set(labels)) == 1:
        return labels
    start = max(0, _shared_start(labels) - _CONTEXT)
    end = max(0, _shared_start([label[start:][::-1] for label in labels]) - _CONTEXT)
    return [
        "…" * bool(start) + label[start : len(label) - end] + "…" * bool(end) for label in labels
    ]


def _shared_start(texts: list[str]) -> int:
    columns = enumerate(zip(*texts, strict=False))
    return next((n for n, letters in columns if len(set(letters)) > 1), min(map(len, texts)))


def rules_name(spec: str, *, without: str = "") -> str:
    """The game with the options that differ from its defaults."""
    options = {key: value for key, value in changed_options(spec).items() if key != without}
    return preset_name(spec) or name_with(parse_spec(spec)[0], options)


def rules_title(spec: str, players: int) -> str:
    return f"{rules_name(spec, without='players')}, {players} players"


def name_with(game: str, options: Mapping[str, Any]) -> str:
    pairs = ",".join(f"{key}={_brief(format_value(value))}" for key, value in options.items())
    return escaped(f"{game}:{pairs}" if pairs else game)


def _brief(value: str) -> str:
    if len(value) <= _LONGEST_VALUE:
        return value
    return f"#{hashlib.sha256(value.encode(errors='replace')).hexdigest()[:8]}"
