"""Reads JSON files that have a `format`, and upgrades those that an earlier release stored."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from cornered.engine.util.errors import damaged, other_format
from cornered.engine.util.files import read_text

T = TypeVar("T")

MAX_JSON_LENGTH = 256_000_000

# The options that are newer than a released training run, with the values that it had.
_RECYCLING = {"recycling_interval": 0, "recycling_scale": 0.3}
_BEFORE_GROWTH = {"sims_growth": 0, "peek": False}
_TRAINING = {
    **_RECYCLING,
    **{"survey": 1, "given": [], "digests": {}, "init": None, "model": None, "loss": None},
    **{
        "network": "net",
        "width": 64,
        "blocks": 1,
        "inputs": "features",
        "channels": 16,
        "layers": 2,
    },
    **{"optimizer": "muon", "muon_momentum": 0.95, "muon_scale": 0.6, "adam_beta1": 0.9},
    **{"adam_beta2": 0.99, "averaged_updates": 8, "value_floor": 0.0001, "quantised": False},
    "ladder": False,
}
_SELFPLAY = {
    **_BEFORE_GROWTH,
    **{"averaging": 0.04, "z_loss": 0.0001, "leaf_share": 0.75, "sims_an_action": 8},
    **{"mcts_games": 0.0, "mcts_turns": 50, "mcts_sims": 100, "window_share": 0.5},
    **{"chunk": 1024, "least_window": 4, "slowing_rounds": 25, "evaluation_sims": 32},
    "evaluate": ["random", "uct:sims=200", "greedy", "mcts:sims=400"],
}
_PPO = {
    **{
        "network": "conv",
        "averaging": 0,
        "z_loss": 0.001,
        "leaf_share": 0.125,
        "leaf_weight": 0.25,
    },
    **{"pool_size": 16, "pool_seats": 4, "final_entropy": 1, "final_learning_rate": 0.02},
    **{"opening_turns": 0, "clip": 0.2, "value_weight": 0.5, "advantage_filter": 0, "kl": 0},
    **{"weight_decay": 0, "evaluation_sims": 0, "evaluation_interval": 32},
}
_CONV = {
    "optimizer": "adamw",
    "adam_beta2": 0.999,
    "value_floor": 0.25,
    "z_loss": 0,
    "leaf_share": 0,
}


def _selfplay(old: dict[str, Any]) -> dict[str, Any]:
    return _TRAINING | _SELFPLAY | old | {"replay_ratio": old["reuse"]}


def _ppo(old: dict[str, Any]) -> dict[str, Any]:
    new: dict[str, Any] = (
        _TRAINING | _PPO | {key: value for key, value in old.items() if value is not None}
    )
    new["opponents"] = ["pool" if each == "self" else each for each in new["opponents"]]
    new["inputs"] = "features" if new["inputs"] == "survey" else new["inputs"]
    new["stage_updates"] = new["evaluation_interval"]
    return new | _CONV if new["network"] == "conv" else new


# By struct and released format: what turns its keys into today's.
_UPGRADES: dict[tuple[str, int], Callable[[dict[str, Any]], dict[str, Any]]] = {
    ("ppo settings", 1): _ppo,
    ("ppo settings", 3): _ppo,
    ("ppo settings", 4): lambda old: _RECYCLING | old,
    ("selfplay settings", 1): _selfplay,
    ("selfplay settings", 2): _selfplay,
    ("selfplay settings", 3): lambda old: _RECYCLING | _BEFORE_GROWTH | old,
    ("selfplay settings", 4): lambda old: _BEFORE_GROWTH | old,
    ("Summary", 1): dict,  # its wins, ties and losses are None, and so are counted from the games
    ("SavedGame", 1): dict,
    ("SavedGame", 2): dict,
}


class _Versioned(msgspec.Struct):
    format: int


def read_json(path: Path, kind: type[T], version: int) -> T:
    """As the struct of this version, whichever released format it has. Unknown keys are ignored."""
    text = read_text(path, MAX_JSON_LENGTH)
    try:
        if (found := msgspec.json.decode(text, type=_Versioned).format) == version:
            return msgspec.json.decode(text, type=kind)
        if (upgrade := _UPGRADES.get((kind.__name__, found))) is None:
            raise other_format(path, found, version)
        upgraded = upgrade(msgspec.json.decode(text)) | {"format": version}
        return msgspec.convert(upgraded, kind, str_keys=True)
    except (msgspec.DecodeError, RecursionError, KeyError, TypeError) as error:
        raise damaged(path, error) from None
