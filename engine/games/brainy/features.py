"""Brainy's hand-designed features: those that its evaluation weighs, and those of a network.

A pawn lasts while it can keep to squares that one wall cannot close. So a network's version 2
counts the squares of several regions, by how many such squares lie beyond them.
"""

from cornered.engine.games.brainy.rules import Rules, State, destinations
from cornered.engine.games.gotem.board import north, open_grooves, south, step
from cornered.engine.games.gotem.features import (
    BOARD_FEATURES,
    BOARD_PLANES,
    board_features,
    role_row,
    safe_and_roomy,
    territory,
    write_board_planes,
    write_plane,
)
from cornered.engine.games.weights import ROOTS_32, read_weights, weighted_score
from cornered.engine.jit.bits import Bitboard, popcount, unsigned
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.memory import write_tuple
from cornered.engine.jit.record import Array
from cornered.engine.kernels import interface

FEATURES = BOARD_FEATURES
WEIGHTS = read_weights(__file__, FEATURES)

_REGIONS, _KINDS_OF_SQUARE, _BEST_EXITS = 4, 7, 3
_FIRST_SCALARS = len(FEATURES)
_MORE_SCALARS = _REGIONS * (_KINDS_OF_SQUARE + 1) + _BEST_EXITS * _KINDS_OF_SQUARE
FEATURE_SETS = (
    interface.FeatureSet(planes=BOARD_PLANES, scalars=_FIRST_SCALARS),
    interface.FeatureSet(planes=BOARD_PLANES + 2, scalars=_FIRST_SCALARS + _MORE_SCALARS),
)


@kernel
def features(rules: Rules, state: State, seat: int) -> tuple[int, tuple[float, ...]]:
    """The row of weights for this seat, and the values of `FEATURES`."""
    pawn, reach = state.pawns[seat], destinations(rules, state, seat)
    return role_row(state, seat, not state.has_walled), board_features(state, pawn, reach)


interface.score.register(Rules)(weighted_score(features, WEIGHTS))


@kernel
def pruned(state: State, squares: Bitboard) -> Bitboard:
    """Those with two exits or more to others among them. Repeated, this leaves the 2-core."""
    up, down = south(squares) & state.open_north, north(squares & state.open_north)
    right, left = squares >> 1 & state.open_east, (squares & state.open_east) << 1
    return squares & (up & down | right & left | (up | down) & (right | left))


@kernel
def kinds_of_square(rules: Rules, state: State) -> tuple[Bitboard, ...]:
    """All squares; two kinds that survive pruning; then by exits; and those in an open 2 by 2."""
    up, right = state.open_north, state.open_east
    safe, roomy = safe_and_roomy(state)
    shallow = pruned(state, safe)
    deep = pruned(state, pruned(state, pruned(state, shallow)))
    blocks = up & right & up >> 1 & south(right)
    blocks |= blocks << 1
    unwalled = up & north(up) & right & right << 1
    return rules.squares, deep, shallow, safe, roomy, unwalled, blocks | north(blocks)


@kernel
def flood(state: State, squares: Bitboard, steps: int) -> Bitboard:
    for _ in range(steps):
        squares |= step(squares, open_grooves(state)) & ~state.occupied
    return squares


@kernel
def cycles_in(state: State, region: Bitboard) -> int:
    """Euler's formula, which is exact if the region is in one piece."""
    upward = popcount(region & south(region) & state.open_north)
    across = popcount(region & region >> 1 & state.open_east)
    return max(upward + across + 1 - popcount(region), 0)


@kernel
def count_regions(
    state: State, pawn: Bitboard, reach: Bitboard, kinds: tuple[Bitboard, ...], out: Array
) -> int:
    """Returns how many scalars it has written."""
    nearby, place = flood(state, pawn, 4), 0
    uncontested = nearby & ~flood(state, state.occupied ^ pawn, 3)
    for region in (reach, flood(state, nearby, 3), territory(state, pawn), uncontested):
        for kind in kinds:
            out[unsigned(place)] = ROOTS_32[popcount(region & kind)]
            place += 1
        out[unsigned(place)] = ROOTS_32[cycles_in(state, region)]
        place += 1
    return place


@kernel
def count_exits(state: State, pawn: Bitboard, kinds: tuple[Bitboard, ...], out: Array) -> None:
    """What lies behind each exit, the largest first, so that no symmetry changes the order."""
    up, right, free = state.open_north, state.open_east, ~state.occupied
    behind = (
        flood(state, north(pawn & up) & free, 3),
        flood(state, south(pawn) & up & free, 3),
        flood(state, (pawn & right) << 1 & free, 3),
        flood(state, pawn >> 1 & right & free, 3),
    )
    place = 0
    for kind in kinds:
        first = second = third = 0
        for region in behind:
            count = popcount(region & kind)
            third, second = max(third, min(second, count)), max(second, min(first, count))
            first = max(first, count)
        for count in (first, second, third):
            out[unsigned(place)] = ROOTS_32[count]
            place += 1


@interface.seat_features.register(Rules)
def seat_features(rules: Rules, state: State, seat: int, planes: Array, scalars: Array) -> None:
    pawn, reach = state.pawns[seat], destinations(rules, state, seat)
    at = write_board_planes(rules, state, pawn, reach, planes)
    write_tuple(scalars, features(rules, state, seat)[1])
    if len(scalars) == _FIRST_SCALARS:
        return

    kinds, more = kinds_of_square(rules, state), scalars[_FIRST_SCALARS:]
    count_exits(state, pawn, kinds, more[count_regions(state, pawn, reach, kinds, more) :])
    _, deep, shallow, safe = kinds[:4]
    for squares in (safe & ~shallow, shallow & ~deep):
        at = write_plane(rules, squares, planes, at)
