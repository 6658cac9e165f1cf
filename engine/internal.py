"""What `agents/` and `experiments/` may use of a game, a state or a view, beyond its public side.

It is no promise to users. Records come as arrays of one, which enter compiled code most quickly.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cornered.engine.events import RESIGNS, is_draw
from cornered.engine.game import Game
from cornered.engine.jit.record import Array, copy_of
from cornered.engine.kernels.interface import FeatureSet
from cornered.engine.positions import Position
from cornered.engine.render.scene import Look
from cornered.engine.snapshot import Snapshot
from cornered.engine.state import State
from cornered.engine.symmetry import BoardSymmetry, Images
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.view import NO_DEADLINES, Deadlines, View, choices_in, seconds_until

if TYPE_CHECKING:
    from cornered.engine.envs.vector import GameVectorEnv


def rules_array(game: Game) -> Array:
    """Never write to it."""
    return game._rules


def start_array(game: Game) -> Array:
    """The first position, before any deal. Never write to it."""
    return game._start


def state_array(snapshot: Snapshot) -> Array:
    """Not a copy. In a view's, all that the seat may not know is erased."""
    return snapshot._cell


def new_states(game: Game, count: int) -> Array:
    """So many state records, all zero."""
    return game._state_type.array(count)


def states_in(envs: "GameVectorEnv") -> tuple[Array, Array]:
    """Not a copy, and with nothing hidden; and for each, whether a learner is to act."""
    envs._check_ready()
    batch = envs._runner.batch
    return batch.states, batch.legal.max(axis=1) != 0


def states_to_act(game: Game, views: Sequence[View]) -> Array:
    """A copy of the views' records. Each must be of this game, with its own seat to act."""
    if not isinstance(views, list | Sequence) or isinstance(views, str):
        raise CorneredError(f"expected a list of views, not {short_repr(views)}")
    for place, view in enumerate(views):
        try:
            if not isinstance(view, View) or view._player != view._seat or view._draws_due:
                choices_in(view)  # which says why there are none
            if view._game is not game and view._game != game:
                raise CorneredError(f"it is of {view._game.spec}, not {game.spec}")
        except CorneredError as error:
            raise CorneredError(f"view {place}: {error}") from None
    joined = bytearray().join([view._cell.tobytes() for view in views])
    return np.frombuffer(joined, game._start.dtype)


def planes_shape(game: Game) -> tuple[int, int, int]:
    """The planes, rows and columns with which an observation begins."""
    return game._planes


def feature_sets_of(game: Game) -> tuple[FeatureSet, ...]:
    """The size of each version of the game's features, from version 1."""
    return game._feature_sets


def other_hands_in(game: Game) -> slice:
    """Which of an observation's counts hold the other seats' hands, if it shows them."""
    first = game._counts_before_hands + len(game.items)
    return slice(first, first + (game.num_players - 1) * len(game.items) * (not game.has_secrets))


def spent_items(game: Game) -> list[tuple[int, ...]]:
    """For each action, those that it takes from the hand."""
    return [game._spent_by(action) for action in range(game.num_actions)]


def symmetries_of(game: Game) -> Iterator[tuple[BoardSymmetry, Images]]:
    """Those that leave the rules as they are, each with the images of actions and observations."""
    return game._symmetries()


def look_of(game: Game) -> Look | None:
    """What a picture needs; None for a game that has only a text diagram."""
    return game._look()


def rule_sections(game: Game) -> Iterator[tuple[str, str]]:
    """The titles and paragraphs of `rules_text`."""
    return game._rule_sections()


def action_names(game: Game) -> tuple[str, ...]:
    return game._action_names


def turn_time_left(view: View) -> float | None:
    """Of the turn limit alone."""
    return seconds_until(view._deadlines.turn)


def peeking_view(state: State, seat: int, **times: Any) -> View:
    """A view whose position and samples have every hand. Its observation is the usual one."""
    view = state.view(seat, **times)
    view._cell = copy_of(state._cell)
    return view


