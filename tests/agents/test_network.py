"""`load_network`, and how near the quantised network is to the float one."""

import pickle
import platform
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

from cornered.agents import load_network, predict
from cornered.agents.network.weights import Weights
from cornered.engine import CorneredError, load_game
from cornered.engine import kernels as k
from cornered.engine.jit.simd_floats import load_lanes, store_lanes
from cornered.engine.jit.simd_ints import high_products, load_packed, to_factors

from support.networks import random_weights, views_of
from support.outside_game import Pile
from support.searching import seeded_agent
from support.variety import GAMES

pytestmark = pytest.mark.slow


def errors(game, views, **options):
    """For each view: the total variation of the policies, and the largest error of a value."""
    policy, values = load_network(game, **options).predict(views)
    exact_policy, exact_values = load_network(game, quantised=False, **options).predict(views)
    return np.abs(policy - exact_policy).sum(axis=1) / 2, np.abs(values - exact_values).max(axis=1)


def saved(weights, folder, **changes):
    tensors = {name: changes.get(name, lambda x: x)(each) for name, each in weights.tensors.items()}
    game = load_game(weights.header.game)
    (folder / "net.safetensors").write_bytes(
        Weights.of(game, weights.header.feature_set, 0, tensors).encode()
    )
    return folder


@pytest.mark.parametrize("players", [2, 3, 4])
@pytest.mark.parametrize("name", GAMES)
def test_quantising_the_included_networks_changes_little(name, players):
    game = load_game(name, players=players)
    of_policy, of_values = errors(game, views_of(game, 500))
    assert 0 < of_policy.mean() < 0.03
    assert of_policy.max() < 0.25
    assert 0 < of_values.mean() < 0.015
    assert of_values.max() < 0.2


@pytest.mark.parametrize(
    ("game", "width", "limit"),
    [
        ("brainy:size=3", 64, 0.02),
        ("tiny_bright", 192, 0.02),
        ("trapmove:players=4", 1024, 0.1),
        (Pile(), 64, 0.01),
    ],
)
def test_quantising_any_network_changes_little(game, width, limit, tmp_path):
    """The plane of `Pile` holds a count, which is sometimes 1."""
    game = load_game(game)
    path = saved(random_weights(game, width, feature_set=1), tmp_path)
    of_policy, of_values = errors(game, views_of(game, 100), path=path)
    assert of_policy.mean() < limit
    assert of_values.mean() < limit


@pytest.mark.parametrize("scale", [1e-3, 30, 60_000])
def test_weights_that_all_push_one_way_overflow_nothing(scale, tmp_path):
    """Equal weights reach the bounds on the sums. The values show the last hidden layer."""
    game = load_game("trapmove:width=4,height=4")
    changes = dict.fromkeys(["tower", "numbers", "trunk", "residual"], lambda x: x * 0 + scale)
    weights = Weights.read(saved(random_weights(game), tmp_path, **changes))
    hidden = []
    for quantised in (False, True):
        network, view = (
            load_network(game, path=weights.path, quantised=quantised),
            views_of(game, 4)[-1],
        )
        evaluate_first(game.rules, view.kernel_state(), network)
        hidden.append(network.cache.hidden[0])
    assert hidden[0].min() > 0
    assert hidden[1] == pytest.approx(hidden[0], rel=0.02)


@k.entry
def evaluate_first(rules, state, network):
    actions, probabilities = np.zeros(k.MAX_ACTIONS, np.int16), np.zeros(k.MAX_ACTIONS)
    values = np.zeros(rules.players)
    count = predict(rules, state, network, actions, probabilities, values)
    return actions[:count], probabilities[:count], values


def test_a_network_of_zeros_has_no_opinion(tmp_path):
    game = load_game("brainy")
    weights, (view,) = random_weights(game), views_of(game, 1)
    path = saved(weights, tmp_path, **dict.fromkeys(weights.tensors, np.zeros_like))
    policy, values = load_network(game, path=path).predict([view])
    assert policy[0] == pytest.approx(view.action_mask() / len(view.legal_actions()))
    assert not values.any()


@pytest.mark.parametrize("name", GAMES)
def test_a_prediction_depends_on_its_view_alone(name):
    network, views = load_network(name), views_of(load_game(name), 200)
    policy, values = network.predict(views)
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda view: network.predict([view]), views[::-1]))[::-1]
    for again in (
        map(np.concatenate, zip(*alone, strict=True)),
        pickle.loads(pickle.dumps(network)).predict(views),
    ):
        assert all(map(np.array_equal, again, (policy, values)))
    assert np.array_equal(policy > 0, [view.action_mask() for view in views])
    assert policy.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert [each.shape for each in network.predict([])] == [(0, policy.shape[1]), (0, 2)]


def test_its_best_action_is_that_of_net_without_search():
    views, agent = views_of(load_game("bright"), 50), seeded_agent("net:sims=0,mb=1")
    assert load_network("bright").predict(views)[0].argmax(axis=1).tolist() == [
        *map(agent.act, views)
    ]


def test_a_kernel_gets_the_same_by_seat_and_sees_no_other_hand():
    game = load_game("bright:players=3")
    network = load_network(game)
    for view in views_of(game, 30):
        (policy,), (values,) = network.predict([view])
        actions, probabilities, by_seat = evaluate_first(
            game.rules, view.sample(1).kernel_state(), network.copy()
        )
        assert actions.tolist() == view.legal_actions()
        assert np.array_equal(probabilities, policy[actions])
        assert np.roll(by_seat, -view.seat) == pytest.approx(values)


def test_errors_name_the_cause():
    game, other = load_game("brainy"), load_game("brainy:size=5")
    network, state, over = load_network(game), game.new_state(1), game.new_state(1)
    over.resign()
    for views, message in [
        (state.view(0), "expected a list of views"),
        ([state], "view 0: expected state.view"),
        ([state.view(0), state.view(1)], "view 1: this is seat 1's view, but seat 0 is to act"),
        ([over.view(0)], "the game is over"),
        ([other.new_state(1).view(0)], "it is of brainy:.*size=5.*, not brainy:.*size=7"),
    ]:
        with pytest.raises(CorneredError, match=message):
            network.predict(views)
    with pytest.raises(CorneredError, match="With transfer=true"):
        load_network(other)
    with pytest.raises(CorneredError, match="loaded for other rules"):
        evaluate_first(other.rules, other.new_state(1).kernel_state(), network)


def test_shorts_are_multiplied_alike_on_every_cpu_and_by_one_instruction():
    @numba.njit
    def multiply(packed, floats, factors, out):
        store_lanes(factors, 0, to_factors(load_lanes(floats, 0)))
        store_lanes(out, 0, high_products(load_packed(packed, 0), factors[0]))

    packed, out = np.arange(-16, 16, dtype=np.int16) * 2047, np.zeros(64, np.int16)
    multiply(packed, np.full(64, -12345.4, np.float32), np.zeros(64, np.int32), out)
    assert np.array_equal(out, np.hstack([packed, packed << 8]).astype(int) * -12346 >> 16)
    instruction = "sqdmulh" if platform.machine().lower() in ("aarch64", "arm64") else "pmulhw"
    assert instruction in multiply.inspect_asm(multiply.signatures[0])
