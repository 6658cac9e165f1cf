"""Makes users' text safe to show, and short enough to fit a message or a plot."""

import re
from collections import defaultdict
from collections.abc import Sequence
from unicodedata import category, east_asian_width

from cornered.engine.util.checks import normalise
from cornered.engine.util.errors import CorneredError, join, short_repr, unknown
from cornered.engine.util.printing import printable

MAX_LABEL_LENGTH = 500
LINE_WIDTH, LONGEST = 30, 80  # in narrow letters

_CONTEXT = 12  # letters kept on each side of a difference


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
