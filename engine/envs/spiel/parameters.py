"""A game's options as OpenSpiel's parameters, which are numbers, booleans and text.

OpenSpiel writes a game as `name(key=value,...)`, so text may hold no comma and no round bracket.
A list is therefore `a;b;[c;d]`, and names are percent-encoded.
"""

import functools
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote

from cornered.engine.game import Game
from cornered.engine.registry import load_game
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.util.specs import format_spec, parse_spec

DEFAULT = "default"  # stands for a list that is as in the default game

# OpenSpiel loads the game again for every state that it deserialises.
_loaded = functools.lru_cache(maxsize=64, typed=True)(load_game)
_TO_PARAMETER = str.maketrans("(,)", "[;]")


def parameters_of(game: Game) -> dict[str, Any]:
    defaults = _loaded(game.name).options
    lists = {key: value for key, value in game.options.items() if isinstance(value, tuple)}
    return dict(game.options) | {
        key: DEFAULT if value == defaults[key] else _written(value) for key, value in lists.items()
    }


def game_of(name: str, parameters: Mapping[str, Any]) -> Game:
    defaults = _loaded(name).options
    options = dict(parameters)
    for key, value in parameters.items():
        if isinstance(defaults.get(key), tuple):
            options[key] = defaults[key] if value.strip().lower() == DEFAULT else _read(key, value)
    return _loaded(name, **options)


def _written(values: tuple[Any, ...]) -> str:
    spec = format_spec("", {"list": _each_name(lambda name: quote(name, safe=" "), values)})
    return spec.partition("=")[2][1:-1].translate(_TO_PARAMETER)


def _read(key: str, text: str) -> Any:
    try:
        values = parse_spec(f":{key}=({text.replace(';', ',')})")[1][key]
    except CorneredError:
        raise CorneredError(
            f"{key} must be a list like a;b;[c;d], not {short_repr(text)}"
        ) from None
    # Brackets round the whole list are allowed. A lone card is told from them by its name.
    is_bracketed = len(values) == 1 and isinstance(values[0], tuple) and not _is_card(values[0])
    return _each_name(unquote, values[0] if is_bracketed else values)


def _is_card(values: tuple[Any, ...]) -> bool:
    return [type(value) for value in values[:2]] == [str, int]


def _each_name(change: Any, value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(_each_name(change, part) for part in value)
    return change(value) if isinstance(value, str) else value
