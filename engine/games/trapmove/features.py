"""TrapMove's hand-designed features: those that its evaluation weighs, and those of a network."""

from cornered.engine.games.trapmove.moves import (
    CHIPS,
    STRIDE,
    Rules,
    destinations,
    sideways,
    up_and_down,
)
from cornered.engine.games.trapmove.rules import NOWHERE, State, holds, is_starting, write_plane
from cornered.engine.games.weights import (
    ROOTS,
    ROOTS_32,
    indicator,
    read_weights,
    weighted_score,
    weights_row,
)
from cornered.engine.jit.bits import NOTHING, popcount, select, unsigned
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.memory import write_tuple
from cornered.engine.jit.record import Array
from cornered.engine.jit.simd_ints import (
    SimdInt,
    extract_lane,
    lanes_of,
    swap_halves,
    swap_neighbours,
)
from cornered.engine.jit.wide import Wide, load, low_half, widen
from cornered.engine.kernels import interface
from cornered.engine.kernels.cards import HIDDEN, MAX_HAND

ROLES = 2  # waiting, and to play
FEATURES = (
    "constant",
    "no_move",
    "one_destination",
    "destinations",
    "usable_kinds_in_hand",
    "usable_kinds",
    "king_squares",
    "knight_squares",
    "diagonal_squares",
    "chip1_in_hand",
    "chip2_in_hand",
    "chip3_in_hand",
    "chip4_in_hand",
    "two_moves_away",
    "nearby",
    "roomy_nearby",
    "territory",
    "roomy_territory",
)
WEIGHTS = read_weights(__file__, FEATURES)
_CONTEST = 4  # steps in the race for territory

_REGIONS, _KINDS_OF_SQUARE = 8, 6
_FIRST_SCALARS = len(FEATURES)
FEATURE_SETS = (
    interface.FeatureSet(planes=4, scalars=_FIRST_SCALARS),
    interface.FeatureSet(planes=6, scalars=_FIRST_SCALARS + _REGIONS * _KINDS_OF_SQUARE),
)

_FAR = 8  # steps
_HALF = 5 * STRIDE
_IS_HIGH = (NOTHING,) * 4 + (~NOTHING,) * 4


# The evaluation weighs moves now, moves with chips yet to be drawn, and territory.


@kernel
def spread(squares: Wide) -> Wide:
    """The squares, and all within a king's step."""
    squares |= sideways(squares)
    return squares | up_and_down(squares)


@kernel
def race(rules: Rules, state: State, seat: int, cell: int) -> tuple[Wide, Wide]:
    """The squares near this cell, and those of them that the seat can reach before any other."""
    free, theirs = load(state.free), widen(NOTHING)
    for other in range(rules.players):
        if other != seat and state.pawns[other] != NOWHERE:
            theirs |= load(rules.squares[state.pawns[other]].bit)
    nearby = mine = load(rules.squares[cell].bit)
    for _ in range(_CONTEST):
        theirs = spread(theirs) & free & ~mine
        mine = spread(mine) & free & ~theirs
        nearby = spread(nearby) & free
    return nearby, mine


