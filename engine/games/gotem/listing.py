"""The legal grooves and squares as actions: in a list, or as a set of bits."""

from cornered.engine.games.gotem.board import BoardRules, BoardState, Grooves, walls
from cornered.engine.jit.bits import (
    ONE,
    Bitboard,
    bits_below,
    compress,
    popcount,
    trailing_zeros,
    unsigned,
)
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.record import Array
from cornered.engine.kernels.bitsets import put_bits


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
