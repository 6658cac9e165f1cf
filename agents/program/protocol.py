"""The lines of the protocol, as we send them. docs/guides/programs.md defines it."""

from collections.abc import Iterator, Sequence

import msgspec

from cornered.engine.events import RESIGNS
from cornered.engine.internal import action_names, turn_time_left, what_happened
from cornered.engine.view import View

VERSION = 1
GREETING, QUIT = f"cornered {VERSION}\n", "quit\n"
RULES_VARIABLE = "CORNERED_RULES"  # of the environment, so that a program can load before `ready`


def news(earlier: View | None, view: View, seed: int) -> Iterator[str]:
    """All that the seat has seen since an earlier view of its game, or else from the start."""
    if earlier is None:
        yield f"newgame seat {view.seat} seed {seed} rules {view.game.spec}\n"
    names = action_names(view.game)
    for event in what_happened(earlier, view):
        if isinstance(event, str):
            yield f"drew {event}\n"
        elif event[1] == RESIGNS:
            yield f"resigned {event[0]}\n"
        else:
            yield f"played {event[0]} {names[event[1]]}\n"


def question(view: View, legal: Sequence[int]) -> str:
    position = msgspec.json.encode(view.position()).decode()
    names = ",".join(map(action_names(view.game).__getitem__, legal))
    return f"position {position}\nlegal {names}\ngo{_times(view)}\n"


def result(returns: Sequence[float]) -> str:
    return f"result {' '.join(f'{value + 0:g}' for value in returns)}\n"


def _times(view: View) -> str:
    """Rounded down, so that none is overstated."""
    bank, limit, words = view.bank(), turn_time_left(view), ""
    if bank is not None:
        words = f" time {int(1000 * bank)}"
        if increment := int(round(1000 * view.increment(), 6)):
            words += f" increment {increment}"
    return words if limit is None else f"{words} limit {int(1000 * limit)}"
