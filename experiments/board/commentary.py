"""A game in words: its turns, who went out and why, what is due next, and the result."""

from collections.abc import Sequence
from typing import NamedTuple

from cornered.engine.game import Game
from cornered.engine.games.rules_text import in_words
from cornered.engine.internal import look_of
from cornered.engine.positions import OUT, Position
from cornered.engine.records import RESIGNED, Forfeit, forfeit_returns
from cornered.engine.render.scene import Notes
from cornered.engine.render.text import steps_left
from cornered.engine.state import State
from cornered.engine.util.printing import counted

_RANDOM = "A random opening turn, which no agent chose"


def action_in_words(game: Game, action: int) -> str:
    name = game.action_name(action)
    verb, _, place = name.partition(" ")
    if look_of(game) is None:
        return f"play {name}"
    if verb in ("wall", "remove"):
        side = f"{'north' if place.endswith('n') else 'east'} of {place[:-1]}"
        return f"place a wall {side}" if verb == "wall" else f"remove the wall {side}"
    return {
        "card": f"play the card {place}",
        "keep": "keep all the walls",
        "move": f"end your move on {place}",
        "start": f"start on {place}",
    }.get(verb, f"lay {verb} and move to {place}")


class Turn(NamedTuple):
    """A turn so far, linked to the one before, so that every moment can keep its own past."""

    number: int  # from 1
    seat: int
    actions: tuple[str, ...]
    start: Position
    previous: "Turn | None"
    is_random: bool  # part of a tournament's random opening


class Exit(NamedTuple):
    seat: int
    turn: int
    culprit: int  # the seat that acted last
    square: str | None
    hand: Sequence[str]  # which it showed
    forfeit: Forfeit | None


