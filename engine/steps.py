"""The compiled calls behind a Python state, one for each thing that it can be asked.

Records come as arrays of one, which cross into Numba faster than records do.
"""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from cornered.engine.jit.compiler import Entry, entry, kernel, quick_entry
from cornered.engine.jit.direct import Direct, python_list, record_in
from cornered.engine.jit.memory import clear, local_array
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import Rng
from cornered.engine.kernels import interface, play
from cornered.engine.kernels.bitsets import has_bit, write_mask
from cornered.engine.kernels.interface import MAX_ACTIONS, MAX_WORDS
from cornered.engine.kernels.play import write_features
from cornered.engine.kernels.seats import MAX_SEATS, BaseRules, BaseState, is_over

# The player, the turn, the number of draws due, and a bit for each seat that is in.
Status = tuple[int, int, int, int]
# The same, then the seat that drew, and its item or else one of the two codes below.
StepResult = tuple[int, int, int, int, int, int]
NO_DRAW, REFUSED = -1, -2
AT_RANDOM = -1
# For `list_actions`. Python would make each number above 256 anew.
NUMBERS = np.arange(MAX_ACTIONS).astype(object)

_INT8, _INT32 = struct.Struct("=b").unpack_from, struct.Struct("=i").unpack_from


@kernel
def list_legal(rules: BaseRules, state: BaseState, actions: Array) -> int:
    if is_over(state) or state.draws_due:
        return 0
    return interface.legal_actions(rules, state, actions)


@quick_entry
def list_actions(rules: Array, state: Array, numbers: Array) -> list[int]:
    actions = local_array(MAX_ACTIONS, np.int16)
    count = list_legal(record_in(rules), record_in(state), actions)
    listed: list[int] = python_list(numbers, actions, count)
    return listed


@kernel
def find_legal(rules: BaseRules, state: BaseState, is_ready: bool, words: Array) -> None:
    clear(words)
    if is_ready:
        interface.mark_legal(rules, state, words)


@kernel
def is_legal(rules: BaseRules, state: BaseState, action: int) -> bool:
    words = local_array(MAX_WORDS, np.uint64)
    find_legal(rules, state, not (is_over(state) or state.draws_due), words)
    return has_bit(words, action)


@quick_entry
def fill_mask(rules: Array, state: Array, is_ready: bool, mask: Array) -> None:
    words = local_array(MAX_WORDS, np.uint64)
    find_legal(record_in(rules), record_in(state), is_ready, words)
    write_mask(words, mask)


@kernel
def draw_one(rules: BaseRules, state: BaseState, rng: Rng, item: int) -> StepResult:
    seat = state.player
    if item == AT_RANDOM:
        item = interface.random_item(rules, state, rng)
    interface.draw(rules, state, item)
    return state.player, state.turn, state.draws_due, state.seats_in, seat, item


@quick_entry
def apply_action(rules: Array, state: Array, rng: Array, action: int, draws: bool) -> StepResult:
    """Play the action if it is legal, and with `draws` make the first draw that follows."""
    return play_one(record_in(rules), record_in(state), record_in(rng), action, draws)


@kernel
def play_one(rules: BaseRules, state: BaseState, rng: Rng, action: int, draws: bool) -> StepResult:
    if not is_legal(rules, state, action):
        return state.player, state.turn, state.draws_due, state.seats_in, state.player, REFUSED
    interface.apply(rules, state, action)
    if draws and state.draws_due:
        return draw_one(rules, state, rng, AT_RANDOM)
    return state.player, state.turn, state.draws_due, state.seats_in, state.player, NO_DRAW


@quick_entry
def draw_item(rules: Array, state: Array, rng: Array, item: int) -> StepResult:
    return draw_one(record_in(rules), record_in(state), record_in(rng), item)


@entry
def resign_seat(rules: Array, state: Array) -> None:
    interface.resign(rules[0], state[0])


@entry
def count_items(rules: Array, state: Array, counts: Array) -> None:
    for item in range(rules[0].num_items):
        counts[item] = interface.item_count(rules[0], state[0], item)


@quick_entry
def hide_from(rules: Array, state: Array, seat: int) -> None:
    interface.hide(record_in(rules), record_in(state), seat)


@entry
def resample_hidden(rules: Array, state: Array, rng: Array) -> None:
    interface.resample(rules[0], state[0], rng[0])


@quick_entry
def write_observation(rules: Array, state: Array, seat: int, observation: Array) -> None:
    interface.observe(record_in(rules), record_in(state), seat, observation)


@quick_entry
def fill_features(rules: Array, state: Array, seat: int, features: Array) -> None:
    write_features(record_in(rules), record_in(state), seat, features)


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

    list_actions: Callable[[Array, Array, Array], list[int]]
    mask: Callable[[Array, Array, bool, Array], None]
    apply: Callable[[Array, Array, Array, int, bool], StepResult]
    draw: Callable[[Array, Array, Array, int], StepResult]
    resign: Callable[[Array, Array], None]
    count_items: Callable[[Array, Array, Array], None]
    hide: Callable[[Array, Array, int], None]
    resample: Callable[[Array, Array, Array], None]
    observe: Callable[[Array, Array, int, Array], None]
    features: Callable[[Array, Array, int, Array], None]
    evaluate: Callable[[Array, Array, Array], None]
    key: Callable[[Array, Array], int]
    playout: Callable[[Array, Array, Array], None]

    def __init__(self, rules: Array, state: Array) -> None:
        rng = Rng.array(1)
        game, direct = (rules, state), [Direct(cell) for cell in (rules, state, rng)]
        self._defer("list_actions", list_actions, *direct[:2], Direct(NUMBERS))
        self._defer("mask", fill_mask, *direct[:2], True, np.empty(1, np.int8))
        self._defer("apply", apply_action, *direct, 0, True)
        self._defer("draw", draw_item, *direct, 0)
        self._defer("resign", resign_seat, *game)
        self._defer("count_items", count_items, *game, np.empty(1, np.int64))
        self._defer("hide", hide_from, *direct[:2], 0)
        self._defer("resample", resample_hidden, *game, rng)
        self._defer("observe", write_observation, *direct[:2], 0, np.empty(1, np.uint8))
        self._defer("features", fill_features, *direct[:2], 0, np.empty(1, np.float32))
        self._defer("evaluate", evaluate_state, *game, np.empty(MAX_SEATS))
        self._defer("key", hash_state, *game)
        self._defer("playout", finish_at_random, *game, rng)
        fields: Any = state.dtype.fields
        self._offsets = [fields[name][1] for name in ("player", "turn", "draws_due", "seats_in")]

    def status_of(self, cell: Array) -> Status:
        """From the bytes, which is several times quicker than by the fields' names."""
        memory, (player, turn, due, seats_in) = cell.tobytes(), self._offsets
        return _INT8(memory, player)[0], _INT32(memory, turn)[0], memory[due], memory[seats_in]

    def _defer(self, name: str, function: Entry[..., Any], *examples: Any) -> None:
        """A plain attribute, which Python finds more quickly than a cached property."""

        def first_call(*arguments: Any) -> Any:
            setattr(self, name, compiled := function.bind(*examples))
            return compiled(*arguments)

        setattr(self, name, first_call)
