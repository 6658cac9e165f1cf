"""What the learner is shown, and that PyTorch computes what the kernels do."""

import platform
import random

import numba
import numpy as np
import pytest
import torch

from cornered.agents import load_network
from cornered.agents.network import model as network
from cornered.agents.network.features import Input
from cornered.agents.network.layout import latest_feature_set, layout_of
from cornered.agents.network.module import ModuleEvaluator
from cornered.engine import load_game
from cornered.engine.envs import symmetries
from cornered.experiments import NetModule
from cornered.experiments.training.examples import new_dense, new_examples, write_dense
from cornered.experiments.training.selfplay.buffer import WHOLE, Buffer, write_examples
from cornered.experiments.training.selfplay.config import SelfplayConfig
from cornered.experiments.training.selfplay.games import play_chunks

from support.networks import random_weights
from support.outside_game import Pile
from support.searching import positions, to_act
from support.variety import GAMES, games

pytestmark = pytest.mark.slow


def dense_of(game, examples):
    write_dense(examples, dense := new_dense(game, examples, len(examples.records)))
    return dense


def example_of(state, symmetry=0, feature_set=None):
    """One position, as the seat to act observes it."""
    game, legal = state.game, state.legal_actions()
    examples = new_examples(
        game, layout_of(game, feature_set or latest_feature_set(game)), 1, False
    )
    examples.states[0], examples.legal[0, : len(legal)] = state._cell[0], legal
    example = examples.records[0]
    example["observer"], example["symmetry"], example["choices"] = (
        state.player,
        symmetry,
        len(legal),
    )
    return dense_of(game, examples)


def module_of(game, weights):
    header = weights.header
    module = NetModule(game, header.width, header.blocks, feature_set=header.feature_set)
    module.load_state_dict({key: torch.tensor(each) for key, each in weights.tensors.items()})
    return module


@pytest.mark.parametrize("name", [*GAMES, Pile()], ids=str)
def test_the_kernels_and_pytorch_agree(name, tmp_path):
    for number, game in enumerate([load_game(name), *(games(name, 8) if name in GAMES else ())]):
        feature_set = 1 if number == 4 else latest_feature_set(game)
        stored = random_weights(game, 64 * (1 + number % 2), feature_set, blocks=(1 + number) % 4)
        (tmp_path / "net.safetensors").write_bytes(stored.encode())
        floats, integers = (load_network(game, path=tmp_path, quantised=q) for q in (False, True))
        module = module_of(game, stored)
        for state in positions(game, 4):
            view, example = to_act(state), example_of(state, feature_set=feature_set)
            assert feature_set < latest_feature_set(game) or np.array_equal(
                example.features[0], view.features()
            )
            logits, values, _ = (
                each[0].detach() for each in module(torch.tensor(example.features), None)
            )
            shares = (values.numpy() * (game.num_players - 1) + 1) * example.is_in[0]
            values = (game.num_players * shares / shares.sum() - 1) / (game.num_players - 1)
            for kernels, error in (floats, 1e-4), (integers, 0.05):
                (policy,), (found,) = kernels.predict([view])
                assert found == pytest.approx(values, abs=error)
                expected = logits[state.legal_actions()].softmax(0).numpy()
                assert policy[state.legal_actions()] == pytest.approx(expected, abs=error)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it reads x86 assembly")
def test_the_layers_use_packed_arithmetic():
    @numba.njit
    def layer(matrix, inputs, outputs):
        network.add_rows(matrix, inputs, len(inputs), outputs, 0, 64)

    matrix, outputs = np.arange(192, dtype=np.float32).reshape(3, 64), np.ones(64, np.float32)
    inputs = Input.array(2)
    inputs["row"], inputs["value"] = (0, 2), (2, 3)
    layer(matrix, inputs, outputs)
    assert (outputs == 1 + 2 * matrix[0] + 3 * matrix[2]).all()
    assembly = layer.inspect_asm(layer.signatures[0])
    assert any(packed in assembly for packed in ("fmadd231ps", "fmadd213ps", "mulps"))


