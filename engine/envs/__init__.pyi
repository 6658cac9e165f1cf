from .adapters import (
    aec_env,
    openspiel_agent,
    openspiel_game,
    openspiel_policy,
    register_openspiel,
    sb3_env,
)
from .single import GameEnv
from .symmetry import Symmetry, symmetries
from .vector import GameVectorEnv

__all__ = [
    "GameEnv",
    "GameVectorEnv",
    "Symmetry",
    "aec_env",
    "openspiel_agent",
    "openspiel_game",
    "openspiel_policy",
    "register_openspiel",
    "sb3_env",
    "symmetries",
]
