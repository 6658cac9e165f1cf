"""Lays a position out as shapes: the board on the left, and the turn and seats on the right."""

from collections.abc import Iterator, Mapping, Sequence
from string import ascii_lowercase
from typing import TYPE_CHECKING, NamedTuple

from cornered.engine.drawing import result, steps_left, winners
from cornered.engine.positions import OUT, Position
from cornered.engine.shapes import Box, Disc, Label, Scene, Shape

if TYPE_CHECKING:
    from cornered.engine.snapshot import Snapshot

WIDTH, HEIGHT = 864, 512  # video encoders want multiples of 16

_BOARD_X, _BOARD_Y, _BOARD_SIDE = 40, 22, 456
_PANEL_X, _PANEL_WIDTH = 520, 328
_SEATS_Y, _SEAT_HEIGHT, _SEAT_GAP = 98, 88, 6
_CARD_WIDTH, _CARD_HEIGHT, _CARD_GAP = 100, 52, 6

_TABLE, _PANEL, _CARD_BACK = "#1c2430", "#2a3545", "#46597a"
_INK, _CHALK, _FAINT, _GOLD = "#1a1d24", "#f6f3ec", "#9aa7ba", "#ffc94d"
_GROOVE, _WALL, _CHIP, _CHIP_RING = "#fbf7ee", "#4a2c17", "#566073", "#7c879b"
_PLAIN = ("#dccfb4", "#e9dfc9")  # the dark and the light squares
# A square's colour, and that of its letter.
_COLOURS = {
    "R": ("#ee8f84", "#8f2a20"),
    "Y": ("#f5d76e", "#7d6208"),
    "G": ("#8fcf9a", "#1f6630"),
    "B": ("#8dbbee", "#1d4f8c"),
}
# A pawn's colour, which no square has, and that of its number.
_PAWNS = (("#ffffff", _INK), ("#20232b", _CHALK), ("#8a3fd1", _CHALK), ("#f07312", _INK))


class CardFace(NamedTuple):
    lines: Sequence[str]  # what the card or chip does, in one or two short lines
    colour: str = "."  # a letter of RYGB, or a dot for none


class Look(NamedTuple):
    """What a picture needs to know of a game, beyond its positions."""

    title: str
    rows: Sequence[str]  # a letter of RYGB or a dot for each square, top row first
    faces: Mapping[str, CardFace]
    noun: str = "card"


def scene_of(snapshot: "Snapshot") -> Scene:
    """The picture of a state, or of a view with its hidden cards face down."""
    look = snapshot.game._look()
    if look is None:
        return Scene(WIDTH, HEIGHT, _TABLE, list(_typed(str(snapshot).splitlines())))
    position = snapshot.position()
    shapes = [*_board(look, position), *_heading(look, position), *_seats(look, position)]
    return Scene(WIDTH, HEIGHT, _TABLE, shapes)


class _Grid:
    """Where the squares lie: as large as fits, in the middle of the board's space."""

    def __init__(self, columns: int, rows: int) -> None:
        self.cell = _BOARD_SIDE // max(columns, rows) // 2 * 2
        self.width, self.height = columns * self.cell, rows * self.cell
        self.left = _BOARD_X + (_BOARD_SIDE - self.width) // 2
        self.top = _BOARD_Y + (_BOARD_SIDE - self.height) // 2

    def corner(self, column: int, row: int) -> tuple[int, int]:
        """The top left of a square."""
        return self.left + column * self.cell, self.top + self.height - (row + 1) * self.cell

    def centre(self, square: str) -> tuple[int, int]:
        x, y = self.corner(ascii_lowercase.index(square[0]), int(square[1:]) - 1)
        return x + self.cell // 2, y + self.cell // 2


