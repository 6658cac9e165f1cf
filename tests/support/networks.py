"""Networks with random weights, for any rules."""

import numpy as np

from cornered.agents.network.layout import latest_feature_set, layout_of, shapes_of
from cornered.agents.network.weights import Weights
from cornered.engine import load_game

from support.searching import seeded_agent


def random_weights(game, width=64, feature_set=None, blocks=1):
    rng, feature_set = np.random.default_rng(1), feature_set or latest_feature_set(game)
    shapes = shapes_of(layout_of(game, feature_set), width, blocks)
    tensors = {name: rng.normal(0, shape[0] ** -0.5, shape) for name, shape in shapes.items()}
    return Weights.of(game, feature_set, 0, tensors)


def random_net(game, folder, width=64, **options):
    path = folder / "net.safetensors"
    path.write_bytes(random_weights(game, width).encode())
    return seeded_agent("net", path=path, **{"mb": 2} | options)


class Guesser:
    """A user's network: its answers depend only on each row's observation, to the last bit."""

    def __init__(self, game, values=None, keeps_calls=True):
        game, rng = load_game(game), np.random.default_rng(1)
        shape = game.observation_size, game.num_actions + game.num_players
        self._weights, self._values = rng.integers(64, size=shape).astype(float), values
        self.calls, self._keeps_calls = [], keeps_calls

    def __call__(self, observations, masks):
        if self._keeps_calls:
            self.calls.append((observations, masks))
        numbers = observations @ self._weights % 64 / 32 - 1
        logits, values = np.split(numbers, [masks.shape[1]], axis=1)
        return logits, values / 2 if self._values is None else values * 0 + self._values


def views_of(game, count):
    """Of the seat to act, through one random game after another."""
    rng, views, state = np.random.default_rng(1), [], game.new_state(0)
    while len(views) < count:
        state = game.new_state(len(views)) if state.is_over else state
        views.append(state.view(state.player))
        state.apply(int(rng.choice(state.legal_actions())))
    return views
