"""Where each chip can go.

The board is one 128-bit integer with rows 11 bits apart. The column left over is never free, so
no step wraps round the edge.

    a2 = 11   b2 = 12  ...  j2 = 20   (21)
    a1 =  0   b1 =  1  ...  j1 =  9   (10)
"""

import functools
from collections.abc import Iterable
from itertools import product
from typing import Annotated

import numpy as np

from cornered.engine.jit.bits import ONE, Bitboard, bit_length, unsigned
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.record import Int8, Int32, Record
from cornered.engine.jit.wide import Halves, Wide, load, low_half, set_halves, widen
from cornered.engine.kernels.seats import BaseRules

STRIDE = 11
MAX_SIDE = 10
CELLS = STRIDE * MAX_SIDE
CHIPS = 5
KING, SECOND, KNIGHT, BISHOP, QUEEN = range(CHIPS)
WALK, JUMP, ROOK = range(3)  # the readings of chip 2

Reach = tuple[Wide, Wide, Wide, Wide, Wide]  # where each chip can go
Offset = tuple[int, int]  # columns east, rows north

# One direction of each line: the one toward higher bits.
_STRAIGHTS = [(1, 0), (0, 1)]
_DIAGONALS = [(1, 1), (-1, 1)]
_KNIGHT = [(x, y) for x, y in product(range(-2, 3), repeat=2) if abs(x * y) == 2]


class Line(Record):
    """The squares on both sides of one square, along a row, a column or a diagonal."""

    rising: Halves  # those with higher bits
    falling: Halves


class Square(Record):
    bit: Halves
    onward: Halves  # this square and every higher bit
    king: Halves
    around: Halves  # within three steps of a king
    knight: Halves
    first_steps: Annotated[list[Halves], Halves, CHIPS]  # a chip with a move has one to these
    straights: Annotated[list[Line], Line, 2]
    diagonals: Annotated[list[Line], Line, 2]


class Rules(BaseRules):
    squares: Annotated[list[Square], Square, CELLS]
    cells: Annotated[list[int], np.int8, CELLS]  # the bit index of each numbered square
    numbers: Annotated[list[int], np.int8, CELLS]  # the reverse, for actions and observations
    board: Halves
    width: Int32
    height: Int32
    area: Int32
    chip2: Int8


@kernel
def slide(rules: Rules, line: Line, free: Wide) -> Wide:
    """The squares along a line, each way up to the first that is not free."""
    rising, falling = load(line.rising), load(line.falling)
    stops = rising & ~free
    before_stop = (stops - widen(ONE)) & ~stops
    after_stop = load(rules.squares[unsigned(bit_length(falling & ~free))].onward)
    reach: Wide = rising & before_stop | falling & after_stop
    return reach


@kernel
def slides(rules: Rules, lines: list[Line], free: Wide) -> Wide:
    return slide(rules, lines[0], free) | slide(rules, lines[1], free)


@kernel
def sideways(squares: Wide) -> Wide:
    return squares << 1 | squares >> 1


@kernel
def up_and_down(squares: Wide) -> Wide:
    return squares << STRIDE | squares >> STRIDE


@kernel
def walk_ends(pawn: Bitboard, free: Bitboard) -> Bitboard:
    """Where three steps with one turn can end. Only a knight's squares among them count."""
    beside, above = sideways(pawn) & free, up_and_down(pawn) & free
    # After two steps along one axis, or one along each, the last step is along the other axis
    # from the first.
    began_sideways = (sideways(beside) | up_and_down(beside)) & free
    began_upright = (up_and_down(above) | sideways(above)) & free
    return (up_and_down(began_sideways) | sideways(began_upright)) & free


@kernel
def walks(square: Square, cell: int, free: Wide) -> Wide:
    """The knight's squares that can be reached on foot, by either leg first."""
    # The rows within reach fit one word, which halves the work.
    start = max(cell - 2 * STRIDE - 1, 0) & 127
    ends = walk_ends(ONE << (cell - start & 63), low_half(free >> start))
    reach: Wide = widen(ends) << start & load(square.knight)
    return reach


@kernel
def destinations(rules: Rules, cell: int, free: Wide) -> Reach:
    """Where each of the five chips can go from this cell."""
    square = rules.squares[unsigned(cell)]
    jumps = load(square.knight) & free
    straight = slides(rules, square.straights, free)
    diagonal = slides(rules, square.diagonals, free)
    if rules.chip2 == WALK:
        second = walks(square, cell, free)
    else:
        second = jumps if rules.chip2 == JUMP else straight
    return load(square.king) & free, second, jumps, diagonal, straight | diagonal


@kernel
def second_can_move(rules: Rules, cell: int, free: Wide) -> bool:
    """Whether chip 2 has a move: much quicker than finding them all."""
    square = rules.squares[unsigned(cell)]
    if not load(square.first_steps[SECOND]) & free:
        return False
    return rules.chip2 != WALK or bool(walks(square, cell, free))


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
