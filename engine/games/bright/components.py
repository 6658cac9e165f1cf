"""Bright's deck and mosaic: the defaults, reading an owner's own, and their symmetries."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import NamedTuple

from cornered.engine.games.bright.rules import (
    GHOST,
    INSTRUCTION_BITS,
    MAX_INSTRUCTIONS,
    MOVE,
    REMOVE,
    WALL,
)
from cornered.engine.games.gotem.game import MAX_SIZE, MIN_SIZE
from cornered.engine.games.hands import MAX_COPIES
from cornered.engine.kernels.interface import MAX_ITEMS
from cornered.engine.symmetry import BoardSymmetry
from cornered.engine.util.checks import check_int, keyed, normalise, sequence
from cornered.engine.util.errors import CorneredError, join, short_repr

COLOUR_NAMES = ("red", "yellow", "green", "blue")
COLOUR_LETTERS = "RYGB"
NO_COLOUR = "."
WALL_LETTERS = {f"wall {name}": c for name, c in zip(COLOUR_NAMES, COLOUR_LETTERS, strict=True)}
MAX_DISTANCE = 63
MAX_NAME_LENGTH = 40

_CODES = {
    **{f"wall {name}": WALL | n << 8 for n, name in enumerate(("any", *COLOUR_NAMES))},
    **{f"move {n}": MOVE | n << 8 for n in range(MAX_DISTANCE + 1)},
    **{f"ghost {n}": GHOST | n << 8 for n in range(MAX_DISTANCE + 1)},
    "remove": REMOVE,
}
_SPELLINGS = {normalise(name): name for name in _CODES}
_NAMES = {code: name for name, code in _CODES.items()}
_LETTERS = {
    **dict(zip(COLOUR_NAMES, COLOUR_LETTERS, strict=True)),
    **{letter.lower(): letter for letter in COLOUR_LETTERS + NO_COLOUR},
}
_WALLS = tuple(WALL_LETTERS)


class Card(NamedTuple):
    name: str
    copies: int
    instructions: tuple[str, ...]


DEFAULT_MOSAIC = ("GRGRGRB", "BYBYBGY", "YGRGYRB", "BRY.BGY", "YGBRGRB", "BRYBYBY", "YGRGRGR")
DEFAULT_DECK = (
    *(
        Card(f"{colour}{suffix}", copies, (f"wall {colour}", movement))
        for colour in COLOUR_NAMES
        for suffix, copies, movement in (
            ("1", 3, "move 1"),
            ("2", 4, "move 2"),
            ("3", 3, "move 3"),
            ("-ghost", 1, "ghost 2"),
        )
    ),
    Card("wild", 5, ("wall any", "move 2")),
    Card("breach", 4, ("remove", "move 2")),
    Card("shift", 2, ("remove", "wall any", "move 1")),
)


def read_mosaic(mosaic: object) -> tuple[str, ...]:
    """Rows of colour letters, top row first, from a list of rows or from lines of text."""
    given = mosaic.splitlines() if isinstance(mosaic, str) else sequence("mosaic", mosaic)
    rows = [row for row in given if not isinstance(row, str) or row.strip()]
    if not MIN_SIZE <= len(rows) <= MAX_SIZE:
        raise CorneredError(f"mosaic must have {MIN_SIZE} to {MAX_SIZE} rows, not {len(rows)}")
    return tuple(_read_row(number, row, len(rows)) for number, row in enumerate(rows, start=1))


def _read_row(number: int, row: object, size: int) -> str:
    where = f"mosaic row {number} from the top"
    cells = list(normalise(row)) if isinstance(row, str) else sequence(where, row)
    for cell in cells:
        if not isinstance(cell, str) or normalise(cell) not in _LETTERS:
            raise CorneredError(
                f"{where} has {short_repr(cell)}; use R, Y, G, B, or . for no colour"
            )
    if len(cells) != size:
        raise CorneredError(f"{where} has {len(cells)} squares, but {size} rows need {size} each")
    return "".join(_LETTERS[normalise(cell)] for cell in cells)


def read_deck(deck: object) -> tuple[Card, ...]:
    """Cards from a list of (name, copies, instructions), or of tables with those keys."""
    entries = sequence("deck", deck)
    if len(entries) > MAX_ITEMS:
        raise CorneredError(f"a deck may have {MAX_ITEMS} kinds of card, not {len(entries)}")
    cards: dict[str, Card] = {}
    for number, entry in enumerate(entries, start=1):
        try:
            card = _read_card(entry)
            if normalise(card.name) in cards:
                raise CorneredError(f"another card is already named {card.name!r}")
        except CorneredError as error:
            raise CorneredError(f"deck, card {number}: {error}") from None
        cards[normalise(card.name)] = card
    return tuple(cards.values())


def _read_card(entry: object) -> Card:
    if isinstance(entry, Mapping):
        fields = keyed("key", entry, Card._fields)
        if missing := [key for key in Card._fields if key not in fields]:
            raise CorneredError(f"missing {join(missing)}")
        entry = [fields[key] for key in Card._fields]
    if not isinstance(entry, list | tuple) or len(entry) != len(Card._fields):
        raise CorneredError(
            f"a card needs a name, copies and instructions; got {short_repr(entry)}"
        )
    name, copies, instructions = entry
    if isinstance(name, str):
        name = unicodedata.normalize("NFC", " ".join(name.lower().split()))
    if not (isinstance(name, str) and 0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
        raise CorneredError(
            f"name must be text of 1 to {MAX_NAME_LENGTH} characters, not {short_repr(name)}"
        )
    if '"' in name:
        raise CorneredError(f"the name {name!r} may not contain a double quote")
    steps = read_instructions(instructions)
    if not steps:
        raise CorneredError(f"{name!r} needs 1 to {MAX_INSTRUCTIONS} instructions")
    return Card(name, check_int("copies", copies, 0, MAX_COPIES), steps)


def read_instructions(instructions: object) -> tuple[str, ...]:
    """Instructions in their usual spelling, from a list or from text with commas."""
    is_text = isinstance(instructions, str)
    steps = str(instructions).split(",") if is_text else sequence("instructions", instructions)
    if len(steps) > MAX_INSTRUCTIONS:
        raise CorneredError(f"a card has 1 to {MAX_INSTRUCTIONS} instructions, not {len(steps)}")
    for step in steps:
        if not isinstance(step, str) or normalise(step) not in _SPELLINGS:
            raise CorneredError(
                f"unknown instruction {short_repr(step)}; choose from wall any, wall red, wall "
                "yellow, wall green, wall blue, remove, move N and ghost N, with N up to "
                f"{MAX_DISTANCE}"
            )
    return tuple(_SPELLINGS[normalise(step)] for step in steps)


def encode(instructions: tuple[str, ...]) -> int:
    return sum(_CODES[name] << INSTRUCTION_BITS * n for n, name in enumerate(instructions))


def decode(program: int) -> list[str]:
    shifts = range(0, program.bit_length(), INSTRUCTION_BITS)
    return [_NAMES[program >> shift & (1 << INSTRUCTION_BITS) - 1] for shift in shifts]


class Recolouring(NamedTuple):
    colours: Sequence[int]  # the image of each, from 0 for red
    cards: Sequence[int]


def recolouring(
    symmetry: BoardSymmetry, mosaic: Sequence[str], deck: Sequence[Card]
) -> Recolouring | None:
    """A way to take each coloured wall to one with the mirrored grooves, and the deck to itself."""
    grooves = {wall: _beside(letter, mosaic) for wall, letter in WALL_LETTERS.items()}
    in_use = {step for card in deck if card.copies for step in card.instructions} & set(_WALLS)
    mirrored = {wall: {symmetry.places[groove] for groove in grooves[wall]} for wall in in_use}
    for colours in permutations(range(len(_WALLS))):
        walls = {wall: _WALLS[colour] for wall, colour in zip(_WALLS, colours, strict=True)}
        is_fit = all(mirrored[wall] == grooves[walls[wall]] for wall in in_use)
        if is_fit and (cards := _matching_cards(deck, walls)):
            return Recolouring(colours, cards)
    return None


def _beside(letter: str, mosaic: Sequence[str]) -> set[str]:
    """The grooves beside a square of this colour."""
    rows, grooves = mosaic[::-1], set()
    for row, letters in enumerate(rows):
        for column, here in enumerate(letters):
            square = f"{chr(ord('a') + column)}{row + 1}"
            if row + 1 < len(rows) and letter in (here, rows[row + 1][column]):
                grooves.add(f"{square}n")
            if column + 1 < len(letters) and letter in (here, letters[column + 1]):
                grooves.add(f"{square}e")
    return grooves


def _matching_cards(deck: Sequence[Card], walls: Mapping[str, str]) -> list[int] | None:
    """For each card, one of as many copies that does the same in the new colours."""
    alike = defaultdict(list)
    for number, card in enumerate(deck):
        alike[card.copies, card.instructions].append(number)
    images = []
    for number, card in enumerate(deck):
        matches = alike[card.copies, tuple(walls.get(step, step) for step in card.instructions)]
        if card.copies and not matches:
            return None
        images.append(matches.pop(0) if card.copies else number)
    return images
