"""The native vector environment, step for step against Gymnasium's own."""

import copy
import multiprocessing
import os
import pickle
import tracemalloc
import warnings
from collections import Counter

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from cornered.agents import make_agent
from cornered.engine import CorneredError, IllegalActionError
from cornered.engine.envs import GameEnv, GameVectorEnv

from support.episodes import IDS, Historian, assert_same, by_checksum, first_legal, forbid_act
from support.paths import SAMPLES, TESTS

pytestmark = pytest.mark.filterwarnings("ignore:The learner seems")


def pair(name, mode=AutoresetMode.NEXT_STEP, threads=1, num_envs=5, **options):
    native = gymnasium.make_vec(name, num_envs, autoreset_mode=mode, threads=threads, **options)
    assert type(native) is GameVectorEnv
    sync = gymnasium.make_vec(name, num_envs, "sync", {"autoreset_mode": mode}, **options)
    return native, sync


def lockstep(native, other, steps, seed=3, blunders=0.0, meanwhile=lambda step, envs: None):
    """Returns how many episodes ended."""
    rng, endings, results = np.random.default_rng(0), 0, []

    def both(call):
        result = call(native)
        assert_same(result, call(other))
        results.append((result, copy.deepcopy(result)))
        return result

    native.action_space.seed(0)
    if seed is not None:
        both(lambda envs: envs.reset(seed=seed))
    for step in range(steps):
        actions = native.action_space.sample(native.action_masks())
        is_blunder = rng.random(len(actions)) < blunders
        actions[is_blunder] = native.action_space.sample()[is_blunder]
        ended = np.any(both(lambda envs, actions=actions: envs.step(actions))[2:4], axis=0)
        endings += ended.sum()
        if ended.any() and native.metadata["autoreset_mode"] is AutoresetMode.DISABLED:
            both(lambda envs, ended=ended: envs.reset(options={"reset_mask": ended}))
        for envs in (native, other):
            meanwhile(step, envs)
    for returned, kept in results:
        assert_same(returned, kept)
    return endings


@pytest.mark.parametrize("name", IDS)
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    ("opponent", "players"), [(None, 2), (None, 4), ("random", 2), ("random", 3)]
)
def test_it_matches_sync(name, mode, opponent, players):
    envs = pair(name, mode, opponent=opponent, players=players)
    assert lockstep(*envs, steps=330, blunders=0.001) >= 5


@pytest.mark.parametrize("name", IDS)
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    "options",
    [
        {"opponent": None},
        {"opponent": None, "max_episode_steps": 6},
        {"opponent": by_checksum},
    ],
)
def test_it_matches_sync_when_seats_often_forfeit(name, mode, options):
    assert lockstep(*pair(name, mode, players=4, **options), steps=40, blunders=0.25) >= 5


@pytest.mark.parametrize("name", IDS)
@pytest.mark.parametrize("mode", AutoresetMode)
def test_every_kind_of_opponent_can_share_a_table(name, mode):
    opponents = [
        by_checksum,
        "random",
        f"{TESTS}/support/episodes.py::Historian",
    ]
    assert lockstep(*pair(name, mode, threads=2, players=4, opponent=opponents), steps=90) >= 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("GotEmBrainy-v0", {"size": 4, "opponent": "mcts:sims=150"}),
        ("GotEmBrainy-v0", {"size": 4, "players": 3, "opponent": "mcts:sims=300", "threads": 2}),
        ("GotEmBrainy-v0", {"size": 4, "opponent": "mcts:sims=50,reuse=false"}),
        ("GotEmBrainy-v0", {"size": 5, "opponent": make_agent("uct:sims=40"), "seat": 1}),
        ("GotEmBrainy-v0", {"size": 4, "opponent": "mcts:sims=50,sample=1", "opening_turns": 1}),
        ("GotEmBrainy-v0", {"size": 4, "opponent": "uct:sims=50,sample=0.5"}),
        ("GotEmBrainy-v0", {"opponent": "net:sims=0,sample=1"}),
        ("GotEmBright-v0", {"players": 3, "opponent": "mcts:sims=40"}),
        ("GotEmBrainy-v0", {"opponent": "net:sims=30"}),
        ("GotEmBrainy-v0", {"players": 4, "opponent": "net:sims=0", "threads": 2}),
        ("GotEmBright-v0", {"players": 3, "opponent": "net:sims=30"}),
        ("TrapMove-v0", {"players": 3, "opponent": ["greedy", "minimax:nodes=300"]}),
        ("TrapMove-v0", {"opponent": "minimax:depth=2,deals=2"}),
        ("TrapMove-v0", {"opponent": "mcts:sims=20,threads=2"}),  # which plays from Python
    ],
)
def test_searches_choose_in_a_batch_as_they_do_alone(name, options):
    assert lockstep(*pair(name, **options), steps=40) >= 3


