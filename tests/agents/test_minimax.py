"""`minimax` and `greedy`, against searches written plainly."""

import math

import numba
import pytest

from cornered.agents import make_agent
from cornered.engine import CorneredError, load_game
from cornered.engine.kernels import kernel

from support.searching import (
    KNIGHTS,
    SMALL_GAMES,
    after,
    exact_value,
    play_turn,
    positions,
    random_game,
    seeded_agent,
    thoughts,
    to_act,
    turn_endings,
)
from support.variety import games

TINY = "brainy:size=3"


def leaf_values(state, seat, horizon):
    """Each seat's value where the search stops, or None where it goes on."""
    if state.is_over or state.ranks()[seat] > 1:
        ranks = state.ranks()
        return [(len(ranks) * (r == 1) / ranks.count(1) - 1) / (len(ranks) - 1) for r in ranks]
    return state.evaluate() if state.turn >= horizon and not state.is_chance else None


def paranoid(state, seat, horizon):
    if values := leaf_values(state, seat, horizon):
        return values[seat]
    if state.is_chance:
        total = 0
        for item, probability in state.chance_outcomes():
            child = state.clone()
            child.draw(item)
            total += probability * paranoid(child, seat, horizon)
        return total
    children = (after(state, action, draw=False) for action in state.legal_actions())
    return (max if state.player == seat else min)(paranoid(c, seat, horizon) for c in children)


def max_n(state, seat, horizon):
    """Every list of values that some way of breaking ties gives."""
    if values := leaf_values(state, seat, horizon):
        return {tuple(values)}
    options = [max_n(after(state, action), seat, horizon) for action in state.legal_actions()]
    assured = max(min(values[state.player] for values in option) for option in options)
    return {v for option in options for v in option if v[state.player] >= assured - 1e-9}


def check_against_paranoid(state, depth, tolerance=1e-4, **options):
    expected = {
        action: paranoid(after(state, action, draw=False), state.player, state.turn + depth)
        for action in state.legal_actions()
    }
    agent = seeded_agent("minimax", depth=depth, **options)
    found = {each.action: each.value for each in agent.analyse(to_act(state)).candidates}
    assert found == pytest.approx(expected, abs=tolerance)
    action = agent.act(to_act(state))  # which prunes at the root too
    best = pytest.approx(max(expected.values()), abs=tolerance)
    assert expected[action] == best
    assert agent.analysis.value == best


@pytest.mark.parametrize(
    ("game", "depth"),
    [
        (TINY, 2),
        (f"{TINY},max_turns=6,edge_counts=false", 2),
        (f"{TINY},players=3", 2),
        (KNIGHTS, 4),
        (f"{KNIGHTS},players=3", 3),
        ("trapmove:width=4,height=3,chips=(100,0,0,0,0)", 5),
        ("trapmove:width=4,height=4,chips=(100,0,0,0,0),players=4", 3),
    ],
)
def test_alpha_beta_equals_brute_force(game, depth):
    for state in positions(game, 10, last=8):
        check_against_paranoid(state, depth, mb=1)


@pytest.mark.parametrize("nodes", [1000, 3000, 20_000])
def test_an_analysis_cut_short_shows_values_of_one_depth(nodes):
    view = to_act(load_game(SMALL_GAMES[0]).new_state())
    cut = seeded_agent("minimax", nodes=nodes).analyse(view)
    whole = seeded_agent("minimax", depth=cut.depth).analyse(view)
    assert cut.nodes > whole.nodes
    assert [(c.action, c.value) for c in cut.candidates] == [
        (c.action, c.value) for c in whole.candidates
    ]


def test_expected_values_over_draws():
    # Four turns branch on two draws, and the third takes the only chip left in the bag.
    game = "trapmove:width=4,height=3,chips=(4,0,3,0,2),open_hands=true"
    for seed in range(8):
        check_against_paranoid(random_game(game, seed)[2], 4, tolerance=1.1e-3)


