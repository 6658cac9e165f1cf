"""What all agents promise: legal play, no peeking, repeatable choices and clear errors."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

from cornered.agents import make_agent
from cornered.engine import CorneredError, load_game

from support.networks import Guesser
from support.outside_game import Pile
from support.paths import ROOT, SAMPLES
from support.searching import (
    SMALL_GAMES,
    after,
    play_game,
    positions,
    random_game,
    seeded_agent,
    thoughts,
    to_act,
    twin_of,
)

MY_UCT = ROOT / "examples" / "my_uct.py"
SEARCHERS = ["greedy", "uct:sims=60", "mcts:sims=60", "minimax:nodes=400"]
BUILT_IN = ["random", *SEARCHERS, "mcts:sims=61,threads=3", "minimax:depth=2,opponents=maxn"]
PPO = f"ppo:path={SAMPLES / 'training-1'},temperature=100"
OWN_NETWORK = "net:sims=60,mb=1"  # with `evaluate`
AGENTS = [*BUILT_IN, pytest.param(f"{MY_UCT}::MyUct:sims=60", id="my_uct")]


@pytest.mark.parametrize("game", SMALL_GAMES)
@pytest.mark.parametrize("spec", AGENTS)
def test_whole_games_are_legal(spec, game):
    agent = seeded_agent(spec)
    for players in (2, 3, 4):
        assert play_game(agent, load_game(game, players=players), players).is_over


@pytest.mark.parametrize("game", SMALL_GAMES)
@pytest.mark.parametrize(
    "spec", [*SEARCHERS, pytest.param("net:sims=20,transfer=true", marks=pytest.mark.slow)]
)
def test_they_play_on_after_resignations(spec, game):
    """A tree that was kept across a resignation would offer another seat's actions."""
    agents = [make_agent(spec) for _ in range(4)]
    for first in range(8):
        state = load_game(game, players=4).new_state(first)
        for step in range(first + 14):
            if step in (first, first + 3) and not state.is_over:
                state.resign()
            if not state.is_over:
                state.apply(agents[state.player].act(to_act(state)))
        assert state.resignations


@pytest.mark.slow
@pytest.mark.parametrize("spec", AGENTS)
def test_an_outside_game(spec):
    assert play_game(seeded_agent(spec), Pile(), 0).is_over
    if spec != "random":
        assert seeded_agent(spec).act(to_act(Pile(heaps=[2]).new_state())) == 1  # it takes both


@pytest.mark.parametrize("game", SMALL_GAMES[1:])
@pytest.mark.parametrize("spec", [*AGENTS, pytest.param(OWN_NETWORK, marks=pytest.mark.slow)])
def test_no_peeking(spec, game):
    differing = 0
    for players in (2, 4):
        rules = load_game(game, players=players)
        agent = make_agent(spec, **{"evaluate": Guesser(rules)} if spec == OWN_NETWORK else {})
        for seed, state in enumerate(positions(rules, 6)):
            twin = twin_of(state, seed)
            differing += twin.position() != state.position()
            results = []
            for scenario in (state, twin):
                agent.reset(seed)
                action = agent.act(to_act(scenario))
                results.append((action, thoughts(getattr(agent, "analysis", None))))
            assert results[0] == results[1]
    assert differing >= 6


@pytest.mark.parametrize("spec", ["random", "uct:sims=60,mb=1", pytest.param(PPO, id="ppo")])
def test_with_no_seed_each_agent_draws_its_own(spec):
    agents = [make_agent(spec) for _ in range(8)]
    games = [play_game(agent, "trapmove:width=4,height=4", 1) for agent in agents]
    assert len({tuple(state.history) for state in games}) > 4


@pytest.mark.parametrize("game", SMALL_GAMES)
@pytest.mark.parametrize("spec", AGENTS)
def test_a_seed_fixes_the_game(spec, game):
    def history(agent):
        agent.reset(7)
        return play_game(agent, game, 1, most_actions=16).history

    agent = make_agent(spec)
    first = history(agent)
    play_game(agent, game, 2, most_actions=5)
    assert history(agent) == first
    assert history(pickle.loads(pickle.dumps(agent))) == first
    assert history(copy.deepcopy(agent)) == first
    assert history(make_agent(spec)) == first


