"""The agent `ppo`, and the weights that it reads."""

import json
import pickle
from collections import Counter

import gymnasium
import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.numpy import save_file

from cornered.agents import make_agent
from cornered.agents.network.conv import ConvWeights
from cornered.agents.weights import encode_weights
from cornered.engine import CorneredError, load_game
from cornered.engine.envs import GameEnv, GameVectorEnv
from cornered.experiments import run_tournament
from cornered.experiments.training.modules import ConvModule

from support.fresh_python import run_python
from support.networks import random_net
from support.paths import SAMPLES
from support.searching import SMALL_GAMES, positions, seeded_agent, to_act
from support.variety import walk

SAMPLE = SAMPLES / "training-1"
SMALL = "trapmove:width=4,height=4"
PPO = f"ppo:path={SAMPLE}"
PPO_NET = f"ppo:path={SAMPLES / 'training-3'}"


def random_policy(game, path):
    """A network with weights large enough for every layer to matter."""
    torch.manual_seed(1)
    network = ConvModule(game, channels=6, layers=2)
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    weights = ConvWeights.of(game, 0, {k: v.numpy() for k, v in network.state_dict().items()})
    path.write_bytes(encode_weights(weights.header, weights.tensors))
    return network


def chances(network, view):
    mask = torch.tensor(view.action_mask() != 0)
    logits = network(torch.tensor(view.features()[None]), mask[None])[0][0]
    return logits.masked_fill(~mask, -torch.inf).softmax(0).detach().numpy()


@pytest.mark.parametrize(
    "spec",
    [
        "brainy:players=3,size=5",
        "bright:max_turns=20",
        "bright:max_turns=9,deck=((a1,9,(wall any,move 3)),(b2n,9,(remove,ghost 1)))",
        "trapmove:width=7,height=4",
    ],
)
def test_it_plays_what_pytorch_likes_best(spec, tmp_path):
    game, path = load_game(spec), tmp_path / "weights.safetensors"
    network, agent = random_policy(game, path), make_agent("ppo", path=path)
    views = [s.view(s.player) for s in walk(game.new_state(1), 1) if s.legal_actions()]
    assert len(views) > 5
    for view in views:
        expected = chances(network, view)
        assert expected[agent.act(view)] == pytest.approx(expected.max(), rel=1e-4)


@pytest.mark.slow
def test_a_search_gets_the_values_that_pytorch_gives(tmp_path):
    game = load_game("brainy:size=4,players=3")
    network, view = random_policy(game, tmp_path / "policy.safetensors"), game.new_state().view(0)
    agent = make_agent("net", path=tmp_path, sims=0)
    agent.act(view)
    expected = network(torch.tensor(view.features()[None]), None)[1][0, 0].clamp(-0.5, 1)
    assert agent.analysis.candidates[0].value == pytest.approx(expected.item(), abs=1e-4)
    assert agent.analysis.candidates[0].probability == pytest.approx(
        chances(network, view).max(), 1e-3
    )


