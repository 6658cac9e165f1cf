"""`BatchSearch` and `net:evaluate=`: search with a user's network."""

import copy
import pickle
import runpy

import gymnasium
import numpy as np
import pytest

from cornered.agents import BatchSearch, make_agent
from cornered.engine import CorneredError, load_game, read_records
from cornered.engine.envs import GameVectorEnv
from cornered.experiments import run_tournament

from support.networks import Guesser
from support.outside_game import Pile
from support.paths import ROOT
from support.searching import (
    SMALL_GAMES,
    after,
    exact_value,
    play_game,
    positions,
    random_game,
    seeded_agent,
    thoughts,
    to_act,
)

pytestmark = pytest.mark.slow

BRAINY, BRIGHT, TRAPMOVE = SMALL_GAMES
either_algorithm = pytest.mark.parametrize("algorithm", ["gumbel", "puct"])


def views_of(game, count=12, **options):
    return [to_act(state) for state in positions(game, count, **options)]


def searched(game, views, evaluate=None, **options):
    return BatchSearch(game, evaluate or Guesser(game), **{"seed": 1} | options).run(views)


def is_same(one, other):
    return all(np.array_equal(array, vars(other)[name]) for name, array in vars(one).items())


def indifferent(game, values=0.0):
    players = load_game(game).num_players
    return lambda observations, masks: (
        np.zeros(masks.shape),
        np.full((len(masks), players), values),
    )


@either_algorithm
@pytest.mark.parametrize("spec", SMALL_GAMES)
@pytest.mark.parametrize("players", [2, 3, 4])
def test_results_are_legal_and_within_the_budget(spec, players, algorithm):
    game = load_game(spec, players=players)
    views = [to_act(state) for seed in range(3) for state in random_game(game, seed)]
    masks = np.array([view.action_mask() for view in views])
    for sims in (1, 5, 16, 50):
        network = Guesser(game)
        found = searched(game, views, network, sims=sims, algorithm=algorithm)
        assert masks[np.arange(len(views)), found.actions].all()
        assert not found.policy[masks == 0].any()
        assert np.allclose(found.policy.sum(axis=1), 1, atol=1e-5)
        assert found.values.shape == (len(views), players)
        assert (np.abs(found.values) <= 1).all()
        assert found.visits.sum(axis=1).min() >= 1
        assert found.visits.sum(axis=1).max() in (sims - 1, sims)
        assert len(network.calls) <= sims + 1
        for observations, given in network.calls:
            assert (observations.dtype, given.dtype) == (np.uint8, np.int8)
            assert observations.shape == (len(views), game.observation_size)
            assert given.any(axis=1).all()


@pytest.mark.parametrize("spec", SMALL_GAMES)
def test_the_first_call_shows_the_views(spec):
    views, network = views_of(spec), Guesser(spec)
    searched(spec, views, network)
    assert np.array_equal(network.calls[0][0], [view.observation() for view in views])
    assert np.array_equal(network.calls[0][1], [view.action_mask() for view in views])


@pytest.mark.parametrize("players", [2, 3, 4])
def test_a_leaf_is_shown_to_its_mover_and_values_go_round_from_there(players):
    game, checked = load_game(BRAINY, players=players), 0
    table = np.array([0.3, -0.2, 0.1, -0.3])[:players]
    for state in random_game(game, 1)[:6]:
        network = Guesser(game, values=table)
        found = searched(game, [to_act(state)], network, sims=1)
        child = after(state, int(found.actions[0]))
        if not child.is_over and set(child.ranks()) == {1}:
            assert np.array_equal(network.calls[1][0][0], to_act(child).observation())
            assert np.array_equal(network.calls[1][1][0], to_act(child).action_mask())
            assert np.allclose(found.values[0], np.roll(table, child.player - state.player))
            checked += child.player != state.player
    assert checked


@pytest.mark.representative
@either_algorithm
def test_it_finds_exact_wins(algorithm):
    game, known, won = load_game("brainy:size=3"), {}, 0
    states = [state for state in positions(game, 60, last=4) if state.turn >= 5]
    options = {"sims": 1500, "algorithm": algorithm, "considered": 64, "noise": 0}
    found = searched(game, list(map(to_act, states)), indifferent(game), **options)
    for state, action, policy, values in zip(
        states, found.actions, found.policy, found.values, strict=True
    ):
        if exact_value(state, state.player, known) == 1:
            won += 1
            assert exact_value(after(state, int(action)), state.player, known) == 1
            assert exact_value(after(state, int(policy.argmax())), state.player, known) == 1
            assert values.tolist() == [1, -1]
    assert won >= 10


