"""A dataset's arrays, and the kernels that fill them from game records."""

import functools
import itertools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from cornered.engine.envs.symmetry import Symmetry
from cornered.engine.game import Game
from cornered.engine.internal import rules_array, start_array, state_array
from cornered.engine.jit.bits import NOTHING, unsigned
from cornered.engine.jit.compiler import entry, kernel
from cornered.engine.jit.memory import clear, local_array, local_copy
from cornered.engine.jit.record import Array
from cornered.engine.jit.struct import Struct
from cornered.engine.kernels.bitsets import has_bit, write_mask
from cornered.engine.kernels.interface import (
    MAX_WORDS,
    apply,
    draw,
    item_count,
    mark_legal,
    observe,
)
from cornered.engine.kernels.seats import (
    BaseRules,
    is_over,
    returns,
    seat_after,
)
from cornered.engine.records import GameRecord, SearchRecord, steps_of
from cornered.engine.util.errors import CorneredError, RecordError, short_repr


class Examples(Struct):
    """The arrays of a shard. docs/guides/datasets.md explains each."""

    observation: Array
    mask: Array
    action: Array
    policy: Array
    value: Array
    returns: Array
    seat: Array
    game: Array
    searched: Array
    symmetry: Array

    def rows(self, first: int, end: int) -> dict[str, Array]:
        """Not copies."""
        return {name: values[first:end] for name, values in self._asdict().items()}

    def grown(self, game: Game, kept: int, rows: int) -> "Examples":
        """With the first so many rows kept. Those that are never written take no memory."""
        larger = new_examples(game, rows)
        for name, values in larger.rows(0, kept).items():
            values[:] = getattr(self, name)[:kept]
        return larger


def new_examples(game: Game, rows: int) -> Examples:
    return Examples(
        observation=np.zeros((rows, game.observation_size), np.uint8),
        mask=np.zeros((rows, game.num_actions), np.int8),
        action=np.zeros(rows, np.int64),
        policy=np.zeros((rows, game.num_actions), np.float32),
        value=np.zeros(rows, np.float32),
        returns=np.zeros((rows, game.num_players), np.float32),
        seat=np.zeros(rows, np.int8),
        game=np.zeros(rows, np.int64),
        searched=np.zeros(rows, np.bool_),
        symmetry=np.zeros(rows, np.int8),
    )


class ActionNumbers(dict[str, int]):
    """By name, in any spelling."""

    def __init__(self, game: Game) -> None:
        self._game = game

    def __missing__(self, name: str) -> int:
        return self.setdefault(name, self._game.parse_action(name))

    def of(self, record: GameRecord, names: Iterable[str]) -> Array:
        try:
            return np.fromiter(map(self.__getitem__, names), np.int64)
        except CorneredError as error:
            raise RecordError(f"record {short_repr(record.id)}: {error}") from None


class Replayer:
    """Writes games into rows of `examples`."""

    def __init__(self, game: Game, examples: Examples) -> None:
        self._game, self._examples, self._actions = game, examples, ActionNumbers(game)
        self._items = {name: number for number, name in enumerate(game.items)}
        self._results, numbers = np.zeros(game.num_players), np.zeros(1, np.int64)
        given = examples, rules_array(game), self._results
        self._replay = functools.partial(
            _replay.bind(*given, start_array(game), numbers, numbers, 0, 0, 0), *given
        )
        shares = np.zeros(1)
        self._add_searches = _write_searches.bind(
            examples, numbers, shares, numbers, numbers, shares
        )

    def write(self, record: GameRecord, actions: Array, place: int, first: int) -> int:
        """Returns the row after its last. `place` is the game's, in the run.

        A record that fails a quick check here is verified in full, which says what is wrong.
        """
        items = self._items
        draws = record.draws if items.keys() >= set(record.draws) else record.replay().draws
        numbers = np.fromiter(map(items.__getitem__, draws), np.int64)
        start = start_array(self._game)
        if record.start_position:
            start = state_array(next(steps_of(record))[0])
        searches, opening = record.search or (), record.opening
        if not (
            0 <= opening <= len(actions) == len(actions if record.search is None else searches)
            and self._replay(start, actions, numbers, opening, place, first)
            and (not searches or self._write_searches(record, searches[opening:], first))
            and self._results.tolist() == record.returns
        ):
            record.verify()
        return first + len(actions) - opening

    def _write_searches(self, record: GameRecord, searches: Any, first: int) -> bool:
        found: list[SearchRecord] = list(filter(None, searches))
        policies = [search.policy for search in found]
        return self._add_searches(
            self._examples,
            first + np.flatnonzero([search is not None for search in searches]),
            np.array([math.nan if each.value is None else each.value for each in found], float),
            np.fromiter(map(len, policies), np.int64),
            self._actions.of(record, itertools.chain.from_iterable(policies)),
            np.fromiter(itertools.chain.from_iterable(map(dict.values, policies)), float),
        )


