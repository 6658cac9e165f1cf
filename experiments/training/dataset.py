"""`write_dataset`: a tournament's games as shards of training examples."""

import functools
import itertools
import math
from array import array
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from cornered.engine.envs.symmetry import Symmetry
from cornered.engine.envs.symmetry import symmetries as symmetries_of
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
from cornered.engine.registry import game_from_spec
from cornered.engine.util.checks import check_float, flag
from cornered.engine.util.errors import CorneredError, RecordError, join, short_repr
from cornered.engine.util.files import PathLike, as_path, write_whole
from cornered.engine.util.seeds import derive_seed
from cornered.experiments.common.npz import npz_bytes
from cornered.experiments.common.terminal import progress_bar
from cornered.experiments.report.runs import Source, find_runs
from cornered.experiments.runs.folder import RunFolder, write_json
from cornered.experiments.tournament.schedule import Shard
from cornered.experiments.tournament.store import Run

FORMAT = 1
SUMMARY = "dataset.json"
SHARD_BYTES = 2**26  # before compression

_SIDES = "train", "test"
_Game = tuple[GameRecord, Array, int]  # with its actions' numbers, and its place in the run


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


class _Side(msgspec.Struct):
    games: int = 0
    examples: int = 0
    shards: list[str] = []


class _Summary(msgspec.Struct, kw_only=True):
    """`dataset.json`."""

    format: int
    game: str
    symmetries: list[str]
    seed: int
    games: int  # in the run
    forfeited_games: int  # which are left out
    repeated_games: int  # which are kept
    searched_examples: int
    train: _Side
    test: _Side


def write_dataset(
    run: Source,
    out: PathLike,
    *,
    test: float = 0,
    symmetries: bool = False,
    seed: int = 1,
    progress: bool = True,
) -> dict[str, Any]:
    """Write an example for each action that an agent chose, and return `dataset.json` as a dict.

    Args:
        run: A tournament's folder or results, or a folder of its shards. No agent is loaded.
        out: A new or empty folder, which gets the `.npz` shards.
        test: The share of the games to hold out. A deal is wholly on one side, and a position
            that the training set has is left out of the test set.
        symmetries: Whether to write each example once for each of the game's symmetries.
        seed: Fixes which deals are held out.
        progress: Whether to show a progress bar on stderr.
    """
    with RunFolder(as_path(out), "a dataset", SUMMARY).drafted("t*-[0-9]*.npz") as draft:
        return dict(msgspec.to_builtins(_write(run, draft, test, symmetries, seed, progress)))


def _write(
    run: Source, draft: Path, test: float, symmetries: bool, seed: int, progress: bool
) -> _Summary:
    test, rng = (
        check_float("test", test, 0, 0.9),
        np.random.default_rng(derive_seed(seed, "dataset")),
    )
    runs = _parts_of(run)
    name, game = join(each.name for each in runs), game_from_spec(runs[0].settings.game)
    group = symmetries_of(game)[: None if flag("symmetries", symmetries) else 1]
    index, total = _Index(game, group), sum(each.count_games() for each in runs)
    with progress_bar("Games", total, is_shown=flag("progress", progress)) as count_game:

        def counted(games: Iterable[_Game]) -> Iterator[_Game]:
            for each in games:
                yield each
                count_game()

        training, testing = writers = [_ShardWriter(draft, side, game, group) for side in _SIDES]
        if test:  # then the games are read three times
            deque(index.read(runs), maxlen=0)
            is_test = _held_out(*index.of_kept(name), test, rng)
            kept = np.flatnonzero(index.is_kept)
            hashes = training.write(counted(index.again(runs, kept[~is_test])), keeps_hashes=True)
            known = np.sort(np.concatenate(hashes))
            testing.write(counted(index.again(runs, kept[is_test])), unwanted=known)
        else:
            training.write(counted(index.read(runs)))
        lines = index.of_kept(name)[1]
        for _ in range(total - len(lines)):
            count_game()
        if not any(writer.side.examples for writer in writers):
            raise CorneredError(f"every action in {name} is part of a random opening")
        if test and not testing.side.examples:
            raise CorneredError(
                "these games cannot be split: every held-out position is in the training set too. "
                "Hold out more, or play on a larger board"
            )
        summary = _Summary(
            format=FORMAT,
            game=game.spec,
            symmetries=[symmetry.name for symmetry in group],
            seed=int(seed),
            games=len(index.is_kept),
            forfeited_games=len(index.is_kept) - len(lines),
            repeated_games=len(lines) - len(np.unique(lines)),
            searched_examples=sum(writer.searched for writer in writers),
            train=training.side,
            test=testing.side,
        )
        write_json(draft / SUMMARY, summary)
    return summary


def _parts_of(run: Source) -> list[Run]:
    """One tournament, or its shards in their order."""
    runs = find_runs([run])
    if len(runs) == 1:
        return runs
    shards = [Shard.parse(each.settings.shard or "1/1") for each in runs]
    set_ups = {
        (each.game, each.seed, each.opening_turns, each.openings, shard.parts)
        for each, shard in zip((run.settings for run in runs), shards, strict=True)
    }
    if len(set_ups) > 1 or len(set(shards)) < len(shards):
        names = join(short_repr(each.name) for each in runs)
        raise CorneredError(
            f"a dataset is made from one tournament, or from its shards; choose one of {names}"
        )
    return [runs[shards.index(shard)] for shard in sorted(shards)]


