"""Recorded games: finding one in a file of any length, stepping through it, and exporting it.

The file needs no index: a game's place is its byte offset.
"""

import io
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec
from PIL import Image

from cornered.engine.records import MAX_LINE_LENGTH, Forfeit, GameRecord, read_records, steps_of
from cornered.engine.render.painting import paint
from cornered.engine.render.scene import scene_of
from cornered.engine.render.shapes import Scene, as_svg
from cornered.engine.util.checks import check_choice, check_int
from cornered.engine.util.errors import CorneredError, RecordError, short_repr
from cornered.engine.util.files import as_path, is_utf8, read_lines, text_of
from cornered.experiments.board.commentary import Moment
from cornered.experiments.runs.migrations import read_json
from cornered.experiments.tournament.store import GAMES, SETTINGS, SETTINGS_FORMAT, RunSettings

MAX_ACTIONS = 20_000
MAX_GIF_TURNS = 1_000

_TURN_MS, _END_MS = 600, 3000
_TURNS_FOR_PALETTE = 8
_LONGEST_NAME = 80
RESULTS = ("win", "loss", "draw", "forfeit")
PAGE = 25

_BYTES_A_PAGE = 64_000_000  # searched for one request, so that a rare match stalls nothing
_LINES_FOR_LABELS = 10_000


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


class _Forfeit(msgspec.Struct):
    seat: int


class Heading(msgspec.Struct):
    """The part of a record that a list shows."""

    id: str
    agents: list[str]
    returns: list[float]
    forfeit: _Forfeit | None = None
    later_forfeits: tuple[_Forfeit, ...] = ()

    @property
    def forfeited(self) -> list[int]:
        return [each.seat for each in (self.forfeit, *self.later_forfeits) if each]

    def result_of(self, seat: int) -> str:
        if self.returns[seat] < max(self.returns):
            return "loss"
        return "win" if self.returns.count(self.returns[seat]) == 1 else "draw"


class Filter(NamedTuple):
    """An empty field lets everything through. A result is the agent's, if one is named."""

    agent: str = ""
    result: str = ""
    id: str = ""
    id_part: str = ""  # in any letter case

    def accepts(self, game: Heading) -> bool:
        if self.id not in ("", game.id) or self.id_part.lower() not in game.id.lower():
            return False
        seats = [seat for seat, label in enumerate(game.agents) if self.agent in ("", label)]
        if self.result == "forfeit":
            return any(seat in seats for seat in game.forfeited)
        if self.agent:  # in several seats, it has the best of their results
            seats = sorted(seats, key=game.returns.__getitem__)[-1:]
        return any(self.result in ("", game.result_of(seat)) for seat in seats)


class Page(NamedTuple):
    games: dict[int, Heading]  # by place
    next: int | None  # where to go on from; None at the end of the file
    share_read: float
    unreadable: int  # lines


class Archive:
    """A run's folder, or a file of records. It runs no code, and may still be growing."""

    _heading = msgspec.json.Decoder(Heading)

    def __init__(self, path: str) -> None:
        given = as_path(path)
        self.path = self._file = given / GAMES if given.is_dir() else given
        if given.is_dir() and not self.path.exists():
            raise CorneredError(f"{given} has no {GAMES}; name one tournament's folder")
        if next(read_records(self.path), None) is None:
            raise CorneredError(f"{self.path} has no games")
        self._copy: tempfile.TemporaryDirectory[str] | None = None
        self._make_seekable()
        self.labels = self._labels()

    def page(self, wanted: Filter, start: int = 0) -> Page:
        wanted = wanted._replace(
            result=wanted.result and check_choice("result", wanted.result, RESULTS)
        )
        games: dict[int, Heading] = {}
        unreadable = 0
        with self._lines_from(start) as lines:
            for place, line in lines:
                if len(games) == PAGE or place - start > _BYTES_A_PAGE:
                    return Page(games, place, place / self._file.stat().st_size, unreadable)
                if (game := self._read(line)) is None:
                    unreadable += line.endswith("\n")  # the last may be half written
                elif wanted.accepts(game):
                    games[place] = game
        return Page(games, None, 1, unreadable)

    def find(self, record_id: str | None) -> int:
        """The place of the game with this id, or else of the file's only game."""
        wanted = Filter(id=(record_id or "").strip())
        page = self.page(wanted)
        if record_id is None and len(page.games) > 1:
            example = next(iter(page.games.values())).id
            raise CorneredError(f"{self.path} has several games; choose one, as in --id {example}")
        unreadable = page.unreadable
        while not page.games and page.next is not None:
            page = self.page(wanted, page.next)
            unreadable += page.unreadable
        if not page.games:
            damage = f"; lines that are not valid records: {unreadable:,}" if unreadable else ""
            raise CorneredError(
                f"{self.path} has no game with the id {short_repr(record_id)}{damage}"
            )
        return min(page.games)

    def record(self, place: int) -> GameRecord:
        with self._lines_from(place) as lines:
            for _, line in lines:
                return GameRecord.from_json(line)
        raise RecordError(f"no game begins at byte {place:,}")

    def _read(self, line: str) -> Heading | None:
        try:
            game = self._heading.decode(line)
        except (msgspec.DecodeError, RecursionError):
            return None
        return game if len(game.agents) == len(game.returns) else None

    @contextmanager
    def _lines_from(self, start: int) -> Iterator[Iterator[tuple[int, str]]]:
        def lines(file: BinaryIO, place: int) -> Iterator[tuple[int, str]]:
            while line := file.readline(4 * MAX_LINE_LENGTH):
                if not (content := text_of(line)).isspace():
                    yield place, content
                place += len(line)

        with self._file.open("rb") as file:
            if not 0 <= start <= file.seek(0, 2):
                raise RecordError(f"the file has no byte {short_repr(start)}")
            yield lines(file, file.seek(start))

    def _make_seekable(self) -> None:
        """UTF-16, or lines that end in CR alone, are read through a plain copy."""
        with self.path.open("rb") as file:
            first = file.readline(4 * MAX_LINE_LENGTH)
        if not is_utf8(first) or b"\r" in first.strip():
            self._copy = tempfile.TemporaryDirectory()
            self._file = Path(self._copy.name) / GAMES
            with self._file.open("w", encoding="utf-8") as copy:
                copy.writelines(f"{line.text}\n" for line in read_lines(self.path, MAX_LINE_LENGTH))

    def _labels(self) -> list[str]:
        labels: set[str] = set()
        if self.path.name == GAMES:
            with suppress(CorneredError):  # the games can be watched without it
                file = self.path.with_name(SETTINGS)
                labels |= set(read_json(file, RunSettings, SETTINGS_FORMAT).agents)
        with self._lines_from(0) as lines:
            for _, (_, line) in zip(range(_LINES_FOR_LABELS), lines, strict=False):
                labels |= set(game.agents if (game := self._read(line)) else ())
        return sorted(labels)

    def close(self) -> None:
        if self._copy is not None:
            self._copy.cleanup()
