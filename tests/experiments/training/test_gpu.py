"""The trainers and the search with a user's network, on a CUDA GPU if there is one."""

import numpy as np
import pytest
import torch

from cornered.agents import BatchSearch, make_agent
from cornered.engine.envs import GameVectorEnv, symmetries
from cornered.experiments import train_ppo, train_selfplay

GPU = "cuda"
pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _needs_a_gpu():
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")


@pytest.mark.parametrize("network", ["net", "conv"])
def test_ppo_learns_and_resumes_on_either_device(tmp_path, network):
    options = {"network": network, "envs": 256, "evaluate": "random", "threads": 1}
    options |= {"evaluation_games": 1000, "out": tmp_path, "progress": False}
    for updates, device in (24, GPU), (25, "cpu"), (26, GPU):
        steps = updates * 256 * 32
        curve = train_ppo("brainy:size=4", steps=steps, device=device, **options).curve()
        assert curve[-1]["steps"] == steps
    assert curve[-1]["low"] > curve[0]["high"]


def test_selfplay_learns_and_resumes_on_either_device(tmp_path):
    options = {"sims": 8, "width": 64, "decisions": 4096, "evaluation_games": 100, "workers": 1}
    options |= {"out": tmp_path, "progress": False}
    for rounds, device in (14, GPU), (15, "cpu"), (16, GPU):
        curve = train_selfplay("brainy:size=4", rounds=rounds, device=device, **options).curve()
        assert curve[-1]["rounds"] == rounds
    assert curve[-1]["elo"] > curve[0]["elo"]


def test_a_search_is_the_same_with_tensors_on_the_gpu():
    envs = GameVectorEnv("brainy:size=4", 8, opponent=None, opening_turns=2)
    envs.reset(seed=1)
    game, rng = envs.game, np.random.default_rng(1)
    matrix = rng.normal(size=(game.observation_size, game.num_actions + 2)) / 10

    def on(device):
        def evaluate(observations, masks):
            outputs = torch.tensor(observations @ matrix, device=device, requires_grad=True)
            return outputs[:, :-2], outputs[:, -2:].clamp(-1, 1)

        found = BatchSearch(game, evaluate, sims=16, seed=1).run(envs)
        agent = make_agent("net:sims=16", evaluate=evaluate)
        agent.reset(0)
        action = agent.act(game.new_state(seed=1).view(0))
        return found.policy.tolist(), found.values.tolist(), action

    assert on(GPU) == on("cpu")


def test_a_symmetry_keeps_a_tensor_on_the_gpu():
    observations, info = GameVectorEnv("brainy:size=4", 8, opening_turns=2).reset(seed=1)
    symmetry = symmetries("brainy:size=4")[1]
    for transform, array in (
        (symmetry.observation, observations),
        (symmetry.policy, info["action_mask"]),
    ):
        image = transform(torch.from_numpy(array).to(GPU))
        assert image.device.type == GPU
        assert image.tolist() == transform(array).tolist()
