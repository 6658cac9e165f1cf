"""The single Gymnasium environment."""

import copy
import pickle
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from cornered.agents import make_agent
from cornered.engine import CorneredError, IllegalActionError, load_game
from cornered.engine.envs import GameEnv

from support.episodes import (
    IDS,
    Historian,
    assert_same,
    by_checksum,
    episode,
    first_legal,
    forbid_act,
)
from support.fresh_python import run_python
from support.paths import TESTS
from support.plain_env import PlainEnv

HISTORIAN = f"{TESTS}/support/episodes.py::Historian"


class Spy:
    def __init__(self):
        self.views, self.seeds = [], []

    def reset(self, seed):
        self.seeds.append(seed)

    def act(self, view):
        self.views.append(view)
        return view.legal_actions()[0]


def an_illegal_action(info):
    return int(np.argmin(info["action_mask"]))


@pytest.mark.parametrize("name", IDS)
@pytest.mark.parametrize("options", [{}, {"players": 3, "opponent": None}, {"players": 4}])
def test_both_checkers_pass_without_a_warning(name, options):
    from stable_baselines3.common.env_checker import check_env as sb3_check_env

    env = gymnasium.make(name, **options)
    check_env(env.unwrapped, skip_render_check=True)
    sb3_check_env(env)


def test_the_checker_passes_in_each_render_mode(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    check_env(gymnasium.make("TrapMove-v0", width=5, height=5).unwrapped)


@pytest.mark.parametrize("name", IDS)
@pytest.mark.parametrize("players", [2, 3, 4])
def test_an_episode_shows_the_learners_view_and_pays_its_return(name, players):
    env = gymnasium.make(name, players=players)
    seats, early_exits = set(), 0
    for seed in range(25):
        observation, info = env.reset(seed=seed)
        env.action_space.seed(seed)
        state, seat, ended = env.unwrapped.state, info["player"], False
        seats.add(seat)
        while not ended:
            assert state.player == seat == info["player"]
            assert np.flatnonzero(info["action_mask"]).tolist() == state.legal_actions()
            assert_same(info["action_mask"], env.unwrapped.action_masks())
            action = env.action_space.sample(info["action_mask"])
            observation, reward, ended, truncated, info = env.step(action)
            assert_same(observation, state.view(seat).observation())
            assert observation in env.observation_space
            assert ended == (state.is_over or state.ranks()[seat] > 1)
            assert not truncated
            assert ended or reward == 0
        assert not info["action_mask"].any()
        early_exits += not state.is_over
        assert reward == state.playout(0)[seat]
    assert seats == set(range(players))
    assert (early_exits > 0) == (players > 2)


@pytest.mark.parametrize("name", IDS)
def test_self_play_is_a_whole_game(name):
    env = gymnasium.make(name, players=3, opponent=None)
    results = episode(env, seed=4)
    state = env.unwrapped.state
    assert [result[-1]["player"] for result in results[:-1]] == [seat for seat, _ in state.history]
    assert results[-1][-1]["returns"].tolist() == state.returns()
    assert [result[1] for result in results[1:-1]] == [0] * (len(results) - 2)
    assert results[-1][1] == state.returns()[state.history[-1][0]]
    replay = state.game.new_state(seed=4)
    for (_, action), (observation, *_) in zip(state.history, results, strict=False):
        assert_same(observation, replay.view(replay.player).observation())
        replay.apply(action)


@pytest.mark.parametrize(("name", "most"), [*zip(IDS, [1024, 1024, 1536], strict=True)])
def test_an_observation_and_its_mask_are_small(name, most):
    observation, info = gymnasium.make(name).reset(seed=1)
    assert observation.nbytes + info["action_mask"].nbytes < most


@pytest.mark.parametrize("name", IDS)
def test_a_seed_gives_the_same_episodes_and_nothing_returned_changes(name):
    env, other = (gymnasium.make(name, players=3, opponent=["random", Historian()]) for _ in "ab")
    episode(other, seed=99)
    ours = [episode(env, seed=5), episode(env)]
    kept = copy.deepcopy(ours)
    assert_same([episode(other, seed=5), episode(other)], ours)
    assert not np.array_equal(episode(env, seed=6)[-1][0], ours[0][-1][0])
    assert not np.array_equal(ours[1][-1][0], ours[0][-1][0])
    assert_same(ours, kept)


def test_a_list_fills_the_other_seats_in_order():
    first, second = Spy(), Spy()
    episode(gymnasium.make("GotEmBright-v0", players=3, seat=1, opponent=[first, second]), seed=1)
    assert [{view.seat for view in spy.views} for spy in (first, second)] == [{0}, {2}]
    assert first.seeds != second.seeds
    assert all(view.position()["hands"][1][0] is None for view in first.views)


def test_an_opponent_is_swapped_at_the_next_episode():
    old, new = Spy(), Spy()
    env = gymnasium.make("GotEmBrainy-v0", opponent=old, seat=0)
    _, info = env.reset(seed=1)
    env.unwrapped.set_opponent(new)
    for _ in range(2):
        *_, info = env.step(info["action_mask"].argmax())
    assert (len(old.views), len(new.views)) == (2, 0)
    episode(env)
    assert len(old.views) == 2 < len(new.views)
    env.reset(options={"opponent": None})
    assert env.unwrapped.opponent is None
    assert "returns" in episode(env)[-1][-1]


def test_a_learner_that_is_out_before_it_acts_gets_a_new_deal():
    options = {"size": 3, "players": 4}
    env = gymnasium.make("GotEmBrainy-v0", seat=3, opponent="random", **options)
    spy = Spy()
    watched = gymnasium.make(
        "GotEmBrainy-v0", seat=3, opponent=["random", "random", spy], **options
    )
    for seed in range(200):
        for each in (env, watched):
            _, info = each.reset(seed=seed)
            assert each.unwrapped.state.player == 3
            assert info["action_mask"].any()
    assert len(spy.seeds) > 200


def test_a_learner_that_can_never_act_is_told_so():
    env = gymnasium.make("GotEmBrainy-v0", max_turns=1, seat=1)
    with pytest.raises(CorneredError, match="before its first action"):
        env.reset(seed=1)


def test_an_illegal_action_forfeits():
    env = gymnasium.make("TrapMove-v0", players=3, seat=0)
    _, info = env.reset(seed=1)
    assert info["illegal_action"] is False
    _, reward, ended, _, info = env.step(an_illegal_action(info))
    assert (reward, ended, info["illegal_action"]) == (-0.5, True, True)
    with pytest.raises(gymnasium.error.ResetNeeded, match="over"):
        env.step(0)


def test_in_self_play_the_others_play_on_after_a_forfeit():
    env = gymnasium.make("TrapMove-v0", players=3, opponent=None)
    _, reward, ended, _, info = env.step(an_illegal_action(env.reset(seed=1)[1]))
    assert (reward, ended, info["illegal_action"], info["player"]) == (0, False, True, 1)
    _, reward, ended, _, info = env.step(an_illegal_action(info))
    assert (reward, ended, info["returns"].tolist()) == (-0.5, True, [-0.5, -0.5, 1])


def test_an_illegal_action_can_raise_and_change_nothing():
    env = gymnasium.make("GotEmBrainy-v0", illegal="raise")
    _, info = env.reset(seed=1)
    with pytest.raises(IllegalActionError, match="may play wall"):
        env.step(an_illegal_action(info))
    assert not env.step(info["action_mask"].argmax())[2]


@pytest.mark.parametrize("action", [-1, 10**6, 2**70, 1.0, "wall a1 n", None])
def test_what_is_no_action_always_raises(action):
    env = GameEnv("brainy")
    env.reset(seed=1)
    with pytest.raises(CorneredError, match="action"):
        env.step(action)


def test_a_learner_that_ignores_the_mask_is_warned_once():
    env = gymnasium.make("GotEmBrainy-v0")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for seed in range(100):
            env.step(an_illegal_action(env.reset(seed=seed)[1]))
    assert ["MaskablePPO" in str(warning.message) for warning in caught] == [True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seat": 2}, "seat must be from 0 to 1"),
        ({"seat": "any"}, 'a number or "random"'),
        ({"opponent": "mtcs"}, "did you mean 'mcts'"),
        ({"opponent": ["random", "random"]}, "must have 1"),
        ({"opponent": [None]}, "an opponent is an agent"),
        ({"opponent": Spy}, r"Spy\(\)"),
        ({"illegal": "ignore"}, "forfeit, raise"),
        ({"inputs": "survey"}, "observation, features"),
        ({"sise": 5}, "did you mean 'size'"),
    ],
)
@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_bad_options_are_named(make, options, message):
    with pytest.raises(CorneredError, match=message):
        make("GotEmBrainy-v0", **options)