class Moment(NamedTuple):
    """A position, hidden cards and all, and what led to it."""

    game: Game
    names: Sequence[str]
    position: Position
    turn: Turn | None = None  # that of the last action
    exits: tuple[Exit, ...] = ()
    stopped_by: Forfeit | None = None  # in a stored game whose forfeit ended it for all
    opening: int = 0  # how many of the next actions are random

    def after(self, step: int | Forfeit, state: State) -> "Moment":
        """The state is the one that the action or forfeit, and its draws, have led to."""
        seat, number, turn = self.position["player"], self.position["turn"] + 1, self.turn
        position, squares = state.position(), list(self.position["pawns"])
        forfeits = {seat: step} if isinstance(step, Forfeit) else {}
        if isinstance(step, int):
            name = self.game.action_name(step)
            if turn is not None and (turn.number, turn.seat) == (number, seat):
                turn = turn._replace(actions=(*turn.actions, name))
            else:
                turn = Turn(number, seat, (name,), self.position, turn, self.opening > 0)
            if name.startswith("move "):  # a ghost can walk into a closed square
                squares[seat] = name.removeprefix("move ")
        is_drawn = look_of(self.game) is not None
        exits = (
            Exit(
                other,
                number,
                seat,
                square if is_drawn else None,
                self._hand_of(other, state),
                forfeits.get(other),
            )
            for other, square in enumerate(squares)
            if square != OUT and position["pawns"][other] == OUT
        )
        # A seat that forfeits is out before any that then has no move.
        ordered = self.exits + tuple(sorted(exits, key=lambda each: each.forfeit is None))
        return self._replace(
            position=position, turn=turn, exits=ordered, opening=max(self.opening - 1, 0)
        )

    def _hand_of(self, seat: int, after: State) -> Sequence[str]:
        """As it goes out."""
        if look_of(self.game) is None or "hands" not in self.position:
            return ()
        is_dealt = any(self.position["hands"]) or self.position["discard"]
        return self.position["hands"][seat] if is_dealt else after.view(seat).draws

    @property
    def player(self) -> int | None:
        seat: int | None = None if self.stopped_by else self.position["player"]
        return seat

    @property
    def turn_number(self) -> int:
        """Of the turn that is being played, from 1. At the end, of the last one."""
        number: int = self.position["turn"] + (self.position["player"] is not None)
        return number

    def state(self) -> State:
        return self.game.from_position(self.position, 0)

    def latest_turns(self, count: int) -> list[Turn]:
        """The newest first."""
        turns: list[Turn] = []
        turn = self.turn
        while turn is not None and len(turns) < count:
            turns.append(turn)
            turn = turn.previous
        return turns

    def notes(self) -> Notes:
        """For a picture that marks the last whole turn, and this one so far."""
        turn = self.turn
        if turn is not None and turn.number > self.position["turn"] and self.player is not None:
            turn = turn.previous or turn
        fallen = {each.seat: each.square for each in self.exits if each.square}
        ending = self.result() if self.stopped_by else None
        detail = self.ending() if self.player is None else _RANDOM if self.opening else None
        return Notes(turn and turn.start, fallen, self.names, ending, detail)

    def who(self, seat: int) -> str:
        return f"{self.names[seat]} (seat {seat})"

    @property
    def forfeits(self) -> dict[int, Forfeit]:
        """By seat."""
        found = (*(each.forfeit for each in self.exits), self.stopped_by)
        return {each.seat: each for each in found if each}

    def why_out(self, seat: int) -> str | None:
        if forfeit := self.forfeits.get(seat):
            return "Resigned" if forfeit.reason == RESIGNED else f"Forfeited: {forfeit.reason}"
        look = look_of(self.game)
        for _, turn, culprit, *_ in (each for each in self.exits if each.seat == seat):
            blamed = "its own action" if culprit == seat else self.who(culprit)
            why = "" if look is None else f": {look.way_out.format(culprit=blamed)}"
            return f"Out after turn {turn}{why}"
        return None

    def shown_hand(self, seat: int) -> Sequence[str]:
        return next((each.hand for each in self.exits if each.seat == seat), ())

    def returns(self) -> list[float]:
        state, forfeit = self.state(), self.stopped_by
        return forfeit_returns(state, forfeit.seat) if forfeit else state.returns()

    def winners(self) -> list[int]:
        returns = self.returns() if self.player is None else []
        return [seat for seat, value in enumerate(returns) if value == max(returns)]

    def result(self) -> str:
        names = [self.who(seat) for seat in self.winners()]
        if len(names) > 1:
            return f"Draw: {', '.join(names)}"
        if any(pawn != OUT for pawn in self.position["pawns"]):
            return f"{names[0]} wins"
        fate = self.game.options["double_trap"].removeprefix("mover_")
        return f"{names[0]} wins: one wall trapped the last two pawns, and whoever places it {fate}"

    def ending(self) -> str:
        """Why the game is over."""
        look, still_in = look_of(self.game), sum(pawn != OUT for pawn in self.position["pawns"])
        last = self.exits[-1] if self.exits else None
        if forfeit := self.stopped_by or (last.forfeit if last and still_in == 1 else None):
            verb = "resigned" if forfeit.reason == RESIGNED else "forfeited"
            shared = ", so the others share the win" * (len(self.winners()) > 1)
            return f"Game over: {self.who(forfeit.seat)} {verb}{shared}"
        if look is None:
            return "Game over"
        if still_in > 1:
            return f"Game over: the limit of {counted(self.position['turn'], 'turn')} is reached"
        if still_in == 0:
            is_draw = len(self.winners()) > 1
            return "Game over: " + (
                "one wall trapped the last two pawns" if is_draw else "a double trap"
            )
        if last is None:
            return "Game over"
        blamed = "its own action" if last.culprit == last.seat else f"seat {last.culprit}"
        return f"Game over: seat {last.seat} is out, {look.way_out.format(culprit=blamed)}"

    def headline(self) -> str:
        if self.player is None:
            return self.result()
        return f"Seat {self.player} to play" if self.opening else f"{self.who(self.player)} to play"

    def task(self) -> str:
        """What the turn needs next. It is public knowledge."""
        if self.player is None:
            return self.ending()
        if self.opening:
            return _RANDOM
        look, position = look_of(self.game), self.position
        if look is None:
            return "Choose an action"
        if position["pawns"][position["player"]] is None:
            return "Choose a starting square"
        if steps := steps_left(position):
            return ("A bonus for trapping: " if position["bonus"] else "") + in_words(steps)
        return "Choose a card" if look.noun == "card" else f"Choose a {look.noun}, then a square"
