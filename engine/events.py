"""All that has happened in a game, in order, as some seats have seen it: an information state."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from cornered.engine.kernels.seats import NOBODY
from cornered.engine.util.errors import CorneredError

if TYPE_CHECKING:
    from cornered.engine.game import Game

UNSEEN, RESIGNS = -1, -2

# What every seat sees happen between actions: the number of actions before it, a seat, and
# - for a draw, the item, or None if hands are hidden;
# - for a seat that resigns or forfeits, RESIGNS;
# - for a seat that goes out in any way and shows its hand, all that it ever drew, sorted.
Shown = str | int | tuple[str, ...] | None
Notice = tuple[int, int, Shown]
FROM_POSITION: Notice = 0, NOBODY, ()  # the first notice of a state that has no earlier history


class Event(NamedTuple):
    seat: int
    kind: Literal["acts", "draws", "resigns", "shows"]  # a seat shows its hand as it goes out
    number: int  # of the action or the drawn item, as in OpenSpiel's history; else UNSEEN
    spent: tuple[int, ...] = ()  # the items that leave the hand, for all to see


def is_draw(shown: Shown) -> bool:
    return shown is None or type(shown) is str


def resignations_in(notices: Iterable[Notice]) -> list[tuple[int, int]]:
    return [(seat, time) for time, seat, shown in notices if shown == RESIGNS]


def events_of(
    game: "Game",
    history: Sequence[tuple[int, int]],
    notices: Sequence[Notice],
    draws: Mapping[int, Iterable[str]],
) -> list[Event]:
    """`draws` has those of the seats whose hands are in sight. Without chance none is an event."""
    if notices and notices[0] == FROM_POSITION:
        raise CorneredError(
            "an information state needs the game from its start, and this one began from a position"
        )
    numbers = {name: number for number, name in enumerate(game.items)}
    known = {seat: iter(names) for seat, names in draws.items()}
    actions = [Event(seat, "acts", action, game._spent_by(action)) for seat, action in history]
    events: list[Event] = []
    done = 0
    for time, seat, shown in notices:
        events += actions[done:time]
        done = time
        if isinstance(shown, int):
            events.append(Event(seat, "resigns", UNSEEN))
        elif not game.has_chance:
            continue
        elif isinstance(shown, tuple):
            hand = Counter(numbers[name] for name in shown)
            hand.subtract(item for each in actions if each.seat == seat for item in each.spent)
            events.append(Event(seat, "shows", UNSEEN, tuple(sorted(hand.elements()))))
        else:
            name = next(known[seat]) if seat in known else shown
            events.append(Event(seat, "draws", UNSEEN if name is None else numbers[name]))
    return events + actions[done:]


def event_lines(game: "Game", events: Iterable[Event]) -> Iterator[str]:
    for seat, kind, number, spent in events:
        if kind == "acts":
            yield f"{seat} {game._action_names[number]}"
        elif kind == "resigns":
            yield f"{seat} resigns"
        elif kind == "shows":
            yield f"{seat} shows {[game.items[item] for item in spent]}"
        else:
            yield f"{seat} draws" if number == UNSEEN else f"{seat} draws {game.items[number]}"


def seen_by(seat: int, lines: Iterable[str]) -> str:
    return "\n".join([f"seen by seat {seat}", *lines])
