"""Lays a position out as shapes: the board on the left, and the turn and seats on the right."""

from collections.abc import Iterator, Mapping, Sequence
from string import ascii_lowercase
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from cornered.engine.positions import OUT, Position
from cornered.engine.render.shapes import Box, Disc, Label, Scene, Shape
from cornered.engine.render.text import result, steps_left, winners

if TYPE_CHECKING:
    from cornered.engine.snapshot import Snapshot

BACKGROUND, PANEL, CARD_BACK = "#1c2430", "#2a3545", "#46597a"
INK, CHALK, FAINT, GOLD = "#1a1d24", "#f6f3ec", "#9aa7ba", "#ffc94d"
# A square's colour, and that of its letter.
COLOURS = {
    "R": ("#ee8f84", "#8f2a20"),
    "Y": ("#f5d76e", "#7d6208"),
    "G": ("#8fcf9a", "#1f6630"),
    "B": ("#8dbbee", "#1d4f8c"),
}
# A pawn's colour, which no square has, and that of its number.
PAWNS = (("#ffffff", INK), ("#20232b", CHALK), ("#8a3fd1", CHALK), ("#f07312", INK))

SIDE = 512

_LEFT, _TOP, _INSIDE = 40, 22, 456
_FRAME, _GROOVE, _CHIP, _CHIP_RING = "#8a5a33", "#fbf7ee", "#566073", "#7c879b"
_WALL, _NEW_WALL, _GONE = "#4a2c17", "#d6451f", "#b5a58a"
_PLAIN = ("#dccfb4", "#e9dfc9")  # the dark and the light squares
WIDTH, HEIGHT = 864, SIDE  # video encoders want multiples of 16

_PANEL_X, _PANEL_WIDTH = 520, 328
_SEATS_Y, _SEAT_HEIGHT, _SEAT_GAP = 98, 88, 6
_CARD_WIDTH, _CARD_HEIGHT, _CARD_GAP = 100, 52, 6


# What a picture needs besides a position: a game's look, and what led to it.


class CardFace(NamedTuple):
    lines: Sequence[str]  # what the card or chip does, in one or two short lines
    colour: str = "."  # a letter of RYGB, or a dot for none

    @property
    def paper(self) -> str:
        return COLOURS[self.colour][0] if self.colour in COLOURS else CHALK


class Look(NamedTuple):
    """What a picture needs to know of a game, beyond its positions."""

    title: str
    rows: Sequence[str]  # a letter of RYGB or a dot for each square, top row first
    faces: Mapping[str, CardFace]
    noun: str = "card"
    way_out: str = "walled in by {culprit}"


class Notes(NamedTuple):
    """What led to a position."""

    before: Position | None = None  # all that has changed since is marked
    fallen: Mapping[int, str] = MappingProxyType({})  # the square on which each seat went out
    names: Sequence[str] = ()  # by seat
    ending: str | None = None  # of a game that stops before its rules end it
    detail: str | None = None  # in place of what the turn needs next, or of "Game over"


NO_NOTES = Notes()


class Grid:
    """Where the squares lie: as large as fits, in the middle of the board's space."""

    def __init__(self, look: Look) -> None:
        columns, rows = len(look.rows[0]), len(look.rows)
        self.cell = _INSIDE // max(columns, rows) // 2 * 2
        self.width, self.height = columns * self.cell, rows * self.cell
        self.left = _LEFT + (_INSIDE - self.width) // 2
        self.top = _TOP + (_INSIDE - self.height) // 2

    def corner(self, column: int, row: int) -> tuple[int, int]:
        """The top left of a square."""
        return self.left + column * self.cell, self.top + self.height - (row + 1) * self.cell

    def centre(self, place: str) -> tuple[int, int]:
        """The middle of a square or a groove."""
        column, row = ascii_lowercase.index(place[0]), int(place[1:].rstrip("ne")) - 1
        (x, y), half = self.corner(column, row), self.cell // 2
        return x + half * (1 + place.endswith("e")), y + half * (1 - place.endswith("n"))


