"""Makes users' text safe to print."""

import re
import sys
from collections.abc import Callable

if sys.platform == "win32":
    from mslex import quote
else:
    from shlex import quote

_MAX_MESSAGE_LENGTH = 500


def printable(text: str, replace: Callable[[str], str] = lambda _: "") -> str:
    """The text with each control character removed, or else replaced."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else replace(letter) for letter in text)


def for_shell(*words: str) -> str:
    """As a user would type them: on Windows, into cmd.exe."""
    return " ".join(map(quote, words))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def as_log(text: str) -> str:
    """Line ends and tabs stay, and other control characters become question marks."""
    return printable(text, lambda letter: letter if letter in "\n\t" else "?")


def one_line(message: str) -> str:
    return as_log(without_addresses(" ".join(message.split()))[:_MAX_MESSAGE_LENGTH])


def without_addresses(text: str) -> str:
    """Objects' addresses in memory differ from run to run."""
    return re.sub(r" at 0x[0-9A-Fa-f]+", "", text)