@kernel
def features(rules: Rules, state: State, seat: int) -> tuple[int, tuple[float, ...]]:
    """The row of weights for this seat, and the values of `FEATURES`."""
    free = load(state.free)
    # A piece that is still to be placed may expect a square near the centre.
    is_placed = state.pawns[seat] != NOWHERE
    cell = state.pawns[seat] if is_placed else rules.cells[(rules.area + rules.width) // 2]
    moves = destinations(rules, cell, free)
    reach = widen(NOTHING)
    awaits_deal = state.dealing or is_starting(state)
    usable = usable_in_hand = 0
    for chip in range(CHIPS):
        usable += bool(moves[chip])
        if holds(state, seat, chip) or awaits_deal:
            reach |= moves[chip]
            usable_in_hand += bool(moves[chip])

    nearby, mine = race(rules, state, seat, cell)
    # Squares with a free neighbour both across and along, from which most chips can move.
    roomy = free & sideways(free) & up_and_down(free)

    return weights_row(state, seat == state.player, ROLES), (
        1.0,
        indicator(not reach),
        indicator(popcount(reach) == 1),
        ROOTS[popcount(reach)],
        float(usable_in_hand),
        float(usable),
        ROOTS[popcount(moves[0])],
        ROOTS[popcount(moves[2])],
        ROOTS[popcount(moves[3])],
        copies_in_hand(state, seat, 0),
        copies_in_hand(state, seat, 1),
        copies_in_hand(state, seat, 2),
        copies_in_hand(state, seat, 3),
        ROOTS[popcount(spread(reach) & free)],
        ROOTS[popcount(nearby)],
        ROOTS[popcount(nearby & roomy)],
        ROOTS[popcount(mine)],
        ROOTS[popcount(mine & roomy)],
    )


@kernel
def copies_in_hand(state: State, seat: int, chip: int) -> float:
    copies = 0
    for place in range(MAX_HAND):
        copies += state.hands[seat][place] == chip
    return float(copies)


interface.score.register(Rules)(weighted_score(features, WEIGHTS))


# A game turns on how much room is left within each piece's reach, anywhere on the board. So a
# network's version 2 counts the squares of several regions, by how many ways lead on from them.
# A *step* is that of a king or a knight: every chip moves by those.


@kernel
def king_shifts(squares: Wide) -> tuple[Wide, ...]:
    east, west = squares << 1, squares >> 1
    north = squares << STRIDE, east << STRIDE, west << STRIDE
    south = squares >> STRIDE, east >> STRIDE, west >> STRIDE
    return (east, west) + north + south  # noqa: RUF005 (Numba cannot unpack here)


@kernel
def one_and_two_across(board: Wide, squares: Wide) -> tuple[Wide, Wide, Wide, Wide]:
    """Shifted east and west, once and twice. Only one column is spare, so each shift is cut."""
    east, west = squares << 1 & board, squares >> 1 & board
    return east, west, east << 1, west >> 1


@kernel
def knight_shifts(rules: Rules, squares: Wide) -> tuple[Wide, ...]:
    east, west, far_east, far_west = one_and_two_across(load(rules.board), squares)
    north = east << 2 * STRIDE, west << 2 * STRIDE, far_east << STRIDE, far_west << STRIDE
    south = east >> 2 * STRIDE, west >> 2 * STRIDE, far_east >> STRIDE, far_west >> STRIDE
    return north + south


@kernel
def at_least(shifts: tuple[Wide, ...], free: Wide) -> tuple[Wide, Wide, Wide, Wide]:
    """The free squares that are in at least one, two, three and four of the shifts."""
    one = two = three = four = widen(NOTHING)
    for each in shifts:
        one, two, three, four = (
            one | each,
            two | one & each,
            three | two & each,
            four | three & each,
        )
    return one & free, two & free, three & free, four & free


@kernel
def in_lanes(a: Wide, b: Wide, c: Wide, d: Wide) -> SimdInt:
    """Four boards, to flood at once: the first five rows of each, and then the other five."""
    low = low_half(a), low_half(b), low_half(c), low_half(d)
    high = low_half(a >> _HALF), low_half(b >> _HALF), low_half(c >> _HALF), low_half(d >> _HALF)
    boards: SimdInt = lanes_of(low + high) & (1 << _HALF) - 1
    return boards


@kernel
def board_in(boards: SimdInt, lane: int) -> Wide:
    board: Wide = widen(extract_lane(boards, lane)) | widen(extract_lane(boards, lane + 4)) << _HALF
    return board


@kernel
def rows_away(boards: SimdInt, shift: int) -> SimdInt:
    """Shifted both up and down. Bits beyond the boards are left over."""
    is_high, other = lanes_of(_IS_HIGH), swap_halves(boards)
    carried = other >> _HALF - shift & is_high | other << _HALF - shift & ~is_high
    moved: SimdInt = boards << shift | boards >> shift | carried
    return moved


@kernel
def step(squares: SimdInt, free: SimdInt, board: SimdInt) -> SimdInt:
    """The free ones among these squares, and among all within a step."""
    east, west, far_east, far_west = one_and_two_across(board, squares)
    row = squares | east | west
    far_rows = rows_away(east | west, 2 * STRIDE)
    return (row | rows_away(row | far_east | far_west, STRIDE) | far_rows) & free


@kernel
def voronoi(mine: Wide, theirs: Wide, free: Wide, board: SimdInt) -> Wide:
    """The squares that I can reach in fewer steps than they can."""
    sides, all_free = in_lanes(mine, theirs, mine, theirs), in_lanes(free, free, free, free)
    for _ in range(_CONTEST):
        further = step(sides, all_free, board)
        sides |= further & ~swap_neighbours(further | sides)
    return board_in(sides, 0) & free


@kernel
def regions(
    rules: Rules, state: State, seat: int, in_hand: Wide, roomy: Wide
) -> tuple[Wide, Wide, Wide, Wide, Wide, Wide, Wide, Wide]:
    free, pawn = load(state.free), load(rules.squares[state.pawns[seat]].bit)
    others = widen(NOTHING)
    for other in range(rules.players):
        if other != seat and state.pawns[other] != NOWHERE:
            others |= load(rules.squares[state.pawns[other]].bit)
    whole = load(rules.board)
    board, within = in_lanes(whole, whole, whole, whole), in_lanes(free, free, free, roomy)
    one = step(in_lanes(in_hand, others, pawn, pawn), within, board)
    two = step(one, within, board)
    three = step(two, within, board)
    five = far = step(step(three, within, board), within, board)
    for _ in range(_FAR - 5):
        far = step(far, within, board)
    by_king = pawn
    for _ in range(_FAR):
        by_king = spread(by_king) & free
    return (
        voronoi(pawn, others, free, board),
        in_hand,
        board_in(one, 0),
        board_in(two, 0),
        board_in(three, 2) & ~board_in(two, 1),
        board_in(far, 2),
        by_king,
        board_in(five, 3),
    )


@kernel
def open_and_tight(free: Wide) -> tuple[Wide, Wide]:
    """The free squares with all four straight neighbours free, and those with one or none."""
    across, along = sideways(free), up_and_down(free)
    both_across, both_along = free << 1 & free >> 1, free << STRIDE & free >> STRIDE
    return free & both_across & both_along, free & ~(both_across | both_along | across & along)


@interface.seat_features.register(Rules)
def seat_features(rules: Rules, state: State, seat: int, planes: Array, scalars: Array) -> None:
    write_tuple(scalars, features(rules, state, seat)[1])
    cell, free = state.pawns[seat], load(state.free)
    if cell == NOWHERE:
        return
    moves, is_hidden = destinations(rules, cell, free), state.hands[seat][0] == HIDDEN
    reach = in_hand = widen(NOTHING)
    for chip in range(CHIPS):
        reach |= moves[chip]
        in_hand |= select(is_hidden | holds(state, seat, chip), moves[chip], widen(NOTHING))
    at = write_plane(rules, load(rules.squares[cell].bit), planes, 0)
    at = write_plane(rules, reach, planes, at)
    if len(scalars) == _FIRST_SCALARS:
        roomy, tight = open_and_tight(free)
        for squares in (race(rules, state, seat, cell)[1], roomy, tight):
            at = write_plane(rules, squares, planes, at)
        return

    king_1, king_2, king_3, king_4 = at_least(king_shifts(free), free)
    knight_1, knight_2, knight_3, _ = at_least(knight_shifts(rules, free), free)
    found, place = regions(rules, state, seat, in_hand, king_3), _FIRST_SCALARS
    for region in found:
        for kind in (free, king_1, king_2, king_4, king_1 & knight_1, knight_2):
            scalars[unsigned(place)] = ROOTS_32[popcount(region & kind)]
            place += 1
    # Two bits for the king's moves from each square, and two for the knight's.
    king_odd, knight_odd = king_1 ^ king_2 ^ king_4, knight_1 ^ knight_2 ^ knight_3
    for squares in (found[0], king_2, king_odd, knight_2, knight_odd):
        at = write_plane(rules, squares, planes, at)
