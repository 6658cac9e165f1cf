"""Environments for reinforcement learning. Importing this registers them with Gymnasium."""

from typing import TYPE_CHECKING

from cornered.engine.lazy import lazy_exports

if TYPE_CHECKING:
    from cornered.engine.envs.aec import aec_env
    from cornered.engine.envs.openspiel import openspiel_game, register_openspiel
    from cornered.engine.envs.symmetry import Symmetry, symmetries

__all__ = [
    "Symmetry",
    "aec_env",
    "openspiel_game",
    "register_openspiel",
    "symmetries",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "aec": ["aec_env"],
        "openspiel": ["openspiel_game", "register_openspiel"],
        "symmetry": ["Symmetry", "symmetries"],
    },
)