def view_as_told(
    game: Game,
    position: Position,
    seat: int,
    history: list[tuple[int, int]],
    draws: list[str],
    resignations: list[tuple[int, int]],
    **times: Any,
) -> View:
    """One with this position and past. It shares the history and draws."""
    state = game.from_position(filled := game._with_any_hidden(position), 0)
    state._history, state._draws_by_seat[seat] = history, draws
    state._notices += [(time, other, RESIGNS) for other, time in resignations]
    shows_hands = "hands" in position and filled == position
    return peeking_view(state, seat, **times) if shows_hands else state.view(seat, **times)


def packed_view(view: View, earlier: View | None) -> tuple[Any, ...]:
    """What another process needs to rebuild a view, if it has the earlier one of this game."""
    done, drawn, noticed = _lengths_seen(earlier)
    return (
        (view._cell.tobytes(), view._player, view._turn, view._draws_due, view._seat),
        None if view._deadlines is NO_DEADLINES else tuple(view._deadlines),
        view._history[done : view._history_seen],
        view._draws[drawn : view._draws_seen],
        view._notices[noticed : view._notices_seen],
    )


def unpacked_view(game: Game, packed: tuple[Any, ...], earlier: View | None) -> View:
    view = View.__new__(View)
    position, deadlines, history, draws, notices = packed
    cell, view._player, view._turn, view._draws_due, view._seat = position
    view._game, view._cell = game, np.frombuffer(bytearray(cell), game._start.dtype)
    view._deadlines = Deadlines(*deadlines) if deadlines else NO_DEADLINES
    if earlier:  # whose logs grow, as a state's do
        earlier._history += history
        earlier._draws += draws
        earlier._notices += notices
        history, draws, notices = earlier._history, earlier._draws, earlier._notices
    view._history, view._history_seen = history, len(history)
    view._draws, view._draws_seen = draws, len(draws)
    view._notices, view._notices_seen = notices, len(notices)
    return view


def _lengths_seen(view: View | None) -> tuple[int, int, int]:
    return (view._history_seen, view._draws_seen, view._notices_seen) if view else (0, 0, 0)


def diagram_of(state: State) -> list[str]:
    return state.game._diagram(state.kernel_state())


# `history` is a copy, whose cost grows with the game. These read only its end.


def history_length(view: View) -> int:
    return view._history_seen


def last_action(state: State) -> int:
    return state._history[-1][1]


def actions_since(earlier: View, later: View) -> list[int]:
    return [action for _, action in later._history[earlier._history_seen : later._history_seen]]


def is_later_view(earlier: View, later: View) -> bool:
    """Whether the same seat sees the same game, as it was or further on."""

    def continues(old: Sequence[object], seen: int, new: Sequence[object], more: int) -> bool:
        return seen <= more and (old is new or old[:seen] == new[:seen])

    return (
        (earlier.seat, earlier.game) == (later.seat, later.game)
        and continues(earlier._history, earlier._history_seen, later._history, later._history_seen)
        and continues(earlier._draws, earlier._draws_seen, later._draws, later._draws_seen)
        and earlier._notices_seen <= later._notices_seen
    )


def what_happened(earlier: View | None, later: View) -> Iterator[tuple[int, int] | str]:
    """In order: each seat and its action or RESIGNS, and each item that the view's seat drew."""
    done, drawn, noticed = _lengths_seen(earlier)
    for time, seat, notice in later._notices[noticed : later._notices_seen]:
        yield from later._history[done:time]
        done = time
        if notice == RESIGNS:
            yield seat, RESIGNS
        elif seat == later.seat and is_draw(notice):
            yield later._draws[drawn]
            drawn += 1
    yield from later._history[done : later._history_seen]
    yield from later._draws[drawn : later._draws_seen]  # whose times `view_as_told` does not know
