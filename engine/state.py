"""A game in progress, with all that is hidden and the generator of its draws."""

import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from cornered.engine.events import (
    FROM_POSITION,
    RESIGNS,
    Event,
    Notice,
    events_of,
    is_draw,
    resignations_in,
)
from cornered.engine.jit.record import Array, copy_of
from cornered.engine.jit.rng import rng_cell
from cornered.engine.snapshot import Snapshot
from cornered.engine.steps import AT_RANDOM, NO_DRAW, NUMBERS, REFUSED
from cornered.engine.util.checks import check_float, check_int, integer
from cornered.engine.util.errors import CorneredError, IllegalActionError, join, short_repr
from cornered.engine.view import NO_DEADLINES, Deadlines, View

if TYPE_CHECKING:
    from cornered.engine.game import Game

_LONGEST_TIME = 10**12


class State(Snapshot):
    """Get one from `game.new_state`, `game.from_position` or `view.sample`."""

    __slots__ = ("_draws_by_seat", "_history", "_notices", "_rng", "_seats_in")

    def __init__(
        self, game: "Game", cell: Array, seed: int | None, *, draw: bool, is_start: bool = False
    ) -> None:
        self._game = game
        self._cell = cell
        self._rng = rng_cell(seed, "draws")
        self._player, self._turn, self._draws_due, self._seats_in = game._steps.status_of(cell)
        # The logs only grow, so a view can share those that it may see.
        self._history: list[tuple[int, int]] = []
        self._notices: list[Notice] = [] if is_start else [FROM_POSITION]
        self._draws_by_seat: list[list[str]] = [[] for _ in range(game.num_players)]
        while draw and self._draws_due:
            self._draw(AT_RANDOM)

    @property
    def history(self) -> list[tuple[int, int]]:
        """The (seat, action) pairs so far."""
        return self._history.copy()

    @property
    def draws(self) -> list[str]:
        """Every seat's draws so far, in order."""
        items = [iter(draws) for draws in self._draws_by_seat]
        return [next(items[seat]) for _, seat, shown in self._notices if is_draw(shown)]

    @property
    def resignations(self) -> list[tuple[int, int]]:
        """A (seat, number of actions before it) pair for each resignation or forfeit so far."""
        return resignations_in(self._notices)

    def legal_actions(self) -> list[int]:
        """In ascending order; empty when the game is over or a draw is due."""
        list_actions = self._game._steps.list_actions
        return list_actions(self._game._rules, self._cell, NUMBERS)

    def apply(self, action: int, *, draw: bool = True) -> None:
        """Play an action in place, and make the draws that follow unless `draw` is False."""
        game, seat = self._game, self._player
        if type(action) is not int:
            action = action_number(action)
        if not 0 <= action < game.num_actions:
            raise IllegalActionError(self._why_illegal(action))
        apply = game._steps.apply
        self._player, self._turn, self._draws_due, seats_in, drawer, item = apply(
            game._rules, self._cell, self._rng, action, draw
        )
        if item == REFUSED:
            raise IllegalActionError(self._why_illegal(action))
        self._history.append((seat, action))
        if item != NO_DRAW:
            self._note_draw(drawer, item, seats_in)
            while self._draws_due:
                self._draw(AT_RANDOM)
        elif seats_in != self._seats_in:
            self._note_seats(seats_in)

    def resign(self, *, draw: bool = True) -> None:
        """The seat to act goes out, and the others play on. `draw` is as for `apply`."""
        if self.is_over or self._draws_due:
            raise IllegalActionError(self._why_none_acts())
        steps = self._game._steps
        steps.resign(self._game._rules, self._cell)
        self._notices.append((len(self._history), self._player, RESIGNS))
        self._player, self._turn, self._draws_due, seats_in = steps.status_of(self._cell)
        self._note_seats(seats_in)
        while draw and self._draws_due:
            self._draw(AT_RANDOM)

    def chance_outcomes(self) -> list[tuple[str, float]]:
        """The (item, probability) pairs of the draw that is due; empty if none is."""
        counts = self._item_counts()
        total = sum(counts)
        return [(self._game.items[item], n / total) for item, n in enumerate(counts) if n]

    def draw(self, item: str | None = None) -> None:
        """Make the draw that is due: this item, or without one a random item."""
        if not self._draws_due:
            raise IllegalActionError("no draw is due; apply(action, draw=False) leaves one")
        if item is None:
            self._draw(AT_RANDOM)
            return
        number = self._game._item_numbers[item]
        if not self._item_counts()[number]:
            left = join(name for name, _ in self.chance_outcomes())
            raise IllegalActionError(f"no {short_repr(item)} is left to draw; choose from {left}")
        self._draw(number)

    def evaluate(self) -> list[float]:
        """The game's estimate of each seat's return; the true returns once it is over."""
        game = self._game
        values = np.empty(game.num_players)
        game._steps.evaluate(game._rules, self._cell, values)
        estimates: list[float] = values.tolist()
        return estimates

    def key(self) -> int:
        """A 64-bit hash that is the same for states with the same `position()`."""
        return self._game._steps.key(self._game._rules, self._cell)

    def playout(self, seed: int | None = None) -> list[float]:
        """The returns of one uniformly random finish. The state is left as it was."""
        game, cell = self._game, copy_of(self._cell)
        game._steps.playout(game._rules, cell, rng_cell(seed, "playout"))
        return State(game, cell, 0, draw=False).returns()

    def clone(self, seed: int | None = None) -> "State":
        """An independent copy, with the same future draws unless it is given a seed."""
        copy = State.__new__(State)
        copy._copy_position(self, seed)
        copy._history, copy._notices = self._history.copy(), self._notices.copy()
        copy._draws_by_seat = [draws.copy() for draws in self._draws_by_seat]
        return copy

    def view(
        self,
        seat: int,
        *,
        time_limit: float | None = None,
        bank: float | None = None,
        increment: float = 0,
    ) -> View:
        """All that a seat may know. Its `time_limit` and `bank`, in seconds, begin to run down."""
        game = self._game
        if type(seat) is not int or not 0 <= seat < game.num_players:
            seat = check_int("seat", seat, 0, game.num_players - 1)
        if time_limit is None and bank is None:
            return View(self, seat, NO_DEADLINES)
        now = time.monotonic()
        deadlines = Deadlines(
            None if time_limit is None else now + _seconds("time_limit", time_limit),
            None if bank is None else now + _seconds("bank", bank),
            0.0 if bank is None else _seconds("increment", increment),
        )
        return View(self, seat, deadlines)

    def _copy_position(self, source: "State", seed: int | None = None) -> None:
        self._game, self._cell = source._game, copy_of(source._cell)
        self._player, self._turn, self._draws_due = source._player, source._turn, source._draws_due
        self._seats_in = source._seats_in
        self._rng = copy_of(source._rng) if seed is None else rng_cell(seed, "draws")

    def _lazy_clone(self) -> "State":
        """A clone whose cost does not grow with the length of the game."""
        return _LazyClone(self)

    def _draw(self, item: int) -> None:
        game = self._game
        self._player, self._turn, self._draws_due, seats_in, drawer, item = game._steps.draw(
            game._rules, self._cell, self._rng, item
        )
        self._note_draw(drawer, item, seats_in)

    def _note_draw(self, seat: int, item: int, seats_in: int) -> None:
        game = self._game
        self._draws_by_seat[seat].append(name := game.items[item])
        self._notices.append((len(self._history), seat, None if game.has_secrets else name))
        if seats_in != self._seats_in:
            self._note_seats(seats_in)

    def _note_seats(self, seats_in: int) -> None:
        went_out, self._seats_in = self._seats_in ^ seats_in, seats_in
        for seat, draws in enumerate(self._draws_by_seat if self._game._shows_hands else ()):
            if went_out >> seat & 1:
                self._notices.append((len(self._history), seat, tuple(sorted(draws))))

    def _events(self, seats: Iterable[int]) -> list[Event]:
        """With the secret draws of these seats alone."""
        draws = {seat: self._draws_by_seat[seat] for seat in seats}
        return events_of(self._game, self._history, self._notices, draws)

    def _item_counts(self) -> list[int]:
        game = self._game
        counts = np.zeros(len(game.items), np.int64)
        if self._draws_due:
            game._steps.count_items(game._rules, self._cell, counts)
        copies: list[int] = counts.tolist()
        return copies

    def _why_none_acts(self) -> str:
        if self.is_over:
            return "the game is over"
        return f"seat {self._player} must draw first; see chance_outcomes()"

    def _why_illegal(self, action: int) -> str:
        if self.is_over or self._draws_due:
            return self._why_none_acts()
        game = self._game
        legal = join(map(game.action_name, self.legal_actions()))
        if 0 <= action < game.num_actions:
            problem = f"{game.action_name(action)!r} is not legal now"
        else:
            problem = f"actions are numbered 0 to {game.num_actions - 1}, not {short_repr(action)}"
        return f"{problem}; seat {self._player} may play {legal}"

    def __copy__(self) -> "State":
        return self.clone()

    def __deepcopy__(self, memo: Any) -> "State":
        return self.clone()


