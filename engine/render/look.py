"""What a picture needs besides a position: a game's look, what led to it, and the colours."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from cornered.engine.positions import Position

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
