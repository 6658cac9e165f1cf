"""A resignation, in states and views. test_lockstep.py checks the ruling itself."""

import pickle

import pytest

from cornered.engine import IllegalActionError, load_game

from support.outside_game import Pile
from support.variety import GAMES, games, play, walk


@pytest.mark.parametrize("name", GAMES)
def test_history_draws_and_resignations_replay_the_game(name):
    resigned = 0
    for seed, game in enumerate(games(name, 40)):
        state = game.new_state(seed)
        views = [(now.view(0), now.resignations) for now in walk(state, seed, resign_rate=0.1)]
        for view, then in views:
            assert view.resignations == pickle.loads(pickle.dumps(view)).resignations == then
        last = views[-1][0]
        assert (last.returns(), last.ranks()) == (state.returns(), state.ranks())

        twin, actions = game.new_state(seed), iter(last.history)
        while not twin.is_over:
            if (twin.player, len(twin.history)) in last.resignations:
                twin.resign()
            else:
                twin.apply(next(actions)[1])
        for copy in (twin, state.clone(), pickle.loads(pickle.dumps(state))):
            assert (copy.key(), copy.draws) == (state.key(), state.draws)
            assert copy.view(1).information_state() == state.view(1).information_state()
        resigned += len(state.resignations)
    assert resigned > 20


def test_every_seat_sees_the_resignation_and_the_hand():
    state = load_game("bright", players=3).new_state(1)
    hand, draws = state.position()["hands"][0], state.draws
    state.resign()
    *_, resigns, shows = state.view(2).information_state().splitlines()
    assert resigns == "0 resigns"
    assert shows.startswith("0 shows ")
    assert all(card in shows for card in hand)
    assert state.view(2).position()["discard"] == hand
    assert (state.player, state.turn, state.history, state.draws) == (1, 1, [], draws)


def test_without_chance_it_is_seen_in_its_place():
    state = play(load_game("brainy", players=3).new_state(), "wall a1n")
    state.resign()
    seen = play(state, "wall a2n").view(2).information_state()
    assert seen.splitlines()[1:] == ["0 wall a1n", "0 resigns", "1 wall a2n"]


def test_the_deal_follows_the_last_seat_that_was_to_place():
    state = play(load_game("trapmove", players=3).new_state(1), "start a1", "start j9")
    state.resign()
    assert [len(hand) for hand in state.position()["hands"]] == [3, 3, 0]
    assert (state.player, state.turn, state.position()["blocked"]) == (0, 3, [])


def test_only_a_seat_that_is_to_act_can_resign():
    state = load_game("bright").new_state(1, draw=False)
    with pytest.raises(IllegalActionError, match="seat 0 must draw first"):
        state.resign()
    state = load_game("brainy").new_state()
    state.resign()
    with pytest.raises(IllegalActionError, match="the game is over"):
        state.resign()
    assert state.resignations == [(0, 0)]


def test_in_a_game_of_ones_own_the_other_seat_wins():
    state = play(Pile().new_state(), "take 1")
    state.resign()
    assert state.view(1).returns() == [1, -1]
