"""What `agents/` and `experiments/` may use of a game, a state or a view, beyond its public side.

It is no promise to users. Records come as arrays of one, which enter compiled code most quickly.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.kernels.interface import Survey
from cornered.engine.render.look import Look
from cornered.engine.snapshot import Snapshot
from cornered.engine.state import State
from cornered.engine.symmetry import BoardSymmetry, Images
from cornered.engine.view import View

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


def planes_shape(game: Game) -> tuple[int, int, int]:
    """The planes, rows and columns with which an observation begins."""
    return game._planes


def surveys_of(game: Game) -> tuple[Survey, ...]:
    """The size of each version of the game's survey, from version 1."""
    return game._surveys


def other_hands_in(game: Game) -> slice:
    """Which of an observation's counts hold the other seats' hands, if it shows them."""
    first = game._counts_before_hands + len(game.items)
    return slice(first, first + (game.num_players - 1) * len(game.items) * (not game.has_secrets))


def symmetries_of(game: Game) -> Iterator[tuple[BoardSymmetry, Images]]:
    """Those that leave the rules as they are, each with the images of actions and observations."""
    return game._symmetries()


def look_of(game: Game) -> Look | None:
    """What a picture needs; None for a game that has only a text diagram."""
    return game._look()


def diagram_of(state: State) -> list[str]:
    return state.game._diagram(state.kernel_state())


# `history` is a copy, whose cost grows with the game. These two read only its end.


def last_action(state: State) -> int:
    return state._history[-1][1]


def actions_since(earlier: View, later: View) -> list[int]:
    return [action for _, action in later._history[earlier._history_seen : later._history_seen]]