def board_shapes(look: Look, position: Position, notes: Notes) -> Iterator[Shape]:
    grid, before = Grid(look), notes.before or position
    yield from _squares(look, grid)
    radius = grid.cell * 17 // 50
    for square in position.get("blocked", ()):
        for part, colour in ((1, _CHIP), (0.75, _CHIP_RING), (0.62, _CHIP)):
            yield Disc(*grid.centre(square), round(radius * part), colour)
    yield from _walls(grid, set(position.get("walls", ())), set(before.get("walls", ())))
    for seat, (old, new) in enumerate(zip(before["pawns"], position["pawns"], strict=True)):
        if old not in (None, OUT, new, notes.fallen.get(seat)):  # where it came from
            yield Disc(*grid.centre(old), radius // 3 + 1, INK)
            yield Disc(*grid.centre(old), radius // 3, PAWNS[seat][0])
    for seat, square in notes.fallen.items():
        x, y = grid.centre(square)
        yield from pawn(x, y, radius * 2 // 3, seat, INK)
        yield Box(x - radius, y - 1, 2 * radius, 3, _NEW_WALL, 1)  # struck out
    for seat, square in enumerate(position["pawns"]):
        if square not in (None, OUT):
            if seat in in_the_light(position) and not notes.ending:
                yield Disc(*grid.centre(square), radius + 5, INK)
                yield Disc(*grid.centre(square), radius + 4, GOLD)
            yield from pawn(*grid.centre(square), radius, seat, INK)


def pawn(x: int, y: int, radius: int, seat: int, outline: str) -> Iterator[Shape]:
    colour, ink = PAWNS[seat]
    yield Disc(x, y, radius, outline)
    yield Disc(x, y, radius - 1 - radius // 16, colour)
    yield Label(x, y, str(seat), radius * 5 // 4, ink, is_bold=True)


def in_the_light(position: Position) -> list[int]:
    """The seat to act, or those that won."""
    return winners(position) if position["player"] is None else [position["player"]]


def _squares(look: Look, grid: Grid) -> Iterator[Shape]:
    yield Box(grid.left - 8, grid.top - 8, grid.width + 16, grid.height + 16, _FRAME, 8)
    yield Box(grid.left, grid.top, grid.width, grid.height, _GROOVE)
    side, size = grid.cell - 4, max(11, grid.cell // 6)
    for row, letters in enumerate(reversed(look.rows)):
        for column, letter in enumerate(letters):
            x, y = grid.corner(column, row)
            colour, ink = COLOURS.get(letter, (_PLAIN[(row + column) % 2], None))
            yield Box(x + 2, y + 2, side, side, colour, 4)
            if ink:
                yield Label(x + size, y + size + 1, letter, size, ink)
        yield Label(grid.left - 20, grid.centre(f"a{row + 1}")[1], str(row + 1), 14, FAINT)
    for letter in ascii_lowercase[: len(look.rows[0])]:
        yield Label(grid.centre(f"{letter}1")[0], grid.top + grid.height + 19, letter, 14, FAINT)


def _walls(grid: Grid, now: set[str], before: set[str]) -> Iterator[Shape]:
    """A new wall has a stud as well as its colour, and one that is gone leaves a stub."""
    half = max(4, grid.cell // 16)

    def bar(groove: str, length: int, colour: str) -> Box:
        x, y = grid.centre(groove)
        width, height = (length, 2 * half) if groove.endswith("n") else (2 * half, length)
        return Box(x - width // 2, y - height // 2, width, height, colour, half)

    yield from (bar(groove, grid.cell // 3, _GONE) for groove in sorted(before - now))
    yield from (bar(groove, grid.cell + 2 * half, _WALL) for groove in sorted(now & before))
    for groove in sorted(now - before):
        yield bar(groove, grid.cell + 2 * half, _NEW_WALL)
        yield Disc(*grid.centre(groove), half - 1, CHALK)


def scene_of(snapshot: "Snapshot", notes: Notes = NO_NOTES) -> Scene:
    """The picture of a state, or of a view with its hidden cards face down."""
    look = snapshot.game._look()
    if look is None:
        return Scene(WIDTH, HEIGHT, BACKGROUND, list(_typed(str(snapshot).splitlines(), WIDTH)))
    position = snapshot.position()
    parts = (part(look, position, notes) for part in (board_shapes, _heading, _seats))
    return Scene(WIDTH, HEIGHT, BACKGROUND, [shape for part in parts for shape in part])


def board_of(snapshot: "Snapshot", notes: Notes) -> Scene:
    """The same without the panel."""
    look = snapshot.game._look()
    if look is None:
        shapes = _typed(snapshot.game._diagram(snapshot._cell[0]), SIDE)
    else:
        shapes = board_shapes(look, snapshot.position(), notes)
    return Scene(SIDE, SIDE, BACKGROUND, list(shapes))


def _heading(look: Look, position: Position, notes: Notes) -> Iterator[Shape]:
    player = position["player"]
    clock = f"turn {position['turn'] + (player is not None)}"
    if player is None or notes.ending:
        headline = notes.ending or result(position).capitalize()
        detail = "Game over"
    else:
        verb = "draw" if position.get("drawing") else "play"
        headline = f"Seat {player} to {verb}"
        detail = _task(look, position)
    yield Label(_PANEL_X, 26, look.title, 16, CHALK, "left", is_bold=True)
    yield Label(_PANEL_X + _PANEL_WIDTH, 26, clock, 14, FAINT, "right")
    yield Label(_PANEL_X, 55, headline, 22, GOLD, "left", _PANEL_WIDTH, is_bold=True)
    yield Label(_PANEL_X, 80, notes.detail or detail, 14, CHALK, "left", _PANEL_WIDTH)


def _task(look: Look, position: Position) -> str:
    if position.get("drawing"):
        return f"Draw a {look.noun}"
    if position["pawns"][position["player"]] is None:
        return "Choose a starting square"
    return ", then ".join(steps_left(position)).capitalize() or f"Choose a {look.noun}"


def _seats(look: Look, position: Position, notes: Notes) -> Iterator[Shape]:
    height = _SEAT_HEIGHT if "hands" in position else _SEAT_HEIGHT - _CARD_HEIGHT - 4
    y = _SEATS_Y
    for seat, square in enumerate(position["pawns"]):
        is_lit = seat in in_the_light(position) and not notes.ending
        if is_lit:
            yield Box(_PANEL_X - 2, y - 2, _PANEL_WIDTH + 4, height + 4, GOLD, 10)
        yield Box(_PANEL_X, y, _PANEL_WIDTH, height, PANEL, 8)
        yield from pawn(_PANEL_X + 19, y + 16, 11, seat, FAINT)
        ink = FAINT if square == OUT else CHALK
        name = notes.names[seat] if notes.names else f"Seat {seat}"
        yield Label(_PANEL_X + 37, y + 16, name, 14, ink, "left", _PANEL_WIDTH - 125)
        place = square or "not placed"
        if is_lit and position["player"] is None:
            place += ", wins" if len(winners(position)) == 1 else ", draws"
        yield Label(_PANEL_X + _PANEL_WIDTH - 10, y + 16, place, 14, ink, "right")
        if "hands" in position:
            yield from _hand(look, position, seat, y + 30)
        y += height + _SEAT_GAP
    if "discard" in position:
        yield Label(_PANEL_X, y + 12, f"Discards: {len(position['discard'])}", 13, FAINT, "left")


def _hand(look: Look, position: Position, seat: int, y: int) -> Iterator[Shape]:
    hand = position["hands"][seat]
    playing = [position["playing"]] if seat == position["player"] and "playing" in position else []
    for place, name in enumerate([*hand, *filter(None, playing)]):
        x = _PANEL_X + 8 + place * (_CARD_WIDTH + _CARD_GAP)
        if place == len(hand):
            yield Box(x - 3, y - 3, _CARD_WIDTH + 6, _CARD_HEIGHT + 6, GOLD, 8)
            yield Box(x - 1, y - 1, _CARD_WIDTH + 2, _CARD_HEIGHT + 2, INK, 6)
        yield from _card(look, name, x, y)


def _card(look: Look, name: str | None, x: int, y: int) -> Iterator[Shape]:
    middle, room = x + _CARD_WIDTH // 2, _CARD_WIDTH - 6
    if name is None:
        yield Box(x, y, _CARD_WIDTH, _CARD_HEIGHT, CARD_BACK, 5)
        yield Label(middle, y + _CARD_HEIGHT // 2, "?", 24, FAINT, is_bold=True)
        return
    face = look.faces[name]
    yield Box(x, y, _CARD_WIDTH, _CARD_HEIGHT, face.paper, 5)
    yield Label(middle, y + 12, name, 14, INK, room=room, is_bold=True)
    for number, line in enumerate(face.lines):
        yield Label(middle, y + 29 + 13 * number, line, 11, INK, room=room)


def _typed(lines: list[str], width: int) -> Iterator[Shape]:
    """Text with each character in a cell of its own, so that a diagram's columns line up."""
    columns, rows = max([1, *map(len, lines)]), max(1, len(lines))
    pitch = max(2, min(24, (width - 32) // columns, (HEIGHT - 32) // (2 * rows)))
    for row, line in enumerate(lines):
        for column, character in enumerate(line):
            if not character.isspace():
                x, y = 24 + column * pitch, 16 + (2 * row + 1) * pitch
                yield Label(x, y, character, pitch * 3 // 2, CHALK)