class _LazyClone(State):
    """It copies its part of the source's logs only when they are first used."""

    __slots__ = ("_lengths", "_source")

    def __init__(self, source: State) -> None:
        self._copy_position(source)
        self._source: State | None = source
        self._lengths = [len(log) for log in _logs_of(source)]

    def __getattr__(self, name: str) -> Any:
        if name not in State.__slots__ or self._source is None:
            raise AttributeError(f"'State' object has no attribute {name!r}")
        logs = zip(_logs_of(self._source), self._lengths, strict=True)
        self._history, self._notices, *self._draws_by_seat = (log[:length] for log, length in logs)
        self._source = None
        return getattr(self, name)

    def view(self, seat: int, **times: Any) -> View:
        if self._source is None:
            return super().view(seat, **times)
        sharing = State.__new__(State)
        sharing._copy_position(self)
        sharing._history, sharing._notices, *sharing._draws_by_seat = _logs_of(self._source)
        view = sharing.view(seat, **times)
        view._history_seen, view._notices_seen, *draws_seen = self._lengths
        view._draws_seen = draws_seen[view.seat]
        return view

    def __repr__(self) -> str:
        return repr(self.clone())

    def __reduce__(self) -> tuple[Any, ...]:
        return State.clone, (self.clone(),)


def action_number(action: object) -> int:
    if isinstance(action, str):
        raise CorneredError(f"an action is a number: use game.parse_action({short_repr(action)})")
    return integer("an action", action)


def _seconds(name: str, value: float) -> float:
    return check_float(name, value, 0, _LONGEST_TIME)


def _logs_of(state: State) -> list[list[Any]]:
    return [state._history, state._notices, *state._draws_by_seat]
