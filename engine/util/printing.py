"""Makes users' text safe to print."""

from collections.abc import Callable


def printable(text: str, replace: Callable[[str], str] = lambda _: "") -> str:
    """The text with each control character removed, or else replaced."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else replace(letter) for letter in text)


def as_log(text: str) -> str:
    """Line ends and tabs stay, and other control characters become question marks."""
    return printable(text, lambda letter: letter if letter in "\n\t" else "?")