@pytest.mark.slow
def test_built_in_opponents_never_leave_compiled_code(monkeypatch):
    for spec in ("random", "mcts:sims=10", "uct:sims=10", "net:sims=10"):
        forbid_act(monkeypatch, [spec])
        envs = GameVectorEnv("brainy", 3, opponent=spec, seat=1, opening_turns=0)
        envs.reset(seed=1)
        assert [state.turn for state in envs.get_attr("state")] == [1, 1, 1]


def test_a_subclass_of_a_built_in_agent_plays_by_its_own_act():
    class Last(type(make_agent("random"))):
        def act(self, view):
            return view.legal_actions()[-1]

    envs = GameVectorEnv("trapmove", 3, opponent=Last(), seat=1)
    envs.reset(seed=1)
    assert [state.position()["pawns"][0] for state in envs.get_attr("state")] == ["j10"] * 3


@pytest.mark.slow
@pytest.mark.parametrize(
    "spec",
    [
        *("mcts:sims=20,mb=8", "uct:sims=20,mb=8", "uct:ms=1,mb=8"),
        # The weights come on top of `mb`, so these are small.
        pytest.param(f"net:sims=20,mb=6,path={SAMPLES / 'net-2/brainy.safetensors'}", id="net"),
    ],
)
def test_an_opponents_mb_caps_the_whole_batch(spec):
    def allocated(opponent):
        tracemalloc.start()
        envs = GameVectorEnv("brainy", 64, opponent=opponent, seat=1, threads=2)
        envs.reset(seed=1)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        envs.close()
        return size

    GameVectorEnv("brainy", opponent=spec, seat=1).reset()  # which compiles
    assert 4 * 2**20 < allocated(spec) - allocated("random") < 10 * 2**20


def test_each_environments_opponent_has_its_own_seed():
    envs = GameVectorEnv("brainy", 32, seat=1)
    observations, _ = envs.reset(seed=1)
    assert len(np.unique(observations, axis=0)) > 25


def test_a_policy_is_asked_about_all_environments_at_once():
    sizes = []

    def policy(observations, masks):
        sizes.append(len(observations))
        return first_legal(observations, masks)

    GameVectorEnv("brainy", 50, opponent=policy, seat=1).reset(seed=1)
    assert sizes == [50, 50]  # a wall, and a move


@pytest.mark.slow
def test_an_opponent_given_to_one_environment_at_a_time_is_still_one():
    sizes = []

    def policy(observations, masks):
        sizes.append(len(masks))
        return masks.argmax(axis=1)

    def allocated(give):
        envs = GameVectorEnv("brainy", 16, opponent=None, seat=1)
        tracemalloc.start()
        for index in range(16):
            envs.set_opponent(give, [index])
        size = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        envs.reset(seed=1)
        return size

    allocated(policy)
    assert sizes == [16, 16]
    allocated("uct:sims=20,mb=8")  # which compiles
    assert allocated("uct:sims=20,mb=8") < 10 * 2**20