@entry
def _replay(
    out: Examples,
    rules_cell: Array,
    results: Array,
    start: Array,
    actions: Array,
    draws: Array,
    opening: int,
    place: int,
    first: int,
) -> bool:
    """Write what each mover saw and did, and the returns. False unless it is a whole legal game."""
    rules, state, drawn = rules_cell[0], local_copy(start[0]), 0
    legal = local_array(MAX_WORDS, np.uint64)
    for done in range(len(actions) + 1):
        while state.draws_due:
            if drawn == len(draws) or not item_count(rules, state, draws[drawn]):
                return False
            draw(rules, state, draws[drawn])
            drawn += 1
        row = first + done - opening
        if done == len(actions) or is_over(state):
            returns(rules, state, results)
            _write_returns(rules, out, first, row, results)
            return done == len(actions) and is_over(state) and drawn == len(draws)
        clear(legal)
        mark_legal(rules, state, legal)
        if not has_bit(legal, actions[done]):
            return False
        if done >= opening:
            clear(out.observation[row])
            clear(out.policy[row])
            write_mask(legal, out.mask[row])
            observe(rules, state, state.player, out.observation[row])
            out.action[row], out.seat[row], out.game[row] = actions[done], state.player, place
            out.policy[row, actions[done]], out.searched[row], out.symmetry[row] = 1, False, 0
        apply(rules, state, actions[done])
    return False


@kernel
def _write_returns(rules: BaseRules, out: Examples, first: int, end: int, results: Array) -> None:
    for row in range(first, end):
        out.value[row] = results[out.seat[row]]
        for place in range(rules.players):
            out.returns[row, place] = results[seat_after(rules, out.seat[row], place)]


@entry
def _write_searches(
    out: Examples, rows: Array, values: Array, lengths: Array, actions: Array, shares: Array
) -> bool:
    """The policies' actions and shares come joined. False if an action is not legal."""
    end = 0
    for search, row in enumerate(rows):
        first, end, total = end, end + lengths[search], 0.0
        out.searched[row], out.policy[row, out.action[row]] = True, 0
        if not math.isnan(values[search]):
            out.value[row] = values[search]
        for place in range(first, end):
            total += shares[place]  # which were rounded
        for place in range(first, end):
            if not out.mask[row, actions[place]]:
                return False
            out.policy[row, actions[place]] += shares[place] / total
    return True


def write_images(examples: Examples, rows: int, group: list[Symmetry]) -> None:
    """Follow the first so many rows with their images under each further symmetry."""
    own = examples.rows(0, rows)
    for number, symmetry in enumerate(group[1:], start=1):
        image = examples.rows(number * rows, (number + 1) * rows)
        _gather(own["observation"], symmetry.observation_index, image["observation"])
        for name in ("mask", "policy"):
            _gather(own[name], symmetry.policy_index, image[name])
        for name in ("value", "returns", "seat", "game", "searched"):
            image[name][:] = own[name]
        image["action"][:], image["symmetry"][:] = symmetry.action(own["action"]), number


@entry
def _gather(values: Array, index: Array, out: Array) -> None:
    """`values.take(index, axis=1)`, which is three times slower."""
    for row in range(len(values)):
        source, target = values[row], out[row]
        for place in range(len(index)):
            target[place] = source[unsigned(index[place])]


@entry
def write_hashes(observations: Array, keys: Array, out: Array) -> None:
    """Each row's sum of random keys, weighted by its values."""
    for row in range(len(observations)):
        total = NOTHING
        for place in range(len(keys)):
            total += keys[place] * unsigned(observations[row, place])
        out[row] = total
