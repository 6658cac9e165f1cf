"""A deal: the starting position, the draws and the random opening that a rotation's games share."""

import hashlib
import itertools
import os
import random
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from cornered.engine.game import Game
from cornered.engine.internal import symmetries_of
from cornered.engine.positions import Position
from cornered.engine.registry import short_spec
from cornered.engine.state import State
from cornered.engine.util.checks import normalise, sequence
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.files import PathLike
from cornered.engine.util.printing import counted
from cornered.engine.util.seeds import derive_seed
from cornered.experiments.common.position_files import entries_in, position_in
from cornered.experiments.tournament.config import MAX_OPENINGS

UNBALANCED = "unbalanced"  # the name of the included book

Openings = PathLike | Iterable[Position]
Positions = tuple[dict[str, Any], ...]

_BOOK = Path(__file__).with_name("unbalanced.jsonl")  # stored runs need it as it is
_TRIES = 10_000
_DEALS_CHECKED, _TRIES_IN_CHECK = 10, 100


def usual_opening_turns(game: Game) -> int:
    """Without chance, nothing else would make the games differ."""
    return 0 if game.has_chance else 2


def has_included_book(game: Game) -> bool:
    return short_spec(game) == "brainy"


def names_included_book(given: object) -> bool:
    return isinstance(given, str) and normalise(given) == UNBALANCED


def checked_openings(game: Game, given: Openings) -> Positions:
    """In the form of `position()`, so that how they were written makes no difference."""
    if names_included_book(given):
        if not has_included_book(game):
            raise CorneredError(
                f"the included openings are for brainy with its default rules, not for "
                f"{short_spec(game)}; cornered openings makes a file of them for any rules"
            )
        return tuple(dict(position_in(entry, game)) for entry in entries_in(_BOOK))
    is_file = isinstance(given, str | os.PathLike)
    found = entries_in(given) if is_file else sequence("openings", given)  # type: ignore[arg-type]
    source, positions = given if is_file else "openings", []
    if len(entries := list(itertools.islice(found, MAX_OPENINGS + 1))) > MAX_OPENINGS:
        raise CorneredError(f"{source} has over {MAX_OPENINGS:,} positions, which is the limit")
    for number, entry in enumerate(entries, start=1):
        try:
            state = game.from_position(position_in(entry, game), 0)
            if not _all_are_in(state):
                raise CorneredError("the game is over there, or a seat is out")
        except CorneredError as error:
            raise CorneredError(f"{source}, position {number}: {error}") from None
        positions.append(state.position())
    if not positions:
        raise CorneredError(f"{source} has no position")
    return tuple(positions)


@dataclass(frozen=True)
class Deals:
    game: Game
    seed: int
    opening_turns: int
    positions: Positions = ()
    is_included_book: bool = False
    is_shuffled: bool = True  # a run that 0.1 began takes its positions in the order given

    def summary(self) -> str | None:
        """What a run's settings keep of the positions."""
        if not self.positions:
            return None
        digest = hashlib.sha256(msgspec.json.encode(self.positions, order="sorted")).hexdigest()
        noun = f"{UNBALANCED} opening" if self.is_included_book else "position"
        text = f"{counted(len(self.positions), noun)} with the digest {digest[:16]}"
        return f"{text}, shuffled" if self.is_shuffled else text

    def start_position(self, deal: int) -> dict[str, Any] | None:
        if not self.positions:
            return None
        position = self.positions[self._place(deal)]
        if not self.is_included_book:
            return position
        # A long test would repeat its games, so each pass through the book has another image.
        image = self._images[deal // len(self.positions) % len(self._images)]
        return position | {key: [image[at] for at in position[key]] for key in ("pawns", "walls")}

    def state(self, deal: int, tries: int = _TRIES) -> State:
        """Where the agents take over. An opening that puts a seat out is redrawn."""
        rng = random.Random(derive_seed(self.seed, "opening", deal))
        for _ in range(tries):
            if play_random_turns(state := self._dealt(deal), self.opening_turns, rng):
                return state
            if self.positions and not self.opening_turns:
                number = self._place(deal) + 1
                raise CorneredError(f"the draws due in opening position {number} put a seat out")
        raise CorneredError(
            f"an opening of {self.opening_turns} random turns nearly always ends this game or puts "
            "a seat out before the agents act; choose fewer opening turns"
        )

    def check(self) -> None:
        """Refuse openings that rarely work. This is far stricter than the run, so the run won't."""
        for deal in range(_DEALS_CHECKED):
            self.state(deal, _TRIES_IN_CHECK)

    def _place(self, deal: int) -> int:
        return self._order[deal % len(self._order)]

    @cached_property
    def _order(self) -> list[int]:
        order = list(range(len(self.positions)))
        if self.is_shuffled:
            random.Random(derive_seed(self.seed, "order of openings")).shuffle(order)
        return order

    @cached_property
    def _images(self) -> list[dict[str, str]]:
        return [symmetry.places for symmetry, _ in symmetries_of(self.game)]

    def _dealt(self, deal: int) -> State:
        seed = derive_seed(self.seed, "draws", deal)
        if (position := self.start_position(deal)) is None:
            return self.game.new_state(seed)
        state = self.game.from_position(position, seed)
        while state.is_chance:
            state.draw()
        return state


def play_random_turns(state: State, turns: int, rng: random.Random) -> bool:
    """False if a seat is out."""
    last_turn = state.turn + turns
    while state.turn < last_turn and _all_are_in(state):
        state.apply(rng.choice(state.legal_actions()))
    return _all_are_in(state)


def _all_are_in(state: State) -> bool:
    return not state.is_over and max(state.ranks()) == 1