def twin_games(game, symmetry, seed):
    """The positions of a random game, each beside its image."""

    def image(verb, name):
        return game.action_name(symmetry.action(game.parse_action(f"{verb} {name}"))).split()[1]

    rng, state = random.Random(seed), game.new_state(0, draw=False)
    start = state.position()
    twin = game.from_position(start | {"pawns": [p and image("move", p) for p in start["pawns"]]})
    while not state.is_over:
        if outcomes := state.chance_outcomes():
            state.draw(item := rng.choice(outcomes)[0])
            twin.draw(image("card", item) if game.name == "bright" else item)
        else:
            if state.turn >= game.num_players:  # an unplaced piece has no image
                yield state, twin
            state.apply(action := rng.choice(state.legal_actions()), draw=False)
            twin.apply(symmetry.action(action), draw=False)


@pytest.mark.parametrize("game", ["brainy:size=5", "bright:players=3", "trapmove:height=7"])
def test_a_turned_example_is_that_of_the_turned_game(game):
    game, checked = load_game(game), 0
    for number, symmetry in enumerate(symmetries(game)):
        for step, (state, twin) in enumerate(twin_games(game, symmetry, number)):
            if step % 7 == 0 and step < 90:
                turned, truth = example_of(state, number), example_of(twin)
                assert np.array_equal(turned.features, truth.features)
                assert np.array_equal(turned.masks, truth.masks)
                assert np.array_equal(turned.known_masks, truth.masks)
                checked += 1
    assert checked > 10


def test_another_seats_hand_never_reaches_an_example():
    for state in positions("bright", 10):
        ours, other = example_of(state), example_of(to_act(state).sample(1))
        assert np.array_equal(ours.features, other.features)


def settings_of(game, **changes):
    return SelfplayConfig(**{"sims": 4, "decisions": 1024, "quantised": False} | changes)


def play_chunk(game, config, round_=0, chunk=0):
    return play_chunks(
        game, config, random_weights(game).network_for(game), round_, range(chunk, chunk + 1)
    )


def drawn_from(game, config, decisions, count=200):
    buffer = Buffer(game, config)
    assert buffer.put(0, decisions)
    examples = new_examples(game, layout_of(game, latest_feature_set(game)), count, True)
    seeds = np.random.default_rng(1).integers(2**64, size=count, dtype=np.uint64)
    write_examples(buffer.ring, *buffer.recent(1), config.leaf_share, seeds, examples)
    return examples, dense_of(game, examples)


@pytest.mark.parametrize("name", GAMES)
def test_self_play_gives_legal_games_and_whole_targets(name):
    for game in games(name, 5):
        config = settings_of(game)
        examples, batch = drawn_from(game, config, play_chunk(game, config))
        assert batch.policy.sum(axis=1) == pytest.approx(1, abs=1e-3)
        assert not batch.policy[~batch.masks].any()
        assert batch.shares.sum(axis=1) == pytest.approx(1, abs=1e-3)
        assert batch.shares.shape == (200, game.num_players)
        # A mask never tells a module of a hand that the observer cannot see.
        is_own = examples.states["player"] == examples.records["observer"]
        assert batch.known_masks[~is_own].all()
        assert (batch.known_masks >= batch.masks).all()


@pytest.mark.parametrize("game", ["brainy:size=4", "trapmove:width=4,height=4,players=3"])
def test_an_example_has_the_end_of_its_own_game(game):
    game = load_game(game)
    config = settings_of(game, td_lambda=1.0, exploration=0.0, opening_turns=0)
    _, batch = drawn_from(game, config, play_chunk(game, config))
    returns = (game.num_players * batch.shares - 1) / (game.num_players - 1)
    assert batch.has_ended.mean() > 0.9
    assert batch.results[batch.has_ended] == pytest.approx(returns[batch.has_ended], abs=1e-3)
    if game.name == "brainy":  # walls never go, so the end has those of the position, turned alike
        walls = slice(4 * 16)
        now, final = (
            each[batch.has_ended, walls] for each in (batch.features, batch.final_observations)
        )
        assert (final >= now).all()
        assert (final > now).any()


