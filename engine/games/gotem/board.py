"""Kernels for walls, pawns and trapping.

A bitboard has rows 8 bits apart. A groove is the bit of the square south or west of it, and the
state keeps the grooves that are *open*, so the rim needs no mask.

    a2 = 8   b2 = 9  ...
    a1 = 0   b1 = 1  ...

Actions, with G grooves in each direction and S squares:

    G walls north, G walls east, S moves, G removes north, G removes east, keep
"""

from typing import Annotated, Protocol

import numpy as np

from cornered.engine.jit.bits import (
    NOTHING,
    ONE,
    Bitboard,
    bits_below,
    compress,
    nth_bit,
    popcount,
    select,
    trailing_zeros,
    unsigned,
)
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.record import Array, Int8, Int32
from cornered.engine.jit.rng import Rng, random_below
from cornered.engine.kernels.bitsets import put_bits
from cornered.engine.kernels.seats import (
    MAX_SEATS,
    NOBODY,
    BaseRules,
    BaseState,
    is_decided,
    is_in,
    next_seat,
    put_out,
)

STRIDE = 8

DRAW, MOVER_WINS, MOVER_LOSES = range(3)  # when one wall traps the last two pawns

# A set of grooves: those north of squares, and those east of squares.
Grooves = tuple[Bitboard, Bitboard]


class BoardRules(BaseRules):
    squares: Bitboard
    north_grooves: Bitboard
    east_grooves: Bitboard
    side: Int32
    first_move: Int32  # action numbers
    first_remove: Int32
    keep: Int32
    max_turns: Int32
    double_trap: Int8


class BoardState(BaseState):
    open_north: Bitboard
    open_east: Bitboard
    pawns: Annotated[list[int], np.uint64, MAX_SEATS]  # one bit each; none for a seat that is out
    occupied: Bitboard
    bonus: Int8  # removes that the player has earned by trapping, and not yet used


class Maze(Protocol):
    """A state, or anything else with its open grooves."""

    @property
    def open_north(self) -> Bitboard: ...
    @property
    def open_east(self) -> Bitboard: ...


class PeopledMaze(Maze, Protocol):
    @property
    def occupied(self) -> Bitboard: ...


@kernel
def north(squares: Bitboard) -> Bitboard:
    return squares << STRIDE


@kernel
def south(squares: Bitboard) -> Bitboard:
    return squares >> STRIDE


@kernel
def open_grooves(state: Maze) -> Grooves:
    return state.open_north, state.open_east


@kernel
def walls(rules: BoardRules, state: Maze) -> Grooves:
    return rules.north_grooves ^ state.open_north, rules.east_grooves ^ state.open_east


@kernel
def step(squares: Bitboard, passable: Grooves) -> Bitboard:
    """The squares one step from these, across those grooves."""
    up, across = passable
    return (
        north(squares & up) | south(squares) & up | (squares & across) << 1 | squares >> 1 & across
    )


@kernel
def exits(state: Maze, square: Bitboard) -> int:
    """How many sides of a square have neither a wall nor the rim."""
    return popcount(step(square, open_grooves(state)))


@kernel
def closed_squares(state: Maze) -> Bitboard:
    """Squares with a wall or the rim on all four sides."""
    return ~(state.open_north | state.open_east | north(state.open_north) | state.open_east << 1)


@kernel
def walk(state: PeopledMaze, pawn: Bitboard, steps: int) -> Bitboard:
    """Where a pawn can end after up to so many steps."""
    reach = pawn
    # Four steps are usual at most, and doing them all beats a branch that mispredicts.
    for taken in range(4):
        reach |= step(reach, open_grooves(state)) & select(taken < steps, ~state.occupied, NOTHING)
    for _ in range(4, steps):
        reach |= step(reach, open_grooves(state)) & ~state.occupied
    return reach


@kernel
def region(state: BoardState, squares: Bitboard) -> Bitboard:
    """All the squares that no wall parts from these."""
    before = NOTHING
    while squares != before:
        before = squares
        for _ in range(3):  # fewer checks, and so fewer mispredictions
            squares |= step(squares, open_grooves(state))
    return squares


@kernel
def ghost_walk(rules: BoardRules, state: BoardState, pawn: Bitboard, steps: int) -> Bitboard:
    """As `walk`, but one of the steps may cross a wall."""
    walked = reach = pawn
    for _ in range(steps):
        crossing = step(walked, (rules.north_grooves, rules.east_grooves))
        reach |= (step(reach, open_grooves(state)) | crossing) & ~state.occupied
        walked |= step(walked, open_grooves(state)) & ~state.occupied
    return reach


@kernel
def toggle_wall(state: BoardState, groove: Grooves) -> None:
    state.open_north ^= groove[0]
    state.open_east ^= groove[1]


@kernel
def own_pawn(state: BoardState) -> Bitboard:
    return state.pawns[unsigned(state.player)]  # unsigned, so that no negative index is looked for


@kernel
def move_pawn(state: BoardState, square: Bitboard) -> None:
    state.occupied ^= own_pawn(state) ^ square
    state.pawns[unsigned(state.player)] = square


