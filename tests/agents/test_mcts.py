"""`mcts`: its proofs, its switches and its reuse of the tree."""

from collections import Counter

import pytest
from scipy.stats import chisquare

from cornered.agents import solve
from cornered.engine import load_game

from support.searching import (
    KNIGHTS,
    SMALL_GAMES,
    after,
    play_game,
    positions,
    seeded_agent,
    thoughts,
    to_act,
)

SWITCHES = {
    "bias": (0, 5),
    "rave": (0, 200),
    "cutoff": (0, 4, None),
    "threads": (1, 2),
}


def solved_value(state, seat):
    if state.is_over:
        return state.returns()[seat]
    return solve(state, mb=1).value * (1 if state.player == seat else -1)


@pytest.mark.parametrize("options", [{}, {"bias": 0}, {"threads": 2}, {"rave": 99, "cutoff": None}])
@pytest.mark.parametrize("game", ["brainy:size=3", "brainy:size=3,max_turns=4", KNIGHTS])
def test_proofs_agree_with_the_solver(game, options):
    agent, proven = seeded_agent("mcts", sims=2000, solver=True, reuse=True, mb=8, **options), 0
    for state in positions(game, 8, last=8):
        while not state.is_over:  # playing on tests the proofs that a kept tree carries
            action = agent.act(to_act(state))
            report = agent.analysis
            for each in report.candidates if report else ():
                if each.proven:
                    proven += 1
                    assert each.value == solved_value(after(state, each.action), state.player)
            if report and report.proven and report.value != 0:
                assert report.value == solved_value(state, state.player)
            state = after(state, action)
    assert proven > 20


def test_the_solver_switch():
    position = {"player": 0, "pawns": ["c3", "a1"], "walls": ["a1n"]}
    view = to_act(load_game("brainy:size=3").from_position(position))
    agents = [seeded_agent("mcts", sims=500, solver=flag) for flag in (True, False)]
    for agent in agents:
        agent.act(view)
    on, off = (agent.analysis for agent in agents)
    assert (view.game.action_name(on.action), on.value, on.proven) == ("wall a1e", 1, True)
    assert on.nodes < off.nodes == 500
    assert not any(each.proven for each in off.candidates)


@pytest.mark.parametrize("game", SMALL_GAMES)
@pytest.mark.parametrize("switch", SWITCHES)
def test_each_switch_changes_the_search(switch, game):
    view, reports = to_act(load_game(game).new_state(1)), set()
    for value in SWITCHES[switch]:
        options = {"cutoff": 6} | {switch: value}  # RAVE learns from the playouts
        reports.add(thoughts(seeded_agent("mcts", sims=400, **options).analyse(view)))
        agent = seeded_agent("mcts", sims=30, **options)
        assert play_game(agent, load_game(game, players=3), 1).is_over
    assert len(reports) == len(SWITCHES[switch])


def inherited_visits(agent, state):
    agent.act(to_act(state))
    return sum(agent.analysis.visits.values()) - agent.analysis.nodes


@pytest.mark.parametrize("reuse", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_reuse_within_a_turn_and_across_turns(reuse):
    agent, state = seeded_agent("mcts", sims=5000, reuse=reuse), load_game("brainy").new_state()
    assert inherited_visits(agent, state) == 0
    state.apply(agent.analysis.action)
    assert (inherited_visits(agent, state) > 0) == reuse
    state = load_game(KNIGHTS).new_state()
    agent.act(to_act(state))
    for action in agent.analysis.line[:2]:
        state.apply(action)
    assert (inherited_visits(agent, state) > 0) == reuse


def test_reuse_never_reaches_an_unrelated_position():
    game = load_game("brainy:size=5")
    agent, start = seeded_agent("mcts:sims=2000,reuse=true"), game.new_state()
    elsewhere = game.from_position({"player": 0, "pawns": ["a1", "e5"], "walls": []})
    action = agent.act(to_act(start))
    # The last has the very history that the tree expects, but another board.
    for state in (
        start,
        after(game.new_state(), action).view(0).sample(),
        after(elsewhere, action),
    ):
        agent.reset(0)
        assert agent.act(to_act(start)) == action
        assert inherited_visits(agent, state) == 0
    agent.act(to_act(start))
    following = after(start, agent.analysis.action)
    agent.reset(0)
    assert inherited_visits(agent, following) == 0


@pytest.mark.parametrize("game", SMALL_GAMES)
def test_a_kept_tree_offers_only_legal_actions(game):
    agent = seeded_agent("mcts:sims=300,reuse=true,mb=1")
    for state in positions(game, 20):
        for _ in range(3):
            if not state.is_over:
                state = after(state, agent.act(to_act(state)))
                assert agent.analysis is None or agent.analysis.value is not None


def rational_results(state, known):
    """Every result that can follow if each seat takes any action that may be best for it."""
    if state.is_over:
        return {tuple(state.returns())}
    if state.key() not in known:
        seat = state.player
        options = [rational_results(after(state, a), known) for a in state.legal_actions()]
        assured = max(min(result[seat] for result in results) for results in options)
        known[state.key()] = {r for results in options for r in results if r[seat] >= assured}
    return known[state.key()]


def test_a_proof_among_three_holds_whoever_a_lost_seat_favours():
    game = load_game("trapmove:players=3,width=4,height=4,chips=(100,0,0,0,0)")
    agent, known, proven, torn = seeded_agent("mcts:sims=3000,mb=8"), {}, 0, 0
    for state in positions(game.spec, 30, last=5):
        for each in agent.analyse(to_act(state)).candidates:
            results = rational_results(after(state, each.action), known)
            torn += len(results) > 1
            if each.proven:
                proven += 1
                assert {result[state.player] for result in results} == {each.value}
    assert proven > 10
    assert torn > 3


def test_analyse_judges_the_other_actions_once_it_has_a_win():
    game = load_game("brainy", size=3)
    state = game.from_position({"player": 0, "pawns": ["c3", "a1"], "walls": ["a1n"]})
    report = seeded_agent("mcts:sims=3000,mb=8").analyse(state.view(0))
    assert (report.value, report.proven) == (1, True)
    assert all(each.value is not None for each in report.candidates)


@pytest.mark.parametrize("sample", [0.5, 1, 3])
def test_sampling_follows_the_visits(sample):
    state = load_game("brainy").new_state()
    state.apply(state.game.parse_action("wall c5n"))
    agent, drawn = seeded_agent("mcts:sims=60,mb=1", sample=sample), Counter()
    for seed in range(600):
        agent.reset(seed)
        drawn[agent.act(state.view(0))] += 1
    weights = {c.action: c.visits ** (1 / sample) for c in agent.analysis.candidates if c.visits}
    assert len(weights) > 3
    assert drawn.keys() <= weights.keys()
    expected = [600 * weight / sum(weights.values()) for weight in weights.values()]
    assert chisquare([drawn[action] for action in weights], expected).pvalue > 0.001


def test_sampling_still_takes_a_proven_win():
    game, agent = load_game("brainy"), seeded_agent("mcts:sims=300,mb=1,sample=100")
    state = game.from_position({"player": 0, "pawns": ["c3", "a1"], "walls": ["a1n"]})
    for seed in range(10):
        agent.reset(seed)
        assert game.action_name(agent.act(state.view(0))) == "wall a1e"
