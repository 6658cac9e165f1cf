"""Finds a game from its name, its spec or its rule file."""

import os
from importlib import import_module
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any, TypeVar

from cornered.engine.checks import choice, options_for, squeeze
from cornered.engine.errors import CorneredError
from cornered.engine.rulefiles import read_rule_file
from cornered.engine.specs import parse_spec
from cornered.engine.textfiles import PathLike

if TYPE_CHECKING:
    from cornered.engine.game import Game

G = TypeVar("G", bound="type[Game]")

_BUILT_IN = {"brainy": "Brainy", "bright": "Bright", "trapmove": "TrapMove"}
_registered: dict[str, "type[Game]"] = {}


def register_game(kind: G) -> G:
    """Let `load_game` find a subclass of `Game` by its `name`. Works as a class decorator."""
    if squeeze(kind.name) in _BUILT_IN:
        raise CorneredError(f"{kind.name!r} is a built-in game; choose another name")
    _registered[kind.name] = kind
    return kind


def load_game(game: "str | PathLike | Game", /, **options: Any) -> "Game":
    """The game that a name, a spec or a TOML rule file describes. Keywords override its options."""
    if isinstance(game, os.PathLike):
        name, given = read_rule_file(game)
        return _build_from_file(game, name, given, options)
    if hasattr(game, "spec"):
        return load_game(game.spec, **options) if options else game  # type: ignore[return-value]
    head, given = parse_spec(game)
    if head.lower().endswith(".toml"):
        return _build_from_file(head, *read_rule_file(head), given, options)
    return _build(head, given, options)


def game_from_spec(spec: str) -> "Game":
    """Like `load_game`, but it never opens a file, so the spec may come from anyone's data."""
    return _build(*parse_spec(spec))


def _build_from_file(path: PathLike, name: str, *layers: dict[str, Any]) -> "Game":
    try:
        return _build(name, *layers)
    except CorneredError as error:
        raise CorneredError(f"{path}: {error}") from None


def _build(name: str, *layers: dict[str, Any]) -> "Game":
    kind: Any = _find(name)
    options: dict[str, Any] = {}
    for layer in layers:
        options |= options_for(kind.name, kind, layer)
    game: Game = kind(**options)
    return game


def _find(name: str) -> Any:
    if (key := squeeze(name)) in _BUILT_IN:
        return getattr(import_module(f"cornered.engine.games.{key}.game"), _BUILT_IN[key])
    installed = entry_points(group="cornered.games")
    name = choice("game", name, dict.fromkeys([*_BUILT_IN, *_registered, *sorted(installed.names)]))
    return _registered[name] if name in _registered else installed[name].load()
