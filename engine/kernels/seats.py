"""What every game has: seats that take turns and go out, and the returns that follow."""

from typing import Annotated

import numpy as np

from cornered.engine.jit.bits import popcount, trailing_zeros
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.record import Array, Bool, Int8, Int32, Record

MAX_SEATS = 4
NOBODY = -1


class BaseRules(Record):
    """The fields with which every game's read-only rules begin."""

    players: Int32
    num_actions: Int32
    num_items: Int32  # kinds of card or chip
    observation_bytes: Int32
    seat_plane_bytes: Int32  # for each seat, in the latest feature set
    seat_scalars: Int32
    has_chance: Bool
    has_secrets: Bool
    hand_size: Int8  # in a game with cards or chips


class BaseState(Record):
    """The fields with which every game's state begins."""

    player: Int8  # the seat to act or to draw; NOBODY once the game is over
    turn: Int32  # turns completed
    draws_due: Int8  # items that `player` must draw before anything else happens
    seats_in: Int8  # one bit for each seat that is still in
    ranks: Annotated[list[int], np.int8, MAX_SEATS]  # 1 + the seats that outlasted each


@kernel
def is_over(state: BaseState) -> bool:
    return state.player == NOBODY


@kernel
def is_in(state: BaseState, seat: int) -> bool:
    return state.seats_in >> seat & 1 != 0


@kernel
def next_seat(state: BaseState, seat: int) -> int:
    """The first seat after this one that is still in."""
    twice_round = state.seats_in << MAX_SEATS | state.seats_in
    return (seat + 1 + trailing_zeros(twice_round >> (seat + 1))) & (MAX_SEATS - 1)


@kernel
def seat_after(rules: BaseRules, seat: int, places: int) -> int:
    """The seat so many places round the table, whether it is in or out."""
    return seat + places - (rules.players if seat + places >= rules.players else 0)


@kernel
def put_out(state: BaseState, seats: int) -> None:
    """These seats, one bit each, go out together."""
    state.seats_in &= ~seats
    for seat in range(MAX_SEATS):
        if seats >> seat & 1:
            state.ranks[seat] = 1 + popcount(state.seats_in)


@kernel
def is_decided(state: BaseState) -> bool:
    """Whether fewer than two seats are left."""
    return state.seats_in & (state.seats_in - 1) == 0


@kernel
def end_turn(state: BaseState) -> None:
    """Pass the turn to the next seat that is in, or end the game if fewer than two are."""
    state.turn += 1
    state.player = NOBODY if is_decided(state) else next_seat(state, state.player)


@kernel
def count_winners(state: BaseState) -> int:
    """How many seats share the first rank."""
    winners = 0
    for seat in range(MAX_SEATS):
        winners += state.ranks[seat] == 1
    return winners


@kernel
def share_of(state: BaseState, seat: int) -> float:
    """The seat's share of the win, in a game that is over."""
    return (state.ranks[seat] == 1) / count_winners(state)


@kernel
def return_of(rules: BaseRules, share: float) -> float:
    """The return of a seat with this share of the win."""
    return (rules.players * share - 1) / (rules.players - 1)


@kernel
def share_for(rules: BaseRules, result: float) -> float:
    """The share of the win that gives this return."""
    return (result * (rules.players - 1) + 1) / rules.players


@kernel
def returns(rules: BaseRules, state: BaseState, values: Array) -> None:
    """Write each seat's return, for a game that is over."""
    for seat in range(rules.players):
        values[seat] = return_of(rules, share_of(state, seat))
