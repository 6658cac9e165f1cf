"""Reads JSON files that have a `format`, and upgrades those that an earlier release stored."""

from pathlib import Path
from typing import Any, TypeVar

import msgspec

from cornered.engine.util.errors import damaged, other_format
from cornered.engine.util.textfiles import read_text

T = TypeVar("T")

MAX_JSON_LENGTH = 256_000_000

# By struct and released format: the keys that it lacks, with the values that its runs used.
_MISSING_KEYS: dict[tuple[str, int], dict[str, Any]] = {
    ("PpoSettings", 1): {
        "network": "conv",
        "evaluation_interval": 32,
        "opening_turns": 0,
        "clip": 0.2,
        "value_weight": 0.5,
    },
    ("PpoSettings", 3): {},
    ("SelfplaySettings", 1): {"survey": 1, "mcts_games": 0.0},
    ("Summary", 1): {},  # its wins, ties and losses are None, and so are counted from the games
    ("SavedGame", 1): {},
}
# By struct: a key, a value that it had, and the name of that value now.
_RENAMED_VALUES = {"PpoSettings": [("inputs", "survey", "features")]}


class _Versioned(msgspec.Struct):
    format: int


def read_json(path: Path, kind: type[T], version: int) -> T:
    """As the struct of this version, whichever released format it has. Unknown keys are ignored."""
    text = read_text(path, MAX_JSON_LENGTH)
    try:
        if (found := msgspec.json.decode(text, type=_Versioned).format) == version:
            return msgspec.json.decode(text, type=kind)
        if (missing := _MISSING_KEYS.get((kind.__name__, found))) is None:
            raise other_format(path, found, version)
        upgraded = missing | msgspec.json.decode(text) | {"format": version}
        for key, old, new in _RENAMED_VALUES.get(kind.__name__, ()):
            upgraded |= {key: new} if upgraded.get(key) == old else {}
        return msgspec.convert(upgraded, kind, str_keys=True)
    except (msgspec.DecodeError, RecursionError) as error:
        raise damaged(path, error) from None
