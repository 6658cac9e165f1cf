"""`write_dataset`: a tournament's games as shards of training examples."""

import itertools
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
from cornered.engine.jit.record import Array
from cornered.engine.records import GameRecord
from cornered.engine.registry import game_from_spec
from cornered.engine.util.atomic import write_whole
from cornered.engine.util.checks import check_float, flag
from cornered.engine.util.errors import CorneredError, join, short_repr
from cornered.engine.util.seeds import derive_seed
from cornered.engine.util.textfiles import PathLike, as_path
from cornered.experiments.common.npz import npz_bytes
from cornered.experiments.common.terminal import progress_bar
from cornered.experiments.report.runs import Source, find_runs
from cornered.experiments.runs.folder import RunFolder, write_json
from cornered.experiments.tournament.schedule import Shard
from cornered.experiments.tournament.store import Run
from cornered.experiments.training.dataset_rows import (
    ActionNumbers,
    Examples,
    Replayer,
    new_examples,
    write_hashes,
    write_images,
)

FORMAT = 1
SUMMARY = "dataset.json"
SHARD_BYTES = 2**26  # before compression

_SIDES = "train", "test"
_Game = tuple[GameRecord, Array, int]  # with its actions' numbers, and its place in the run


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
