"""The compiled calls behind a Python state, one for each thing that it can be asked.

Records come as arrays of one, which cross into Numba faster than records do.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from cornered.engine.jit.compiler import entry
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import Rng
from cornered.engine.kernels import interface, play
from cornered.engine.kernels.seats import MAX_SEATS, is_over

# The player, the turn and the number of draws due.
Status = tuple[int, int, int]
AT_RANDOM = -1


@entry
def list_actions(rules: Array, state: Array, actions: Array) -> int:
    if is_over(state[0]) or state[0].draws_due:
        return 0
    return interface.legal_actions(rules[0], state[0], actions)


@entry
def apply_action(rules: Array, state: Array, action: int) -> Status:
    interface.apply(rules[0], state[0], action)
    return state[0].player, state[0].turn, state[0].draws_due


@entry
def draw_item(rules: Array, state: Array, rng: Array, item: int) -> tuple[int, Status]:
    if item == AT_RANDOM:
        item = interface.random_item(rules[0], state[0], rng[0])
    interface.draw(rules[0], state[0], item)
    return item, (state[0].player, state[0].turn, state[0].draws_due)


@entry
def count_items(rules: Array, state: Array, counts: Array) -> None:
    for item in range(rules[0].num_items):
        counts[item] = interface.item_count(rules[0], state[0], item)


@entry
def hide_from(rules: Array, state: Array, seat: int) -> None:
    interface.hide(rules[0], state[0], seat)


@entry
def resample_hidden(rules: Array, state: Array, rng: Array) -> None:
    interface.resample(rules[0], state[0], rng[0])


@entry
def write_observation(rules: Array, state: Array, seat: int, observation: Array) -> None:
    interface.observe(rules[0], state[0], seat, observation)


@entry
def evaluate_state(rules: Array, state: Array, values: Array) -> None:
    play.evaluate(rules[0], state[0], values)


@entry
def hash_state(rules: Array, state: Array) -> int:
    return interface.key(rules[0], state[0])


@entry
def finish_at_random(rules: Array, state: Array, rng: Array) -> None:
    play.playout(rules[0], state[0], rng[0])


class Steps:
    """The calls for one game. Each is compiled when it is first used."""

    def __init__(self, rules: Array, state: Array) -> None:
        self._game = rules, state

    @cached_property
    def list_actions(self) -> Callable[[Array, Array, Array], int]:
        return list_actions.bind(*self._game, np.empty(1, np.int16))

    @cached_property
    def apply(self) -> Callable[[Array, Array, int], Status]:
        return apply_action.bind(*self._game, 0)

    @cached_property
    def draw(self) -> Callable[[Array, Array, Array, int], tuple[int, Status]]:
        return draw_item.bind(*self._game, Rng.array(1), 0)

    @cached_property
    def count_items(self) -> Callable[[Array, Array, Array], None]:
        return count_items.bind(*self._game, np.empty(1, np.int64))

    @cached_property
    def hide(self) -> Callable[[Array, Array, int], None]:
        return hide_from.bind(*self._game, 0)

    @cached_property
    def resample(self) -> Callable[[Array, Array, Array], None]:
        return resample_hidden.bind(*self._game, Rng.array(1))

    @cached_property
    def observe(self) -> Callable[[Array, Array, int, Array], None]:
        return write_observation.bind(*self._game, 0, np.empty(1, np.uint8))

    @cached_property
    def evaluate(self) -> Callable[[Array, Array, Array], None]:
        return evaluate_state.bind(*self._game, np.empty(MAX_SEATS))

    @cached_property
    def key(self) -> Callable[[Array, Array], int]:
        return hash_state.bind(*self._game)

    @cached_property
    def playout(self) -> Callable[[Array, Array, Array], None]:
        return finish_at_random.bind(*self._game, Rng.array(1))
