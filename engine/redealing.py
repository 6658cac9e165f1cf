"""Deals a whole history afresh from what one seat has seen, for information-set search.

A *pack* is the deck from one shuffle to the next, and everybody knows what each pack held. A hidden
draw is a *blank* of its pack until it is played or shown. All that is open is which of its blanks a
seat spent each time, and what the blanks still in hand are.
"""

import random
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from cornered.engine.events import FROM_POSITION, UNSEEN, Event
from cornered.engine.game import Game
from cornered.engine.state import State
from cornered.engine.util.checks import check_int
from cornered.engine.view import View


class _Spending(NamedTuple):
    """An item that a hidden hand gave up."""

    seat: int
    item: int
    blanks: list[int]  # the times of all that were drawn since the spending before


def first_state(game: Game) -> State:
    """Without chance every draw is forced, and OpenSpiel gets no node for it."""
    return game.new_state(0, draw=not game.has_chance)


def apply_number(state: State, number: int) -> None:
    """Play an action, or at a chance node draw an item."""
    game = state.game
    if state.is_chance:
        state.draw(game.items[check_int("a chance outcome", number, 0, len(game.items) - 1)])
    else:
        state.apply(number, draw=not game.has_chance)


def redealt(game: Game, seen: list[Event], seat: int, rng: random.Random) -> list[int]:
    """The actions and draws of a game of which the seat would have seen just the same."""
    return _redeal(game, seen, seat, rng)[0]


def views_so_far(view: View) -> list[View]:
    """The seat's view at each of its earlier decisions, as far as they are known, and this one."""
    if view._notices[:1] == [FROM_POSITION]:
        return [view]
    return [*_redeal(view.game, view._events(), view.seat, random.Random(0))[1], view]


def _redeal(
    game: Game, seen: list[Event], seat: int, rng: random.Random
) -> tuple[list[int], list[View]]:
    while True:
        draws, state = _Dealer(game, seen, seat, rng).deal(), first_state(game)
        numbers, views = [], []
        for time, event in enumerate(seen):
            if event.kind == "acts" and event.seat == seat:
                views.append(state.view(seat))
            # In TrapMove a new hand may leave the seat to act without a move, which all would see.
            if event.kind != "shows" and state.player != event.seat:
                break
            if event.kind == "resigns":
                state.resign(draw=not game.has_chance)
            elif event.kind != "shows":
                numbers.append(draws.get(time, event.number))
                apply_number(state, numbers[-1])
        if state._events([seat]) == seen:
            return numbers, views


class _Dealer:
    def __init__(self, game: Game, seen: list[Event], seat: int, rng: random.Random) -> None:
        self._seen, self._rng = seen, rng
        self._packs: list[Counter[int]] = []  # the items of each that are not accounted for
        self._blanks: dict[int, int] = {}  # the pack of each, by its time
        self._spendings: list[_Spending] = []
        discards, left = Counter(dict(enumerate(game._start["deck"][0].tolist()))), 0
        new: list[int] = []
        for time, event in enumerate(seen):
            discards.update(event.spent)
            if event.kind == "draws":
                if not left:
                    self._packs.append(discards)
                    discards, left = Counter(), discards.total()
                left -= 1
                if event.number == UNSEEN:
                    self._blanks[time] = len(self._packs) - 1
                    new.append(time)
                else:
                    self._packs[-1][event.number] -= 1
            elif event.seat != seat:
                for item in event.spent:
                    self._spendings.append(_Spending(event.seat, item, new))
                    new = []

    def deal(self) -> dict[int, int]:
        """The item of each hidden draw, by its time."""
        draws = self._explain_spendings()
        unspent = [list(pack.elements()) for pack in self._packs]
        for time, pack in self._blanks.items():
            if time not in draws:
                draws[time] = unspent[pack].pop(self._rng.randrange(len(unspent[pack])))
        return draws

    def _explain_spendings(self) -> dict[int, int]:
        """Find a blank for each spending. A reshuffle can prove an early choice wrong."""
        draws: dict[int, int] = {}
        dead_ends: set[object] = set()
        stack: list[Iterator[list[int]]] = []
        held: list[int] | None = []
        while len(stack) < len(self._spendings):
            stack.append(self._choices(len(stack), held or [], draws, dead_ends))
            while (held := next(stack[-1], None)) is None:
                stack.pop()
        return draws

    def _choices(
        self, index: int, held: list[int], draws: dict[int, int], dead_ends: set[object]
    ) -> Iterator[list[int]]:
        """Make each possible choice in turn, and take it back when resumed. It yields the blanks
        that are still held."""
        seat, item, new = self._spendings[index]
        held = held + new
        owners = sorted((self._seen[time].seat, self._blanks[time]) for time in held)
        packs = [tuple(self._packs[pack].values()) for pack in sorted({p for _, p in owners})]
        situation = (index, *owners, *packs)
        if situation in dead_ends:
            return
        blanks = [time for time in held if self._seen[time].seat == seat]
        for time in self._rng.sample(blanks, len(blanks)):
            pack = self._packs[self._blanks[time]]
            if pack[item]:
                pack[item] -= 1
                draws[time] = item
                yield [each for each in held if each != time]
                pack[item] += 1
                del draws[time]
        dead_ends.add(situation)
