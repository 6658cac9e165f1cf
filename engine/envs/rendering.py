"""The render modes that every environment shares: text, a picture, or a window."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cornered.engine.render.painting import paint
from cornered.engine.render.scene import scene_of
from cornered.engine.util.checks import check_choice
from cornered.engine.util.errors import CorneredError, needing

if TYPE_CHECKING:
    from PIL.Image import Image

    from cornered.engine.snapshot import Snapshot

RENDER_MODES = ("ansi", "rgb_array", "human")
RENDER_FPS = 4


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
