"""The symmetries of a game, as index arrays that turn one training example into several."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cornered.engine.game import Game
from cornered.engine.registry import load_game
from cornered.engine.symmetry import Images
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.util.files import PathLike

_INVERSE = "inverse of "


@dataclass(frozen=True, eq=False)
class Symmetry:
    """Takes every position to one that plays alike, with the same seats and the same returns.

    Each method takes one example or a batch of any shape, and returns a new one.
    """

    name: str
    keeps_start: bool  # whether the game's first position is its own image
    observation_index: NDArray[np.int64] = field(repr=False)  # the source of each value
    policy_index: NDArray[np.int64] = field(repr=False)  # the source of each action's value
    action_index: NDArray[np.int64] = field(repr=False)  # the image of each action

    def observation(self, observation: Any) -> Any:
        """What the same seat sees in the mirrored position."""
        return _gather("an observation", observation, self.observation_index)

    def policy(self, values: Any) -> Any:
        """Anything with a value for each action: a mask, probabilities, logits or visit counts."""
        return _gather("a mask or policy", values, self.policy_index)

    def action(self, action: Any) -> Any:
        """The mirrored action: an int for one, and a NumPy array for several."""
        numbers, count = np.asarray(action), len(self.action_index)
        is_whole = numbers.dtype.kind in "iu"
        if numbers.size and not (is_whole and numbers.min() >= 0 and numbers.max() < count):
            raise CorneredError(
                f"actions are whole numbers from 0 to {count - 1}: {short_repr(action)}"
            )
        images = self.action_index[numbers.astype(np.int64)]
        return images if numbers.ndim else int(images)

    def inverse(self) -> Self:
        """The symmetry that undoes this one."""
        return replace(
            self,
            name=self.name.removeprefix(_INVERSE)
            if _INVERSE in self.name
            else _INVERSE + self.name,
            observation_index=np.argsort(self.observation_index),
            policy_index=self.action_index.copy(),
            action_index=self.policy_index.copy(),
        )


def symmetries(game: str | PathLike | Game, /, **options: Any) -> list[Symmetry]:
    """The turns and reflections of the board that leave the rules as they are, identity first."""
    game = load_game(game, **options)
    unmoved = Images(range(game.num_actions), range(game.observation_size))
    found = [_symmetry("identity", True, unmoved)]
    for symmetry, images in game._symmetries():
        if symmetry.name != "identity":
            starts = filter(None, game.new_state(0, draw=False).position()["pawns"])
            keeps_start = all(symmetry.places[square] == square for square in starts)
            found.append(_symmetry(symmetry.name, keeps_start, images))
    return found


def _symmetry(name: str, keeps_start: bool, images: Images) -> Symmetry:
    actions = np.array(images.actions, np.int64)
    return Symmetry(name, keeps_start, np.argsort(images.observation), np.argsort(actions), actions)


def _gather(what: str, values: Any, index: NDArray[np.int64]) -> Any:
    if not hasattr(values, "shape"):  # a tensor stays a tensor, on its device
        values = np.asarray(values)
    if tuple(values.shape[-1:]) != index.shape:
        raise CorneredError(
            f"{what} of this game has {len(index)} values, not the shape {tuple(values.shape)}"
        )
    # Indexing would leave a NumPy batch in column order.
    return values.take(index, axis=-1) if isinstance(values, np.ndarray) else values[..., index]
