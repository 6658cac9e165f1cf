"""Chance nodes of expectiminimax (Michie, 1966): the mean over a draw, or over determinizations.

A determinization is one random way of dealing the hidden hands (Ginsberg, 2001). Pruning is as in
*-minimax (Ballard, 1983): every outcome is first searched with the frame's own window, which gives
a bound. Only while the mean could still fall inside the window are they searched again, exactly.
"""

from cornered.agents.minimax.stack import (
    ABOVE_ALL,
    BELOW_ALL,
    DETERMINIZATION,
    DRAW,
    Frame,
    MinimaxSearch,
)
from cornered.engine.jit.bits import popcount, unsigned
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.memory import assign
from cornered.engine.jit.rng import hash_word, scale_below
from cornered.engine.kernels.interface import draw, item_count
from cornered.engine.kernels.seats import MAX_SEATS, BaseRules, BaseState

_GOLDEN = unsigned(0x9E3779B97F4A7C15)


@kernel
def draw_idle_items(rules: BaseRules, state: BaseState, search: MinimaxSearch) -> None:
    """Make the draws whose owner will not play again before the horizon, without branching.

    Each determinization has its own, spread evenly over the deck and the same for all siblings.
    """
    control = search.control[0]
    while state.draws_due:
        is_idle = state.turn + popcount(state.seats_in) >= control.horizon
        if rules.has_chance and not is_idle and state.draws_due == 1:
            return
        control.estimates += rules.has_chance
        total = 0
        for item in range(rules.num_items):
            total += item_count(rules, state, item)
        moment = (state.turn * MAX_SEATS + state.player) * MAX_SEATS + state.draws_due
        spread = hash_word(control.rng.counter, unsigned(moment))
        pick = scale_below(spread + _GOLDEN * unsigned(control.determinization), total)
        chosen = 0
        for item in range(rules.num_items):
            pick -= item_count(rules, state, item)
            chosen += pick >= 0
        draw(rules, state, chosen)


@kernel
def _begin(frame: Frame, kind: int, branches: int) -> None:
    frame.kind, frame.branches, frame.tried = kind, branches, 0
    for seat in range(MAX_SEATS):
        frame.values[seat] = 0.0


@kernel
def open_draw(rules: BaseRules, search: MinimaxSearch, top: int) -> None:
    state, outcomes = search.states[top], search.outcomes[top]
    count = total = 0
    for item in range(rules.num_items):
        if item_count(rules, state, item):
            outcomes[count].number = item
            outcomes[count].probability = item_count(rules, state, item)
            total += item_count(rules, state, item)
            count += 1
    for place in range(count):
        outcomes[place].probability /= total
    _begin(search.frames[top], DRAW, count)


@kernel
def open_determinizations(search: MinimaxSearch, top: int) -> None:
    determinizations = search.control[0].determinizations
    for determinization in range(determinizations):
        search.outcomes[top, determinization].number = determinization
        search.outcomes[top, determinization].probability = 1 / determinizations
    _begin(search.frames[top], DETERMINIZATION, determinizations)


@kernel
def next_outcome(search: MinimaxSearch, top: int, child: Frame) -> int:
    """The item or determinization to search next. It also sets the child's window."""
    frame, outcomes = search.frames[top], search.outcomes[top]
    if frame.tried < frame.branches:
        frame.current = frame.tried
        child.alpha, child.beta = frame.alpha, frame.beta
    else:
        frame.current = 0
        while outcomes[frame.current].lower == outcomes[frame.current].upper:
            frame.current += 1
        child.alpha, child.beta = BELOW_ALL, ABOVE_ALL
    frame.tried += 1
    number: int = outcomes[frame.current].number
    return number


@kernel
def take_outcome(search: MinimaxSearch, top: int, child: Frame) -> bool:
    """Count the value of the outcome just searched, and say whether the frame is finished."""
    control, frame, outcomes = search.control[0], search.frames[top], search.outcomes[top]
    outcome, value = outcomes[frame.current], child.values[control.seat]
    outcome.lower = 0.0 if value <= child.first_alpha else value
    outcome.upper = 1.0 if value >= child.first_beta else value
    for seat in range(MAX_SEATS):  # max^n has no windows, so it sees each outcome once
        frame.values[seat] += outcome.probability * child.values[seat]
    if frame.kind == DETERMINIZATION and frame.current == 0:
        assign(frame.line, child.line)
    if frame.tried < frame.branches:
        return False
    lower = upper = 0.0
    is_exact = True
    for place in range(frame.branches):
        lower += outcomes[place].probability * outcomes[place].lower
        upper += outcomes[place].probability * outcomes[place].upper
        is_exact &= outcomes[place].lower == outcomes[place].upper
    frame.values[control.seat] = upper if upper <= frame.alpha else lower
    return is_exact or upper <= frame.alpha or lower >= frame.beta
