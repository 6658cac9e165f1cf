"""The three games as OpenSpiel sees them: their types, their bounds and their registration."""

import functools
from collections.abc import Mapping
from typing import Any, ClassVar, NoReturn

import pyspiel

from cornered.engine.envs.spiel.observers import Observer, no_information_state_tensor
from cornered.engine.envs.spiel.parameters import game_of, parameters_of
from cornered.engine.envs.spiel.state import SpielState
from cornered.engine.game import Game
from cornered.engine.games.bright.rules import MAX_INSTRUCTIONS
from cornered.engine.kernels.seats import MAX_SEATS
from cornered.engine.util.errors import CorneredError, join, short_repr
from cornered.engine.util.specs import without_implied

_PREFIX = "cornered_"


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
