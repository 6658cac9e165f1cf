"""The three games as OpenSpiel sees them: their parameters, observers, states and registration.

A draw is a chance node, and its outcomes number `game.items`.

OpenSpiel writes a game as `name(key=value,...)`, so text may hold no comma and no round bracket.
A list is therefore `a;b;[c;d]`, and names are percent-encoded.
"""

import functools
import random
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, NoReturn
from urllib.parse import quote, unquote

import numpy as np
import pyspiel

from cornered.engine.events import event_lines, seen_by
from cornered.engine.game import Game
from cornered.engine.games.bright.rules import MAX_INSTRUCTIONS
from cornered.engine.kernels.seats import MAX_SEATS
from cornered.engine.redealing import apply_number, first_state, redealt
from cornered.engine.registry import load_game
from cornered.engine.render.text import render
from cornered.engine.state import State
from cornered.engine.util.checks import check_int
from cornered.engine.util.errors import CorneredError, join, short_repr
from cornered.engine.util.seeds import derive_seed
from cornered.engine.util.specs import format_spec, parse_spec, without_implied

DEFAULT = "default"  # stands for a list that is as in the default game

# OpenSpiel loads the game again for every state that it deserialises.
_loaded = functools.lru_cache(maxsize=64, typed=True)(load_game)
_TO_PARAMETER = str.maketrans("(,)", "[;]")

_PRIVATE = pyspiel.PrivateInfoType

_CHANCE, _TERMINAL = int(pyspiel.PlayerId.CHANCE), int(pyspiel.PlayerId.TERMINAL)

_PREFIX = "cornered_"


def parameters_of(game: Game) -> dict[str, Any]:
    defaults = _loaded(game.name).options
    lists = {key: value for key, value in game.options.items() if isinstance(value, tuple)}
    return dict(game.options) | {
        key: DEFAULT if value == defaults[key] else _written(value) for key, value in lists.items()
    }


def game_of(name: str, parameters: Mapping[str, Any]) -> Game:
    defaults = _loaded(name).options
    options = dict(parameters)
    for key, value in parameters.items():
        if isinstance(defaults.get(key), tuple):
            options[key] = defaults[key] if value.strip().lower() == DEFAULT else _read(key, value)
    return _loaded(name, **options)


def _written(values: tuple[Any, ...]) -> str:
    spec = format_spec("", {"list": _each_name(lambda name: quote(name, safe=" "), values)})
    return spec.partition("=")[2][1:-1].translate(_TO_PARAMETER)


def _read(key: str, text: str) -> Any:
    try:
        values = parse_spec(f":{key}=({text.replace(';', ',')})")[1][key]
    except CorneredError:
        raise CorneredError(
            f"{key} must be a list like a;b;[c;d], not {short_repr(text)}"
        ) from None
    # Brackets round the whole list are allowed. A lone card is told from them by its name.
    is_bracketed = len(values) == 1 and isinstance(values[0], tuple) and not _is_card(values[0])
    return _each_name(unquote, values[0] if is_bracketed else values)


def _is_card(values: tuple[Any, ...]) -> bool:
    return [type(value) for value in values[:2]] == [str, int]