def _board(look: Look, position: Position) -> Iterator[Shape]:
    grid = _Grid(len(look.rows[0]), len(look.rows))
    yield from _squares(look, grid)
    radius = grid.cell * 17 // 50
    for square in position.get("blocked", ()):
        for part, colour in ((1, _CHIP), (0.75, _CHIP_RING), (0.62, _CHIP)):
            yield Disc(*grid.centre(square), round(radius * part), colour)
    half, reach = max(4, grid.cell // 16), grid.cell // 2
    for groove in position.get("walls", ()):
        x, y = grid.centre(groove[:-1])
        long, short = grid.cell + 2 * half, 2 * half
        if groove[-1] == "n":
            yield Box(x - reach - half, y - reach - half, long, short, _WALL, half)
        else:
            yield Box(x + reach - half, y - reach - half, short, long, _WALL, half)
    for seat, square in enumerate(position["pawns"]):
        if square not in (None, OUT):
            if seat in _in_the_light(position):
                yield Disc(*grid.centre(square), radius + 5, _INK)
                yield Disc(*grid.centre(square), radius + 4, _GOLD)
            yield from _pawn(*grid.centre(square), radius, seat, _INK)


def _squares(look: Look, grid: _Grid) -> Iterator[Shape]:
    yield Box(grid.left - 8, grid.top - 8, grid.width + 16, grid.height + 16, "#8a5a33", 8)
    yield Box(grid.left, grid.top, grid.width, grid.height, _GROOVE)
    side, size = grid.cell - 4, max(11, grid.cell // 6)
    for row, letters in enumerate(reversed(look.rows)):
        for column, letter in enumerate(letters):
            x, y = grid.corner(column, row)
            colour, ink = _COLOURS.get(letter, (_PLAIN[(row + column) % 2], None))
            yield Box(x + 2, y + 2, side, side, colour, 4)
            if ink:
                yield Label(x + size, y + size + 1, letter, size, ink)
        yield Label(grid.left - 20, grid.centre(f"a{row + 1}")[1], str(row + 1), 14, _FAINT)
    for letter in ascii_lowercase[: len(look.rows[0])]:
        yield Label(grid.centre(f"{letter}1")[0], grid.top + grid.height + 19, letter, 14, _FAINT)


def _pawn(x: int, y: int, radius: int, seat: int, outline: str) -> Iterator[Shape]:
    colour, ink = _PAWNS[seat]
    yield Disc(x, y, radius, outline)
    yield Disc(x, y, radius - 1 - radius // 16, colour)
    yield Label(x, y, str(seat), radius * 5 // 4, ink, is_bold=True)


def _in_the_light(position: Position) -> list[int]:
    """The seat to act, or those that won."""
    return winners(position) if position["player"] is None else [position["player"]]


def _heading(look: Look, position: Position) -> Iterator[Shape]:
    player, turn = position["player"], position["turn"]
    if player is None:
        clock, headline, detail = f"turn {turn}", result(position).capitalize(), "Game over"
    else:
        verb = "draw" if position.get("drawing") else "play"
        clock, headline = f"turn {turn + 1}", f"Seat {player} to {verb}"
        detail = _task(look, position)
    yield Label(_PANEL_X, 26, look.title, 16, _CHALK, "left", is_bold=True)
    yield Label(_PANEL_X + _PANEL_WIDTH, 26, clock, 14, _FAINT, "right")
    yield Label(_PANEL_X, 55, headline, 22, _GOLD, "left", _PANEL_WIDTH, is_bold=True)
    yield Label(_PANEL_X, 80, detail, 14, _CHALK, "left", _PANEL_WIDTH)


def _task(look: Look, position: Position) -> str:
    if position.get("drawing"):
        return f"Draw a {look.noun}"
    if position["pawns"][position["player"]] is None:
        return "Choose a starting square"
    return ", then ".join(steps_left(position)).capitalize() or f"Choose a {look.noun}"


def _seats(look: Look, position: Position) -> Iterator[Shape]:
    height = _SEAT_HEIGHT if "hands" in position else _SEAT_HEIGHT - _CARD_HEIGHT - 4
    y = _SEATS_Y
    for seat, square in enumerate(position["pawns"]):
        is_lit = seat in _in_the_light(position)
        if is_lit:
            yield Box(_PANEL_X - 2, y - 2, _PANEL_WIDTH + 4, height + 4, _GOLD, 10)
        yield Box(_PANEL_X, y, _PANEL_WIDTH, height, _PANEL, 8)
        yield from _pawn(_PANEL_X + 19, y + 16, 11, seat, _FAINT)
        ink = _FAINT if square == OUT else _CHALK
        yield Label(_PANEL_X + 37, y + 16, f"Seat {seat}", 14, ink, "left")
        place = square or "not placed"
        if is_lit and position["player"] is None:
            place += ", wins" if len(winners(position)) == 1 else ", draws"
        yield Label(_PANEL_X + _PANEL_WIDTH - 10, y + 16, place, 14, ink, "right")
        if "hands" in position:
            yield from _hand(look, position, seat, y + 30)
        y += height + _SEAT_GAP
    if "discard" in position:
        yield Label(_PANEL_X, y + 12, f"Discards: {len(position['discard'])}", 13, _FAINT, "left")


def _hand(look: Look, position: Position, seat: int, y: int) -> Iterator[Shape]:
    hand = position["hands"][seat]
    playing = [position["playing"]] if seat == position["player"] and "playing" in position else []
    for place, name in enumerate([*hand, *filter(None, playing)]):
        x = _PANEL_X + 8 + place * (_CARD_WIDTH + _CARD_GAP)
        if place == len(hand):
            yield Box(x - 3, y - 3, _CARD_WIDTH + 6, _CARD_HEIGHT + 6, _GOLD, 8)
            yield Box(x - 1, y - 1, _CARD_WIDTH + 2, _CARD_HEIGHT + 2, _INK, 6)
        yield from _card(look, name, x, y)


def _card(look: Look, name: str | None, x: int, y: int) -> Iterator[Shape]:
    middle, room = x + _CARD_WIDTH // 2, _CARD_WIDTH - 6
    if name is None:
        yield Box(x, y, _CARD_WIDTH, _CARD_HEIGHT, _CARD_BACK, 5)
        yield Label(middle, y + _CARD_HEIGHT // 2, "?", 24, _FAINT, is_bold=True)
        return
    face = look.faces[name]
    colour = _COLOURS[face.colour][0] if face.colour in _COLOURS else _CHALK
    yield Box(x, y, _CARD_WIDTH, _CARD_HEIGHT, colour, 5)
    yield Label(middle, y + 12, name, 14, _INK, room=room, is_bold=True)
    for number, line in enumerate(face.lines):
        yield Label(middle, y + 29 + 13 * number, line, 11, _INK, room=room)


def _typed(lines: list[str]) -> Iterator[Shape]:
    """Text with each character in a cell of its own, so that a diagram's columns line up."""
    columns = max(map(len, lines))
    pitch = max(2, min(16, (WIDTH - 32) // columns, (HEIGHT - 32) // (2 * len(lines))))
    for row, line in enumerate(lines):
        for column, character in enumerate(line):
            if not character.isspace():
                x, y = 24 + column * pitch, 16 + (2 * row + 1) * pitch
                yield Label(x, y, character, pitch * 3 // 2, _CHALK)
