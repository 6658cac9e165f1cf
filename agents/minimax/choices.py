"""Frames in which a seat chooses: ordering its actions, and alpha-beta's bookkeeping."""

from cornered.agents.minimax.stack import BELOW_ALL, CHOICE, MAX_LINE, Frame, Line, MinimaxSearch
from cornered.engine.jit.bits import select
from cornered.engine.jit.compiler import kernel
from cornered.engine.kernels.interface import score_last_actions
from cornered.engine.kernels.play import softmax
from cornered.engine.kernels.seats import MAX_SEATS, BaseRules

_FIRST = 1 << 60
_FINE = 1 << 40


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