def _each_name(change: Any, value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(_each_name(change, part) for part in value)
    return change(value) if isinstance(value, str) else value


def no_information_state_tensor() -> CorneredError:
    """OpenSpiel itself would give an empty one, on which an algorithm trains without complaint."""
    return CorneredError(
        "these games have no information state tensor; use observation_tensor, which shows the "
        "present position only, or information_state_string"
    )


class Observer:
    """Every kind has a string. The usual observation also has a tensor: the view's observation."""

    def __init__(self, game: Game, kind: Any) -> None:
        self._game = game
        self._is_public, self._recalls = kind.public_info, kind.perfect_recall
        self._private = kind.private_info
        is_usual = self._is_public and self._private == _PRIVATE.SINGLE_PLAYER and not self._recalls
        self.tensor = np.zeros(game.observation_size, np.float32) if is_usual else None
        self.dict = {"observation": self.tensor} if is_usual else {}

    def set_from(self, state: Any, player: int) -> None:
        if self.tensor is not None:
            self.tensor[:] = state.inner.view(player).observation()

    def string_from(self, state: Any, player: int) -> str:
        seats = {
            _PRIVATE.NONE: [],
            _PRIVATE.SINGLE_PLAYER: [player],
            _PRIVATE.ALL_PLAYERS: list(range(self._game.num_players)),
        }[self._private]
        describe = self._memory if self._recalls else self._position
        lines = describe(state.inner, seats)
        return seen_by(player, lines) if len(seats) == 1 else "\n".join(lines)

    def _memory(self, state: State, seats: list[int]) -> list[str]:
        events = state._events(seats)
        if not self._is_public:
            is_secret = self._game.has_secrets
            events = [e for e in events if is_secret and e.kind == "draws" and e.seat in seats]
        return list(event_lines(self._game, events))

    def _position(self, state: State, seats: list[int]) -> list[str]:
        game, position = self._game, state.position()
        if not self._is_public:
            return [f"{seat} holds {position['hands'][seat]}" for seat in seats if game.has_secrets]
        if game.has_secrets:
            position["hands"] = [
                hand if seat in seats else [None] * len(hand)
                for seat, hand in enumerate(position["hands"])
            ]
        return [render(game._diagram(state.kernel_state()), position)]


class SpielState(pyspiel.State):  # type: ignore[misc]
    def __init__(self, game: Any) -> None:
        super().__init__(game)
        self.inner = first_state(game.game)

    def game_state(self, seed: int | None = None) -> State:
        """A copy as Cornered's own state, for its agents and records. The seed is for its draws."""
        return self.inner.clone(derive_seed(None) if seed is None else seed)

    def current_player(self) -> int:
        state = self.inner
        if state.player is None:
            return _TERMINAL
        return _CHANCE if state.is_chance else state.player

    def is_terminal(self) -> bool:
        return self.inner.is_over

    def returns(self) -> list[float]:
        return self.inner.returns()

    def chance_outcomes(self) -> list[tuple[int, float]]:
        counts = self.inner._item_counts()
        total = sum(counts)
        return [(item, count / total) for item, count in enumerate(counts) if count]

    def information_state_tensor(self, player: int | None = None) -> NoReturn:
        raise no_information_state_tensor()

    def resample_from_infostate(self, player: int, sampler: Callable[[], float]) -> Any:
        """A state, with a full history, that the player cannot tell from this one."""
        game = self.inner.game
        seat = check_int("player", player, 0, game.num_players - 1)
        if not game.has_secrets:
            return self.clone()
        history = redealt(game, self.inner._events([seat]), seat, random.Random(sampler()))
        return replayed(self.get_game(), history)

    def _legal_actions(self, player: int) -> list[int]:
        return self.inner.legal_actions()

    def _apply_action(self, action: int) -> None:
        apply_number(self.inner, action)

    def _action_to_string(self, player: int, action: int) -> str:
        game = self.inner.game
        if player == _CHANCE:
            return (
                f"draw {game.items[check_int('a chance outcome', action, 0, len(game.items) - 1)]}"
            )
        return game.action_name(action)

    def __str__(self) -> str:
        return str(self.inner)

    def __deepcopy__(self, memo: Any) -> Any:
        return self.clone()

    def __reduce__(self) -> tuple[Any, ...]:
        return replayed, (self.get_game(), self.history())


def replayed(game: Any, history: Iterable[int]) -> Any:
    state = game.new_initial_state()
    for number in history:
        state.apply_action(number)
    return state


class SpielGame(pyspiel.Game):  # type: ignore[misc]
    """`game` is Cornered's own game, with the same options and the same numbers for actions."""

    _name: ClassVar[str]
    _title: ClassVar[str]
    _actions_a_turn: ClassVar[int]  # at most, apart from the remove that a trap earns

    def __init__(self, parameters: Mapping[str, Any] | None = None) -> None:
        game = self.game = game_of(self._name, parameters or {})
        players = game.num_players
        info = pyspiel.GameInfo(
            num_distinct_actions=game.num_actions,
            max_chance_outcomes=len(game.items) if game.has_chance else 0,
            num_players=players,
            min_utility=-1 / (players - 1),
            max_utility=1.0,
            utility_sum=0.0,
            max_game_length=self._most_turns() * self._actions_a_turn + players - 2,
        )
        super().__init__(self.type_of(game), info, without_implied(game.name, parameters_of(game)))

    @classmethod
    def type_of(cls, game: Game) -> Any:
        """Options can remove chance or secrets, and then more of OpenSpiel's algorithms apply."""
        kind = pyspiel.GameType
        chance, information = kind.ChanceMode, kind.Information
        return kind(
            short_name=_PREFIX + cls._name,
            long_name=cls._title,
            dynamics=kind.Dynamics.SEQUENTIAL,
            chance_mode=chance.EXPLICIT_STOCHASTIC if game.has_chance else chance.DETERMINISTIC,
            information=(
                information.IMPERFECT_INFORMATION
                if game.has_secrets
                else information.PERFECT_INFORMATION
            ),
            utility=kind.Utility.ZERO_SUM,
            reward_model=kind.RewardModel.TERMINAL,
            max_num_players=MAX_SEATS,
            min_num_players=2,
            provides_information_state_string=True,
            provides_information_state_tensor=False,
            provides_observation_string=True,
            provides_observation_tensor=True,
            parameter_specification=parameters_of(game_of(cls._name, {})),
        )

    def new_initial_state(self) -> SpielState:
        return SpielState(self)

    def max_chance_nodes_in_history(self) -> int:
        game = self.game
        if not game.has_chance:
            return 0
        return int(game.options["hand"]) * game.num_players + self._most_turns()

    def information_state_tensor_shape(self) -> NoReturn:
        raise no_information_state_tensor()

    information_state_tensor_size = information_state_tensor_shape

    def make_py_observer(self, kind: Any = None, params: Any = None) -> Observer:
        if isinstance(kind, dict):  # given no kind, OpenSpiel passes the parameters first
            kind, params = None, kind
        if params:
            raise CorneredError(f"an observer takes no parameters, not {short_repr(params)}")
        return Observer(self.game, kind or pyspiel.IIGObservationType(perfect_recall=False))

    def _most_turns(self) -> int:
        return int(self.game.options["max_turns"])

    def __reduce__(self) -> tuple[Any, ...]:
        return spiel_game, (self.game,)


class _Brainy(SpielGame):
    _name, _title, _actions_a_turn = "brainy", "Brainy Got 'Em!", 2


class _Bright(SpielGame):
    _name, _title, _actions_a_turn = "bright", "Bright Got 'Em!", 1 + MAX_INSTRUCTIONS


class _TrapMove(SpielGame):
    _name, _title, _actions_a_turn = "trapmove", "TrapMove", 1

    def _most_turns(self) -> int:
        return int(self.game.options["width"] * self.game.options["height"])


# OpenSpiel releases its factories after Python has shut down, which only a class survives.
_KINDS = {kind._name: kind for kind in (_Brainy, _Bright, _TrapMove)}


@functools.cache
def register() -> None:
    for name, kind in _KINDS.items():
        pyspiel.register_game(kind.type_of(game_of(name, {})), kind)


def spiel_game(game: Game) -> Any:
    if game.name not in _KINDS:
        raise CorneredError(f"OpenSpiel can play {join(_KINDS)}, but not {game.name}")
    register()
    return pyspiel.load_game(_PREFIX + game.name, parameters_of(game))
