"""`load_network`: the network for users' own code, in Python and in kernels."""

import threading
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from cornered.agents.network.model import (
    Network,
    PolicyWorkspace,
    find_logits,
    new_policy_workspace,
    softmax,
)
from cornered.agents.network.weights import Weights, trained_weights
from cornered.engine.game import Game
from cornered.engine.internal import rules_array, states_to_act
from cornered.engine.jit.compiler import entry, kernel
from cornered.engine.jit.memory import local_array
from cornered.engine.jit.record import Array
from cornered.engine.kernels.interface import MAX_ACTIONS, legal_actions
from cornered.engine.kernels.seats import MAX_SEATS, BaseRules, BaseState, return_of, seat_after
from cornered.engine.registry import load_game
from cornered.engine.util.checks import flag
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.files import PathLike, as_path
from cornered.engine.view import View


class Predictor(PolicyWorkspace):
    """A network from `load_network`. It can be pickled, and passed to your own `@entry`."""

    observation_size: int
    _game: Game
    _recipe: Any  # the arguments of `_loaded`; None in training, which never pickles it
    _local: threading.local  # a copy for `predict`, so that threads never wait for each other

    @classmethod
    def over(cls, network: Network, game: Game, recipe: Any) -> Self:
        work = new_policy_workspace(network)._asdict()
        return cls(
            **work,
            observation_size=game.observation_size,
            _game=game,
            _recipe=recipe,
            _local=threading.local(),
        )

    @property
    def game(self) -> Game:
        return self._game

    @property
    def weights(self) -> Weights:
        weights: Weights = self._recipe[0]
        return weights

    def copy(self) -> Self:
        """For the kernels of another thread. It shares the weights."""
        return self.over(self.network.copy(), self._game, self._recipe)

    def predict(self, views: Sequence[View]) -> tuple[Array, Array]:
        """The policy and the values for views whose seats are to act.

        Returns:
            Probabilities of the shape `(n, num_actions)`, which are 0 for illegal actions, and
            expected returns of the shape `(n, players)`, with each view's own seat first.
        """
        game, states = self._game, states_to_act(self._game, views)
        policy = np.zeros((len(states), game.num_actions), np.float32)
        values = np.empty((len(states), game.num_players), np.float32)
        rules, local = rules_array(game), self._local
        if not hasattr(local, "run"):
            local.network = self.copy()
            local.run = predict_rows.bind(rules, states, local.network, policy, values)
        local.run(rules, states, local.network, policy, values)
        return policy, values

    def __reduce__(self) -> tuple[Any, ...]:
        return _loaded, (self._game, *self._recipe)


def load_network(
    game: str | PathLike | Game,
    *,
    path: PathLike | None = None,
    transfer: bool = False,
    quantised: bool = True,
) -> Predictor:
    """The network that the agent `net` plays with.

    Args:
        game: A game, or its spec.
        path: A training run's folder, or its weights. By default it is the included network.
        transfer: Accepts a network that was trained for other rules of the game.
        quantised: With `False` it computes in float32, as in training, which is slower.
    """
    game, transfer = load_game(game), flag("transfer", transfer)
    weights = trained_weights(game, transfer) if path is None else Weights.read(as_path(path))
    return _loaded(game, weights, transfer, flag("quantised", quantised))


def _loaded(game: Game, weights: Weights, transfer: bool, quantised: bool) -> Predictor:
    network = weights.network_for(game, transfer, quantised)
    return Predictor.over(network, game, (weights, transfer, quantised))


@kernel
def predict(
    rules: BaseRules,
    state: BaseState,
    network: Predictor,
    actions: Array,
    probabilities: Array,
    values: Array,
) -> int:
    """Write the legal actions, their probabilities, and each seat's expected return.

    It returns the number of actions, and uses only what the seat to act may know.
    """
    layout = network.network.layout
    is_same_size = rules.observation_bytes == network.observation_size
    if (
        not is_same_size
        or rules.players != layout.players
        or rules.num_actions != len(layout.heads)
    ):
        raise CorneredError("predict was given a network that is loaded for other rules")
    count = legal_actions(rules, state, actions)
    find_logits(rules, state, state.player, network, actions[:count])
    softmax(network, count)
    for place in range(count):
        probabilities[place] = network.probabilities[place]
    for seat in range(rules.players):
        values[seat] = return_of(rules, network.cache.shares[0, seat])
    return count


@entry
def predict_rows(
    rules_cell: Array, states: Array, network: Predictor, policy: Array, values: Array
) -> None:
    rules, by_seat = rules_cell[0], local_array(MAX_SEATS, np.float32)
    actions, probabilities = local_array(MAX_ACTIONS, np.int16), network.probabilities
    for row in range(len(states)):
        for place in range(predict(rules, states[row], network, actions, probabilities, by_seat)):
            policy[row, actions[place]] = probabilities[place]
        for place in range(rules.players):
            values[row, place] = by_seat[seat_after(rules, states[row].player, place)]
