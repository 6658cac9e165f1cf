"""The PettingZoo environments: the library's own checks, and what those miss."""

import copy
import pickle
import random
import warnings

import numpy as np
import pytest

from cornered.engine import CorneredError, IllegalActionError, load_game
from cornered.engine.envs import aec_env

from support.fresh_python import run_python
from support.outside_game import Pile
from support.variety import GAMES, games

with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # about its own games
    from pettingzoo import test as checks

# PettingZoo's checks warn of an empty mask even when the agent has finished.
finished_masks = pytest.mark.filterwarnings("ignore:Action mask numpy array is all zeros")


def play(env, *names):
    for name in names:
        env.step(env.game.parse_action(name))


def finish(env, seed):
    """Play at random, and list all that each step showed."""
    rng, steps = random.Random(seed), []
    for agent in env.agent_iter():
        seen, reward, terminated, truncated, info = env.last()
        legal = np.flatnonzero(seen["action_mask"])
        assert not truncated
        assert terminated == (len(legal) == 0)
        steps.append((agent, seen["observation"].tobytes(), reward, terminated, info))
        env.step(None if terminated else rng.choice(legal))
    return steps


def started(game, seed=1, **options):
    env = aec_env(game, **options)
    env.reset(seed=seed)
    return env


def with_three_left_of_four():
    """Seat 0 has just shut seat 1 in, on c3."""
    env = started("brainy", players=4, size=3, terminate="when_out")
    play(env, "wall b3e", "move a3", "wall a1n", "move c3", "wall b1e", "move c1")
    play(env, "wall a2n", "move a1", "wall c2n")
    return env


@finished_masks
@pytest.mark.parametrize("players", [2, 3, 4])
@pytest.mark.parametrize("name", GAMES)
@pytest.mark.parametrize("terminate", ["together", "when_out"])
def test_pettingzoos_own_checks(name, players, terminate):
    checks.api_test(aec_env(name, players=players, terminate=terminate), num_cycles=1000)
    checks.seed_test(lambda: aec_env(name, players=players))


@pytest.mark.parametrize("name", GAMES)
def test_it_follows_the_engine_and_pays_each_seat_its_return_once(name):
    left_early = 0
    for seed, game in enumerate(games(name, 30)):
        env = started(game, seed, terminate="when_out")
        state, rng = game.new_state(seed), random.Random(seed)
        paid, told = np.zeros(game.num_players), np.zeros(game.num_players)
        for agent in env.agent_iter():
            seat = env.possible_agents.index(agent)
            seen, reward, terminated, _, info = env.last()
            told[seat] += reward
            assert env.observation_space(agent).contains(seen)
            assert np.array_equal(seen["observation"], state.view(seat).observation())
            assert np.flatnonzero(seen["action_mask"]).tolist() == state.view(seat).legal_actions()
            assert terminated == (state.is_over or state.ranks()[seat] > 1)
            assert info == ({"returns": tuple(state.returns())} if state.is_over else {})
            left_early += terminated and not state.is_over
            action = None if terminated else rng.choice(state.legal_actions())
            if not terminated:
                state.apply(action)
            env.step(action)
            paid += [env.rewards.get(other, 0) for other in env.possible_agents]
        assert state.is_over
        assert paid.tolist() == told.tolist() == state.returns()
    assert left_early > 10


def test_a_seat_acts_several_times_in_a_row():
    env, order = started("brainy"), []
    for name in ("wall a1n", "move c5", "wall a1e", "move e3"):
        order.append(env.agent_selection)
        play(env, name)
    assert order == ["player_0", "player_0", "player_1", "player_1"]


def test_a_trapped_seat_leaves_in_the_middle_of_the_trappers_turn():
    env = with_three_left_of_four()
    assert env.agent_selection == "player_1"
    assert env.last()[1:3] == (-1 / 3, True)
    with pytest.raises(CorneredError, match="player_1 has finished"):
        env.step(0)
    env.step(None)
    assert env.agents == ["player_0", "player_2", "player_3"]
    assert env.agent_selection == "player_0"
    assert env.last()[0]["action_mask"][env.game.parse_action("keep")]


def test_the_turn_limit_is_a_draw_and_not_a_truncation():
    steps = finish(started("brainy:max_turns=1,players=3"), 1)
    assert [step[2:4] for step in steps] == [(0, False)] * 2 + [(0, True)] * 3


def test_an_illegal_action_puts_its_seat_out_and_warns_once():
    env = with_three_left_of_four()
    env.step(None)
    with pytest.warns(UserWarning, match="player_0 forfeits.*'move a1' is not legal") as caught:
        play(env, "move a1")
    assert caught[0].filename == __file__
    assert env.agent_selection == "player_0"
    assert env.last()[1:] == (-1 / 3, True, False, {"forfeit": 0, "illegal_action": True})
    *steps, last = finish(env, 1)
    assert {agent for agent, _, _, ended, _ in steps if not ended} == {"player_2"}  # who ends it
    assert last[-1] == {"forfeit": 0, "returns": tuple(env.game_state.returns())}
    env.reset()
    assert env.last()[0]["action_mask"].any()
    play(env, "keep")
    assert list(env.terminations.values()) == [True, False, False, False]


