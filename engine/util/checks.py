"""Checks of users' values. Kernels trust their arguments, so every value passes here first."""

import inspect
import math
import operator
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any, Generic, TypeVar

from cornered.engine.util.errors import CorneredError, UnknownKeyError, short_repr, unknown

T = TypeVar("T")

MAX_THREADS = 256


def integer(name: str, value: Any) -> int:
    """A Python or NumPy integer as a plain int. Floats and booleans are refused."""
    if type(value) is int:
        return value
    if type(value).__name__ != "bool":  # NumPy's boolean has this name too
        try:
            return operator.index(value)
        except TypeError:
            pass
    raise CorneredError(f"{name} must be a whole number, not {short_repr(value)}")


def check_int(name: str, value: object, low: int, high: int) -> int:
    """An integer from `low` to `high`."""
    number = integer(name, value)
    if not low <= number <= high:
        raise CorneredError(f"{name} must be from {low:,} to {high:,}, not {short_repr(number)}")
    return number


def check_float(name: str, value: Any, low: float, high: float) -> float:
    """A number from `low` to `high`."""
    number: Any = value if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not low <= number <= high:
        raise CorneredError(
            f"{name} must be a number from {low:,} to {high:,}, not {short_repr(value)}"
        )
    return float(number)


def flag(name: str, value: object) -> bool:
    """A boolean, or its name."""
    if isinstance(value, str) and normalise(value) in ("true", "false"):
        return normalise(value) == "true"
    if type(value).__name__ != "bool":
        raise CorneredError(f"{name} must be true or false, not {short_repr(value)}")
    return bool(value)


def sequence(name: str, value: Any) -> list[Any]:
    """The items of a list, a tuple or a NumPy array."""
    if not isinstance(value, list | tuple) and not getattr(value, "ndim", 0):
        raise CorneredError(f"{name} must be a list, not {short_repr(value)}")
    return list(value)


def normalise(text: str) -> str:
    """The form in which names are compared: no spaces, no capitals, and one code for an accent."""
    return "".join(unicodedata.normalize("NFKC", text).split()).casefold()


class Names(Generic[T]):
    """Finds what a name stands for, whatever its letter case and spacing."""

    def __init__(self, what: str, meanings: Mapping[str, T]) -> None:
        self._what = what
        self._names = list(meanings)
        self._meanings = {normalise(name): meaning for name, meaning in meanings.items()}

    def __getitem__(self, name: object) -> T:
        if isinstance(name, str) and (key := normalise(name)) in self._meanings:
            return self._meanings[key]
        raise CorneredError(unknown(self._what, name, self._names))


def numbered(what: str, names: Iterable[str]) -> Names[int]:
    """Names that stand for their places in the list."""
    return Names(what, {name: number for number, name in enumerate(names)})


def check_choice(what: str, value: object, choices: Iterable[str]) -> str:
    """The one of `choices` that the value names."""
    return Names(what, {name: name for name in choices})[value]


def keyed(what: str, given: Mapping[Any, T], keys: Iterable[str]) -> dict[str, T]:
    """The mapping with its keys spelt as in `keys`. Unknown and doubled keys are refused."""
    keys = list(keys)
    by_letters = {_letters(key): key for key in keys}
    result: dict[str, T] = {}
    for spelling, value in given.items():
        if not isinstance(spelling, str) or _letters(spelling) not in by_letters:
            error = UnknownKeyError(unknown(what, spelling, keys))
            error.key = spelling
            raise error
        key = spelling if spelling in keys else by_letters[_letters(spelling)]
        if key in result:
            raise CorneredError(f"{what} {key!r} is given twice")
        result[key] = value
    return result


def _letters(key: str) -> str:
    """`max_turns`, `max-turns`, `Max Turns` and `maxTurns` are one key."""
    return normalise(key).replace("_", "").replace("-", "")


def options_for(owner: str, maker: Callable[..., Any], given: Mapping[str, T]) -> dict[str, T]:
    """The options as keyword arguments that `maker` accepts."""
    parameters = inspect.signature(maker).parameters.values()
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return dict(given)
    named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    options = keyed(f"{owner} option", given, [parameter.name for parameter in named])
    for parameter in named:
        if parameter.default is parameter.empty and parameter.name not in options:
            raise CorneredError(f"{owner} needs the option {parameter.name!r}")
    return options


def multiple(name: str, value: object, unit: int, most: int) -> int:
    if (number := check_int(name, value, unit, most)) % unit:
        raise CorneredError(f"{name} must be a multiple of {unit}, not {number}")
    return number
