"""A recorded game, ready to step through and to export."""

import io
import re

from PIL import Image

from cornered.engine.records import Forfeit, GameRecord, steps_of
from cornered.engine.render.painting import paint
from cornered.engine.render.scene import scene_of
from cornered.engine.render.shapes import Scene
from cornered.engine.render.svg import as_svg
from cornered.engine.util.checks import check_int
from cornered.engine.util.errors import CorneredError
from cornered.experiments.board.commentary import Moment

MAX_ACTIONS = 20_000
MAX_GIF_TURNS = 1_000

_TURN_MS, _END_MS = 600, 3000
_TURNS_FOR_PALETTE = 8
_LONGEST_NAME = 80


class Replay:
    def __init__(self, record: GameRecord) -> None:
        if len(record.actions) > MAX_ACTIONS:
            raise CorneredError(f"a game may have {MAX_ACTIONS:,} actions to be replayed here")
        record.verify()
        self.record = record
        self.moments: list[Moment] = []  # before each action or forfeit, and at the end
        self._steps: list[int | Forfeit] = []
        for state, step in steps_of(record):
            if isinstance(step, str):
                continue
            if self.moments:
                self.moments.append(self.moments[-1].after(self._steps[-1], state))
            else:
                self.moments.append(
                    Moment(state.game, record.agents, state.position(), opening=record.opening)
                )
            if step is not None:
                self._steps.append(step)
        if not state.is_over:
            self.moments[-1] = self.moments[-1]._replace(stopped_by=record.forfeit)
        self.game = self.moments[0].game
        turns = [moment.position["turn"] for moment in self.moments]
        # The steps at which a turn begins, and the last.
        self.stops = [
            step
            for step, turn in enumerate(turns)
            if step in (0, len(turns) - 1) or turn != turns[step - 1]
        ]

    def at(self, step: int) -> Moment:
        return self.moments[check_int("step", step, 0, len(self.moments) - 1)]

    def at_turn(self, turn: int) -> int:
        """The first step at which the page shows this turn's number."""
        numbers = [moment.turn_number for moment in self.moments]
        return numbers.index(check_int("--at-turn", turn, min(numbers), max(numbers)))

    def file_name(self, step: int | None = None) -> str:
        """For an export of the game or of one step, without a suffix."""
        name = re.sub(r"\W+", "-", f"{self.game.name}-{self.record.id}")[:_LONGEST_NAME].strip("-")
        return name if step is None else f"{name}-turn-{self.at(step).turn_number}"

    def svg(self, step: int) -> bytes:
        return as_svg(self._scene(step)).encode()

    def gif(self) -> bytes:
        """A picture a turn."""
        if len(self.stops) > MAX_GIF_TURNS + 1:
            raise CorneredError(f"a GIF may have {MAX_GIF_TURNS:,} turns; export an SVG")
        palette = self._palette()
        frames = (
            paint(self._scene(step)).quantize(palette=palette, dither=Image.Dither.NONE)
            for step in self.stops
        )
        file, times = io.BytesIO(), [*[_TURN_MS] * (len(self.stops) - 1), _END_MS]
        next(frames).save(
            file, "GIF", save_all=True, append_images=frames, duration=times, loop=0, optimize=False
        )
        return file.getvalue()

    def _scene(self, step: int) -> Scene:
        moment = self.at(step)
        return scene_of(moment.state(), moment.notes())

    def _palette(self) -> Image.Image:
        """One for all the frames, so that colours do not flicker."""
        steps = self.stops[:: -1 - len(self.stops) // _TURNS_FOR_PALETTE]
        pictures = [paint(self._scene(step)) for step in steps]
        width, height = pictures[0].size
        sheet = Image.new("RGB", (width, height * len(pictures)))
        for place, picture in enumerate(pictures):
            sheet.paste(picture, (0, height * place))
        return sheet.quantize(method=Image.Quantize.MAXCOVERAGE)
