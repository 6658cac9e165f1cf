"""Finds a game from its name, its spec or its TOML rule file."""

import contextlib
import functools
import os
import re
from importlib import import_module
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any, TypeVar

from cornered.engine.util.checks import check_choice, integer, normalise, options_for
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.util.files import PathLike, parse_toml, read_text
from cornered.engine.util.specs import format_spec, parse_game_spec, parse_spec

if TYPE_CHECKING:
    from cornered.engine.game import Game


G = TypeVar("G", bound="type[Game]")

_BUILT_IN = {"brainy": "Brainy", "bright": "Bright", "trapmove": "TrapMove"}
# Small enough for CFR, and in each the value changes when the hands are open.
_PRESETS = {
    "tiny_bright": "bright:max_turns=3,mosaic=(RR.,B..,...),deck=("
    "(red,1,(wall red,wall red,wall red)),(blue,1,(wall blue,wall blue,wall blue)),"
    "(step,4,(move 1))),hand=1",
    "tiny_trapmove": "trapmove:width=3,height=3,chips=(1,0,1,1,0),hand=1",
}
_GROUP = "cornered.games"
_registered: dict[str, "type[Game]"] = {}

RULE_FILE_FORMAT = 1
MAX_RULE_FILE_LENGTH = 100_000


def register_game(kind: G) -> G:
    """Let `load_game` find a subclass of `Game` by its `name`. Works as a class decorator."""
    from cornered.engine.game import Game  # which imports Numba

    if not (isinstance(kind, type) and issubclass(kind, Game)):
        raise CorneredError(f"register_game needs a subclass of Game, not {short_repr(kind)}")
    if not re.fullmatch(r"[\w-]+", getattr(kind, "name", "")):
        raise CorneredError(f"{kind.__name__} needs a name of letters, digits, - and _")
    if normalise(kind.name) in _BUILT_IN:
        raise CorneredError(f"{kind.name!r} is a built-in game; choose another name")
    _registered[kind.name] = kind
    return kind


def load_game(game: "str | PathLike | Game", /, **options: Any) -> "Game":
    """The game that a name, a spec or a TOML rule file describes. Keywords override its options."""
    if isinstance(game, os.PathLike):
        return _build_from_file(game, *_read_rule_file(game), options)
    if not isinstance(game, str):
        return _with_options(game, options)
    head, given = parse_spec(game)
    if head.lower().endswith(".toml"):
        return _build_from_file(head, *_read_rule_file(head), given, options)
    for name, spec in _PRESETS.items():
        if normalise(name) == normalise(head) and head not in game_names():
            head, preset = parse_spec(spec)
            return _build(_find(head), preset, given, options)
    return _build(_find(head), given, options)


def game_names() -> list[str]:
    """The built-in games, then the registered and the installed ones."""
    return [*dict.fromkeys([*_BUILT_IN, *_registered, *sorted(entry_points(group=_GROUP).names)])]


def game_from_spec(spec: str) -> "Game":
    """Like `load_game`, but it never opens a file, so the spec may come from anyone's data."""
    head, options = parse_spec(spec)
    return _build(_find(head), options)


def changed_options(spec: str) -> dict[str, Any]:
    """Those of a `game.spec` that differ from the defaults. A user's game is not run, so all do."""
    name, options = parse_spec(spec)
    return _differing(options, _built_in_defaults(name) if name in _BUILT_IN else {})


def preset_name(spec: str) -> str | None:
    """The name, such as `tiny_bright`, of exactly this `game.spec`."""
    rules = parse_spec(spec)[0], changed_options(spec)
    return next((name for name, each in _PRESETS.items() if parse_spec(each) == rules), None)


def has_default_rules(game: "Game") -> bool:
    """Whether it is a built-in game as it comes, for any number of players."""
    return game.name in _BUILT_IN and changed_options(game.spec).keys() <= {"players"}


def short_spec(game: "Game") -> str:
    """A spec of the same game, without the options that have their defaults."""
    defaults: dict[str, Any] = {}
    with contextlib.suppress(CorneredError):  # a user's game may be unregistered, or need options
        defaults = _default_options(game.name)
    return format_spec(game.name, _differing(parse_spec(game.spec)[1], defaults))


def _differing(options: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value != defaults.get(key, ...)}


def _default_options(name: str) -> dict[str, Any]:
    return parse_game_spec(load_game(name).spec)[1]


_built_in_defaults = functools.cache(_default_options)


def _with_options(game: object, options: dict[str, Any]) -> "Game":
    from cornered.engine.game import Game  # which imports Numba

    if not isinstance(game, Game):
        raise CorneredError(f"expected a game, or a name such as 'brainy', not {short_repr(game)}")
    return _build(type(game), dict(game.options), options) if options else game


def _build_from_file(path: PathLike, name: str, *layers: dict[str, Any]) -> "Game":
    try:
        return _build(_find(name), *layers)
    except CorneredError as error:
        error.args = (f"{path}: {error}",)
        raise


def _build(kind: Any, *layers: dict[str, Any]) -> "Game":
    options: dict[str, Any] = {}
    for layer in layers:
        options |= options_for(kind.name, kind, layer)
    game: Game = kind(**options)
    return game


def _find(name: str) -> Any:
    if (key := normalise(name)) in _BUILT_IN:
        return getattr(import_module(f"cornered.engine.games.{key}.game"), _BUILT_IN[key])
    if re.search("[:,=]", name):
        raise CorneredError(
            f"unknown game {short_repr(name)}; give options as in brainy:players=3,size=5"
        )
    name = check_choice("game", name, game_names())
    return _registered[name] if name in _registered else entry_points(group=_GROUP)[name].load()


def _read_rule_file(path: PathLike) -> tuple[str, dict[str, Any]]:
    """The game's name and its options."""
    text = read_text(path, MAX_RULE_FILE_LENGTH)
    try:
        options = parse_toml(text)
        version = integer("format", options.pop("format", RULE_FILE_FORMAT))
        if version != RULE_FILE_FORMAT:
            raise CorneredError(f"this version of Cornered reads format {RULE_FILE_FORMAT} only")
        name = options.pop("game", None)
        if not isinstance(name, str):
            raise CorneredError('it must name its game above any table, as in: game = "bright"')
    except CorneredError as error:
        raise CorneredError(f"{path}: {error}") from None
    return name, options
