"""Game records: one finished game as a line of JSON, which replays without a generator."""

import functools
import math
from collections import deque
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Self

import msgspec

from cornered.engine.registry import game_from_spec
from cornered.engine.util.checks import check_int, sequence
from cornered.engine.util.errors import CorneredError, RecordError, short_repr
from cornered.engine.util.files import PathLike, read_lines

if TYPE_CHECKING:
    from cornered.engine.state import State

FORMAT = 1
FORMAT_WITH_START = 2  # which an older release must refuse, or it would replay another game
FORMAT_WITH_FORFEITS = 3  # of three or four seats, of which the others played on
MAX_LINE_LENGTH = 32_000_000
ON_TIME = "time"  # the kind of forfeit in which a bank runs out
RESIGNED = "resigned"  # the reason of a forfeit by choice

_load_game = functools.lru_cache(maxsize=32)(game_from_spec)


class Forfeit(msgspec.Struct, frozen=True, omit_defaults=True):
    """Why a seat resigned, or was put out for a fault."""

    seat: int
    reason: str
    traceback: str = ""  # where the agent raised, hung or crashed, or a program's last lines
    kind: str = ""
    # The number of actions before it. Without one it came last, and ended the game for all.
    after: int | None = None


_Share = Annotated[float, msgspec.Meta(ge=1e-9, le=1)]


