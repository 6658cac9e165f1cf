"""Reads position files: one position to analyse, or a tournament's openings. No code is run."""

import functools
import json
import re
from collections.abc import Iterator
from typing import Any

from cornered.engine.game import Game
from cornered.engine.positions import Position
from cornered.engine.registry import game_from_spec, short_spec
from cornered.engine.state import State
from cornered.engine.util.checks import integer, keyed, normalise
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.util.files import PathLike, read_text

FORMAT = 1
MAX_POSITION_LENGTH = 4_000_000  # room for the largest deck, all of it discarded
MAX_OPENINGS_LENGTH = 50_000_000

_MAX_DEPTH = 8  # beyond any position's, and far below Python's limit on recursion
_GAP = re.compile(r"[\s\ufeff]*")  # joining two files leaves a BOM in the middle


def read_position_file(path: str, seed: int) -> State:
    text = read_text(path, MAX_POSITION_LENGTH)
    try:
        if not (values := list(_json_values(text))):
            raise CorneredError("not valid JSON: it is empty")
        content, *others = values
        if others:
            raise CorneredError("it has several positions, and must have one")
        if not isinstance(content, dict) or "game" not in map(normalise, content):
            raise CorneredError('expected {"format": 1, "game": "brainy", "position": {...}}')
        content = _checked_keys(_with_integers(content))
        state = game_from_spec(content["game"]).from_position(content["position"], seed)
    except CorneredError as error:
        raise CorneredError(f"{path}: {error}") from None
    while state.is_chance:
        state.draw()
    return state


def entries_in(path: PathLike) -> Iterator[Any]:
    """The JSON values of a file: one after another, as in JSON Lines, or in one list."""
    text = read_text(path, MAX_OPENINGS_LENGTH)
    try:
        for value in _json_values(text):
            yield from value if isinstance(value, list) else [value]
    except CorneredError as error:
        raise CorneredError(f"{path}: {error}") from None


def position_in(entry: Any, game: Game) -> Position:
    """The entry is a position, or has the keys of a position file."""
    entry = _with_integers(entry)
    if not isinstance(entry, dict) or "position" not in map(normalise, map(str, entry)):
        return entry  # type: ignore[no-any-return]  # `from_position` checks it
    content = _checked_keys(entry)
    if (spec := str(content.get("game", game.spec))) != game.spec and _full_spec(spec) != game.spec:
        raise CorneredError(
            f"it is for {short_repr(content['game'])}, not {short_spec(game)}; "
            "without the key 'game' it suits any rules that allow it"
        )
    position: Position = content["position"]
    return position


@functools.lru_cache(maxsize=16)  # every line of a book names the game
def _full_spec(spec: str) -> str:
    return game_from_spec(spec).spec


def _with_integers(value: Any, depth: int = _MAX_DEPTH) -> Any:
    """Data frames write the whole number 2 as 2.0."""
    if depth and isinstance(value, dict):
        return {key: _with_integers(each, depth - 1) for key, each in value.items()}
    if depth and isinstance(value, list):
        return [_with_integers(each, depth - 1) for each in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _checked_keys(content: dict[str, Any]) -> dict[str, Any]:
    version = next((v for key, v in content.items() if normalise(str(key)) == "format"), FORMAT)
    if integer("format", version) != FORMAT:
        raise CorneredError(
            f"it has format {short_repr(version)}, and this version of Cornered reads {FORMAT}"
        )
    if "actions" in content:
        raise CorneredError("this is a recorded game; open it with --record")
    content = keyed("key", content, ("format", "game", "name", "position"))
    if "position" not in content:
        raise CorneredError("the key 'position' is missing")
    return content


def _json_values(text: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(object_pairs_hook=_without_doubles), 0
    while (gap := _GAP.match(text, end)) and gap.end() < len(text):
        try:
            value, end = decoder.raw_decode(text, gap.end())
        except CorneredError:
            raise
        except RecursionError:
            raise CorneredError("its brackets are nested too deeply") from None
        except ValueError as error:
            raise CorneredError(f"not valid JSON: {error}") from None
        yield value


def _without_doubles(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content = {}
    for key, value in pairs:
        if key in content:
            raise CorneredError(f"key {short_repr(key)} is given twice")
        content[key] = value
    return content
