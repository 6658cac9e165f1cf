"""Agents as OpenSpiel's policies and the reverse, on the tiny games."""

import functools
import pickle

import pyspiel
import pytest
from open_spiel.python import policy as policies
from open_spiel.python.algorithms import best_response, cfr, expected_game_score

from cornered.engine import CorneredError, load_game
from cornered.engine.envs import openspiel_agent, openspiel_game, openspiel_policy
from cornered.experiments import run_tournament

from support.variety import walk

pytestmark = pytest.mark.slow


@functools.cache
def solved(name):
    solver = cfr.CFRPlusSolver(openspiel_game(name))
    for _ in range(6):
        solver.evaluate_and_update_policy()
    return solver.average_policy()


def open_value(state):
    """Expectiminimax, for seat 0."""
    if state.is_terminal():
        return state.returns()[0]
    if state.is_chance_node():
        return sum(p * open_value(state.child(item)) for item, p in state.chance_outcomes())
    values = [open_value(state.child(action)) for action in state.legal_actions()]
    return max(values) if state.current_player() == 0 else min(values)


@pytest.mark.parametrize(
    ("name", "hidden", "shown"),
    [
        ("tiny_trapmove", 1 / 3, 2 / 3),
        ("tiny_bright", -7 / 30, -2 / 15),
    ],
)
def test_seeing_the_other_hand_is_worth_something(name, hidden, shown):
    game = openspiel_game(name)
    start = game.new_initial_state()
    first, second = (
        best_response.BestResponsePolicy(game, seat, solved(name)).value(start) for seat in (0, 1)
    )
    assert -second - 1e-9 <= hidden <= first + 1e-9 < shown
    assert open_value(openspiel_game(name, open_hands=True).new_initial_state()) == pytest.approx(
        shown
    )


def test_a_cfr_policy_scores_in_a_tournament_what_openspiel_expects():
    game, policy = openspiel_game("tiny_trapmove"), solved("tiny_trapmove")
    tables = [[policy, uniform := policies.UniformRandomPolicy(game)], [uniform, policy]]
    start = game.new_initial_state()
    expected = sum(expected_game_score.policy_value(start, tables[s])[s] for s in (0, 1)) / 4 + 0.5
    agents = {"cfr": pickle.loads(pickle.dumps(openspiel_agent(policy))), "random": "random"}
    best = run_tournament("tiny_trapmove", agents, games=2000, seed=1, progress=False).standings()[
        0
    ]
    assert best["agent"] == "cfr"
    assert 0.5 < best["low"] < expected < best["high"]


def test_random_and_a_policys_own_agent_are_exact():
    game, policy = openspiel_game("tiny_bright"), solved("tiny_bright")
    for agent, same in [
        ("random", policies.UniformRandomPolicy(game)),
        (openspiel_agent(policy), policy),
    ]:
        ours = openspiel_policy(game, agent)
        for state in policy.states:  # one for each information state
            assert ours.action_probabilities(state) == pytest.approx(
                same.action_probabilities(state)
            )


def first_choice():
    state = openspiel_game("brainy:size=3").new_initial_state()
    return state, state.legal_actions()


def test_any_other_agent_is_counted_over_seeds():
    class Biased:
        def reset(self, seed):
            self.place = seed % 4 == 0

        def act(self, view):
            return view.legal_actions()[self.place]

    state, legal = first_choice()
    found = openspiel_policy("brainy:size=3", Biased(), samples=2000).action_probabilities(state)
    assert list(found) == legal
    assert list(found.values()) == pytest.approx([0.75, 0.25, *[0] * 10], abs=0.03)
    function = openspiel_policy("brainy:size=3", lambda _, masks: masks.argmax(1), samples=1)
    assert function.action_probabilities(state)[legal[0]] == 1


def test_a_policy_written_in_cpp_plays():
    game = openspiel_game("tiny_trapmove")
    agent = openspiel_agent(pyspiel.UniformRandomPolicy(game))
    view = game.game.new_state(1).view(0)
    assert {agent.act(view) for _ in range(200)} == set(view.legal_actions())


@pytest.mark.parametrize(
    "spec", ["bright:players=3,max_turns=12", "trapmove:width=4,height=4,players=3,open_hands=true"]
)
def test_the_policy_is_asked_about_the_seats_own_information_state(spec):
    class Noting:
        def action_probabilities(self, state):
            self.asked = state.information_state_string()
            return {state.legal_actions()[0]: 1.0}

    agent = openspiel_agent(policy := Noting())
    for state in walk(load_game(spec).new_state(1), 1):
        if state.legal_actions():
            view = state.view(state.player)
            assert agent.act(view) == view.legal_actions()[0]
            assert policy.asked == view.information_state()


def test_mistakes_are_named():
    class Answering:
        def __init__(self, answer):
            self.action_probabilities, self.act = lambda state: answer, lambda view: -1

    state, legal = first_choice()
    view = state.game_state().view(0)
    for answer in {}, {legal[0]: 0.5}, {-1: 1.0}, {legal[0]: float("nan")}:
        with pytest.raises(CorneredError, match="probabilities that sum to 1"):
            openspiel_agent(Answering(answer)).act(view)
    for mistake, message in [
        (lambda: openspiel_agent("cfr"), "expected an OpenSpiel policy"),
        (lambda: openspiel_agent(solved("tiny_bright")).act(view), "the policy is for"),
        (lambda: openspiel_policy("tiny_bright", 3), "is an agent"),
        (lambda: openspiel_policy("tiny_bright", "random", samples=0), "samples must be"),
        (
            lambda: openspiel_policy("brainy:size=3", Answering({})).action_probabilities(state),
            "not legal",
        ),
    ]:
        with pytest.raises(CorneredError, match=message):
            mistake()


def test_a_policy_plays_on_after_a_resignation():
    game = load_game("bright", players=3)
    agent, state = (
        openspiel_agent(policies.UniformRandomPolicy(openspiel_game(game))),
        game.new_state(1),
    )
    state.resign()
    assert agent.act(state.view(1)) in state.legal_actions()
