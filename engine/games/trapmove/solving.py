"""The canonical form of a TrapMove position, for the solver."""

from cornered.engine.games.trapmove.moves import STRIDE, Rules
from cornered.engine.games.trapmove.rules import NOWHERE, State
from cornered.engine.jit.bits import NOTHING, ONE, trailing_zeros
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.wide import Wide, load, low_half, store, widen
from cornered.engine.kernels import interface

_MIRROR, _FLIP, _TRANSPOSE = 1, 2, 4  # a symmetry is any sum of these


@kernel
def image(rules: Rules, cell: int, symmetry: int) -> int:
    if cell == NOWHERE:
        return NOWHERE
    row, column = cell // STRIDE, cell % STRIDE
    if symmetry & _MIRROR:
        column = rules.width - 1 - column
    if symmetry & _FLIP:
        row = rules.height - 1 - row
    return column * STRIDE + row if symmetry & _TRANSPOSE else row * STRIDE + column


@kernel
def images(rules: Rules, cells: Wide, symmetry: int) -> Wide:
    result: Wide = widen(NOTHING)
    while cells:
        result |= load(rules.squares[image(rules, trailing_zeros(cells), symmetry)].bit)
        cells &= cells - widen(ONE)
    return result


@interface.canonicalise.register(Rules)
def canonicalise(rules: Rules, state: State) -> None:
    """Take the least of the symmetric boards: eight on a square, and four otherwise."""
    free, first, second = load(state.free), int(state.pawns[0]), int(state.pawns[1])
    for symmetry in range(1, 8 if rules.width == rules.height else 4):
        pawns = image(rules, first, symmetry), image(rules, second, symmetry)
        if pawns <= (state.pawns[0], state.pawns[1]):
            turned = images(rules, free, symmetry)
            least = state.pawns[0], state.pawns[1], state.free.high, state.free.low
            if (pawns[0], pawns[1], low_half(turned >> 64), low_half(turned)) < least:
                state.pawns[0], state.pawns[1] = pawns
                store(state.free, turned)
