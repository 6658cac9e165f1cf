"""Snails: a fourth game, outside the engine. docs/guides/new-game.md walks through it."""

from typing import Annotated

import numpy as np

from cornered.engine import CorneredError, register_game
from cornered.engine import custom as c
from cornered.engine import kernels as k

SIDE = 10  # room for the largest board, with its rim
STEPS = (SIDE, 1, -SIDE, -1)


class Rules(c.BaseRules):
    side: Annotated[int, np.int8]


class State(c.BaseState):
    free: Annotated[list[int], np.uint8, SIDE * SIDE]  # 1 where a snail may crawl
    snails: Annotated[list[int], np.int8, k.MAX_SEATS]  # the square of each


@k.legal_actions.register(Rules)
def legal_actions(rules: Rules, state: State, actions: np.ndarray) -> int:
    count = 0
    for action in range(4):
        if state.free[state.snails[state.player] + STEPS[action]]:
            actions[count] = action
            count += 1
    if count == 0:  # a seat to act always needs an action: here, to give up
        actions[0] = 4
    return max(count, 1)


@k.apply.register(Rules)
def apply(rules: Rules, state: State, action: int) -> None:
    if action == 4:
        c.eliminate(state, state.player)
    else:
        state.snails[state.player] += STEPS[action]
        state.free[state.snails[state.player]] = 0
    c.end_turn(state)


@k.observe.register(Rules)
def observe(rules: Rules, state: State, seat: int, out: np.ndarray) -> None:
    """A plane of the free squares, then one for each snail, from this seat's onward."""
    area = rules.side * rules.side
    for number in range(area):
        square = (1 + number // rules.side) * SIDE + 1 + number % rules.side
        out[number] = state.free[square]
        for place in range(rules.players):
            other = (seat + place) % rules.players
            out[(1 + place) * area + number] = state.snails[other] == square


@register_game
class Snails(c.CustomGame):
    """Each turn a snail crawls one square north, east, south or west, and leaves slime behind it.
    One that has only slime, snails and the rim around it must give up."""

    name = "snails"
    state_type = State

    def __init__(self, *, players: int = 2, size: int = 6) -> None:
        if not isinstance(size, int) or not 3 <= size <= SIDE - 2:
            raise CorneredError("the size must be a whole number from 3 to 8")
        if players not in (2, 3, 4):
            raise CorneredError("Snails takes 2 to 4 players")
        self.rows = [range(y * SIDE + 1, y * SIDE + 1 + size) for y in range(1, size + 1)]
        super().__init__(
            {"players": players, "size": size},
            Rules.new(side=size),
            actions=["north", "east", "south", "west", "give up"],
            planes=(1 + players, size, size),
        )

    def set_up(self, state: State) -> None:
        south, north = self.rows[0], self.rows[-1]
        corners = [south[0], north[-1], north[0], south[-1]][: self.num_players]
        state.snails[: self.num_players] = corners
        for square in {square for row in self.rows for square in row} - set(corners):
            state.free[square] = 1

    def is_valid(self, state: State) -> bool:
        in_use = {*np.flatnonzero(state.free), *state.snails[: self.num_players]}
        return in_use <= {square for row in self.rows for square in row}

    def diagram(self, state: State) -> list[str]:
        snails = {square: str(seat) for seat, square in enumerate(state.snails)}
        return [
            " ".join(snails.get(square, "." if state.free[square] else "~") for square in row)
            for row in reversed(self.rows)
        ]