def test_an_opponents_illegal_action_is_its_fault():
    class Cheat:
        def act(self, view):
            return view.game.num_actions - 1

    for opponent in (Cheat(), lambda observations, masks: masks.argmin(axis=1)):
        for make in (gymnasium.make, gymnasium.make_vec):
            with pytest.raises(IllegalActionError, match="the opponent"):
                make("GotEmBrainy-v0", opponent=opponent, seat=1).reset(seed=1)


@pytest.mark.parametrize("opponent", ["random", "greedy", make_agent("random"), first_legal])
def test_a_pickle_in_mid_game_plays_on_alike(opponent):
    env = gymnasium.make("TrapMove-v0", players=3, opponent=opponent)
    _, info = env.reset(seed=2)
    *_, info = env.step(info["action_mask"].argmax())
    twin = pickle.loads(pickle.dumps(env))
    action = info["action_mask"].argmax()
    assert_same(env.step(action), twin.step(action))
    assert_same(episode(env), episode(twin))


def test_a_pickle_finds_its_agents_file_in_another_process(tmp_path):
    bot, saved = tmp_path / "bot.py", tmp_path / "env.pickle"
    bot.write_text(
        "class Last:\n    def act(self, view):\n        return view.legal_actions()[-1]\n"
    )
    env = gymnasium.make("GotEmBrainy-v0", opponent=f"{bot}::Last", seat=1)
    saved.write_bytes(pickle.dumps(env))
    env.reset(seed=1)
    code = f"import pickle; e = pickle.load(open({str(saved)!r}, 'rb')); e.reset(seed=1)\n"
    printed = run_python(code + "print(e.unwrapped.state.history)")
    assert printed.strip() == str(env.unwrapped.state.history)


