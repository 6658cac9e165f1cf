"""Reads a run's settings, and upgrades those that an earlier release stored."""

from pathlib import Path
from typing import Any, TypeVar

import msgspec

from cornered.engine.util.errors import damaged, other_format
from cornered.experiments.common.storage import read_json

S = TypeVar("S")

# By file and format: the keys that it lacks, with the values that its runs used.
_MISSING_KEYS: dict[tuple[str, int], dict[str, Any]] = {
    ("training.json", 1): {
        "network": "conv",
        "evaluation_interval": 32,
        "opening_turns": 0,
        "clip": 0.2,
        "value_weight": 0.5,
    },
    ("selfplay.json", 1): {"survey": 1, "mcts_games": 0.0},
}


def read_settings(path: Path, kind: type[S], version: int) -> S:
    """As the struct of this format, whichever released format the file has."""
    stored = read_json(path, dict[str, Any], version, oldest=1)
    if (found := stored["format"]) != version:
        if (path.name, found) not in _MISSING_KEYS:
            raise other_format(path, found, version)
        stored = _MISSING_KEYS[path.name, found] | stored | {"format": version}
    try:
        return msgspec.convert(stored, kind)
    except msgspec.ValidationError as error:
        raise damaged(path, error) from None
