"""The three games as OpenSpiel sees them, its policies as agents, and agents as its policies.

A draw is a chance node, and its outcomes number `game.items`.

OpenSpiel writes a game as `name(key=value,...)`, so text may hold no comma and no round bracket.
A list is therefore `a;b;[c;d]`, and names are percent-encoded.
"""

import functools
import math
import random
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, NoReturn, Self
from urllib.parse import quote, unquote

import numpy as np
import pyspiel
from open_spiel.python.policy import Policy

from cornered.engine.envs.opponents import originals_of
from cornered.engine.events import Event, event_lines, seen_by
from cornered.engine.game import Game
from cornered.engine.games.bright.rules import MAX_INSTRUCTIONS
from cornered.engine.kernels.seats import MAX_SEATS
from cornered.engine.players.agent import Adapter
from cornered.engine.redealing import apply_number, first_state, redealt
from cornered.engine.registry import load_game
from cornered.engine.render.text import render
from cornered.engine.state import State
from cornered.engine.util.checks import check_int
from cornered.engine.util.errors import CorneredError, IllegalActionError, join, short_repr
from cornered.engine.util.seeds import derive_seed
from cornered.engine.util.specs import format_spec, parse_spec, without_implied
from cornered.engine.view import View

DEFAULT = "default"  # stands for a list that is as in the default game

# OpenSpiel loads the game again for every state that it deserialises.
_loaded = functools.lru_cache(maxsize=64, typed=True)(load_game)
_TO_PARAMETER = str.maketrans("(,)", "[;]")

_PRIVATE = pyspiel.PrivateInfoType

_CHANCE, _TERMINAL = int(pyspiel.PlayerId.CHANCE), int(pyspiel.PlayerId.TERMINAL)

_PREFIX = "cornered_"
Probabilities = dict[int, float]

_REMEMBERED = 2**17  # information states
_ROUNDING = 1e-4  # in a sum of probabilities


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


class OpenSpielAgent:
    """Draws each action from a policy. A state for the policy is dealt afresh from the view."""

    def __init__(self, policy: Any) -> None:
        if not callable(getattr(policy, "action_probabilities", None)):
            raise CorneredError(
                "expected an OpenSpiel policy, such as a solver's average_policy(), "
                f"not {short_repr(policy)}"
            )
        self.policy = policy
        self._known: dict[tuple[Game, tuple[Event, ...]], Probabilities] = {}
        self.reset()

    def reset(self, seed: int | None = None) -> None:
        self._rng = random.Random(derive_seed(seed))

    def prepare(self, game: Game) -> None:
        theirs = getattr(self.policy, "game", None)  # a policy written in C++ does not say
        if isinstance(theirs, pyspiel.Game) and getattr(theirs, "game", None) != game:
            raise CorneredError(f"the policy is for {theirs}, not for {game.spec}")

    def act(self, view: View) -> int:
        probabilities = self._action_probabilities(view)
        return self._rng.choices(list(probabilities), list(probabilities.values()))[0]

    def _action_probabilities(self, view: View) -> Probabilities:
        if not view.legal_actions():
            raise CorneredError(f"seat {view.seat} is not to act")
        events = view._events()
        if (key := (view.game, tuple(events))) not in self._known:
            if len(self._known) == _REMEMBERED:
                self._known.clear()
            self._known[key] = self._ask(view, events)
        return self._known[key]

    def _ask(self, view: View, events: list[Event]) -> Probabilities:
        game = view.game
        self.prepare(game)
        if view.resignations:  # which OpenSpiel's game lacks, so no policy knows this state
            legal = view.legal_actions()
            return dict.fromkeys(legal, 1 / len(legal))
        if game.has_secrets:
            history = redealt(game, events, view.seat, random.Random(0))
        else:
            history = [event.number for event in events if event.kind != "shows"]
        answer = dict(self.policy.action_probabilities(replayed(_spiel_game(game), history)))
        found = {action: float(answer[action]) for action in sorted(answer) if answer[action] > 0}
        is_whole = math.isclose(sum(found.values()), 1, abs_tol=_ROUNDING)
        if not is_whole or not set(found) <= set(view.legal_actions()):
            raise CorneredError(
                f"the policy must give the legal actions probabilities that sum to 1, "
                f"not {short_repr(answer)}"
            )
        return found

    def __deepcopy__(self, memo: object) -> Self:
        """Copies share the policy, which may be large."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin.reset()
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_known": {}}


_spiel_game = functools.lru_cache(maxsize=8)(spiel_game)


class AgentPolicy(Policy):  # type: ignore[misc]
    """An agent's choices, counted over seeds in each information state."""

    def __init__(self, game: SpielGame, agent: Any, samples: int, seed: int) -> None:
        super().__init__(game, list(range(game.num_players())))
        self._agent, self._samples, self._seed = Adapter(originals_of(agent, 1)[0]), samples, seed
        self._agent.prepare(game.game)
        self._known: dict[str, Probabilities] = {}

    def action_probabilities(self, state: Any, player_id: int | None = None) -> Probabilities:
        view = state.inner.view(state.current_player() if player_id is None else player_id)
        if (key := view.information_state()) not in self._known:
            found = self._choices(view, key)
            self._known[key] = {action: found.get(action, 0.0) for action in view.legal_actions()}
        return self._known[key].copy()

    def _choices(self, view: View, key: str) -> Probabilities:
        agent, legal = self._agent.agent, view.legal_actions()
        if len(legal) < 2:
            return dict.fromkeys(legal, 1.0)
        if "_action_probabilities" in vars(type(agent)):  # a subclass may act in another way
            exact: Probabilities = agent._action_probabilities(view)
            return exact
        counts: Counter[int] = Counter()
        for sample in range(self._samples):
            self._agent.reset(derive_seed(self._seed, key, sample))
            if (action := agent.act(view)) not in legal:
                raise IllegalActionError(
                    f"the agent chose {short_repr(action)}, which is not legal"
                )
            counts[int(action)] += 1
        return {action: count / self._samples for action, count in counts.items()}
