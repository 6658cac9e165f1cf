"""The errors that bad input causes, and the wording that they share."""

import reprlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

_MOST_CHOICES_SHOWN = 24


class _Brief(reprlib.Repr):
    def repr_int(self, number: int, level: int) -> str:
        # Python refuses to print an integer of thousands of digits.
        return "a huge number" if number.bit_length() > 128 else repr(number)


_brief = _Brief()
_brief.maxstring = _brief.maxother = 80


class CorneredError(ValueError):
    """Bad input of any kind. The message names the cause, and is fit to show to a user."""


class IllegalActionError(CorneredError):
    """An action or a draw that exists in this game, but is not allowed now."""


class PositionError(CorneredError):
    """A position that is malformed or breaks the rules."""


class RecordError(CorneredError):
    """A game record that is malformed or does not replay."""


class UnknownKeyError(CorneredError):
    """An option or a setting that does not exist."""

    key: object = None


def short_repr(value: object) -> str:
    """A user's value, short and free of control characters, for use in a message."""
    return _brief.repr(value).replace("\n", "")  # NumPy prints a matrix on several lines


def join(choices: Iterable[str]) -> str:
    """The choices with commas between, cut short if there are many."""
    names = list(choices)
    rest = len(names) - _MOST_CHOICES_SHOWN
    return ", ".join(names[:_MOST_CHOICES_SHOWN]) + (f" and {rest} more" if rest > 0 else "")


def unknown(what: str, given: object, choices: Iterable[str]) -> str:
    """The message for a name that is not among the choices."""
    names = list(choices)
    close = get_close_matches(given[:80].lower(), names, n=1) if isinstance(given, str) else []
    hint = f"did you mean {close[0]!r}? Choose" if close else "choose"
    ending = f"{hint} from {join(names)}" if names else "there are none"
    return f"unknown {what} {short_repr(given)}; {ending}"


def damaged(path: object, why: object) -> CorneredError:
    return CorneredError(f"{path} is damaged, or is not Cornered's: {why}")


def other_format(path: object, found: int, known: int) -> CorneredError:
    return CorneredError(f"{path} has format {found}, and this version of Cornered reads {known}")


class MissingExtraError(CorneredError, ImportError):
    """A feature needs a package that is not installed."""


@contextmanager
def needing(extra: str, feature: str) -> Iterator[None]:
    """Wrap the imports of an extra's packages."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{feature} needs the package {error.name!r}; in Cornered's folder, run: "
            f'pip install ".[{extra}]"'
        ) from None