@pytest.mark.parametrize("players", [3, 4])
def test_max_n_equals_brute_force(players):
    agent, unlike_paranoid = seeded_agent("minimax:depth=3,opponents=maxn"), 0
    for state in positions(f"{KNIGHTS},players={players}", 12, last=10):
        seat, horizon = state.player, state.turn + 3
        for each in agent.analyse(to_act(state)).candidates:
            child = after(state, each.action)
            assert min(abs(each.value - v[seat]) for v in max_n(child, seat, horizon)) < 1e-4
            unlike_paranoid += each.value > paranoid(child, seat, horizon) + 1e-3
    assert unlike_paranoid


def haste(state, seat):
    """Positive for a win; larger for an earlier win or a later loss."""
    if state.is_over:
        return state.returns()[seat] * (100 - state.turn)
    values = [haste(after(state, action), seat) for action in state.legal_actions()]
    return max(values) if state.player == seat else min(values)


def test_faster_wins_and_slower_losses():
    agent, choices = seeded_agent("minimax:depth=20"), set()
    for state in positions("trapmove:width=4,height=4,chips=(0,0,100,0,0)", 60, last=4):
        values = {a: haste(after(state, a), state.player) for a in state.legal_actions()}
        best = max(values.values())
        assert values[agent.act(to_act(state))] == best
        assert (agent.analysis.value, agent.analysis.proven) == (math.copysign(1, best), True)
        choices |= {best > 0 for value in values.values() if value != best and value * best > 0}
    assert choices == {True, False}


@pytest.mark.parametrize("game", [f"{TINY},max_turns=5", KNIGHTS])
def test_proven_values_are_exact(game):
    proven, known = 0, {}
    for state in positions(game, 12, last=6):
        for budget in ({"nodes": 30}, {"nodes": 300}, {"depth": 2}, {"depth": 30}):
            for each in seeded_agent("minimax", **budget).analyse(to_act(state)).candidates:
                if each.proven:
                    proven += 1
                    assert each.value == exact_value(after(state, each.action), state.player, known)
    assert proven > 20


@pytest.mark.parametrize(("game", "depth"), [(SMALL_GAMES[0], 2), (KNIGHTS, 5)])
def test_the_line_leads_to_the_value(game, depth):
    agent = seeded_agent("minimax", depth=depth)
    for state in positions(game, 10):
        for each in agent.analyse(to_act(state)).candidates:
            end = state
            for action in each.line:
                end = after(end, action)
            assert end.is_over or end.turn == state.turn + depth
            assert end.evaluate()[state.player] == pytest.approx(each.value, abs=1e-4)


@pytest.mark.parametrize("game", [TINY, f"{TINY},players=3", SMALL_GAMES[0], KNIGHTS])
def test_greedy_takes_a_win_and_does_not_trap_itself(game):
    agent, wins, dangers = seeded_agent("greedy"), 0, 0
    for state in positions(game, 40, last=3):
        seat, endings = state.player, list(turn_endings(state))
        played = play_turn(agent, state)
        if any(end.returns()[seat] == 1 for end in endings):
            wins += 1
            assert played.returns()[seat] == 1
        if {end.ranks()[seat] == 1 for end in endings} == {True, False}:
            dangers += 1
            assert played.ranks()[seat] == 1
    assert wins
    assert dangers or game == KNIGHTS


def test_greedy_wins_in_one_turn_with_cards():
    agent, wins = seeded_agent("greedy"), 0
    for state in positions("bright:mosaic=(RYG,B.R,YGB)", 40, last=3):
        if any(end.returns()[state.player] == 1 for end in turn_endings(state)):
            wins += 1
            assert play_turn(agent, state).returns()[state.player] == 1
    assert wins


@pytest.mark.parametrize(
    "game",
    [
        load_game("bright:mosaic=(RYGB,B.RY,YGB.,GBRY),players=4"),
        *games("bright", 12),
    ],
    ids=lambda game: f"{game.num_players} players",
)
def test_greedy_scores_all_last_moves_at_once_and_yet_searches_as_minimax_does(game):
    greedy, plain = (
        seeded_agent("greedy"),
        seeded_agent("minimax:depth=1,deals=8,mb=1,nodes=1000000"),
    )
    state, nodes = game.new_state(1), 0
    while not state.is_over and nodes < 300_000:
        action = greedy.act(to_act(state))
        assert action == plain.act(to_act(state))
        assert thoughts(greedy.analysis) == thoughts(plain.analysis)
        nodes += plain.analysis.nodes if plain.analysis else 0
        state.apply(action)


