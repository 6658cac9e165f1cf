"""The compiled interface to every game, for agents of your own. See docs/reference/kernels.md."""

from cornered.engine.jit.compiler import entry, kernel
from cornered.engine.jit.memory import assign, local_array, local_copy
from cornered.engine.jit.rng import new_rng, random_below
from cornered.engine.kernels.interface import (
    MAX_ACTIONS,
    apply,
    draw,
    item_count,
    key,
    legal_actions,
    observe,
    play_random,
    resample,
)
from cornered.engine.kernels.play import draw_all, evaluate, playout, write_features
from cornered.engine.kernels.seats import MAX_SEATS, is_in, is_over, returns

__all__ = [
    "MAX_ACTIONS",
    "MAX_SEATS",
    "apply",
    "assign",
    "draw",
    "draw_all",
    "entry",
    "evaluate",
    "is_in",
    "is_over",
    "item_count",
    "kernel",
    "key",
    "legal_actions",
    "local_array",
    "local_copy",
    "new_rng",
    "observe",
    "play_random",
    "playout",
    "random_below",
    "resample",
    "returns",
    "write_features",
]
