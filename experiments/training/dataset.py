"""`write_dataset`: a tournament's games as shards of training examples."""

import functools
import io
import itertools
import zipfile
from array import array
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from cornered.engine.envs.symmetry import Symmetry
from cornered.engine.envs.symmetry import symmetries as symmetries_of
from cornered.engine.game import Game
from cornered.engine.internal import rules_array, start_array, state_array
from cornered.engine.jit.compiler import entry
from cornered.engine.jit.memory import local_array, local_copy
from cornered.engine.jit.record import Array
from cornered.engine.kernels.interface import (
    MAX_ACTIONS,
    apply,
    draw,
    item_count,
    legal_actions,
    observe,
)
from cornered.engine.kernels.seats import is_over, returns
from cornered.engine.records import GameRecord, steps_of
from cornered.engine.registry import game_from_spec
from cornered.engine.util.atomic import write_whole
from cornered.engine.util.checks import flag, real
from cornered.engine.util.errors import CorneredError, RecordError, listed, shown
from cornered.engine.util.seeds import derive_seed
from cornered.engine.util.textfiles import PathLike, as_path
from cornered.experiments.common.terminal import progress_bar
from cornered.experiments.report.runs import Source, find_runs
from cornered.experiments.runs.folder import RunFolder, write_json
from cornered.experiments.tournament.schedule.rotations import Shard
from cornered.experiments.tournament.store.reader import Run

FORMAT = 1
SUMMARY = "dataset.json"
SHARD_BYTES = 2**26  # before compression

_SIDES = "train", "test"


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


class _Examples(NamedTuple):
    """The arrays of a shard. docs/reference/datasets.md explains each."""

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
    test, rng = real("test", test, 0, 0.9), np.random.default_rng(derive_seed(seed, "dataset"))
    runs = _parts_of(run)
    name, game = listed(each.name for each in runs), game_from_spec(runs[0].settings.game)
    group = symmetries_of(game)[: None if flag("symmetries", symmetries) else 1]
    indexes = [_index(each, game, group) for each in runs]
    deals, lines, is_kept = map(np.concatenate, zip(*indexes, strict=True))
    if not is_kept.any():
        raise CorneredError(f"{name} has no game that was played to its end")
    is_test = np.zeros(len(deals), np.bool_)
    if test:
        is_test[is_kept] = _held_out(deals[is_kept], lines[is_kept], test, rng)

    def games_in(is_wanted: Array) -> Iterator[_Examples]:
        # A run that is still playing has more games by now.
        parts = map(itertools.islice, (r.records() for r in runs), (len(i[0]) for i in indexes))
        for row, record in enumerate(itertools.chain.from_iterable(parts)):
            if is_wanted[row]:
                yield _examples_of(game, record, row)
                count_game()

    with progress_bar("Games", is_kept.sum(), is_shown=flag("progress", progress)) as count_game:
        training, testing = writers = [_ShardWriter(draft, side, game, group) for side in _SIDES]
        hashes = array("q")
        for examples in games_in(is_kept & ~is_test):
            training.add(examples)
            hashes.extend(_hashes(examples.observation) if test else ())
        known = np.unique(hashes)
        for examples in games_in(is_test) if test else ():
            testing.add(_unseen(examples, known, group))
        for writer in writers:
            writer.flush()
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
            games=len(deals),
            forfeited_games=int((~is_kept).sum()),
            repeated_games=int(is_kept.sum()) - len(np.unique(lines[is_kept])),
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
        names = listed(shown(each.name) for each in runs)
        raise CorneredError(
            f"a dataset is made from one tournament, or from its shards; choose one of {names}"
        )
    return [runs[shards.index(shard)] for shard in sorted(shards)]


def _index(source: Run, game: Game, group: list[Symmetry]) -> tuple[Array, Array, Array]:
    """For each game: its deal, a hash that its repeats and mirror images share, and if it ended."""
    mirrors = [symmetry.action_index.tolist() for symmetry in group if symmetry.keeps_start]
    deals, lines, is_kept = array("q"), array("q"), array("b")
    for record in source.records():
        actions = _numbers(game, record, record.actions)
        images = mirrors if record.start_position is None else mirrors[:1]
        line = min(tuple(map(mirror.__getitem__, actions)) for mirror in images)
        deals.append(record.deal or 0)
        lines.append(hash((line, tuple(record.draws), str(record.start_position))))
        is_kept.append(record.forfeit is None)
    return np.array(deals), np.array(lines), np.array(is_kept, np.bool_)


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


def _hashes(observations: Array) -> list[int]:
    return [hash(row.tobytes()) for row in observations]


def _unseen(examples: _Examples, known: Array, group: list[Symmetry]) -> _Examples:
    """Those of which no image is among the sorted hashes. Different games share positions."""
    images = np.array([_hashes(each.observation(examples.observation)) for each in group], np.int64)
    is_new = (known.searchsorted(images, "left") == known.searchsorted(images, "right")).all(axis=0)
    return _Examples(*(each[is_new] for each in examples))


