"""Alpha-beta search (Knuth and Moore, 1975) with iterative deepening, over a stack of frames.

With over two seats it is paranoid search (Sturtevant and Korf, 2000), in which all play against
the root's seat, or else max^n (Luckhardt and Irani, 1986), in which each plays for itself.
"""

import functools
from collections.abc import Callable
from typing import Any

from cornered.agents.minimax.stack import (
    ABOVE_ALL,
    BELOW_ALL,
    CHOICE,
    DECISIVE,
    DELAY,
    DETERMINIZATION,
    DRAW,
    MAX_LINE,
    MAX_PLY,
    NO_ACTION,
    Frame,
    Line,
    MinimaxSearch,
    probe,
    store,
)
from cornered.agents.search.searcher import must_search
from cornered.engine.jit.bits import popcount, select, unsigned
from cornered.engine.jit.compiler import Entry, call_at, entry, kernel
from cornered.engine.jit.memory import assign, local_copy
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import hash_word, random_below, scale_below
from cornered.engine.kernels.interface import (
    apply,
    draw,
    item_count,
    key,
    legal_actions,
    resample,
    score_last_actions,
)
from cornered.engine.kernels.play import softmax
from cornered.engine.kernels.seats import MAX_SEATS, BaseRules, BaseState, is_in, is_over, share_of
from cornered.engine.kernels.seeds import NONE, derive_word
from cornered.engine.players.compiled import (
    UNDECIDED,
    ActionHistory,
    AgentState,
    begin,
    finish,
    run,
)

_FIRST = 1 << 60
_FINE = 1 << 40
PAUSED, NEEDS_VALUES, FINISHED = range(3)

_GOLDEN = unsigned(0x9E3779B97F4A7C15)


@kernel
def next_action(search: MinimaxSearch, top: int) -> int:
    """The table's action, then the killer, then by the history heuristic (Schaeffer, 1989).

    The root goes by the last iteration's values instead, so that one cut short is still of use.
    """
    frame, actions = search.frames[top], search.actions[top]
    history = search.history[search.states[top].player]
    best, highest = frame.tried, -_FIRST
    for place in range(frame.tried, frame.branches):
        score = history[actions[place]] if top else int(search.roots[actions[place]].value * _FINE)
        if frame.tried < 2:
            score += 2 * _FIRST * (actions[place] == frame.table_action)
            score += _FIRST * (actions[place] == frame.killer)
        if score > highest:
            best, highest = place, score
    action: int = actions[best]
    actions[best], actions[frame.tried] = actions[frame.tried], action
    frame.tried += 1
    return action


@kernel
def extend_line(line: Line, action: int, rest: Line) -> None:
    line.length = min(rest.length + 1, MAX_LINE)
    line.actions[0] = action
    for place in range(1, line.length):
        line.actions[place] = rest.actions[place - 1]


@kernel
def take_reply(search: MinimaxSearch, top: int, child: Frame) -> bool:
    """Count the value of the action just searched, and say whether the frame is finished."""
    control, frame = search.control[0], search.frames[top]
    mover, action = search.states[top].player, search.actions[top, frame.tried - 1]
    maximiser = mover if control.max_n else control.seat
    value, best = child.values[maximiser], frame.values[maximiser]
    if frame.tried == 1 or (value > best if mover == maximiser else value < best):
        for seat in range(MAX_SEATS):
            frame.values[seat] = child.values[seat]
        frame.best_action = action
        extend_line(frame.line, action, child.line)
        if not control.max_n and not (top == 0 and control.multi_pv):
            if mover == maximiser:
                frame.alpha = max(frame.alpha, value)
            else:
                frame.beta = min(frame.beta, value)
    if frame.alpha >= frame.beta:
        frame.killer = action
        return True
    return bool(frame.tried == frame.branches)


@kernel
def take_best_leaf(rules: BaseRules, search: MinimaxSearch, last_node: int) -> bool:
    """Put the best of its siblings in place of a first leaf, if the game scores them all at once.

    Nothing is cut off in a search of one turn, so this is what trying each in order would give.
    """
    control = search.control[0]
    top = control.top - 1
    frame, actions, leaf = search.frames[top], search.actions[top], search.states[top + 1]
    if not len(search.cache) or top == 0 or frame.kind != CHOICE or frame.tried > 1:
        return False
    if control.nodes + frame.branches - 1 > last_node:
        return False
    if not score_last_actions(rules, search.states[top], leaf, search.cache, search.leaves):
        return False
    best, highest, is_tied = 0, BELOW_ALL, False
    for place in range(frame.branches):
        softmax(rules, leaf, search.leaves[actions[place]])
        value = search.leaves[actions[place], control.seat]
        is_tied = value == highest or (is_tied and value < highest)
        best, highest = select(value > highest, place, best), max(value, highest)
    action = actions[best]
    if is_tied and best:
        action = next_action(search, top)
        while search.leaves[action, control.seat] < highest:
            action = next_action(search, top)
    control.nodes += frame.branches - 1
    actions[0], frame.branches, frame.tried = action, 1, 1
    for seat in range(rules.players):
        search.frames[top + 1].values[seat] = search.leaves[action, seat]
    return True