def test_with_equal_values_gumbel_samples_the_networks_policy():
    game = load_game("brainy")
    view = game.new_state().view(0)
    network = Guesser(game, values=np.zeros(2))
    found = searched(game, [view] * 4000, network, sims=4)
    odds = np.exp(network(view.observation()[None], view.action_mask()[None])[0][0])
    odds = odds * view.action_mask() / (odds * view.action_mask()).sum()
    assert np.allclose(found.policy, odds, atol=1e-4)
    assert np.allclose(np.bincount(found.actions, minlength=len(odds)) / 4000, odds, atol=0.03)


@pytest.mark.representative
def test_sequential_halving_shares_out_the_visits():
    state = next(each for each in random_game("brainy", 1) if len(each.legal_actions()) > 16)
    visits = searched("brainy", [to_act(state)], sims=32).visits[0]
    assert sorted(visits[visits > 0]) == [1] * 8 + [2] * 4 + [3] * 2 + [5] * 2


def test_noise_and_sampling_vary_the_play():
    views = [load_game("brainy").new_state().view(0)] * 2000
    for algorithm in ("gumbel", "puct"):
        assert len(set(searched("brainy", views[:50], algorithm=algorithm, noise=0).actions)) == 1
    assert len(set(searched("brainy", views[:50], algorithm="puct", noise=1).actions)) > 2
    found = searched("brainy", views, algorithm="puct", sample=1, c=5)
    assert np.allclose(found.policy, found.visits / 32)
    played = np.bincount(found.actions, minlength=found.policy.shape[1]) / len(views)
    assert played.max() < 0.9
    assert np.allclose(played, found.policy[0], atol=0.04)


@either_algorithm
@pytest.mark.parametrize("spec", SMALL_GAMES)
def test_a_seed_fixes_the_results_on_any_threads(spec, algorithm):
    views, options = views_of(spec), {"algorithm": algorithm, "noise": 0.5, "sims": 400}
    search = BatchSearch(spec, Guesser(spec), seed=1, **options)
    first, twin = search.run(views), pickle.loads(pickle.dumps(search))
    second = search.run(views)
    assert not is_same(first, second)
    assert is_same(second, twin.run(views))
    search.run(views[:3])
    search.reset(1)
    assert is_same(first, search.run(views))
    assert is_same(first, searched(spec, views, threads=3, **options))


@either_algorithm
@pytest.mark.parametrize("spec", [BRIGHT, TRAPMOVE])
@pytest.mark.parametrize("players", [2, 4])
def test_no_peeking(spec, players, algorithm):
    """An environment holds every hand, and is searched just as the views of other deals are."""
    game = load_game(spec, players=players)
    envs = GameVectorEnv(game, 16, opponent=None, autoreset_mode="SameStep")
    envs.reset(seed=1)
    for _ in range(8):
        found = searched(game, envs, algorithm=algorithm)
        twins = [to_act(state).sample(7) for state in envs.call("state")]
        differs = [each.position() for each in twins] != [e.position() for e in envs.call("state")]
        assert is_same(found, searched(game, list(map(to_act, twins)), algorithm=algorithm))
        envs.step(found.actions)
    assert differs


@either_algorithm
@pytest.mark.parametrize("spec", SMALL_GAMES)
def test_logits_of_illegal_actions_never_matter(spec, algorithm):
    def masked_with(logit):
        def evaluate(observations, masks):
            logits, values = Guesser(spec)(observations, masks)
            masks, masks[:], observations[:] = masks.copy(), 1, 9  # the arrays are the user's
            return np.where(masks, logits, logit), values

        return searched(spec, views_of(spec), evaluate, sims=200, algorithm=algorithm)

    assert is_same(masked_with(-np.inf), masked_with(1e30))


def test_a_wrapped_environment_plays_whole_episodes():
    envs = gymnasium.make_vec("GotEmBrainy-v0", 8, size=4, illegal="raise")
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(envs)
    search = BatchSearch("brainy:size=4", indifferent(BRAINY), sims=300, algorithm="puct")
    with pytest.raises(CorneredError, match="reset"):
        search.run(envs)
    envs.reset(seed=1)
    ended, rewards = np.zeros(8, bool), []
    for _ in range(60):
        found = search.run(envs)
        assert np.array_equal(found.policy.any(axis=1), ~ended)
        _, reward, ended, _, _ = envs.step(found.actions)
        rewards += reward[ended].tolist()
    assert len(rewards) > 20
    assert np.mean(rewards) > 0.5


