"""Fills in the tables of moves for a board of a given shape."""

import functools
from collections.abc import Iterable
from itertools import product

import numpy as np

from cornered.engine.games.trapmove.moves import CELLS, MAX_SIDE, ROOK, STRIDE, Rules
from cornered.engine.jit.wide import set_halves

Offset = tuple[int, int]  # columns east, rows north

# One direction of each line: the one toward higher bits.
_STRAIGHTS = [(1, 0), (0, 1)]
_DIAGONALS = [(1, 1), (-1, 1)]
_KNIGHT = [(x, y) for x, y in product(range(-2, 3), repeat=2) if abs(x * y) == 2]


def make_rules(width: int, height: int, chip2: int) -> Rules:
    rules: Rules = np.frombuffer(bytearray(_filled(width, height, chip2)), Rules.dtype)[0]
    return rules


@functools.cache  # filling takes a twentieth of a second
def _filled(width: int, height: int, chip2: int) -> bytes:
    rules = Rules.new(width=width, height=height, area=width * height, chip2=chip2)
    for cell in range(CELLS):
        set_halves(rules.squares[cell].onward, -1 << cell & (1 << CELLS) - 1)
    set_halves(rules.board, sum(((1 << width) - 1) << row * STRIDE for row in range(height)))
    for number, (row, column) in enumerate(product(range(height), range(width))):
        rules.cells[number] = row * STRIDE + column
        rules.numbers[row * STRIDE + column] = number
        _fill_square(rules, column, row, width, height)
    return np.array(rules).tobytes()


def _fill_square(rules: Rules, column: int, row: int, width: int, height: int) -> None:
    def bits(offsets: Iterable[Offset]) -> int:
        places = ((column + x, row + y) for x, y in offsets)
        return sum(1 << y * STRIDE + x for x, y in places if 0 <= x < width and 0 <= y < height)

    def neighbours(directions: list[Offset]) -> int:
        return bits(directions) | bits((-x, -y) for x, y in directions)

    square = rules.squares[row * STRIDE + column]
    king, knight = neighbours(_STRAIGHTS + _DIAGONALS), bits(_KNIGHT)
    set_halves(square.bit, bits([(0, 0)]))
    set_halves(square.king, king)
    set_halves(square.around, bits(product(range(-3, 4), range(-3, 4))))
    set_halves(square.knight, knight)
    second = neighbours(_STRAIGHTS) if rules.chip2 == ROOK else knight
    for chip, steps in enumerate((king, second, knight, neighbours(_DIAGONALS), king)):
        set_halves(square.first_steps[chip], steps)
    for lines, directions in ((square.straights, _STRAIGHTS), (square.diagonals, _DIAGONALS)):
        for line, (x, y) in zip(lines, directions, strict=True):
            set_halves(line.rising, bits((x * n, y * n) for n in range(1, MAX_SIDE)))
            set_halves(line.falling, bits((-x * n, -y * n) for n in range(1, MAX_SIDE)))
