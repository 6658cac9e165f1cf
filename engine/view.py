"""What one seat may know of a game. A view holds no other hand, no generator and no seed."""

import time
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cornered.engine.events import Event, event_lines, events_of, resignations_in, seen_by
from cornered.engine.jit.record import Array, copy_of
from cornered.engine.jit.rng import rng_cell
from cornered.engine.snapshot import Snapshot
from cornered.engine.steps import NUMBERS
from cornered.engine.util.errors import CorneredError, short_repr

if TYPE_CHECKING:
    from cornered.engine.state import State


class Deadlines(NamedTuple):
    """In the time of `time.monotonic`."""

    turn: float | None
    bank: float | None
    increment: float


def seconds_until(deadline: float | None) -> float | None:
    return None if deadline is None else max(0.0, deadline - time.monotonic())


NO_DEADLINES = Deadlines(None, None, 0.0)


class View(Snapshot):
    """Get one from `state.view(seat)`. It stays as it is when the state moves on."""

    __slots__ = (
        "_deadlines",
        "_draws",
        "_draws_seen",
        "_history",
        "_history_seen",
        "_notices",
        "_notices_seen",
        "_seat",
    )

    def __init__(self, state: "State", seat: int, deadlines: Deadlines) -> None:
        game = self._game = state._game
        self._cell = copy_of(state._cell)
        if game.has_secrets:
            game._steps.hide(game._rules, self._cell, seat)
        self._player, self._turn, self._draws_due = state._player, state._turn, state._draws_due
        self._seat = seat
        self._deadlines = deadlines
        self._history, self._draws = state._history, state._draws_by_seat[seat]
        self._history_seen, self._draws_seen = len(self._history), len(self._draws)
        self._notices, self._notices_seen = state._notices, len(state._notices)

    @property
    def seat(self) -> int:
        return self._seat

    @property
    def history(self) -> list[tuple[int, int]]:
        """The (seat, action) pairs so far."""
        return self._history[: self._history_seen]

    @property
    def draws(self) -> list[str]:
        """This seat's own draws so far."""
        return self._draws[: self._draws_seen]

    @property
    def resignations(self) -> list[tuple[int, int]]:
        """A (seat, number of actions before it) pair for each resignation or forfeit so far."""
        return resignations_in(self._notices[: self._notices_seen])

    def legal_actions(self) -> list[int]:
        """In ascending order; empty unless this seat is to act."""
        game = self._game
        return (
            game._steps.list_actions(game._rules, self._cell, NUMBERS)
            if self._seat == self._player
            else []
        )

    def action_mask(self) -> Array:
        """An int8 for each action number: 1 if it is among `legal_actions()`, else 0."""
        game, is_ready = self._game, self._seat == self._player and not self._draws_due
        mask = np.empty(game.num_actions, np.int8)
        game._steps.mask(game._rules, self._cell, is_ready, mask)
        return mask

    def observation(self) -> Array:
        """A flat uint8 array from this seat's side: board planes, then counts."""
        game = self._game
        observation = np.zeros(game.observation_size, np.uint8)
        game._steps.observe(game._rules, self._cell, self._seat, observation)
        return observation

    def features(self) -> Array:
        """A flat float32 array: the observation, then the game's hand-designed features."""
        game = self._game
        features = np.empty(game.feature_size, np.float32)
        game._steps.features(game._rules, self._cell, self._seat, features)
        return features

    def information_state(self) -> str:
        """All that this seat has seen, in order, as OpenSpiel's `information_state_string`."""
        return seen_by(self._seat, event_lines(self._game, self._events()))

    def time_left(self) -> float | None:
        """Seconds in which the turn must end, by the turn limit or the bank; None with neither."""
        turn, bank, _ = self._deadlines
        return seconds_until(turn if bank is None else bank if turn is None else min(turn, bank))

    def bank(self) -> float | None:
        """Seconds on this seat's clock for the rest of the game, or None if there is no clock."""
        return seconds_until(self._deadlines.bank)

    def increment(self) -> float:
        """Seconds that the bank gains after each of this seat's turns."""
        return self._deadlines.increment

    def sample(self, seed: int | None = None) -> "State":
        """A full state that agrees with `position()`, with the unseen dealt afresh, uniformly.

        It depends on this view and the seed alone. Like a state from a position, it has no history.
        """
        from cornered.engine.state import State  # which imports this module

        game, cell = self._game, copy_of(self._cell)
        if game.has_secrets:
            game._steps.resample(game._rules, cell, rng_cell(seed, "sample"))
        return State(game, cell, seed, draw=False)

    def _events(self) -> list[Event]:
        notices = self._notices[: self._notices_seen]
        return events_of(self._game, self.history, notices, {self._seat: self._draws})

    def __getstate__(self) -> Any:
        # The shared logs may have grown since this view was taken.
        names = (*Snapshot.__slots__, *View.__slots__)
        slots = {name: getattr(self, name) for name in names}
        notices = self._notices[: self._notices_seen]
        return None, slots | {"_history": self.history, "_draws": self.draws, "_notices": notices}


def choices_in(view: View) -> list[int]:
    """The legal actions, or an error that says why there are none."""
    if not isinstance(view, View):
        raise CorneredError(f"expected state.view(seat), not {short_repr(view)}")
    if legal := view.legal_actions():
        return legal
    if view.is_over:
        raise CorneredError("the game is over, so there is no action to choose")
    if view.is_chance:
        raise CorneredError(f"seat {view.player} must draw before anyone acts")
    raise CorneredError(f"this is seat {view.seat}'s view, but seat {view.player} is to act")
