"""The review behind `cornered analyse --record` and the board's page."""

import random
from itertools import pairwise

import numpy as np
import pytest

from cornered.agents import make_agent, solve
from cornered.engine import GameRecord, load_game
from cornered.experiments.analysis.review import Review

from support.blunders import finish_turn, planted, record_of

pytestmark = pytest.mark.slow


def reviewed(record):
    review = Review.usual(record, record.replay().game)
    while not review.is_complete:
        review.judge_next_turn()
    return review


def played(spec, agent, seed):
    state, agent = load_game(spec).new_state(seed), make_agent(agent)
    agent.reset(seed)
    while not state.is_over:
        state.apply(agent.act(state.view(state.player)))
    return GameRecord.from_state(state, agents=list("abcd"[: state.game.num_players]))


@pytest.mark.parametrize("game", ["brainy", "bright", "trapmove"])
def test_planted_blunders_are_marked(game):
    marked = []
    for players in (2, 3, 4):
        for seed in range(7):
            record = planted(f"{game}:players={players}", seed)
            review = Review.usual(record, record.replay().game)
            review.judge_next_turn()
            marked.append(bool(review.verdicts[0].better))
    assert np.mean(marked) >= 0.95


@pytest.mark.parametrize(
    ("spec", "opening"),
    [
        ("brainy:size=3", 0),
        ("brainy:size=4", 7),
        ("trapmove:width=5,height=5,chips=(0,0,99,0,0)", 3),
    ],
)
def test_just_the_turns_that_change_the_exact_value_are_marked(spec, opening):
    game, kinds = load_game(spec), set()
    for seed in range(40):
        state, rng = game.new_state(seed), random.Random(seed)

        def at_random(state, rng=rng):
            return rng.choice(state.legal_actions())

        while state.turn < opening and not state.is_over:
            finish_turn(state, at_random)
        if state.is_over:
            continue
        position, seat, best = state.position(), state.player, solve(state, mb=16).value
        actions = finish_turn(state, at_random if seed % 3 else lambda s: solve(s, mb=16).action)
        kept = state.returns()[seat] if state.is_over else -solve(state, mb=16).value
        assert bool(reviewed(record_of(game, position, actions)).verdicts[0].better) == (
            kept < best
        )
        kinds.add(kept < best)
    assert kinds == {False, True}


@pytest.mark.parametrize("spec", ["brainy:size=5,players=3", "bright:max_turns=12", "trapmove"])
def test_the_verdicts_make_one_line_for_each_seat(spec):
    record = played(spec, "net:sims=0,sample=1,transfer=true", 1)
    verdicts, players = reviewed(record).verdicts, len(record.agents)
    assert all(one.after_luck == other.before for one, other in pairwise(verdicts))
    ends = [(value * (players - 1) + 1) / players for value in record.returns]
    assert verdicts[-1].after_luck == pytest.approx(ends)
    assert np.sum([each[1:4] for each in verdicts], axis=2) == pytest.approx(1)
    has_luck = any(each.after != each.after_luck for each in verdicts)
    assert has_luck == (not spec.startswith("brainy"))


def test_the_chances_do_not_favour_the_seat_to_act():
    games = (reviewed(played("bright", "net:sims=16", seed)) for seed in range(3))
    verdicts = [each for review in games for each in review.verdicts[20:]]
    assert np.mean([each.before[each.turn.seat] for each in verdicts]) == pytest.approx(
        0.5, abs=0.04
    )


def test_a_turn_is_judged_without_the_other_hand():
    game = load_game("bright")
    blunder, verdicts = planted("bright", 1), []
    start = game.from_position(blunder.start_position)
    view, actions = start.view(start.player), [game.parse_action(each) for each in blunder.actions]
    for deal in range(4):
        verdicts.append(
            reviewed(record_of(game, view.sample(deal).position(), actions)).verdicts[0]
        )
    assert len({each.better for each in verdicts}) == 1
    assert verdicts[0].better


def test_no_turn_decides_a_draw_without_a_mistake():
    review = reviewed(played("brainy:size=5,max_turns=6", "mcts:sims=5000", 1))
    assert review.decisive() is None


@pytest.mark.representative
def test_the_blunder_decides_the_game_and_not_the_trap_after_it():
    blunder = planted("brainy", 1)
    game = load_game(blunder.game)
    actions = [game.parse_action(name) for name in blunder.actions]
    state = game.from_position(blunder.start_position)
    for action in actions:
        state.apply(action)
    actions += finish_turn(state, lambda each: solve(each, nodes=9999, mb=1).action)
    review = reviewed(record_of(game, blunder.start_position, actions))
    assert review.decisive() == (review.verdicts[0], review.turns[0].seat)