def test_the_opponent_can_be_assigned_and_whole_batch_methods_are_not_called_by_environment():
    envs = GameVectorEnv("trapmove", 2, seat=1)
    envs.opponent = lambda observations, masks: masks.argmax(axis=1)
    envs.reset(seed=1)
    assert [state.position()["pawns"][0] for state in envs.get_attr("state")] == ["a1", "a1"]
    with pytest.raises(CorneredError, match="reset works on the whole batch"):
        envs.call("reset")
    envs.opponent = lambda observations, masks: (masks.argmax(axis=1), None)
    with pytest.raises(CorneredError, match="actions alone, not a tuple"):
        envs.reset()


def test_opponents_are_swapped_as_each_episode_ends():
    def swap(step, envs):
        if step == 7:
            envs.call("set_opponent", by_checksum)
        if step == 25:
            envs.set_attr("opponent", [None, "random", [first_legal, "random"], None, Historian()])
        if step == 60:
            envs.set_attr("opponent", "random")

    native, sync = pair("GotEmBrainy-v0", AutoresetMode.SAME_STEP, size=4, players=3)
    assert lockstep(native, sync, steps=100, meanwhile=swap) > 20
    assert native.get_attr("opponent") == sync.get_attr("opponent")


def test_redeals_match_sync():
    assert lockstep(*pair("GotEmBrainy-v0", size=3, players=4, seat=3, num_envs=20), steps=80) > 200
    with pytest.raises(CorneredError, match="before its first action"):
        GameVectorEnv("brainy", 3, max_turns=1, seat=1).reset(seed=1)


def test_seeds_can_be_listed_huge_or_left_out():
    native, sync = pair("TrapMove-v0")
    lockstep(native, sync, steps=3, seed=2**64 - 2)
    lockstep(native, sync, steps=3, seed=[5, None, 0, 2**100, None])
    assert_same(native.reset(), sync.reset())
    unseeded = [GameVectorEnv("bright", 8).reset()[0] for _ in "ab"]
    assert len(np.unique(np.concatenate(unseeded), axis=0)) > 12


@pytest.mark.parametrize("opponent", [None, "random", by_checksum, Historian()])
def test_threads_and_pickles_change_nothing(opponent):
    one, three = (GameVectorEnv("bright", 7, opponent=opponent, threads=n) for n in (1, 3))
    lockstep(one, three, steps=30)
    lockstep(one, pickle.loads(pickle.dumps(three)), steps=30, seed=None)


def test_a_refused_step_changes_nothing():
    envs, twin = (GameVectorEnv("brainy", 3, illegal="raise") for _ in "ab")
    lockstep(envs, twin, steps=1)
    legal = envs.action_masks().argmax(axis=1)
    for actions, message in [
        ([*legal[:2], envs.action_masks()[2].argmin()], "environment 2: .* is not legal now"),
        ([*legal[:2], 1000], "environment 2: actions are numbered"),
        (legal[:2], "3 whole numbers"),
        (legal * 1.0, "3 whole numbers"),
    ]:
        with pytest.raises(CorneredError, match=message):
            envs.step(actions)
    lockstep(envs, twin, steps=5, seed=None)


def test_a_reset_is_demanded_where_one_is_due():
    envs = GameVectorEnv("brainy", 2, autoreset_mode="disabled", seat=0)
    for call in (
        lambda: envs.step([0, 0]),
        lambda: envs.reset(options={"reset_mask": [True, False]}),
    ):
        with pytest.raises(gymnasium.error.ResetNeeded):
            call()
    masks = envs.reset(seed=1)[1]["action_mask"]
    envs.step([masks[0].argmax(), masks[1].argmin()])
    with pytest.raises(gymnasium.error.ResetNeeded, match="environment 1 is over"):
        envs.step([0, 0])


def test_a_step_cut_short_demands_a_reset_which_mends_all():
    answers = [lambda o, masks: masks.argmin(axis=1), first_legal]
    envs = GameVectorEnv("trapmove", 4, opponent=lambda *shown: answers[0](*shown), seat=0)
    masks = envs.reset(seed=1)[1]["action_mask"]
    with pytest.raises(IllegalActionError):
        envs.step(masks.argmax(axis=1))
    with pytest.raises(gymnasium.error.ResetNeeded):
        envs.step(masks.argmax(axis=1))
    del answers[0]
    lockstep(envs, GameVectorEnv("trapmove", 4, opponent=first_legal, seat=0), steps=10)


