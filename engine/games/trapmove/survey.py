"""What TrapMove points out to a network."""

from cornered.engine.games.trapmove.evaluation import FEATURES, features, race
from cornered.engine.games.trapmove.moves import (
    CHIPS,
    STRIDE,
    Rules,
    destinations,
    sideways,
    up_and_down,
)
from cornered.engine.games.trapmove.observation import write_plane
from cornered.engine.games.trapmove.rules import NOWHERE, State
from cornered.engine.games.weights import write_features
from cornered.engine.jit.bits import NOTHING
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.record import Array
from cornered.engine.jit.wide import Wide, load, widen
from cornered.engine.kernels import interface

SURVEY = interface.Survey(marks=4, measures=len(FEATURES))


@kernel
def open_and_tight(free: Wide) -> tuple[Wide, Wide]:
    """The free squares with all four straight neighbours free, and those with one or none."""
    across, along = sideways(free), up_and_down(free)
    both_across, both_along = free << 1 & free >> 1, free << STRIDE & free >> STRIDE
    return free & both_across & both_along, free & ~(both_across | both_along | across & along)


@interface.survey.register(Rules)
def survey(rules: Rules, state: State, seat: int, planes: Array, measures: Array) -> None:
    write_features(features(rules, state, seat)[1], measures)
    cell, free = state.pawns[seat], load(state.free)
    if cell == NOWHERE:
        return
    moves, reach = destinations(rules, cell, free), widen(NOTHING)
    for chip in range(CHIPS):
        reach |= moves[chip]
    roomy, tight = open_and_tight(free)
    _, territory = race(rules, state, seat, cell)
    at = 0
    for squares in (load(rules.squares[cell].bit), reach, territory, roomy, tight):
        at = write_plane(rules, squares, planes, at)
