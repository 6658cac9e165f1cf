"""Environments for reinforcement learning."""

from typing import TYPE_CHECKING

from cornered.engine.lazy import lazy_exports

if TYPE_CHECKING:
    from cornered.engine.envs.symmetry import Symmetry, symmetries

__all__ = [
    "Symmetry",
    "symmetries",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "symmetry": ["Symmetry", "symmetries"],
    },
)
