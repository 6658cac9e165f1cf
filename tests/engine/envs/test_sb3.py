"""Stable-Baselines3, on the native batch and on single environments."""

import pickle
from functools import partial

import gymnasium
import numpy as np
import pytest
from sb3_contrib import MaskablePPO, RecurrentPPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecMonitor, VecNormalize

from cornered.agents import make_agent
from cornered.engine import CorneredError, load_game
from cornered.engine.envs import GameEnv, sb3_env
from cornered.experiments import run_tournament

from support.episodes import assert_same, first_legal

pytestmark = pytest.mark.slow

SMALL = "brainy:size=4"


def lockstep(ours, theirs, steps):
    for envs in (ours, theirs):
        envs.seed(7)
    assert_same(ours.reset(), theirs.reset())
    endings = 0
    for _ in range(steps):
        masks = get_action_masks(ours)
        assert_same(masks, get_action_masks(theirs))
        *results, infos = ours.step(masks.argmax(axis=1))
        *expected, their_infos = theirs.step(masks.argmax(axis=1))
        for result, other in zip(results, expected, strict=True):
            assert np.array_equal(result, other)
        for info, other in zip(infos, their_infos, strict=True):
            assert_same({"TimeLimit.truncated": False} | info, other)
        endings += results[2].sum()
    return endings


@pytest.mark.representative
@pytest.mark.parametrize("opponent", ["random", "greedy"])
def test_the_adapter_matches_sb3s_own(opponent):
    options = {"size": 4, "players": 3, "opponent": opponent}
    ours = sb3_env("GotEmBrainy-v0", 4, **options)
    theirs = DummyVecEnv([partial(GameEnv, "brainy", **options)] * 4)
    assert lockstep(ours, theirs, 60) > 5
    assert_same(ours.reset_infos, theirs.reset_infos)
    for envs in (ours, theirs):
        envs.env_method("set_opponent", first_legal, indices=[1, 2])
    assert ours.get_attr("opponent") == [opponent, first_legal, first_legal, opponent]
    lockstep(ours, theirs, 30)


def test_environments_run_in_sb3s_processes():
    theirs = SubprocVecEnv([partial(GameEnv, "brainy", size=4)], start_method="spawn")
    try:
        assert lockstep(sb3_env("brainy:size=4"), theirs, 40) > 1
    finally:
        theirs.close()


@pytest.mark.parametrize("is_batch", [True, False])
def test_maskable_ppo_needs_no_glue(is_batch):
    options = {"illegal": "raise", "width": 5, "height": 5}
    single = gymnasium.make("TrapMove-v0", **options)
    env = VecMonitor(sb3_env("TrapMove-v0", 4, **options)) if is_batch else single
    model = MaskablePPO(
        "MlpPolicy", env, n_steps=32, batch_size=32, n_epochs=1, seed=1, device="cpu"
    )
    model.learn(128)
    returns, _ = evaluate_policy(model, model.get_env(), 6, return_episode_rewards=True)
    assert set(returns) <= {-1, 1}
    assert len(model.ep_info_buffer) > 3


@pytest.mark.parametrize("option", ["n_envs", "seed", "autoreset_mode"])
def test_options_of_other_makers_get_a_hint(option):
    with pytest.raises(ValueError, match=f"sb3_env has no option {option}: "):
        sb3_env("cornered.engine.envs:TrapMove-v0", **{option: 1})


def test_reset_options_swap_the_opponent():
    envs = sb3_env("cornered.engine.envs:TrapMove-v0", 3)
    envs.set_options([{"opponent": first_legal}, {}, {"opponent": first_legal}])
    envs.reset()
    assert envs.get_attr("opponent") == [first_legal, "random", first_legal]


@pytest.mark.parametrize("fixed_info", [False, True])
def test_a_step_limit_matches_sb3s_own(fixed_info):
    options = {"size": 3, "max_episode_steps": 5, "fixed_info": fixed_info}
    theirs = DummyVecEnv([partial(gymnasium.make, "GotEmBrainy-v0", **options)] * 4)
    assert lockstep(sb3_env("brainy", 4, **options), theirs, 40) > 10


def test_single_environments_answer_as_sb3s_own_do():
    def answers(envs):
        envs.set_attr("level", 3, indices=[0, 2])
        envs.env_method("set_wrapper_attr", "opponent", "greedy", indices=1)
        envs.get_attr("set_opponent", -1)[0](first_legal)
        with pytest.raises(AttributeError):
            envs.get_attr("level")
        with pytest.raises(AttributeError):
            envs.env_method("nothing")
        return [
            envs.get_attr("level", [2, 0]),
            [envs.has_attr(name) for name in ("level", "nothing", "state", "action_masks")][1:],
            [str(each) for each in envs.env_method("get_wrapper_attr", "opponent")],
            [masks() for masks in envs.get_attr("action_masks")],
            [state.key() for state in envs.get_attr("state", [1])],
            [each.shape for each in envs.get_attr("observation_space")],
            [each.game.spec for each in envs.get_attr("unwrapped")],
            envs.env_method("reset", seed=5, indices=1),
        ]

    ours, theirs = sb3_env("brainy", 3), DummyVecEnv([partial(GameEnv, "brainy")] * 3)
    lockstep(ours, theirs, 3)
    assert_same(answers(ours), answers(theirs))
    with pytest.raises(ValueError, match="game cannot be changed for one environment"):
        ours.set_attr("game", None)


