"""Environments for reinforcement learning. Importing this registers them with Gymnasium."""

from typing import TYPE_CHECKING

from cornered.engine.envs.ids import register_ids as _register_ids
from cornered.engine.lazy import lazy_exports

if TYPE_CHECKING:
    from cornered.engine.envs.aec import aec_env
    from cornered.engine.envs.openspiel import openspiel_game, register_openspiel
    from cornered.engine.envs.sb3 import sb3_env
    from cornered.engine.envs.single import GameEnv
    from cornered.engine.envs.symmetry import Symmetry, symmetries
    from cornered.engine.envs.vector import GameVectorEnv

__all__ = [
    "GameEnv",
    "GameVectorEnv",
    "Symmetry",
    "aec_env",
    "openspiel_game",
    "register_openspiel",
    "sb3_env",
    "symmetries",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "aec": ["aec_env"],
        "openspiel": ["openspiel_game", "register_openspiel"],
        "sb3": ["sb3_env"],
        "single": ["GameEnv"],
        "symmetry": ["Symmetry", "symmetries"],
        "vector": ["GameVectorEnv"],
    },
)

_register_ids()