@kernel
def trap(rules: BoardRules, state: BoardState) -> bool:
    """Put out every pawn that is closed in, and say whether there was one."""
    trapped = state.occupied & closed_squares(state)
    if not trapped:
        return False
    seats = 0
    for seat in range(MAX_SEATS):
        if state.pawns[seat] & trapped:
            state.pawns[seat] = NOTHING
            seats |= 1 << seat
    state.occupied ^= trapped
    state.bonus = popcount(trapped)
    if seats == state.seats_in and rules.double_trap != DRAW:
        mover = 1 << state.player
        put_out(state, mover if rules.double_trap == MOVER_LOSES else seats ^ mover)
        seats = state.seats_in  # the winner goes out last
    put_out(state, seats)
    return True


@kernel
def put_player_out(state: BoardState) -> None:
    move_pawn(state, NOTHING)
    put_out(state, 1 << state.player)


@kernel
def is_turn_cut_short(state: BoardState) -> bool:
    """Whether a trap has ended the game, or caught the player itself."""
    return is_decided(state) or not is_in(state, state.player)


@kernel
def end_turn(rules: BoardRules, state: BoardState) -> None:
    state.bonus = 0
    state.turn += 1
    if is_decided(state) or state.turn >= rules.max_turns:
        state.player = NOBODY
    else:
        state.player = next_seat(state, state.player)


@kernel
def count_grooves(grooves: Grooves) -> int:
    return popcount(grooves[0]) + popcount(grooves[1])


@kernel
def nth_groove(grooves: Grooves, n: int) -> Grooves:
    """Only groove number n of the set, counting the northern ones first."""
    northern = popcount(grooves[0])
    is_north = n < northern
    bit = nth_bit(select(is_north, grooves[0], grooves[1]), select(is_north, n, n - northern))
    return select(is_north, bit, NOTHING), select(is_north, NOTHING, bit)


@kernel
def groove_at(rules: BoardRules, number: int) -> Grooves:
    return nth_groove((rules.north_grooves, rules.east_grooves), number)


@kernel
def groove_number(rules: BoardRules, groove: Grooves) -> int:
    """The inverse of `groove_at`."""
    number = bits_below(rules.north_grooves, groove[0])  # all of them, for an eastern groove
    return number + select(groove[1] != NOTHING, bits_below(rules.east_grooves, groove[1]), 0)


@kernel
def change_board(rules: BoardRules, state: BoardState, action: int) -> None:
    """Carry out a wall, a move, a remove or a keep."""
    if action < rules.first_move:
        toggle_wall(state, groove_at(rules, action))
    elif action < rules.first_remove:
        move_pawn(state, nth_bit(rules.squares, action - rules.first_move))
    elif action < rules.keep:
        toggle_wall(state, groove_at(rules, action - rules.first_remove))


@kernel
def random_wall(rules: BoardRules, state: BoardState, grooves: Grooves, rng: Rng) -> int:
    """Put a wall in one of the grooves, and return that action."""
    groove = nth_groove(grooves, random_below(rng, count_grooves(grooves)))
    toggle_wall(state, groove)
    return groove_number(rules, groove)


@kernel
def random_move(rules: BoardRules, state: BoardState, squares: Bitboard, rng: Rng) -> int:
    """Move to one of the squares, and return that action."""
    square = nth_bit(squares, random_below(rng, popcount(squares)))
    move_pawn(state, square)
    return rules.first_move + bits_below(rules.squares, square)


@kernel
def random_remove(rules: BoardRules, state: BoardState, rng: Rng) -> int:
    """Remove one wall or keep them all, and return that action."""
    standing = walls(rules, state)
    pick = random_below(rng, count_grooves(standing) + 1)
    if pick == count_grooves(standing):
        return rules.keep
    groove = nth_groove(standing, pick)
    toggle_wall(state, groove)
    return rules.first_remove + groove_number(rules, groove)


@kernel
def list_bits(bits: Bitboard, among: Bitboard, first: int, actions: Array, count: int) -> int:
    """Append an action for each bit, numbered from `first` by its place among `among`."""
    while bits:
        actions[unsigned(count)] = first + bits_below(among, ONE << trailing_zeros(bits))
        bits &= bits - ONE
        count += 1
    return count


@kernel
def list_grooves(rules: BoardRules, grooves: Grooves, first: int, actions: Array) -> int:
    count = list_bits(grooves[0], rules.north_grooves, first, actions, 0)
    first_east = first + popcount(rules.north_grooves)
    return list_bits(grooves[1], rules.east_grooves, first_east, actions, count)


@kernel
def list_moves(rules: BoardRules, squares: Bitboard, actions: Array) -> int:
    return list_bits(squares, rules.squares, rules.first_move, actions, 0)


@kernel
def list_removes(rules: BoardRules, state: BoardState, actions: Array) -> int:
    count = list_grooves(rules, walls(rules, state), rules.first_remove, actions)
    actions[count] = rules.keep
    return count + 1


@kernel
def mark_grooves(rules: BoardRules, grooves: Grooves, first: int, words: Array) -> None:
    put_bits(words, first, compress(grooves[0], rules.north_grooves))
    put_bits(words, first + popcount(rules.north_grooves), compress(grooves[1], rules.east_grooves))


@kernel
def mark_moves(rules: BoardRules, squares: Bitboard, words: Array) -> None:
    put_bits(words, rules.first_move, compress(squares, rules.squares))


@kernel
def mark_removes(rules: BoardRules, state: BoardState, words: Array) -> None:
    mark_grooves(rules, walls(rules, state), rules.first_remove, words)
    put_bits(words, rules.keep, ONE)