def test_no_views():
    assert searched(BRAINY, []).policy.shape == (0, load_game(BRAINY).num_actions)


def test_an_outside_game():
    game = Pile(heaps=[2])
    assert searched(game, [to_act(game.new_state())], indifferent(game)).actions.tolist() == [1]


def test_tensors_and_other_arrays_give_the_same_results():
    import torch

    def read_only(array):
        array.flags.writeable = False
        return array

    def converted(convert):
        def evaluate(observations, masks):
            return [convert(np.round(4 * x) / 4) for x in Guesser(BRAINY)(observations, masks)]

        return searched(BRAINY, views_of(BRAINY, 3), evaluate)

    for convert in [
        lambda array: torch.tensor(array, dtype=torch.bfloat16, requires_grad=True),
        lambda array: read_only(array.astype(np.float32)),
        lambda array: np.asfortranarray(array, np.float16),
        np.ndarray.tolist,
    ]:
        assert is_same(converted(convert), converted(np.asarray))


@either_algorithm
@pytest.mark.parametrize("logit", [-np.inf, -3e38, 3e38])
def test_extreme_logits_are_equal_odds(logit, algorithm):
    def evaluate(observations, masks):
        return np.full(masks.shape, logit), np.zeros((len(masks), 2))

    found = searched(TRAPMOVE, views_of(TRAPMOVE), evaluate, algorithm=algorithm, noise=0.25)
    assert np.allclose(found.policy.sum(axis=1), 1, atol=1e-5)
    assert np.isfinite(found.values).all()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda logits, values: logits, r"must return \(logits, values\)"),
        (lambda logits, values: (logits[:, 1:], values), "logits of shape .* each action"),
        (lambda logits, values: (logits, values[:, 0]), r"values of shape \(\d,\).* each seat"),
        (lambda logits, values: (logits, values[1:]), "values of shape"),
        (lambda logits, values: (logits * np.nan, values), "NaN among its logits"),
        (lambda logits, values: (logits + 1e300, values), r"\+inf among its logits"),
        (lambda logits, values: (logits, values * np.nan), "NaN among its values"),
        (lambda logits, values: (logits, values * 0 - 2), "-2 among its values.* -1 to 1"),
        (lambda logits, values: (None, values), "logits as an array of numbers"),
        (lambda logits, values: (logits, values + 1j), "values as an array of numbers"),
    ],
)
def test_a_bad_answer_is_an_error_that_leaves_the_search_whole(spoil, message):
    network, views = Guesser(BRAINY), views_of(BRAINY, 3)
    views[0] = load_game(BRAINY).new_state().view(0)

    def evaluate(observations, masks):
        answer = network(observations, masks)
        return spoil(*answer) if len(network.calls) == 4 else answer

    search = BatchSearch(BRAINY, evaluate)
    with pytest.raises(CorneredError, match=message):
        search.run(views)
    search.reset(1)
    assert is_same(search.run(views), searched(BRAINY, views))

    network.calls.clear()
    agent, fresh = (seeded_agent("net:sims=50,mb=1", evaluate=each) for each in (evaluate, network))
    with pytest.raises(CorneredError, match=message):
        agent.act(views[0])
    assert thoughts(agent.analyse(views[0])) == thoughts(fresh.analyse(views[0]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sims": 0}, "sims must be"),
        ({"sims": 2**22}, "4,194,304 simulations in all"),
        ({"algorithm": "gumble"}, "did you mean 'gumbel'"),
        ({"algorithm": "puct", "noise": 2}, "noise must be"),
        ({"sample": 1}, "sample is for"),
        ({"threads": 0}, "threads must be"),
        ({"seed": 0.5}, "seed must be"),
        ({"evaluate": 3}, "must be a function"),
        ({"evaluate": lambda state: 0}, "two arguments"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(CorneredError, match=message):
        searched(BRAINY, views_of(BRAINY, 2), **options)


def test_bad_positions():
    start = load_game(BRAINY).new_state()
    for views, message in [
        (start.view(0), "a list of views"),
        ([start], r"view 0: .*state\.view"),
        ([start.view(0), start.view(1)], "view 1: .*seat 0 is to act"),
        (
            [load_game("brainy").new_state().view(0)],
            "view 0: it is of brainy.*size=7.*not .*size=4",
        ),
        (GameVectorEnv("trapmove"), "the environment is of trapmove"),
    ]:
        with pytest.raises(CorneredError, match=message):
            searched(BRAINY, views)
    search = BatchSearch(BRAINY, lambda observations, masks: search.run([start.view(0)]))
    with pytest.raises(CorneredError, match="running already"):
        search.run([start.view(0)])


def test_with_one_leaf_the_agent_is_the_batchs_puct():
    agent, views = seeded_agent("net:sims=80,leaves=1", evaluate=Guesser(BRAINY)), views_of(BRAINY)
    found = searched(BRAINY, views, algorithm="puct", sims=80)
    for view, action, visits in zip(views, found.actions, found.visits, strict=True):
        agent.reset(0)
        assert agent.act(view) == action
        assert agent.analysis.visits == {each: visits[each] for each in view.legal_actions()}


@pytest.mark.parametrize("spec", ["brainy", "bright", "trapmove"])
def test_the_agent_gathers_leaves_and_takes_back_its_virtual_losses(spec):
    network = Guesser(spec, values=np.zeros(2))
    agent = seeded_agent("net:sims=200,leaves=16,mb=8", evaluate=network)
    report = agent.analyse(to_act(random_game(spec, 1)[2]))
    assert report.nodes == sum(report.visits.values()) == 200
    assert {len(masks) for _, masks in network.calls} == {16}
    assert len(network.calls) < 25
    assert np.allclose([each.value for each in report.candidates], 0, atol=1e-4)


@pytest.mark.parametrize("spec", SMALL_GAMES)
@pytest.mark.parametrize("budget", ["sims=0", "sims=30", "ms=2", "sims=900,mb=1,leaves=64"])
def test_the_agent_plays_whole_games(spec, budget):
    for players in (2, 3):
        game = load_game(spec, players=players)
        agent = seeded_agent(f"net:{budget}", evaluate=Guesser(game, keeps_calls=False), mb=1)
        first = play_game(agent, game, 1)
        assert first.is_over
        if "ms=" not in budget.replace("sims=", ""):
            twin = copy.deepcopy(agent)
            twin.reset(0)
            assert play_game(twin, game, 1).history == first.history


def test_a_file_plays_in_a_tournament_and_as_an_opponent(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import numpy as np\n"
        "def evaluate(observations, masks):\n"
        "    return np.zeros(masks.shape), np.zeros((len(masks), 2))\n"
    )
    spec = f"net:sims=300,mb=4,evaluate={tmp_path / 'mine.py'}::evaluate,label=mine"
    run_tournament(BRAINY, [spec, "random"], games=30, out=tmp_path / "run", seed=1, progress=False)
    records = list(read_records(tmp_path / "run" / "games.jsonl"))
    assert sum(record.returns[record.agents.index("mine")] == 1 for record in records) >= 24
    envs = GameVectorEnv(BRAINY, 2, opponent=spec, seat=1, opening_turns=0)
    assert envs.reset(seed=1)[1]["action_mask"].any(axis=1).all()


@pytest.mark.parametrize(
    ("spec", "message"),
    [("path=runs/mine", "takes no path"), ("blend=0.5", "blend and"), ("leaves=0", "leaves must")],
)
def test_bad_agent_options(spec, message):
    with pytest.raises(CorneredError, match=message):
        make_agent(f"net:{spec}", evaluate=Guesser(BRAINY))
    with pytest.raises(CorneredError, match="give evaluate too"):
        make_agent("net:leaves=4")


def test_the_alphazero_example_gains():
    example = runpy.run_path(str(ROOT / "examples" / "alphazero.py"))
    settings = example["Settings"](game="brainy:size=4", envs=128, updates=64, batch_size=256)

    def win_rate(rounds):
        settings.rounds = rounds
        agents = {"mine": seeded_agent("net:sims=0", evaluate=example["train"](settings).evaluate)}
        results = run_tournament(
            settings.game, agents, against="random", games=200, seed=1, progress=False
        )
        return next(row for row in results.standings() if row["agent"] == "mine")

    assert win_rate(6)["low"] > max(0.6, win_rate(0)["high"])