@kernel
def note_root_reply(search: MinimaxSearch, child: Frame) -> None:
    """Keep what the report needs of the root action just searched. Call before `take_reply`."""
    control, frame = search.control[0], search.frames[0]
    action = search.actions[0, frame.tried - 1]
    root = search.roots[action]
    root.value = child.values[control.seat]
    root.is_exact = root.value > frame.alpha
    root.nodes += control.nodes - control.nodes_before
    control.nodes_before = control.nodes
    extend_line(root.line, action, child.line)


@begin.register(MinimaxSearch)
def begin_search(search: MinimaxSearch, agent: AgentState, history: ActionHistory) -> int:
    """Sample the determinizations and list the root's actions. `control` has the settings."""
    if not must_search(search, agent, history):
        return int(search.legal[0])
    rules, control, rng = search.rules, search.control[0], local_copy(agent.rng)
    # A turn keeps its determinizations, so that its later actions can use the table.
    rng.counter = derive_word(agent.rng.counter, NONE, agent.turns, NONE)
    control.stamp += agent.searched_turn != agent.turns
    agent.searched_turn, control.multi_pv = agent.turns, search.choice.is_analysis
    assign(control.rng, rng)
    for determinization in range(control.determinizations):
        assign(search.determinizations[determinization], search.seen)
        resample(rules, search.determinizations[determinization], rng)
    assign(search.states[0], search.determinizations[0])
    root, actions = search.frames[0], search.actions[0]
    root.kind, root.branches = CHOICE, legal_actions(rules, search.states[0], actions)
    for place in range(root.branches):  # shuffled, so that ties fall at random
        other = random_below(rng, place + 1)
        actions[place], actions[other] = actions[other], actions[place]
    for action in range(rules.num_actions):
        root_action = search.roots[action]
        root_action.nodes, root_action.value, root_action.is_exact = 0, 0.0, False
        for seat in range(rules.players):
            search.history[seat, action] = 0
    for frame in search.frames:
        frame.killer = NO_ACTION
    control.seat, control.determinization = search.seen.player, 0
    control.nodes = control.nodes_before = control.completed = 0
    # Start as deep as an earlier action of this turn saw: there may be no time to get there again.
    root.key = hash_word(key(rules, search.states[0]), unsigned(0))
    probe(search, root, 0)
    control.best_action = actions[0]
    for place in range(root.branches):
        if actions[place] == root.table_action:
            control.best_action = root.table_action
            if control.determinizations == 1:  # or the table speaks for only one of them
                control.completed = root.table_depth - 1
    deepen(search)
    return UNDECIDED


@kernel
def deepen(search: MinimaxSearch) -> None:
    control, root = search.control[0], search.frames[0]
    control.depth = control.completed + 1
    control.horizon = search.states[0].turn + control.depth
    control.estimates, control.is_returning = 0, False
    control.top = root.tried = 0
    root.table_action = control.best_action
    root.alpha, root.beta = BELOW_ALL, ABOVE_ALL


@kernel
def keep_iteration(search: MinimaxSearch) -> None:
    """Values from different depths cannot be compared, so an analysis shows one whole iteration."""
    search.control[0].completed_best = search.control[0].best_action
    for action in range(len(search.roots)):
        assign(search.completed_roots[action], search.roots[action])


@kernel
def is_last_iteration(search: MinimaxSearch) -> bool:
    control = search.control[0]
    value = search.frames[0].values[control.seat]
    is_decided = not DECISIVE < value < 1 - DECISIVE and not control.multi_pv
    return bool(control.depth == control.max_depth or control.estimates == 0 or is_decided)


@kernel
def score_result(rules: BaseRules, search: MinimaxSearch, top: int) -> None:
    """The values where the game is over, or the root's seat is out."""
    state, frame = search.states[top], search.frames[top]
    delay = DELAY * (state.turn - search.states[0].turn)
    for seat in range(rules.players):
        share = share_of(state, seat)
        frame.values[seat] = share + delay * ((share == 0) - (share == 1))


@kernel
def open_frame(rules: BaseRules, search: MinimaxSearch, top: int) -> bool:
    """Get a new position ready to be searched. Returns True if it needs the evaluation instead."""
    control, state, frame = search.control[0], search.states[top], search.frames[top]
    draw_idle_items(rules, state, search)
    control.nodes += 1
    control.is_returning = True
    if is_over(state) or not is_in(state, control.seat):
        score_result(rules, search, top)
    elif state.turn >= control.horizon or top == MAX_PLY - 1:
        control.estimates += 1
        return True
    elif state.draws_due:
        open_draw(rules, search, top)
        control.is_returning = False
    else:
        frame.key = hash_word(key(rules, state), unsigned(control.determinization))
        if not probe(search, frame, control.horizon - state.turn):
            frame.kind, frame.tried, frame.estimates_before = CHOICE, 0, control.estimates
            frame.branches = legal_actions(rules, state, search.actions[top])
            control.is_returning = False
    return False


