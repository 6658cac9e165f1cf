"""The options that single and batched environments share: their checks, spaces and render modes."""

import warnings
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from cornered.engine.game import Game
from cornered.engine.registry import load_game
from cornered.engine.render.painting import paint
from cornered.engine.render.scene import scene_of
from cornered.engine.util.checks import check_choice, check_int, normalise
from cornered.engine.util.errors import CorneredError, UnknownKeyError, needing, short_repr
from cornered.engine.util.files import PathLike

if TYPE_CHECKING:
    from PIL.Image import Image

    from cornered.engine.snapshot import Snapshot

ANY_SEAT = -1
_ILLEGAL = "forfeit", "raise"
# Both `check_env`s ignore masks, and together stay below this.
_FORFEITS_BEFORE_WARNING = 30

RENDER_MODES = ("ansi", "rgb_array", "human")
RENDER_FPS = 4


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
        self.must_raise = check_choice("illegal= setting", illegal, _ILLEGAL) == "raise"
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


class Renderer:
    """Shows states and views in one mode. A copy or a pickle opens a window of its own."""

    def __init__(self, mode: str | None) -> None:
        self.mode = None if mode is None else check_choice("render mode", mode, RENDER_MODES)
        self._window = _Window() if self.mode == "human" else None

    def render(self, snapshot: "Snapshot") -> str | NDArray[np.uint8] | None:
        """Text, or an array of (rows, columns, RGB). With a window or with no mode, None."""
        if self.mode == "ansi":
            return str(snapshot)
        if self.mode == "rgb_array":
            return np.array(paint(scene_of(snapshot)))
        if self._window is not None and not self._window.is_dismissed:
            self._window.show(paint(scene_of(snapshot)))
        return None

    def close(self) -> None:
        """Close the window, if one is open. The next `render` opens another."""
        if self._window is not None:
            self._window.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Renderer, (self.mode,)


class _Window:
    """Opens at the first picture. Once the user closes it, play goes on unseen, at full speed."""

    def __init__(self) -> None:
        with needing("render", 'render_mode="human"'):
            import pygame
        self._pygame = pygame
        self._clock: Any = None
        self.is_dismissed = False

    def show(self, image: "Image") -> None:
        pygame = self._pygame
        # A process has one display, which another environment may have closed.
        if self._clock is None or pygame.display.get_surface() is None:
            self._open(image.size)
        picture = pygame.image.frombuffer(image.tobytes(), image.size, "RGB")
        pygame.display.get_surface().blit(picture, (0, 0))
        pygame.display.flip()
        self._clock.tick(RENDER_FPS)
        if any(event.type == pygame.QUIT for event in pygame.event.get()):
            self.close()
            self.is_dismissed = True

    def close(self) -> None:
        if self._clock is not None:
            self._pygame.display.quit()
        self._clock, self.is_dismissed = None, False

    def _open(self, size: tuple[int, int]) -> None:
        pygame = self._pygame
        try:
            pygame.display.init()
            pygame.display.set_mode(size)
        except pygame.error as error:
            raise CorneredError(
                f'cannot open a window ({error}); without a screen, use render_mode="rgb_array"'
            ) from None
        pygame.display.set_caption("Cornered")
        self._clock = pygame.time.Clock()