def test_it_runs_in_other_processes():
    options = {"num_envs": 2, "players": 3, "size": 4}
    here = gymnasium.make_vec("GotEmBrainy-v0", vectorization_mode="sync", **options)
    there = gymnasium.make_vec(
        "GotEmBrainy-v0", vectorization_mode="async", vector_kwargs={"context": "spawn"}, **options
    )
    try:
        result = here.reset(seed=1)
        assert_same(there.reset(seed=1), result)
        for _ in range(40):
            actions = result[-1]["action_mask"].argmax(axis=1)
            result = here.step(actions)
            assert_same(there.step(actions), result)
    finally:
        there.close()


def test_any_rules_can_be_played(tmp_path):
    rules = tmp_path / "small.toml"
    rules.write_text('game = "brainy"\nsize = 4\n')
    env = gymnasium.make("GotEmBrainy-v0", game=rules, players=3)
    assert env.unwrapped.game == load_game("brainy:size=4,players=3")


def test_a_picture_hides_the_other_hands():
    env = gymnasium.make("TrapMove-v0", render_mode="ansi", seat=0)
    _, info = env.reset(seed=1)
    env.step(info["action_mask"].argmax())
    state = env.unwrapped.state
    assert env.render() == str(state.view(0)) != str(state)


def test_a_video_is_recorded(tmp_path):
    env = gymnasium.make("GotEmBrainy-v0", size=4, render_mode="rgb_array")
    env = gymnasium.wrappers.RecordVideo(env, str(tmp_path / "videos"))
    episode(env, seed=1)
    env.close()
    assert [path.stat().st_size > 1000 for path in tmp_path.glob("videos/*.mp4")] == [True]


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_an_unknown_option_is_pythons_usual_error_and_ours(make):
    with pytest.raises(TypeError, match="unexpected keyword argument 'frameskip'") as caught:
        make("TrapMove-v0", frameskip=1)
    assert isinstance(caught.value, CorneredError)
    assert "choose from players" in str(caught.value)


@pytest.mark.parametrize("opponent", [None, "random"])
def test_fixed_info_has_the_same_numpy_values_at_every_step(opponent):
    results = episode(gymnasium.make("TrapMove-v0", opponent=opponent, fixed_info=True), seed=1)
    infos = [result[-1] for result in results]
    assert len({tuple((k, v.dtype, v.shape) for k, v in info.items()) for info in infos}) == 1
    assert [info["returns"].any() for info in infos] == [False] * (len(infos) - 1) + [True]
    assert infos[-1]["returns"][infos[-1]["player"]] == results[-1][1]