def likes_c3(state):
    return [1000 * (pawn == "c3") for pawn in state.position()["pawns"]]


def test_an_evaluation_in_python():
    state = load_game(KNIGHTS).new_state()
    action = seeded_agent("minimax", depth=2, evaluate=likes_c3).act(to_act(state))
    assert state.game.action_name(action) == "start c3"


def test_an_evaluation_that_ignores_the_score_still_takes_a_win():
    state = load_game(TINY).from_position({"player": 0, "pawns": ["c3", "a1"], "walls": ["a1n"]})
    agent = seeded_agent("minimax", depth=1, evaluate=lambda state: [math.inf, -math.inf])
    assert play_turn(agent, state).returns() == [1, -1]


def by_turn(rules, state, values):
    for seat in range(rules.players):
        values[seat] = state.turn - 3 * seat


@pytest.mark.parametrize("compiled", [kernel, numba.njit])
def test_a_compiled_evaluation_agrees_with_python(compiled):
    view = to_act(random_game(KNIGHTS, 0)[3])
    fast, plain = (
        seeded_agent("minimax", depth=3, evaluate=evaluate).analyse(view)
        for evaluate in (compiled(by_turn), lambda state: [state.turn, state.turn - 3])
    )
    assert fast.candidates == plain.candidates


@pytest.mark.parametrize(
    ("evaluate", "message"),
    [
        (3, "must be a function"),
        ("my_function", "must be a function"),
        ("missing.py::score", "no file"),
        (f"{__file__}::likes_c4", "did you mean 'likes_c3'"),
        (lambda state: 1.0, "2 numbers"),
        (lambda state: None, "2 numbers"),
        (lambda state: [1, 2, 3], "2 numbers"),
        (lambda state: ["good", "bad"], "2 numbers"),
        (lambda state: [math.nan, 0], "2 numbers"),
        (by_turn, r"evaluate\(state\)"),
        (kernel(lambda state: 0), r"evaluate\(rules, state, values\)"),
        (kernel(lambda rules, state, values: state.no_such_field), "no_such_field"),
    ],
)
def test_bad_evaluations(evaluate, message):
    view = to_act(load_game(KNIGHTS).new_state())
    with pytest.raises(CorneredError, match=message):
        make_agent("minimax", depth=1, evaluate=evaluate).act(view)


def test_an_evaluations_own_error_reaches_its_author():
    with pytest.raises(ZeroDivisionError):
        make_agent("minimax", evaluate=lambda state: 1 / 0).act(
            load_game(KNIGHTS).new_state().view(0)
        )


def test_a_search_of_the_whole_tree_stops_there_and_proves_its_draws():
    state = load_game("brainy:size=4,max_turns=3").new_state()
    report = seeded_agent("minimax:depth=50").analyse(state.view(0))
    assert (report.depth, report.value) == (3, 0)
    assert all(each.proven for each in report.candidates)


def test_a_later_action_of_the_turn_starts_as_deep_as_the_first_saw():
    state, agent = load_game("brainy", size=5).new_state(), seeded_agent("minimax:depth=3")
    state.apply(agent.act(state.view(0)))
    planned = agent.analysis
    agent.act(state.view(0))
    fresh = seeded_agent("minimax:depth=3")
    fresh.act(state.view(0))
    assert agent.analysis.value == planned.value == fresh.analysis.value
    assert agent.analysis.nodes < fresh.analysis.nodes / 2


def test_greedy_does_bounded_work_with_long_cards():
    game = load_game("bright", deck=[("maze", 6, ["wall any"] * 4)])
    agent, view = seeded_agent("greedy"), game.new_state(1).view(0)
    state = game.new_state(1)
    state.apply(agent.act(view))
    assert agent.act(state.view(0)) in state.legal_actions()
    assert 0 < agent.analysis.nodes <= 1_000_000