class SearchRecord(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the search behind one action found."""

    policy: Annotated[dict[str, _Share], msgspec.Meta(min_length=1)]  # by the actions' names
    value: Annotated[float, msgspec.Meta(ge=-1, le=1)] | None = None  # for the seat to act


class GameRecord(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A line of `games.jsonl`. Keys that it does not know are ignored."""

    format: int
    id: str
    game: str  # the spec
    agents: list[str]  # labels, by seat
    actions: list[str]
    draws: list[str]
    returns: list[float]
    deal: int | None = None  # in a tournament, the games of one deal share draws and opening
    start_position: dict[str, Any] | None = None  # if it did not begin at the game's start
    opening: int = 0  # how many of the first actions were random, not the agents' own
    forfeit: Forfeit | None = None  # the first
    later_forfeits: tuple[Forfeit, ...] = ()
    search: list[SearchRecord | None] | None = None  # for each action, if it was asked for

    @property
    def forfeits(self) -> list[Forfeit]:
        """All of them, in order."""
        return [*([self.forfeit] if self.forfeit else []), *self.later_forfeits]

    @classmethod
    def from_state(cls, state: "State", *, agents: Sequence[str], id: str = "") -> Self:
        """The record of a finished game that began at `game.new_state`."""
        labels = sequence("agents", agents)
        if not all(isinstance(text, str) for text in (id, *labels)):
            raise RecordError(
                f"the id and the agents' labels must be text: {short_repr([id, *labels])}"
            )
        forfeits = [Forfeit(seat, RESIGNED) for seat, _ in state.resignations]
        record = cls(**msgspec.structs.asdict(unchecked_record(state, id, labels, forfeits)))
        record.verify()
        return record

    @classmethod
    def from_json(cls, line: str | bytes) -> Self:
        try:
            try:
                record = msgspec.json.decode(line, type=cls)
                if FORMAT <= (version := record.format) <= FORMAT_WITH_FORFEITS:
                    return record
            except msgspec.ValidationError:  # another format may have other types
                version = msgspec.json.decode(line, type=_Versioned).format
                if FORMAT <= version <= FORMAT_WITH_FORFEITS:
                    raise
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            raise RecordError(f"not a game record: {error}") from None
        raise RecordError(
            f"it has format {version}, and this version of Cornered reads {FORMAT} to "
            f"{FORMAT_WITH_FORFEITS}"
        )

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()

    def states(self) -> Iterator["State"]:
        """The state before each action, and the last."""
        steps = steps_of(self)
        return (state._lazy_clone() for state, step in steps if not isinstance(step, str | Forfeit))

    def replay(self) -> "State":
        """The state in which the record ends."""
        ((state, _),) = deque(steps_of(self), maxlen=1)
        return state

    def verify(self) -> None:
        """Raise `RecordError` unless every action and draw is legal and the returns follow."""
        state = self.replay()
        players = state.game.num_players
        if len(self.agents) != players:
            raise self._error(f"it names {len(self.agents)} agents for {players} seats")
        if not 0 <= self.opening <= len(self.actions):
            raise self._error(f"opening must be from 0 to {len(self.actions)}, its actions' number")
        if state.is_over:
            expected = state.returns()
        elif self.forfeit is not None and self.forfeit.after is None:
            expected = forfeit_returns(state, self.forfeit.seat)
        else:
            raise self._error("its actions stop before the game is over")
        is_close = functools.partial(math.isclose, abs_tol=1e-6)
        if len(self.returns) != players or not all(map(is_close, self.returns, expected)):
            raise self._error(
                f"its returns are {short_repr(self.returns)}, but play gives {expected}"
            )
        if self.search is not None:
            self._verify_search(self.search)

    def _verify_search(self, searches: list[SearchRecord | None]) -> None:
        if len(searches) != len(self.actions):
            raise self._error(f"it has {len(searches)} searches for {len(self.actions)} actions")
        states = (state for state, step in steps_of(self) if isinstance(step, int))
        for number, (state, search) in enumerate(zip(states, searches, strict=True), start=1):
            legal = set(state.legal_actions() if search else ())
            try:
                for name in search.policy if search else ():
                    if state.game.parse_action(name) not in legal:
                        raise CorneredError(f"{short_repr(name)} is not legal")
            except CorneredError as error:
                raise self._error(f"the search for action {number}: {error}") from None

    def _error(self, problem: str) -> RecordError:
        return RecordError(f"record {short_repr(self.id)}: {problem}")


class _Versioned(msgspec.Struct):
    format: int


def format_for(start: object) -> int:
    return FORMAT if start is None else FORMAT_WITH_START


def unchecked_record(
    state: "State", id: str, agents: list[str], forfeits: Sequence[Forfeit] = (), **origin: Any
) -> GameRecord:
    """The record of a game that was refereed here. `origin` has its deal and its opening.

    `forfeits` has one for each `state.resign()`, in order.
    """
    names, version = state.game._action_names, format_for(origin.get("start_position"))
    returns = state.returns()
    if forfeits and not state.is_over:  # as in a saved game whose forfeit ended it for all
        returns = forfeit_returns(state, forfeits[0].seat)
    elif forfeits:
        has_played_on = state.game.num_players > 2
        version = FORMAT_WITH_FORFEITS if has_played_on else version
        forfeits = [
            msgspec.structs.replace(forfeit, after=after if has_played_on else None)
            for forfeit, (_, after) in zip(forfeits, state.resignations, strict=True)
        ]
    return GameRecord(
        format=version,
        id=id,
        game=state.game.spec,
        agents=agents,
        actions=[names[action] for _, action in state._history],
        draws=state.draws,
        returns=returns,
        forfeit=forfeits[0] if forfeits else None,
        later_forfeits=tuple(forfeits[1:]),
        **origin,
    )


def in_order(actions: Sequence[str], forfeits: Sequence[Forfeit]) -> Iterator[str | Forfeit]:
    """The actions, with each forfeit in its place among them."""
    done, last = 0, len(actions)
    for forfeit in forfeits:
        after = last if forfeit.after is None and len(forfeits) == 1 else forfeit.after
        after = check_int(f"`after`, in the forfeit of seat {forfeit.seat},", after, done, last)
        yield from actions[done:after]
        yield forfeit
        done = after
    yield from actions[done:]


def is_resignation(state: "State", forfeit: Forfeit) -> bool:
    """Whether a stored forfeit is `state.resign()`. If not, the game stops at this state.

    In formats 1 and 2, any seat that was in could forfeit, and the others shared the win.
    """
    seat, players = forfeit.seat, state.game.num_players
    if seat == state.player and (forfeit.after is not None or players == 2):
        return True
    is_in = not state.is_over and seat in range(players) and state.ranks()[seat] == 1
    if forfeit.after is not None or not is_in:
        raise CorneredError(f"seat {seat} cannot forfeit there")
    return False


def steps_of(record: GameRecord) -> Iterator[tuple["State", int | str | Forfeit | None]]:
    """One state as it moves on, with what comes next: an action, item or forfeit, or at last None.

    A forfeit that ended the game for all is no step, and the last state is then not over.
    """
    place = "game"
    try:
        game = _load_game(record.game)
        place, start = "start_position", record.start_position
        state = game.new_state(0, draw=False) if start is None else game.from_position(start, 0)
        draws = iter(record.draws)
        place = "deal"
        yield from _draws_due(state, draws)
        place, steps = "forfeit", list(in_order(record.actions, record.forfeits))
        for step in steps:
            if isinstance(step, str):
                place = f"action {len(state._history) + 1}"
                action = game.parse_action(step)
                yield state, action
                state.apply(action, draw=False)
            else:
                place = f"forfeit after action {len(state._history)}"
                if is_resignation(state, step):
                    yield state, step
                    state.resign(draw=False)
            yield from _draws_due(state, draws)
    except CorneredError as error:
        raise record._error(f"{place}: {error}") from None
    yield state, None
    if next(draws, None) is not None:
        raise record._error("it lists more draws than the game has")


def _draws_due(state: "State", draws: Iterator[str]) -> Iterator[tuple["State", str]]:
    while state.is_chance:
        item = next(draws, None)
        if item is None:
            raise CorneredError("a draw is due, but the record lists no more")
        yield state, item
        state.draw(item)


def forfeit_returns(state: "State", seat: int) -> list[float]:
    """The returns if the game stops here, and the other seats still in share the win."""
    wins = [rank == 1 and other != seat for other, rank in enumerate(state.ranks())]
    return [(len(wins) * win / sum(wins) - 1) / (len(wins) - 1) for win in wins]


class TornRecordError(RecordError):
    """A bad record on a last line that has no line end, as a crash can leave one."""


def read_records(path: PathLike) -> Iterator[GameRecord]:
    """The records of a `games.jsonl` file, one at a time. Nothing is replayed until you ask."""
    return (record for _, record in numbered_records(path))


def numbered_records(
    path: PathLike, only_line: int | None = None, errors: str = "strict"
) -> Iterator[tuple[int, GameRecord]]:
    """The same with their lines' numbers. `errors` is what to do with bytes that are not text."""
    for number, text, is_ended in read_lines(path, MAX_LINE_LENGTH, errors):
        if only_line is not None and number > only_line:
            return
        if only_line in (None, number):
            try:
                yield number, GameRecord.from_json(text)
            except RecordError as error:
                kind = RecordError if is_ended else TornRecordError
                raise kind(f"{path}, line {number}: {error}") from None