@pytest.mark.parametrize("spec", ["random", "uct:sims=60"])
def test_seeds_matter(spec):
    agent, view, actions = make_agent(spec), to_act(load_game("brainy").new_state()), set()
    for seed in range(10):
        agent.reset(seed)
        actions.add(agent.act(view))
    assert len(actions) > 3


@pytest.mark.parametrize("game", SMALL_GAMES)
@pytest.mark.parametrize("spec", SEARCHERS)
def test_reports(spec, game):
    agent = seeded_agent(spec)
    assert agent.analysis is None
    for state in positions(game, 8):
        action = agent.act(to_act(state))
        assert agent.analysis.action == action
        for report in (agent.analysis, agent.analyse(to_act(state))):
            assert sorted(report.visits) == state.legal_actions()
            assert report.nodes > 0
            assert report.line[0] == report.action
            assert report.value is not None or report.depth == 0
            for each in report.candidates:
                assert each.line[0] == each.action
                assert each.value is None or -1 <= each.value <= 1
                assert not (each.proven and state.game.has_chance)
                line = state
                for step in () if state.game.has_chance else each.line:
                    line = after(line, step)  # which refuses an illegal one


@pytest.mark.parametrize("spec", SEARCHERS)
def test_a_forced_action_needs_no_search(spec):
    agent = seeded_agent(spec)
    states = (state for seed in range(20) for state in random_game(SMALL_GAMES[2], seed))
    forced = next(state for state in states if len(state.legal_actions()) == 1)
    agent.act(to_act(forced.game.new_state(0)))
    assert [agent.act(to_act(forced))] == forced.legal_actions()
    assert agent.analysis is None
    assert agent.analyse(to_act(forced)).value is not None


@pytest.mark.parametrize("spec", ["random", *SEARCHERS])
def test_views_with_nothing_to_choose(spec):
    agent, start = make_agent(spec), load_game(SMALL_GAMES[1]).new_state(0)
    for view, message in [
        (play_game(make_agent("random"), start.game, 0).view(0), "game is over"),
        (start.view(1), "seat 0 is to act"),
        (start.game.new_state(0, draw=False).view(0), "must draw"),
        (start, r"state\.view"),
    ]:
        for method in (agent.act, getattr(agent, "analyse", agent.act)):
            with pytest.raises(CorneredError, match=message):
                method(view)


@pytest.mark.parametrize("value", ["0", "-1", "1e30", "9" * 30, "lots", "true", "nan", "(1,2)"])
@pytest.mark.parametrize(
    "option",
    [
        *("uct:sims", "uct:ms", "uct:mb", "mcts:sims", "mcts:ms", "mcts:mb", "mcts:threads"),
        *("minimax:nodes", "minimax:depth", "minimax:ms", "minimax:mb", "minimax:deals"),
    ],
)
def test_bad_budgets(option, value):
    with pytest.raises(CorneredError, match=f"{option.partition(':')[2]} must be"):
        make_agent(f"{option}={value}")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("mtcs", "did you mean 'mcts'"),
        ("mcts:simz=1", "did you mean 'sims'"),
        ("uct:depth=3", "unknown uct option"),
        ("greedy:depth=3", "unknown greedy option"),
        ("random:ms=3", "unknown random option"),
        ("mcts:sims=2.5", "whole number"),
        ("mcts:solver=2", "true or false"),
        ("mcts:threads=4,mb=1", "4 threads need"),
        ("minimax:opponents=nice", "paranoid"),
    ],
)
def test_bad_options(spec, message):
    with pytest.raises(CorneredError, match=message):
        make_agent(spec)


@pytest.mark.parametrize(
    "spec",
    [
        "minimax:nodes=3000",
        "mcts:sims=300",
        "uct:sims=300",
        pytest.param("net:sims=50", marks=pytest.mark.slow),
    ],
)
def test_an_agent_that_threads_share_plays_legal_actions(spec):
    agent = seeded_agent(spec, mb=4)
    with ThreadPoolExecutor(4) as pool:
        ends = list(pool.map(lambda seed: play_game(agent, "brainy", seed, 30), range(8)))
    assert all(state.is_over or len(state.history) == 30 for state in ends)
