"""Calls a user's `evaluate(observations, masks)`, and checks its answer before a kernel gets it."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.players.agent import can_take
from cornered.engine.players.imports import function_named
from cornered.engine.util.errors import CorneredError, shown

Evaluate: TypeAlias = Callable[[Array, Array], Any]

_MOST_VALUE = 1.001  # which allows for rounding


class Inputs(NamedTuple):
    observations: Array
    masks: Array


class Outputs(NamedTuple):
    logits: Array
    values: Array


def new_inputs(game: Game, rows: int) -> Inputs:
    """Each call gets its own, since the user may keep them."""
    observations = np.zeros((rows, game.observation_size), np.uint8)
    return Inputs(observations, np.zeros((rows, game.num_actions), np.int8))


def blank_outputs(game: Game, rows: int) -> Outputs:
    logits = np.zeros((rows, game.num_actions), np.float32)
    return Outputs(logits, np.zeros((rows, game.num_players), np.float32))


def find_evaluate(evaluate: object) -> Evaluate:
    function = function_named("evaluate", evaluate)
    if not can_take(function, 2):
        raise CorneredError("evaluate must take two arguments: observations and masks")
    return function


def ask(evaluate: Evaluate, game: Game, inputs: Inputs) -> Outputs:
    answer, rows = evaluate(*inputs), len(inputs.masks)
    if not isinstance(answer, tuple | list) or len(answer) != 2:
        raise CorneredError(f"evaluate must return (logits, values), not {shown(answer)}")
    logits = _floats("logits", answer[0], (rows, game.num_actions), "action")
    values = _floats("values", answer[1], (rows, game.num_players), "seat")
    if not (highest := logits.max()) < np.inf:
        raise CorneredError(
            f"evaluate returned {'NaN' if np.isnan(highest) else '+inf'} among its logits; "
            "each must be finite or -inf"
        )
    if not (worst := np.abs(values).max()) <= _MOST_VALUE:
        found = "NaN" if np.isnan(worst) else f"{values.flat[np.abs(values).argmax()]:g}"
        raise CorneredError(
            f"evaluate returned {found} among its values; each must be a return from -1 to 1"
        )
    return Outputs(logits, values)


def _floats(name: str, given: Any, shape: tuple[int, int], column: str) -> Array:
    if hasattr(given, "detach"):  # a PyTorch tensor; NumPy reads those of JAX by itself
        given = given.detach().cpu().float()
    try:
        with np.errstate(over="ignore"):  # the infinity is reported
            array = np.asarray(given).astype(np.float32, "C", "same_kind", copy=False)
    except (TypeError, ValueError):
        raise CorneredError(
            f"evaluate must return its {name} as an array of numbers, not {shown(given)}"
        ) from None
    if array.shape != shape:
        raise CorneredError(
            f"evaluate returned {name} of shape {array.shape}; they must have the shape {shape}, "
            f"with a row for each observation and a column for each {column}"
        )
    return np.require(array, requirements=["ALIGNED", "WRITEABLE"])  # one type for the kernels