def test_ignoring_the_masks_brings_one_warning():
    envs = GameVectorEnv("brainy", 16)
    envs.reset(seed=1)
    envs.action_space.seed(1)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(50):
            envs.step(envs.action_space.sample())
    assert ["action mask" in str(warning.message) for warning in caught] == [True]


def test_masked_sampling_is_uniform():
    envs = GameVectorEnv("brainy", 3000, size=3)
    envs.action_space.seed(1)
    masks = np.zeros((3000, envs.single_action_space.n), np.int8)
    masks[:, [0, 5, -1]] = 1
    counts = np.bincount(envs.action_space.sample(masks))
    assert np.flatnonzero(counts).tolist() == np.flatnonzero(masks[0]).tolist()
    assert counts[counts > 0].min() > 900
    assert masks[0, envs.action_space.sample(tuple(masks))].all()


def test_gymnasiums_wrappers_and_rendering_work():
    native, sync = pair("TrapMove-v0", render_mode="ansi", num_envs=3)
    lockstep(native, sync, steps=4)
    assert native.render() == sync.render()
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(native)
    _, info = envs.reset(seed=1)
    while "episode" not in info:
        _, rewards, ended, _, info = envs.step(info["action_mask"].argmax(axis=1))
    assert info["episode"]["r"][ended].tolist() == rewards[ended].tolist()


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    "opponent", [None, "random", f"{TESTS}/support/episodes.py::Historian"], ids=[0, 1, 2]
)
@pytest.mark.parametrize("limit", [1, 7])
def test_a_step_limit_truncates_as_gymnasiums_does(mode, opponent, limit):
    envs = pair("GotEmBrainy-v0", mode, size=3, opponent=opponent, max_episode_steps=limit)
    assert lockstep(*envs, steps=50, blunders=0.02) > 20


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.DISABLED])
@pytest.mark.parametrize("opponent", [None, "random"])
def test_fixed_info_matches_sync(mode, opponent):
    envs = pair("GotEmBrainy-v0", mode, size=4, players=3, opponent=opponent, fixed_info=True)
    assert lockstep(*envs, steps=60, blunders=0.02) > 5


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_fixed_info_has_the_same_arrays_at_every_step(mode):
    def layout(info):
        return {k: layout(v) if k == "final_info" else (v.dtype, v.shape) for k, v in info.items()}

    envs = GameVectorEnv("brainy:size=3", 2, opponent=None, autoreset_mode=mode, fixed_info=True)
    _, info = envs.reset(seed=1)
    first, endings = layout(info), 0
    for _ in range(40):
        *_, ended, _, info = envs.step(info["action_mask"].argmax(axis=1))
        assert layout(info) == first
        assert info.get("final_info", info)["returns"].any(axis=1).tolist() == ended.tolist()
        endings += ended.sum()
    assert endings > 2
    assert "O" not in repr(first)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_batch_with_threads_goes_on_in_a_forked_child():
    envs, twin = (GameVectorEnv("brainy", 8, threads=threads) for threads in (2, 1))
    lockstep(envs, twin, steps=2)
    child = multiprocessing.get_context("fork").Process(target=lockstep, args=(envs, twin, 9, None))
    child.start()
    child.join(60)
    status = child.exitcode
    child.kill()
    assert status == 0


@pytest.mark.parametrize("name", IDS)
@pytest.mark.parametrize(
    "opponent", [None, "random", f"{TESTS}/support/episodes.py::Historian"], ids=[0, 1, 2]
)
def test_random_openings_match_sync_and_differ(name, opponent):
    native, sync = pair(name, opponent=opponent, players=3, opening_turns=5)
    lockstep(native, sync, steps=0)
    states = native.get_attr("state")
    assert {state.turn for state in states} <= {5, 6, 7}
    assert len({state.key() for state in states}) == 5
    lockstep(native, sync, steps=60, seed=None, blunders=0.05)


