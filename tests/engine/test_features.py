"""`view.features()`, and the kernel behind it."""

import numpy as np
import pytest

from cornered.agents.network.features import encode, new_encoding
from cornered.agents.network.layout import latest_feature_set, layout_of
from cornered.engine import load_game
from cornered.engine.kernels import write_features


def states_of(game):
    rng, state = np.random.default_rng(0), game.new_state(1)
    while not state.is_over:
        yield state
        state.apply(rng.choice(state.legal_actions()))
    yield state


@pytest.mark.parametrize("spec", ["brainy", "bright:players=3", "trapmove:players=4,width=6"])
def test_features_are_what_the_network_reads_and_show_no_other_hand(spec):
    game = load_game(spec)
    layout = layout_of(game, latest_feature_set(game))
    encoding, size = new_encoding(layout), game.observation_size
    padded = np.full(game.feature_size + 64, 7, np.float32)
    for state in states_of(game):
        for seat in range(game.num_players):
            features = state.view(seat).features()
            assert (features.dtype, features.shape) == (np.float32, (game.feature_size,))
            assert np.array_equal(features[:size], state.view(seat).observation())
            write_features(game.rules, state.kernel_state(), seat, padded[:-64])
            assert padded.tolist() == [*features, *[7] * 64]
            encode(game.rules, state.kernel_state(), seat, layout, encoding)
            planes, scalars = np.split(features[size:], [-encoding.scalars.size])
            planes = planes.reshape(game.num_players, -1)
            read = encoding.features[size:-64].reshape(game.num_players, -1)
            assert np.array_equal(planes, read[:, : planes.shape[1]])
            assert not read[:, planes.shape[1] :].any()
            assert np.array_equal(scalars, encoding.scalars.ravel())
