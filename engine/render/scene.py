"""Lays a position out as shapes: the board on the left, and the turn and seats on the right."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cornered.engine.positions import OUT, Position
from cornered.engine.render.board import SIDE, board_shapes, in_the_light, pawn
from cornered.engine.render.look import (
    BACKGROUND,
    CARD_BACK,
    CHALK,
    FAINT,
    GOLD,
    INK,
    NO_NOTES,
    PANEL,
    Look,
    Notes,
)
from cornered.engine.render.shapes import Box, Label, Scene, Shape
from cornered.engine.render.text import result, steps_left, winners

if TYPE_CHECKING:
    from cornered.engine.snapshot import Snapshot

WIDTH, HEIGHT = 864, SIDE  # video encoders want multiples of 16

_PANEL_X, _PANEL_WIDTH = 520, 328
_SEATS_Y, _SEAT_HEIGHT, _SEAT_GAP = 98, 88, 6
_CARD_WIDTH, _CARD_HEIGHT, _CARD_GAP = 100, 52, 6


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