def test_temperature_1_samples_the_policy(tmp_path):
    game, path = load_game(SMALL), tmp_path / "policy.safetensors"
    network, view = random_policy(game, path), game.new_state(1).view(0)
    agent = make_agent(f"ppo:path={tmp_path},temperature=1")

    def actions(seed, count):
        agent.reset(seed)
        return [agent.act(view) for _ in range(count)]

    assert actions(1, 20) == actions(1, 20) != actions(2, 20)
    counts, expected = Counter(actions(3, 3000)), chances(network, view)
    assert [counts[a] / 3000 for a in range(16)] == pytest.approx(expected[:16], abs=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("spec", SMALL_GAMES)
def test_it_plays_the_policy_of_net_and_never_peeks(spec, tmp_path):
    game = load_game(spec, players=3)
    net, agent = random_net(game, tmp_path, sims=0), make_agent("ppo", path=tmp_path)
    for seed, state in enumerate(positions(game, 20)):
        net.reset(seed)
        view = to_act(state)
        assert agent.act(view) == agent.act(to_act(view.sample(seed))) == net.act(view)


@pytest.mark.slow
@pytest.mark.parametrize("temperature", [1, 0.25])
def test_a_temperature_samples_the_policy_of_net(temperature, tmp_path):
    game = load_game(SMALL)
    net, view = random_net(game, tmp_path, sims=0), game.new_state(1).view(0)
    net.act(view)
    expected = np.array(
        [c.probability for c in sorted(net.analysis.candidates, key=lambda c: c.action)]
    ) ** (1 / temperature)
    agent = seeded_agent("ppo", path=tmp_path, temperature=temperature)
    counts = Counter(agent.act(view) for _ in range(3000))
    found = [counts[action] / 3000 for action in view.legal_actions()]
    assert found == pytest.approx(expected / expected.sum(), abs=0.03)


def test_weights_of_format_1_play_as_they_always_have_without_pytorch():
    code = f"""
        import sys
        sys.modules["torch"] = None
        from cornered.agents import make_agent
        from cornered.engine import load_game
        agent, state = make_agent({PPO!r}), load_game({SMALL!r}).new_state(1)
        for _ in range(6):
            state.apply(action := agent.act(state.view(state.player)))
            print(state.game.action_name(action), end=", ")
    """
    assert run_python(code) == "start d4, start d2, chip3 b3, chip4 b4, chip3 a1, chip4 c3,"


@pytest.mark.parametrize("spec", [PPO, pytest.param(PPO_NET, marks=pytest.mark.slow)])
def test_it_plays_on_several_workers_as_on_one(spec):
    used = make_agent(spec)
    used.prepare(load_game(SMALL))
    agents = [pickle.loads(pickle.dumps(used)), f"{spec},temperature=1"]
    runs = [
        run_tournament(SMALL, agents, games=8, workers=n, seed=1, progress=False) for n in (1, 2)
    ]
    one, two = (sorted(run.records(), key=lambda record: record.id) for run in runs)
    assert one == two
    assert not any(record.forfeit for record in one)


@pytest.mark.parametrize("temperature", [0, 1])
@pytest.mark.parametrize("spec", [PPO, pytest.param(PPO_NET, marks=pytest.mark.slow)])
def test_it_is_the_same_opponent_in_a_batch_and_alone(spec, temperature):
    opponent = f"{spec},temperature={temperature}"
    batch = GameVectorEnv(SMALL, 70, opponent=opponent)
    singles = gymnasium.vector.SyncVectorEnv([lambda: GameEnv(SMALL, opponent=opponent)] * 70)
    (observations, info), (expected, _) = batch.reset(seed=1), singles.reset(seed=1)
    for _ in range(8):
        assert np.array_equal(observations, expected)
        actions = info["action_mask"].argmax(axis=1)
        (observations, *_, info), (expected, *_) = batch.step(actions), singles.step(actions)


@pytest.mark.parametrize(
    ("game", "message"),
    [
        ("brainy", "'trapmove', not 'brainy'"),
        ("trapmove", "width=4, not 10"),
        (f"{SMALL},chip2=rook", "chip2='walk', not 'rook'"),
    ],
)
def test_weights_for_other_rules_are_refused(game, message):
    with pytest.raises(CorneredError, match=f"trained for other rules: .*{message}"):
        make_agent(PPO).act(load_game(game).new_state(1).view(0))
    with pytest.raises(CorneredError, match=message):
        GameVectorEnv(game, 2, opponent=PPO)
    with pytest.raises(CorneredError, match=message):
        run_tournament(game, [PPO, "random"], seed=1, progress=False)


@pytest.mark.parametrize(
    ("header", "tensors", "message"),
    [
        (None, {}, "is not Cornered's"),
        ({"format": 3}, {}, "has format 3"),
        ({"kind": "ppo checkpoint"}, {}, "holds a 'ppo checkpoint'"),
        ({"layers": 10**9}, {}, "damaged.*layers"),
        ({"sha256": "0" * 64}, {}, "not those that were saved"),
        ({"layers": 2}, {}, "no layers.1.weight"),
        ({"channels": "four"}, {}, "damaged"),
        ({}, {"board.bias": np.zeros(5, np.float32)}, "no board.bias"),
        ({}, {"board.bias": np.full(4, np.nan, np.float32)}, "not finite"),
    ],
)
def test_edited_weights_are_refused(tmp_path, header, tensors, message):
    with safe_open(SAMPLE / "policy.safetensors", "numpy") as file:
        sound = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        stored = json.loads(file.metadata()["cornered"])
    metadata = (
        None if header is None else {"cornered": json.dumps(stored | {"sha256": None} | header)}
    )
    save_file(sound | tensors, tmp_path / "policy.safetensors", metadata)
    with pytest.raises(CorneredError, match=message):
        make_agent("ppo", path=tmp_path).prepare(load_game(SMALL))


def test_weights_cut_short_are_refused(tmp_path):
    whole = (SAMPLE / "policy.safetensors").read_bytes()
    with pytest.raises(CorneredError, match="there is no file"):
        make_agent("ppo", path=tmp_path)
    (tmp_path / "policy.safetensors").write_bytes(whole[:-400] + bytes(400))
    with pytest.raises(CorneredError, match="not those that were saved"):
        make_agent("ppo", path=tmp_path)
    for length in range(0, len(whole), 211):
        (tmp_path / "policy.safetensors").write_bytes(whole[:length])
        with pytest.raises(CorneredError, match="damaged"):
            make_agent("ppo", path=tmp_path)