def _new_examples(game: Game, rows: int) -> _Examples:
    return _Examples(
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


@entry
def _replay(
    rules_cell: Array, start: Array, actions: Array, draws: Array, found: _Examples, results: Array
) -> bool:
    """Write what each mover saw, and the returns. False unless it is a whole legal game."""
    rules, state, drawn = rules_cell[0], local_copy(start[0]), 0
    legal = local_array(MAX_ACTIONS, np.int16)
    for row in range(len(actions) + 1):
        while state.draws_due:
            if drawn == len(draws) or not item_count(rules, state, draws[drawn]):
                return False
            draw(rules, state, draws[drawn])
            drawn += 1
        if row == len(actions) or is_over(state):
            returns(rules, state, results)
            return row == len(actions) and is_over(state) and drawn == len(draws)
        for place in range(legal_actions(rules, state, legal)):
            found.mask[row, legal[place]] = 1
        if not found.mask[row, actions[row]]:
            return False
        observe(rules, state, state.player, found.observation[row])
        found.seat[row] = state.player
        apply(rules, state, actions[row])
    return False


def _examples_of(game: Game, record: GameRecord, row: int) -> _Examples:
    """A record that fails a quick check here is verified in full, which says what is wrong."""
    found, results = _new_examples(game, len(record.actions)), np.zeros(game.num_players)
    found.action[:], found.game[:] = _numbers(game, record, record.actions), row
    items = _item_numbers(game)
    draws = record.draws if items.keys() >= set(record.draws) else record.replay().draws
    numbers = np.array([items[name] for name in draws], np.int64)
    start = state_array(next(steps_of(record))[0]) if record.start_position else start_array(game)
    is_game = _replay(rules_array(game), start, found.action, numbers, found, results)
    searches = [None] * len(record.actions) if record.search is None else record.search
    if not (
        is_game
        and results.tolist() == record.returns
        and 0 <= record.opening <= len(record.actions) == len(searches)
    ):
        record.verify()
    seats = (found.seat[:, None] + np.arange(game.num_players)) % game.num_players
    found.returns[:], found.value[:] = results[seats], results[found.seat]
    for place, search in enumerate(searches):
        if search is not None:
            shares = np.array(list(search.policy.values()))  # which were rounded
            np.add.at(
                found.policy[place], _numbers(game, record, search.policy), shares / shares.sum()
            )
            found.searched[place] = True
            found.value[place] = found.value[place] if search.value is None else search.value
    if found.policy[found.mask == 0].any():
        record.verify()
    found.policy[~found.searched, found.action[~found.searched]] = 1
    return _Examples(*(each[record.opening :] for each in found))


def _numbers(game: Game, record: GameRecord, names: Iterable[str]) -> list[int]:
    try:
        return list(map(_action_parser(game), names))
    except CorneredError as error:
        raise RecordError(f"record {shown(record.id)}: {error}") from None


@functools.lru_cache(maxsize=1)
def _item_numbers(game: Game) -> dict[str, int]:
    return {name: number for number, name in enumerate(game.items)}


@functools.lru_cache(maxsize=1)
def _action_parser(game: Game) -> Callable[[str], int]:
    return functools.lru_cache(maxsize=2 * MAX_ACTIONS)(game.parse_action)


def _mirrored(examples: _Examples, group: Iterable[Symmetry]) -> Iterator[_Examples]:
    for number, symmetry in enumerate(group):
        yield examples._replace(
            observation=symmetry.observation(examples.observation),
            mask=symmetry.policy(examples.mask),
            action=symmetry.action(examples.action),
            policy=symmetry.policy(examples.policy),
            symmetry=examples.symmetry + np.int8(number),
        )


class _ShardWriter:
    """A shard has whole games."""

    def __init__(self, folder: Path, name: str, game: Game, group: list[Symmetry]) -> None:
        self._folder, self._name, self._turns = folder, name, group
        self._rows_a_shard = SHARD_BYTES // sum(each.nbytes for each in _new_examples(game, 1))
        self._games: list[_Examples] = []
        self._rows = self.searched = 0
        self.side = _Side()

    def add(self, examples: _Examples) -> None:
        self._games.append(examples)
        self._rows += len(examples.action) * len(self._turns)
        self.side.games += 1
        if self._rows >= self._rows_a_shard:
            self.flush()

    def flush(self) -> None:
        if self._rows:
            shard = _joined(_mirrored(_joined(self._games), self._turns))
            self.side.shards.append(f"{self._name}-{len(self.side.shards):05}.npz")
            write_whole(self._folder / self.side.shards[-1], _npz(shard))
            self.side.examples += self._rows
            self.searched += int(shard.searched.sum())
        self._games, self._rows = [], 0


def _joined(parts: Iterable[_Examples]) -> _Examples:
    return _Examples(*map(np.concatenate, zip(*parts, strict=True)))


def _npz(shard: _Examples) -> bytes:
    """As `np.savez_compressed`, whose level of compression would take most of the time."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, values in shard._asdict().items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, values)
    return content.getvalue()