def test_self_play_is_refused_however_it_is_asked_for():
    envs = sb3_env("brainy", 2)
    envs.set_options({"opponent": None})
    for ask in (
        partial(sb3_env, "brainy", opponent=None),
        partial(envs.env_method, "set_opponent", None),
        partial(envs.set_attr, "opponent", None, 1),
        envs.reset,
    ):
        with pytest.raises(CorneredError, match=r"needs an opponent.*set_opponent"):
            ask()
    assert envs.get_attr("opponent") == ["random"] * 2


def trained(algorithm, wrapper=VecMonitor):
    options = {"buffer_size": 64} if algorithm is DQN else {"n_steps": 8, "batch_size": 8}
    model = algorithm("MlpPolicy", wrapper(sb3_env(SMALL, 2)), seed=1, device="cpu", **options)
    return model.learn(16)


@pytest.mark.parametrize("is_normalised", [False, True])
def test_a_model_plays_as_it_predicts(is_normalised):
    model = trained(MaskablePPO, VecNormalize if is_normalised else VecMonitor)
    agents = [make_agent(model), pickle.loads(pickle.dumps(make_agent(model)))]
    state = load_game(SMALL).new_state()
    while not state.is_over:
        view = state.view(state.player)
        seen = model.env.normalize_obs(view.observation()) if is_normalised else view.observation()
        action = model.predict(seen, action_masks=view.action_mask(), deterministic=True)[0]
        assert [agent.act(view) for agent in agents] == [action] * 2
        state.apply(int(action))


@pytest.mark.filterwarnings("ignore:The learner seems")
@pytest.mark.parametrize("algorithm", [MaskablePPO, PPO, DQN])
def test_a_model_is_an_opponent_and_an_entrant_and_obeys_the_masks(algorithm):
    model = trained(algorithm)
    theirs = DummyVecEnv([partial(GameEnv, SMALL, opponent=model)] * 3)
    assert lockstep(sb3_env(SMALL, 3, opponent=model), theirs, 30) > 1
    results = run_tournament(SMALL, [model, "random"], games=4, seed=1, workers=2, progress=False)
    forfeits = {row["agent"]: row["forfeits"] for row in results.standings()}
    assert forfeits == {algorithm.__name__: 0, "random": 0}


def test_a_saved_model_is_the_same_agent_until_it_learns(tmp_path):
    def play(model, games):
        options = {"seed": 1, "progress": False, "out": tmp_path / "run", "workers": 2}
        return run_tournament(SMALL, [model, "random"], games=games, **options).games

    trained(MaskablePPO).save(tmp_path / "model")
    load = partial(MaskablePPO.load, tmp_path / "model", sb3_env(SMALL, 2), device="cpu")
    assert (play(load(), 2), play(load(), 4)) == (2, 4)
    with pytest.raises(CorneredError, match="'MaskablePPO' has changed"):
        play(load().learn(16), 6)


def test_the_advice_for_a_saved_model_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, view = trained(MaskablePPO), load_game(SMALL).new_state().view(0)
    model.save("model")
    with pytest.raises(CorneredError, match=r"name the agent my_model\.py::load") as caught:
        make_agent("ppo:path=model.zip")
    line = str(caught.value).split("`")[1]
    (tmp_path / "my_model.py").write_text(f"from sb3_contrib import MaskablePPO\n{line}")
    assert make_agent("my_model.py::load").act(view) == make_agent(model).act(view)


def test_a_model_that_cannot_play_says_why():
    with pytest.raises(CorneredError, match="MaskablePPO was trained for other rules"):
        make_agent(trained(MaskablePPO)).act(load_game("brainy").new_state().view(0))
    with pytest.raises(CorneredError, match="RecurrentPPO cannot play as it is"):
        make_agent(RecurrentPPO("MlpLstmPolicy", sb3_env(SMALL), device="cpu"))


def test_a_model_that_learns_from_features_is_shown_them_wherever_it_plays():
    envs = sb3_env("brainy:size=4", 2, inputs="features")
    model = MaskablePPO("MlpPolicy", envs, n_steps=16, batch_size=16, seed=1).learn(32)
    game = envs.vector_env.game
    assert model.observation_space.shape == (game.feature_size,)
    env = GameEnv(game, opponent=model, seat=1, opening_turns=0)
    env.reset(seed=1)
    assert env.state.history[0] == (0, make_agent(model).act(game.new_state(1).view(0)))
