"""The options that single and batched environments share, and their spaces."""

import warnings
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from cornered.engine.game import Game
from cornered.engine.registry import load_game
from cornered.engine.util.checks import check_choice, check_int, normalise
from cornered.engine.util.errors import CorneredError, UnknownKeyError, short_repr
from cornered.engine.util.files import PathLike

ANY_SEAT = -1
# Both `check_env`s ignore masks, and together stay below this.
_FORFEITS_BEFORE_WARNING = 30


class NotResetError(CorneredError, gymnasium.error.ResetNeeded):
    """An environment that must be reset first."""


class UnknownOptionError(CorneredError, TypeError):
    """A keyword that an environment does not take."""


def game_with(game: str | PathLike | Game, options: dict[str, Any]) -> Game:
    """TorchRL offers keywords of its own, and drops those that get Python's usual TypeError."""
    try:
        return load_game(game, **options)
    except UnknownKeyError as error:
        if error.key not in options:
            raise
        problem = f"got an unexpected keyword argument {error.key!r}: {error}"
        raise UnknownOptionError(problem) from None


def checked_seat(game: Game, seat: object) -> int:
    """The learner's seat, or ANY_SEAT."""
    if not isinstance(seat, str):
        return check_int("seat", seat, 0, game.num_players - 1)
    if normalise(seat) != "random":
        raise CorneredError(f'seat must be a number or "random", not {short_repr(seat)}')
    return ANY_SEAT


class BatchActions(spaces.MultiDiscrete):
    """An action for each environment. `sample` takes a batch's masks as they come."""

    def sample(self, mask: Any = None, probability: Any = None) -> NDArray[Any]:
        if not isinstance(mask, np.ndarray) or probability is not None:
            return super().sample(mask, probability)
        if mask.shape != (shape := (len(self.nvec), int(self.nvec[0]))):
            raise CorneredError(f"the masks must have the shape {shape}, not {mask.shape}")
        legal_so_far = np.cumsum(mask != 0, axis=1, dtype=np.int16)
        picks = self.np_random.random(len(mask)) * legal_so_far[:, -1]
        actions: NDArray[Any] = (legal_so_far > picks.astype(np.int16)[:, None]).argmax(axis=1)
        return actions


class IllegalActions:
    """What becomes of a learner's illegal actions."""

    def __init__(self, illegal: object) -> None:
        self.must_raise = check_choice("illegal", illegal, ("forfeit", "raise")) == "raise"
        self._forfeits = 0

    def count_forfeits(self, forfeits: int) -> None:
        before, self._forfeits = self._forfeits, self._forfeits + forfeits
        if before < _FORFEITS_BEFORE_WARNING <= self._forfeits:
            warnings.warn(
                f"The learner seems to ignore the action mask: it has forfeited {self._forfeits} "
                'times by illegal actions. Choose among info["action_mask"], as '
                "action_space.sample(mask) and sb3-contrib's MaskablePPO do.",
                stacklevel=3,
            )
