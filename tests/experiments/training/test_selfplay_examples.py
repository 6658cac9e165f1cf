"""What the learner is shown, and that PyTorch computes what the kernels do."""

import platform
import random
from types import SimpleNamespace

import numba
import numpy as np
import pytest
import torch

from cornered.agents import load_network
from cornered.agents.network import model as network
from cornered.agents.network.features import Input
from cornered.agents.network.layout import latest_survey, layout_of
from cornered.engine import load_game
from cornered.engine.envs import symmetries
from cornered.engine.jit.rng import rng_cell
from cornered.experiments.stats.scales import share_of_win
from cornered.experiments.training.network.model import forward
from cornered.experiments.training.selfplay.batches import draw_batch, new_batch_workspace
from cornered.experiments.training.selfplay.buffer import WHOLE, Buffer, Decision
from cornered.experiments.training.selfplay.games import play_chunk
from cornered.experiments.training.selfplay.settings import SelfplaySettings

from support.networks import random_weights
from support.searching import positions, to_act
from support.variety import GAMES, games

pytestmark = pytest.mark.slow


def examples_of(state, symmetry=0):
    """A batch of one position, and the number of an example that the seat to act observes."""
    game, decisions = state.game, Decision.array(1)
    decisions["shares"][0, state.player] = WHOLE
    buffer = SimpleNamespace(decisions=decisions, states=state._cell, recent=lambda _: (0, 1))
    bench = new_batch_workspace(game, layout_of(game, latest_survey(game)), 64, 16)
    only = slice(symmetry, symmetry + 1)
    bench = bench._replace(
        feature_images=bench.feature_images[only], action_images=bench.action_images[only]
    )
    batch = draw_batch(game, buffer, 1, bench, rng_cell(1))
    return batch, int(batch.shares[:, 0].argmax())


@pytest.mark.parametrize("name", GAMES)
def test_the_kernels_and_pytorch_agree(name, tmp_path):
    for number, game in enumerate([load_game(name), *games(name, 8)]):
        stored, players = random_weights(game, 64 * (1 + number % 2)), game.num_players
        (tmp_path / "net.safetensors").write_bytes(stored.encode())
        kernels = load_network(game, path=tmp_path, quantised=False)
        weights = {key: torch.tensor(each).float() for key, each in stored.tensors.items()}
        for state in positions(game, 4):
            (policy,), (values,) = kernels.predict([to_act(state)])
            batch, example = examples_of(state)
            log_shares, logits = forward(weights, batch)
            expected = log_shares[example].exp().numpy()
            assert share_of_win(values, players) == pytest.approx(expected, abs=1e-4)
            expected = logits[batch.owners == example].softmax(0).numpy()
            assert policy[state.legal_actions()] == pytest.approx(expected, abs=1e-4)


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
                (turned, _), (truth, _) = examples_of(state, number), examples_of(twin)
                assert np.array_equal(turned.windows, truth.windows)
                assert np.array_equal(turned.numbers, truth.numbers)
                assert sorted(turned.terms.tolist()) == sorted(truth.terms.tolist())
                checked += 1
    assert checked > 10


def test_another_seats_hand_never_reaches_an_example():
    for state in positions("bright", 10):
        (batch, mine), (other, _) = examples_of(state), examples_of(to_act(state).sample(1))
        assert np.array_equal(batch.windows[mine], other.windows[mine])
        assert np.array_equal(batch.numbers[mine], other.numbers[mine])


def settings_of(game, **changes):
    fields = {"seed": 1, "sims": 4, "width": 64, "decisions": 1024, "learning_rate": 0.003}
    return SelfplaySettings(
        game=game.spec, survey=latest_survey(game), evaluation_games=2, **fields | changes
    )


@pytest.mark.parametrize("name", GAMES)
def test_self_play_gives_legal_games_and_whole_targets(name):
    for game in games(name, 5):
        settings, players = settings_of(game), game.num_players
        buffer, bench = (
            Buffer(game, settings),
            new_batch_workspace(game, layout_of(game, latest_survey(game)), 64, 200),
        )
        assert buffer.put(0, play_chunk(game, settings, random_weights(game).tensors, 0, 0))
        batch = draw_batch(game, buffer, 1, bench, rng_cell(1))
        assert np.bincount(batch.owners, batch.odds) == pytest.approx(1, abs=1e-3)
        assert batch.shares.sum(axis=1) == pytest.approx(1, abs=1e-3)
        assert (batch.shares[~batch.is_in] == 0).all()
        assert batch.shares.shape == (200, players)


def test_with_no_discount_every_value_is_the_games_result():
    game = load_game("brainy:size=4,players=3")
    settings = settings_of(game, td_lambda=1.0, exploration=0.0, opening_turns=0)
    decisions = play_chunk(game, settings, random_weights(game).tensors, 0, 0)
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
    assert buffer.put(0, play_chunk(game, settings, random_weights(game).tensors, 0, 0))
    starts = np.flatnonzero(buffer.decisions["begins_game"])[:-1]
    is_result = np.isin(buffer.decisions["shares"][starts, :2, 0], [0, WHOLE // 2, WHOLE])
    assert is_result.any(axis=1).all()
    assert is_result.all(axis=1).mean() < 0.5


def test_each_piece_has_a_stream_of_its_own():
    game = load_game("brainy:size=4")
    tensors = random_weights(game).tensors
    pieces = [(1, 0, 0), (1, 0, 0), (1, 0, 1), (1, 1, 0), (2, 0, 0)]
    played = [play_chunk(game, settings_of(game, seed=seed), tensors, *at) for seed, *at in pieces]
    assert played[0].tobytes() == played[1].tobytes()
    assert len({luck for each in played[1:] for luck in each["luck"]}) == 4 * 1024


def test_the_buffer_keeps_the_latest_rounds_and_refuses_an_illegal_game():
    game = load_game("brainy:size=4")
    settings, tensors = settings_of(game, window=5), random_weights(game).tensors
    buffer, rounds = Buffer(game, settings), []
    for number in range(7):
        rounds.append(play_chunk(game, settings, tensors, number, 0))
        assert buffer.put(number, rounds[-1])
    first, count = buffer.recent(7)
    assert (
        np.roll(buffer.decisions, -first)[:count].tobytes() == np.concatenate(rounds[3:]).tobytes()
    )
    rounds[0]["action"][1] = rounds[0]["action"][0]
    assert not buffer.put(7, rounds[0])