class _Index:
    """By game: its deal, a hash that its repeats and mirror images share, and if it ended."""

    def __init__(self, game: Game, group: list[Symmetry]) -> None:
        self._mirrors = np.array([each.action_index for each in group if each.keeps_start])
        self._numbers, self._counts = ActionNumbers(game), list[int]()
        self._deals, self._lines, self.is_kept = array("q"), array("q"), array("b")

    def read(self, runs: list[Run]) -> Iterator[_Game]:
        """Add every game, and yield those that were played to their end."""
        for run in runs:
            for record in run.records():
                actions = self._numbers.of(record, record.actions)
                line = actions.tobytes()
                if len(self._mirrors) > 1 and record.start_position is None:
                    line = min(map(bytes, self._mirrors.take(actions, axis=1)))
                self._deals.append(record.deal or 0)
                self._lines.append(hash((line, tuple(record.draws), str(record.start_position))))
                self.is_kept.append(record.forfeit is None)
                if record.forfeit is None:
                    yield record, actions, len(self._deals) - 1
            self._counts.append(len(self._deals) - sum(self._counts))

    def again(self, runs: list[Run], places: Array) -> Iterator[_Game]:
        """The games in these places. A run that is still playing has more by now."""
        parts = map(itertools.islice, (run.records() for run in runs), self._counts)
        records, wanted = itertools.chain.from_iterable(parts), set(places.tolist())
        for place, record in enumerate(records):
            if place in wanted:
                yield record, self._numbers.of(record, record.actions), place

    def of_kept(self, name: str) -> tuple[Array, Array]:
        """The deals and the hashes of the games that were played to their end."""
        if not (is_kept := np.array(self.is_kept, np.bool_)).any():
            raise CorneredError(f"{name} has no game that was played to its end")
        return np.array(self._deals)[is_kept], np.array(self._lines)[is_kept]


def _held_out(deals: Array, lines: Array, share: float, rng: np.random.Generator) -> Array:
    """Deals that have a game in common stay together, or it would be on both sides."""
    deal_numbers = np.unique(deals, return_inverse=True)[1]
    _, first, line_numbers = np.unique(lines, return_index=True, return_inverse=True)
    links, size = (deal_numbers, deal_numbers[first[line_numbers]]), int(deal_numbers.max()) + 1
    graph = coo_array((np.ones(len(deals)), links), shape=(size, size))
    count, groups = connected_components(graph, directed=False)
    if count < 2:
        raise CorneredError(
            "these games cannot be split: they are of one deal, or of deals with the same games. "
            "Play more games, with random openings"
        )
    places = rng.permutation(count)[groups[deal_numbers]]
    totals = np.cumsum(np.bincount(places))[:-1]
    return np.asarray(places <= np.abs(totals - share * len(deals)).argmin())


class _ShardWriter:
    """One side of a dataset. A shard has whole games."""

    def __init__(self, folder: Path, name: str, game: Game, group: list[Symmetry]) -> None:
        self._folder, self._name, self._game, self._group = folder, name, game, group
        row_bytes = sum(each.nbytes for each in new_examples(game, 1).rows(0, 1).values())
        self._rows_a_shard = SHARD_BYTES // row_bytes
        keys = np.random.default_rng(0).integers(2**64, size=game.observation_size, dtype=np.uint64)
        # With each of these, an observation has the hash of one of its images.
        self._keys = [symmetry.inverse().observation(keys) for symmetry in group]
        self.searched, self.side = 0, _Side()

    def write(
        self,
        games: Iterable[_Game],
        *,
        keeps_hashes: bool = False,
        unwanted: Array | None = None,
    ) -> list[Array]:
        """Returns the observations' hashes, if it is to keep them. `unwanted` has sorted ones."""
        examples, rows, hashes = new_examples(self._game, 0), 0, [np.zeros(0, np.uint64)]
        for game in itertools.chain(games, [None]):
            if game is not None:
                if (needed := (rows + len(game[1]) + 1) * len(self._group)) > len(examples.seat):
                    examples = examples.grown(self._game, rows, needed + 2 * self._rows_a_shard)
                    replayer = Replayer(self._game, examples)
                first, rows = rows, replayer.write(*game, rows)
                self.side.games += 1
                if unwanted is not None:
                    rows = first + self._drop(examples.rows(first, rows), unwanted)
            if rows and (game is None or rows * len(self._group) >= self._rows_a_shard):
                if keeps_hashes:
                    hashes.append(_hashes(examples.observation[:rows], self._keys[0]))
                self._save(examples, rows)
                rows = 0
        return hashes

    def _drop(self, found: dict[str, Array], known: Array) -> int:
        """Keep the rows of which no image is known, and count them. Games share positions."""
        images = np.array([_hashes(found["observation"], keys) for keys in self._keys])
        is_new = (known.searchsorted(images, "left") == known.searchsorted(images, "right")).all(0)
        count = int(is_new.sum())
        for values in found.values():
            values[:count] = values[is_new]
        return count

    def _save(self, examples: Examples, rows: int) -> None:
        write_images(examples, rows, self._group)
        shard = examples.rows(0, rows * len(self._group))
        self.side.shards.append(f"{self._name}-{len(self.side.shards):05}.npz")
        write_whole(self._folder / self.side.shards[-1], npz_bytes(shard))
        self.side.examples += rows * len(self._group)
        self.searched += int(shard["searched"].sum())


def _hashes(observations: Array, keys: Array) -> Array:
    hashes = np.empty(len(observations), np.uint64)
    write_hashes(observations, keys, hashes)
    return hashes
