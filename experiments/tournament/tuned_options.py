"""The options that a tuner changes: their ranges, and where each begins."""

import inspect
import math
import re
from collections.abc import Mapping
from typing import Any

import msgspec

from cornered.agents.search.options import is_auto
from cornered.engine.game import Game
from cornered.engine.players.imports import opened_reference, split_reference
from cornered.engine.players.spec import AgentSpec
from cornered.engine.util.checks import check_choice, check_float, normalise
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.util.specs import parse_value
from cornered.experiments.tournament.entrants import as_list, number_in_command

MAX_OPTIONS, MAX_VALUE = 100, 1e15


class TunedOption(msgspec.Struct, frozen=True):
    """The tuner moves a coordinate from 0 to 1. It is logarithmic if the range is above zero."""

    name: str
    low: float
    high: float
    start: float
    is_whole: bool

    def coordinate(self, value: float) -> float:
        if self.low > 0:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def exact(self, coordinate: float) -> float:
        if self.low > 0:
            return float(self.low * (self.high / self.low) ** coordinate)
        return float(self.low + (self.high - self.low) * coordinate)

    def value(self, coordinate: float, rounding: float = 0.5) -> float:
        """Short enough for a spec. A random `rounding` is right on average."""
        exact, largest = self.exact(coordinate), max(-self.low, self.high)
        if self.is_whole:
            return int(min(max(math.floor(exact + rounding), self.low), self.high))
        digits = 3 + round(math.log10(largest / (self.high - self.low)))
        return min(max(float(f"{exact:.{digits}g}"), self.low), self.high)

    def __str__(self) -> str:
        return f"{self.name}={self.low:.15g}:{self.high:.15g}"


def tuned_options(game: Game, spec: AgentSpec, ranges: Any) -> list[TunedOption]:
    """From a dict of (low, high) by name, or from texts such as `c=0.05:3`."""
    if isinstance(ranges, Mapping):
        given = list(ranges.items())
    else:
        texts = [ranges] if isinstance(ranges, str) else as_list("ranges", ranges)
        given = [_parsed(text) for text in texts]
    if not 1 <= len(given) <= MAX_OPTIONS:
        raise CorneredError(f"tune from 1 to {MAX_OPTIONS} options, not {len(given):,}")
    parameters = {} if spec.is_program else _parameters(spec)
    options: dict[str, TunedOption] = {}
    for name, ends in given:
        option = _option(game, spec, parameters, str(name).strip(), ends)
        if options.setdefault(normalise(option.name), option) is not option:
            raise CorneredError(f"the option {short_repr(option.name)} is given twice")
    return list(options.values())


def _parsed(text: object) -> tuple[str, tuple[Any, ...]]:
    if not (found := re.fullmatch(r"([^=]+)=([^:]+):([^:]+)", str(text))):
        raise CorneredError(
            f"an option and its range are written as c=0.05:3, not {short_repr(text)}"
        )
    return found[1], (parse_value(found[2].strip()), parse_value(found[3].strip()))


def _option(
    game: Game, spec: AgentSpec, parameters: Mapping[str, inspect.Parameter], name: str, ends: Any
) -> TunedOption:
    if not isinstance(ends, tuple | list) or len(ends) != 2:
        raise CorneredError(
            f"the range of {short_repr(name)} must be (low, high), not {short_repr(ends)}"
        )
    default, kinds = None, set[str]()
    if spec.is_program:
        start = parse_value(number_in_command(spec, name)[2]["number"])
    else:
        name = check_choice("option", name, list(dict.fromkeys([*spec.options, *parameters])))
        if parameter := next(
            (p for n, p in parameters.items() if normalise(n) == normalise(name)), None
        ):
            default, kinds = parameter.default, {*re.findall(r"\w+", str(parameter.annotation))}
        start = spec.options.get(name, default)
        if is_auto(start) and hasattr(agent := spec.build(), "auto_options"):
            start = agent.auto_options(game).get(name)
    if isinstance(start, bool) or not isinstance(start, int | float):
        raise CorneredError(f"{name} has no number to begin from; give it one in the agent's spec")
    low, high = (
        check_float(f"an end of {name}'s range", end, -MAX_VALUE, MAX_VALUE) for end in ends
    )
    has_fraction = any(isinstance(each, float) for each in (start, default, *ends))
    is_whole = "float" not in kinds and ("int" in kinds or not has_fraction)
    written = f"{name}={low:.15g}:{high:.15g}"
    if is_whole:
        low, high = math.ceil(low), math.floor(high)
    if low >= high:
        raise CorneredError(f"the range {written} is empty, or has one value; write NAME=LOW:HIGH")
    if not low <= start <= high:
        raise CorneredError(
            f"{name} begins at {start:.15g}, outside the range {written}; widen that, or give "
            "another start in the agent's spec"
        )
    return TunedOption(name, float(low), float(high), float(start), is_whole)


def _parameters(spec: AgentSpec) -> dict[str, inspect.Parameter]:
    """Of the agent's function or class, and of the classes to which that passes options on."""
    if reference := split_reference(spec.head):
        with opened_reference(*reference) as maker:
            pass
    else:
        maker = spec.entry_point().load()
    found: dict[str, inspect.Parameter] = {}
    for each in getattr(maker, "__mro__", [maker]):
        own = inspect.signature(each).parameters
        found = {n: p for n, p in own.items() if p.kind is not p.VAR_KEYWORD} | found
        if all(p.kind is not p.VAR_KEYWORD for p in own.values()):
            break
    return found