def test_openings_that_end_the_game_are_dealt_again():
    assert lockstep(*pair("GotEmBrainy-v0", size=3, players=4, opening_turns=5), steps=40) > 20
    with pytest.raises(CorneredError, match="fewer opening turns"):
        GameVectorEnv("brainy", size=3, opening_turns=32).reset(seed=1)


@pytest.mark.parametrize(
    ("options", "turns"),
    [
        ({"opponent": "greedy"}, 2),
        ({"opponent": first_legal}, 2),
        ({"opponent": ["random", first_legal], "players": 3}, 2),
        ({"opponent": first_legal, "opening_turns": 0}, 0),
        ({"opponent": first_legal, "game": "bright"}, 0),
        ({"opponent": None}, 0),
        ({"opponent": "random"}, 0),
        ({"opponent": ["Random", make_agent("random")], "players": 3}, 0),
    ],
)
def test_without_chance_two_random_turns_come_first_against_any_real_opponent(options, turns):
    by_default = pair("GotEmBrainy-v0", **options)
    given = gymnasium.make_vec("GotEmBrainy-v0", 5, **options | {"opening_turns": turns})
    for envs in by_default:
        lockstep(given, envs, steps=3)


def test_the_opening_follows_each_environments_own_opponent():
    native, sync = pair("GotEmBrainy-v0", size=4, seat=0)
    lockstep(native, sync, steps=2)
    for envs in (native, sync):
        envs.set_attr("opponent", [first_legal, "random", None, first_legal, "random"])
    assert {state.turn for state in sync.get_attr("state")} == {2}  # these games go on
    assert lockstep(native, sync, steps=40, seed=None) >= 5
    lockstep(native, sync, steps=0)
    assert [state.turn for state in native.get_attr("state")] == [2, 0, 0, 2, 0]


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("options", [{}, {"max_episode_steps": 7}, {"opponent": None}])
def test_without_copies_a_step_is_the_same_but_reuses_two_arrays(mode, options):
    options = options | {"autoreset_mode": mode, "width": 4, "height": 4}
    fresh, reusing = (
        gymnasium.make_vec("TrapMove-v0", 5, copy=c, **options) for c in (True, False)
    )
    info, results = fresh.reset(seed=1)[1], []
    reusing.reset(seed=1)
    for _ in range(40):
        actions = info["action_mask"].argmax(1)
        results.append((fresh.step(actions), reusing.step(actions)))
        assert_same(*results[-1])
        info = results[-1][0][4]
    for expected, result in results:
        assert_same(expected[1:4], result[1:4])
    if "max_episode_steps" not in options:
        assert len({id(result[0]) for _, result in results}) == 1
        assert len({id(result[4]["action_mask"]) for _, result in results}) == 1


@pytest.mark.slow
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("options", [{"opponent": None}, {"max_episode_steps": 9}])
def test_features_match_sync(mode, options):
    options = {"opponent": ["random", by_checksum]} | options
    envs = pair("GotEmBrainy-v0", mode, size=4, players=3, inputs="features", **options)
    assert envs[0].observation_space == envs[1].observation_space
    assert envs[0].reset()[0].shape == (5, envs[0].game.feature_size)
    assert lockstep(*envs, steps=80) > 5


@pytest.mark.parametrize("mode", AutoresetMode)
def test_each_python_opponent_is_told_the_end_of_its_episode(mode):
    class Finisher(Historian):
        def finish(self, view):
            ends.append((self.count, view.seat, tuple(view.history), tuple(view.returns())))

    def made(kind, **options):
        return kind("brainy:size=4,players=3", opponent=["random", Finisher()], **options)

    ends = []
    sync = gymnasium.vector.SyncVectorEnv([lambda: made(GameEnv)] * 5, autoreset_mode=mode)
    envs = made(GameVectorEnv, num_envs=5, autoreset_mode=mode), sync
    endings = lockstep(*envs, steps=40, blunders=0.05)
    assert len(ends) == 2 * endings > 20
    assert set(Counter(ends).values()) == {2}  # once in the batch, and once alone