def test_a_module_plays_the_games_that_the_kernels_play():
    game = load_game("brainy:size=5")
    config, module = settings_of(game, sims=16, considered=8), module_of(game, random_weights(game))
    ours = play_chunk(game, config)
    theirs = play_chunks(game, config, ModuleEvaluator(game, module), 0, range(2))[:1024]
    same = np.append(
        ours["action"] == theirs["action"], False
    ).argmin()  # until rounding parts them
    assert same > 50
    gaps = np.abs(ours["probabilities"] / WHOLE - theirs["probabilities"] / WHOLE)[:same]
    assert (gaps.max(axis=1) < 0.02).mean() > 0.9


def test_with_no_discount_every_value_is_the_games_result():
    game = load_game("brainy:size=4,players=3")
    settings = settings_of(game, td_lambda=1.0, exploration=0.0, opening_turns=0)
    decisions = play_chunk(game, settings)
    finished = np.split(decisions, np.flatnonzero(decisions["begins_game"]))[1:-1]
    assert len(finished) > 10
    for moves in finished:
        state = game.new_state()
        for action in moves["action"]:
            state.apply(action)
        shares = (2 * np.array(state.returns()) + 1) / 3
        assert np.abs(moves["shares"][:, :3, :3] / WHOLE - shares).max() < 1e-4


def test_mcts_takes_a_seat_and_cuts_only_its_own_returns():
    game = load_game("bright:mosaic=(RYGB,YGBR,GBRY,BRYG)")
    settings = settings_of(game, td_lambda=1.0, opening_turns=0, mcts_games=1.0)
    buffer = Buffer(game, settings)
    assert buffer.put(0, play_chunk(game, settings))
    starts = np.flatnonzero(buffer.ring.decisions[:1024]["begins_game"])[:-1]
    is_result = np.isin(
        buffer.ring.decisions[:1024]["shares"][starts, :2, 0], [0, WHOLE // 2, WHOLE]
    )
    assert is_result.any(axis=1).all()
    assert is_result.all(axis=1).mean() < 0.5


def test_a_search_that_peeks_plays_other_games_only_where_hands_are_hidden():
    def actions(game, peek):
        return play_chunk(game, settings_of(game, peek=peek))["action"].tolist()

    hidden, open_ = (load_game("trapmove:width=5,height=5", open_hands=e) for e in (False, True))
    assert actions(hidden, True) != actions(hidden, False)
    assert actions(open_, True) == actions(open_, False)


def test_the_simulations_grow_with_the_rounds_unless_they_are_given():
    game = load_game("brainy:size=4")
    growing, fixed = (SelfplayConfig.of(game, given) for given in ({}, {"sims": 24}))
    for round_, is_same in (399, False), (400, True), (450, False):
        first, second = (play_chunk(game, config, round_) for config in (growing, fixed))
        assert (first.tobytes() == second.tobytes()) == is_same


def test_each_piece_has_a_stream_of_its_own():
    game = load_game("brainy:size=4")
    pieces = [(1, 0, 0), (1, 0, 0), (1, 0, 1), (1, 1, 0), (2, 0, 0)]
    played = [play_chunk(game, settings_of(game, seed=seed), *at) for seed, *at in pieces]
    assert played[0].tobytes() == played[1].tobytes()
    assert len({seed for each in played[1:] for seed in each["seed"]}) == 4 * 1024


def test_the_buffer_keeps_the_latest_rounds_and_refuses_an_illegal_game():
    game = load_game("brainy:size=4")
    settings = settings_of(game, window=5, least_window=4, window_share=0.5)
    buffer, rounds = Buffer(game, settings), []
    for number in range(7):
        rounds.append(play_chunk(game, settings, number))
        assert buffer.put(number, rounds[-1])
    first, count = buffer.recent(7)
    assert (
        np.roll(buffer.ring.decisions, -first)[:count].tobytes()
        == np.concatenate(rounds[3:]).tobytes()
    )
    rounds[0]["action"][1] = rounds[0]["action"][0]
    assert not buffer.put(7, rounds[0])
