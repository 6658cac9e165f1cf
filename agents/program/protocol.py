"""Both sides of the protocol: the lines that we send, and how `cornered serve` answers them.

docs/guides/programs.md defines it.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from cornered.engine.events import RESIGNS
from cornered.engine.game import Game
from cornered.engine.internal import action_names, turn_time_left, view_as_told, what_happened
from cornered.engine.players.agent import Adapter
from cornered.engine.registry import game_from_spec
from cornered.engine.util.checks import check_int
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.util.specs import parse_value
from cornered.engine.view import View

VERSION = 1
GREETING, QUIT = f"cornered {VERSION}\n", "quit\n"
RULES_VARIABLE = "CORNERED_RULES"  # of the environment, so that a program can load before `ready`
_TIMES = {"time": "bank", "increment": "increment", "limit": "time_limit"}
_MOST_MILLISECONDS = 10**15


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


def answers(agent: Any, lines: Iterable[str], first_game: Game | None) -> Iterator[str]:
    """Until `quit` or the last line. The agent prepares for `first_game` before `ready`."""
    server = _Server(agent, first_game)
    for line in lines:
        word, rest, *_ = *line.lstrip("\ufeff").split(maxsplit=1), "", ""
        if word.lower() == "quit":
            return
        if handle := getattr(server, f"on_{word.lower()}", None):
            try:
                answer = handle(rest.strip())
            except CorneredError as error:
                raise CorneredError(f"the line {short_repr(line.strip())}: {error}") from None
            if answer is not None:
                yield answer


class _Server:
    """It has a method for each line that it knows."""

    def __init__(self, agent: Any, first_game: Game | None) -> None:
        self._agent = Adapter(agent)
        self._prepared: Game | None = None
        self._game: Game | None = None
        if first_game is not None:
            self._prepare(first_game)

    def on_cornered(self, version: str) -> str:
        if version != str(VERSION):
            raise CorneredError(f"this version of Cornered speaks protocol {VERSION} only")
        return "ready"

    def on_newgame(self, text: str) -> None:
        words = text.split()
        if "rules" not in (keys := [word.lower() for word in words]):
            raise CorneredError("expected: newgame seat 0 seed 1234 rules brainy")
        given = _pairs(words[: keys.index("rules")])
        spec = text.split(maxsplit=keys.index("rules") + 1)[-1]
        game = self._game if self._game and self._game.spec == spec else game_from_spec(spec)
        self._seat = check_int("seat", given.get("seat"), 0, game.num_players - 1)
        self._game = game
        self._position: dict[str, Any] | None = None
        self._history: list[tuple[int, int]] = []
        self._draws: list[str] = []
        self._resignations: list[tuple[int, int]] = []
        self._prepare(game)
        self._agent.reset(check_int("seed", given.get("seed", 0), 0, 2**64 - 1))

    def on_played(self, text: str) -> None:
        game, (seat, name, *_) = self._current(), (*text.split(maxsplit=1), "", "")
        played = (
            check_int("seat", parse_value(seat), 0, game.num_players - 1),
            game.parse_action(name),
        )
        self._history.append(played)

    def on_resigned(self, text: str) -> None:
        seat = check_int("seat", parse_value(text), 0, self._current().num_players - 1)
        self._resignations.append((seat, len(self._history)))

    def on_drew(self, item: str) -> None:
        self._current()
        self._draws.append(item)

    def on_position(self, text: str) -> None:
        self._current()
        try:
            self._position = msgspec.json.decode(text, type=dict[str, Any])
        except (msgspec.DecodeError, RecursionError) as error:
            raise CorneredError(f"not a position in JSON: {error}") from None

    def on_go(self, text: str) -> str:
        game, given = self._current(), _pairs(text.split())
        if self._position is None:
            raise CorneredError("a position must come first")
        times = {
            name: check_int(word, given[word], 0, _MOST_MILLISECONDS) / 1000
            for word, name in _TIMES.items()
            if word in given
        }
        view = view_as_told(
            game,
            self._position,
            self._seat,
            self._history,
            self._draws,
            self._resignations,
            **times,
        )
        return f"action {game.action_name(self._agent.act(view))}"

    def _current(self) -> Game:
        if self._game is None:
            raise CorneredError("newgame must come first")
        return self._game

    def _prepare(self, game: Game) -> None:
        if game != self._prepared:
            self._agent.prepare(game)
        self._prepared = game


def _pairs(words: list[str]) -> dict[str, Any]:
    names, values = words[::2], words[1::2]
    return {name.lower(): parse_value(value) for name, value in zip(names, values, strict=False)}