@kernel
def go_down(rules: BaseRules, search: MinimaxSearch) -> bool:
    """Push the top frame's next branch. Returns True if that needs the evaluation."""
    control = search.control[0]
    top = control.top
    control.top += 1
    frame, child, state = search.frames[top], search.frames[top + 1], search.states[top + 1]
    assign(state, search.states[top])
    child.line.length = 0
    if frame.kind == CHOICE:
        action = next_action(search, top)
        child.alpha, child.beta = frame.alpha, frame.beta
    else:
        outcome = next_outcome(search, top, child)
        action = search.actions[0, search.frames[0].tried - 1]
    child.first_alpha, child.first_beta = child.alpha, child.beta
    if top == 0 and control.determinizations > 1:  # the next frame plays the action in each
        open_determinizations(search, 1)
        return False
    if frame.kind == DRAW:
        draw(rules, state, outcome)
    else:
        if frame.kind != CHOICE:
            control.determinization = outcome
            assign(state, search.determinizations[outcome])
        apply(rules, state, action)
    return open_frame(rules, search, top + 1)


@kernel
def go_up(search: MinimaxSearch) -> None:
    """Pop a frame that has its values, and hand them to its parent."""
    control = search.control[0]
    control.top -= 1
    top = control.top
    frame, child, state = search.frames[top], search.frames[top + 1], search.states[top]
    if frame.kind != CHOICE:
        control.is_returning = take_outcome(search, top, child)
    elif top == 0:
        note_root_reply(search, child)
        control.is_returning = take_reply(search, top, child)
        control.best_action = frame.best_action
    else:
        control.is_returning = take_reply(search, top, child)
        if control.is_returning:
            depth = control.horizon - state.turn
            search.history[state.player, frame.best_action] += depth * depth
            store(search, frame, depth)


@kernel
def advance(rules: BaseRules, search: MinimaxSearch, last_node: int) -> int:
    """Search until a position needs the evaluation, or node `last_node` is reached."""
    control = search.control[0]
    while True:
        if not control.is_returning:
            if control.nodes >= last_node:
                return PAUSED
            if go_down(rules, search):
                return NEEDS_VALUES
        elif control.top:
            go_up(search)
        else:
            control.completed = control.depth
            if control.multi_pv:
                keep_iteration(search)
            if is_last_iteration(search):
                return FINISHED
            deepen(search)


@kernel
def take_values(rules: BaseRules, search: MinimaxSearch, are_shares: bool) -> None:
    """Give the top frame `search.values`. A user's may be on any scale, so they are squeezed."""
    frame = search.frames[search.control[0].top]
    for seat in range(rules.players):
        value = search.values[seat]
        if not are_shares:
            value = min(max(value, -1e15), 1e15) if value == value else 0.0
            value = 0.5 + (0.5 - 2 * DECISIVE) * value / (1 + abs(value))
        frame.values[seat] = value


@functools.lru_cache(maxsize=32)
def search_with(evaluate: Callable[..., Any], are_shares: bool) -> Entry[[MinimaxSearch, int], int]:
    """A search of so many more nodes, with a compiled evaluation. It says if it has finished."""

    def run_minimax(search: MinimaxSearch, nodes: int) -> int:
        rules, control = search.rules, search.control[0]
        last_node = control.nodes + nodes
        while True:
            status = advance(rules, search, last_node)
            if status != NEEDS_VALUES:
                return int(status == FINISHED)
            if not take_best_leaf(rules, search, last_node):
                evaluate(rules, search.states[control.top], search.values)
                take_values(rules, search, are_shares)

    return entry(run_minimax)


@run.register(MinimaxSearch)
def run_search(search: MinimaxSearch, nodes: int) -> bool:
    return bool(call_at(search.function, (search, nodes)))


@finish.register(MinimaxSearch)
def finish_search(search: MinimaxSearch) -> int:
    return int(search.control[0].best_action)


@entry
def search_to_leaf(search: MinimaxSearch, has_values: bool, last_node: int, leaf: Array) -> int:
    """`advance` for an evaluation in Python, which gets the position in `leaf`."""
    if has_values:
        take_values(search.rules, search, False)
    status = advance(search.rules, search, last_node)
    assign(leaf[0], search.states[search.control[0].top])
    return status


# Chance nodes of expectiminimax (Michie, 1966): the mean over a draw, or over determinizations,
# which are random ways of dealing the hidden hands (Ginsberg, 2001). Pruning is as in *-minimax
# (Ballard, 1983): every outcome is first searched with the frame's own window, which gives a bound.
# Only while the mean could still fall inside the window are they searched again, exactly.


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
