"""The transposition table: pairs of slots, one for the deepest result and one for the latest."""

from cornered.agents.minimax.stack import NO_ACTION, Frame, Search
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.rng import scale_below

EXACT, AT_LEAST, AT_MOST = range(3)


@kernel
def recall(search: Search, frame: Frame, depth: int) -> bool:
    """Note the best action of an earlier search, and say whether its value settles this one."""
    control = search.control[0]
    first = 2 * scale_below(frame.key, len(search.table) // 2)
    frame.remembered = NO_ACTION
    for slot in range(first, first + 2):
        entry = search.table[slot]
        if entry.key == frame.key and entry.stamp == control.stamp:
            frame.remembered = entry.action
            if entry.depth < depth or control.max_n:
                return False
            frame.values[control.seat] = entry.value
            if entry.bound == AT_LEAST:
                return bool(entry.value >= frame.beta)
            # An exact value inside the window is searched again, to get its line.
            return bool(
                entry.value <= frame.alpha or (entry.bound == EXACT and entry.value >= frame.beta)
            )
    return False


@kernel
def remember(search: Search, frame: Frame, depth: int) -> None:
    control = search.control[0]
    slot = 2 * scale_below(frame.key, len(search.table) // 2)
    deepest = search.table[slot]
    is_kept = deepest.stamp == control.stamp and deepest.depth > depth
    entry = search.table[slot + is_kept]
    entry.key, entry.stamp, entry.depth = frame.key, control.stamp, depth
    entry.action, entry.value = frame.best_action, frame.values[control.seat]
    if entry.value <= frame.first_alpha:
        entry.bound = AT_MOST
    else:
        entry.bound = AT_LEAST if entry.value >= frame.first_beta else EXACT