@pytest.mark.filterwarnings("ignore:The learner seems")
@pytest.mark.parametrize("name", ["brainy", "bright", "trapmove"])
@pytest.mark.parametrize(
    ("players", "opponent", "options"),
    [
        (2, ["random"], {}),
        (3, ["random", "random"], {"opening_turns": 4}),
        (4, [by_checksum, "random", HISTORIAN], {"seat": 2}),
        (3, [HISTORIAN, HISTORIAN], {"opening_turns": 2}),
        (3, None, {}),
        pytest.param(3, ["ladder:level=1", "net:sims=0,sample=1"], {}, marks=pytest.mark.slow),
        pytest.param(3, ["greedy", "mcts:sims=30"], {}, marks=pytest.mark.slow),
    ],
)
def test_an_episode_is_the_one_that_a_plain_loop_plays(name, players, opponent, options):
    game, options = load_game(name, players=players), {"opening_turns": 0} | options
    env = GameEnv(game, opponent=opponent, **options)
    plain = PlainEnv(game, [make_agent(each) for each in opponent or ()], **options)
    rng = np.random.default_rng(1)
    for number in range(12):
        seed = None if number % 4 else 2**63 + number
        (_, info), is_over = (first := env.reset(seed=seed)), False
        assert_same(first, plain.reset(seed=seed))
        held = None
        while not is_over:
            is_blunder = rng.random() < 0.01
            legal = np.flatnonzero(info["action_mask"])
            action = an_illegal_action(info) if is_blunder else rng.choice(legal)
            result = env.step(action)
            assert_same(result, plain.step(action))
            is_over, info = result[2], result[4]
            assert_same(env.action_masks(), info["action_mask"])
            if held is None and rng.random() < 0.02:
                # A pickle has no search tree, so `mcts` could not go on from its own.
                env = env if "greedy" in (opponent or ()) else pickle.loads(pickle.dumps(env))
                held = env.state if rng.random() < 0.5 else None
        state, live = held or env.state, plain.state
        assert (state.history, state.draws, state.key()) == (live.history, live.draws, live.key())
        assert state.resignations == live.resignations


def test_the_state_of_a_long_episode_has_its_whole_history():
    game = load_game("bright:players=4")
    env, plain = GameEnv(game, opponent=None), PlainEnv(game, [])
    lengths = []
    for seed in range(30):
        episode(env, seed), episode(plain, seed)
        assert env.state.history == plain.state.history
        lengths.append(len(env.state.history))
    assert max(lengths) > 256


def test_an_opponent_is_reset_before_the_learner_acts_and_told_each_end():
    class Finisher(Spy):
        def finish(self, view):
            ends.append((view.seat, view.history))

    ends, spy = [], Finisher()
    env = GameEnv("trapmove", players=3, seat=0, opponent=[spy, "random"])
    _, info = env.reset(seed=1)
    assert (len(spy.seeds), spy.views) == (1, [])
    env.step(an_illegal_action(info))
    episode(env)
    assert (len(spy.seeds), ends) == (2, [(1, []), (1, env.state.history)])


@pytest.mark.slow
@pytest.mark.parametrize("opponent", ["ladder:level=1", ["net:sims=0", "random"]])
def test_a_built_in_opponent_never_leaves_compiled_code(opponent, monkeypatch):
    forbid_act(monkeypatch, ["random", "net", "ladder:level=1"])
    assert len(episode(GameEnv("brainy", players=3, opponent=opponent), seed=1)) > 2


@pytest.mark.slow
@pytest.mark.parametrize("name", IDS)
def test_the_learner_and_a_policy_can_be_shown_features(name):
    def policy(rows, masks):
        shown.extend(rows)
        return first_legal(rows, masks)

    shown, env = [], gymnasium.make(name, players=3, opponent=policy, inputs="features")
    check_env(env.unwrapped, skip_render_check=True)
    for seed in range(5):
        shown.clear()
        results = episode(env, seed)
        seat, replay = results[0][-1]["player"], env.unwrapped.game.new_state(seed)
        views = {True: [], False: []}
        for mover, action in env.unwrapped.state.history:
            if env.unwrapped.game.has_chance or replay.turn >= 2:
                views[mover == seat].append(replay.view(mover).features())
            replay.apply(action)
        assert_same([each[0] for each in results], [*views[True], replay.view(seat).features()])
        assert_same(shown, views[False])
        assert all(each[0] in env.observation_space for each in results)