@pytest.mark.filterwarnings("ignore:player_0 forfeits")
def test_seats_that_forfeit_are_terminated_together_with_the_winner():
    env = started("brainy", players=3)
    play(env, "keep")
    assert not any(env.terminations.values())
    play(env, "keep")
    assert env.rewards == {"player_0": -0.5, "player_1": -0.5, "player_2": 1}
    assert ["illegal_action" in info for info in env.infos.values()] == [True, True, False]


def test_an_illegal_action_can_raise_instead():
    env = started("brainy", illegal="raise")
    with pytest.raises(IllegalActionError, match="'keep' is not legal"):
        play(env, "keep")
    assert finish(env, 1) == finish(started("brainy"), 1)


@pytest.mark.parametrize("action", [None, -1, 218, 1.0, "keep", [1]])
def test_what_is_no_action_at_all_raises(action):
    with pytest.raises(CorneredError, match="player_0's action must be"):
        started("brainy").step(action)


@pytest.mark.parametrize("name", GAMES)
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_made_in_mid_game_plays_on_alike(name, duplicate):
    env, rng, twins = started(name, players=4), random.Random(1), []
    while len(env.agents) > 2:  # before any action, and while a seat that is out has yet to leave
        if not twins or env.last()[2]:
            twins.append((duplicate(env), duplicate(duplicate(env))))
        env.step(None if env.last()[2] else rng.choice(env.game_state.legal_actions()))
    twins.append((duplicate(env), env))
    for twin, other in twins:
        assert finish(twin, 2) == finish(other, 2)
        twin.reset()
        other.reset()
        assert finish(twin, 3) == finish(other, 3)


def test_a_seed_fixes_the_later_deals_too():
    def deals(seed):
        env = started("bright", seed)
        return [(tuple(env.game_state.draws), env.reset())[0] for _ in range(3)]

    assert deals(np.int64(1)) == deals(1)
    assert len({*deals(1), *deals(2), *deals(None), *deals(None)}) == 12


def test_a_reset_while_a_seat_is_leaving_starts_clean():
    env = with_three_left_of_four()
    env.reset(seed=1)
    assert finish(env, 1) == finish(started(env.game, terminate="when_out"), 1)


def test_what_was_returned_never_changes():
    env = started("bright")
    last = env.last()
    kept = copy.deepcopy(last)
    finish(env, 1)
    np.testing.assert_equal(last, kept)


def test_the_global_state_is_every_seats_observation():
    env = started("bright", players=3)
    assert env.state_space.contains(env.state())
    parts = [env.observe(agent)["observation"] for agent in env.agents]
    assert np.array_equal(env.state().reshape(3, -1), parts)
    assert [env.observe(agent)["action_mask"].any() for agent in env.agents] == [True, False, False]


def test_it_renders(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr("cornered.engine.envs.options.RENDER_FPS", 0)
    checks.render_test(lambda render_mode: aec_env("bright", render_mode=render_mode))
    assert started("bright", render_mode="ansi").render() == str(load_game("bright").new_state(1))


def test_a_window_follows_play_by_itself(monkeypatch):
    shown = []
    monkeypatch.setattr("cornered.engine.envs.options._Window.show", lambda _, i: shown.append(i))
    play(started("brainy", render_mode="human"), "wall a1n")
    assert len(shown) == 2
    assert shown[0] != shown[1]


def test_an_outside_game_plays():
    assert sorted(step[2] for step in finish(started(Pile()), 1)[-2:]) == [-1, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"illegal": "rase"}, "did you mean 'raise'"),
        ({"render_mode": "rgb"}, "unknown render mode"),
        ({"player": 3}, "did you mean 'players'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(CorneredError, match=message):
        aec_env("brainy", **options)


def test_the_extras_load_only_when_used_and_a_missing_one_says_what_to_install():
    code = """
        import sys
        from cornered.engine.envs import aec_env, openspiel_game, register_openspiel
        assert not {"pettingzoo", "pyspiel"} & set(sys.modules)

        class Missing:
            def find_spec(self, name, *_):
                if name in ("pettingzoo", "pyspiel"):
                    raise ModuleNotFoundError(name=name)

        sys.meta_path.insert(0, Missing())
        for use, *game in ((aec_env, "brainy"), (register_openspiel,), (openspiel_game, "brainy")):
            try:
                use(*game)
            except ImportError as error:
                print(str(error).split("run: ")[1])
    """
    extras = ["pettingzoo", "openspiel", "openspiel"]
    assert run_python(code).splitlines() == [f'pip install ".[{extra}]"' for extra in extras]


def test_seats_are_terminated_together_by_default():
    for seed in range(5):
        env = started("trapmove", seed, players=4, width=5, height=5)
        steps = finish(env, seed)
        assert [terminated for *_, terminated, _ in steps] == [False] * (len(steps) - 4) + [
            True
        ] * 4
        assert not any(reward for _, _, reward, *_ in steps[:-4])
        assert [step[2] for step in sorted(steps[-4:])] == env.game_state.returns()
    with pytest.raises(CorneredError, match="did you mean 'together'"):
        aec_env("trapmove", terminate="togther")


def test_agents_can_be_shown_features():
    env = aec_env("bright", players=3, inputs="features")
    env.reset(seed=1)
    rows = [env.observe(agent) for agent in env.agents]
    assert all(row in env.observation_space("player_0") for row in rows)
    expected = [env.game_state.view(seat).features().tolist() for seat in range(3)]
    assert [row["observation"].tolist() for row in rows] == expected
    assert env.state() in env.state_space
