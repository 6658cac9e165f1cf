"""`transfer=true`: a network under other rules than those that it was trained for."""

import numpy as np
import pytest

from cornered.agents import load_network, make_agent
from cornered.agents.network.weights import Weights, trained_weights
from cornered.engine import CorneredError, load_game
from cornered.experiments import run_tournament
from cornered.experiments.training.start import fitted_weights

from support.networks import random_weights, views_of
from support.outside_game import Pile
from support.searching import KNIGHTS, play_game, seeded_agent, to_act
from support.variety import GAMES, games

pytestmark = pytest.mark.slow


def loaded(weights, game, folder):
    (path := folder / "net.safetensors").write_bytes(weights.encode())
    return load_network(game, path=path, transfer=True, quantised=False)


def opinions(network, views):
    """A row for each view: the policy, and then the values."""
    return np.hstack(network.predict(views))


def under(game, views):
    """The same positions under other rules. Hidden hands are dealt at random."""
    states = [
        game.from_position(view.sample(seed).position(), 0) for seed, view in enumerate(views)
    ]
    return [*map(to_act, states)]


def fitted(weights, game):
    return Weights.of(game, weights.header.feature_set, 0, fitted_weights(weights, game))


@pytest.mark.parametrize("name", GAMES)
def test_the_included_networks_play_any_rules_whose_cards_they_know(name):
    for seed, game in enumerate(games(name, 12)):
        game = load_game(game, deck=load_game(name).options["deck"]) if name == "bright" else game
        agent = seeded_agent("net:sims=10,mb=1,transfer=true")
        assert len(play_game(agent, game, seed, most_actions=30).history) > 1


@pytest.mark.parametrize("game", ["brainy:size=8", "bright:max_turns=400", "trapmove:width=8"])
def test_they_are_still_strong(game):
    agents = {"net": "net:sims=30,mb=1,transfer=true", "greedy": "greedy"}
    best = run_tournament(game, agents, games=80, seed=1, progress=False).standings()[0]
    assert (best["agent"], best["low"] > 0.5) == ("net", True)


@pytest.mark.parametrize(
    ("there", "back"),
    [
        ("trapmove:players=3", "trapmove:players=3,width=6,height=7"),  # a wider window
        ("brainy:size=3", "brainy:size=8"),
    ],
)
def test_nothing_is_lost_on_the_way_to_more_inputs_and_back(there, back):
    weights = random_weights(load_game(back), feature_set=1)
    again = fitted(fitted(weights, load_game(there)), load_game(back))
    used = weights.network_for(load_game(back)).layout.heads["end"].max()
    for name, tensor in weights.tensors.items():
        columns = slice(used if name == "policy" else None)
        assert np.array_equal(again.tensors[name][:, columns], tensor[:, columns]), name


def test_a_wider_window_changes_no_opinion(tmp_path, monkeypatch):
    game = load_game("trapmove")
    with monkeypatch.context() as patch:
        patch.setattr("cornered.agents.network.layout._SMALL_WINDOWS", {("trapmove", 1): 3})
        narrow = random_weights(game, feature_set=1)
        expected = opinions(loaded(narrow, game, tmp_path), views_of(game, 6))
    narrow = Weights.of(load_game("trapmove:width=8,height=8"), 1, 0, narrow.tensors)
    wide = loaded(narrow, game, tmp_path)
    assert opinions(wide, views_of(game, 6)) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("players", [2, 3, 4])
@pytest.mark.parametrize("name", ["bright", "trapmove"])
def test_open_hands_change_no_opinion_of_a_network_that_never_saw_them(name, players):
    hidden, shown = (load_game(name, players=players, open_hands=each) for each in (False, True))
    own, moved = (load_network(game, transfer=True, quantised=False) for game in (hidden, shown))
    views = views_of(hidden, 60)
    assert np.array_equal(opinions(moved, under(shown, views)), opinions(own, views))


def test_a_network_that_is_used_to_open_hands_is_shown_a_possible_deal(tmp_path):
    hidden, shown = load_game("trapmove:hand=1"), load_game("trapmove:hand=1,open_hands=true")
    guessing, seeing = (loaded(random_weights(shown), game, tmp_path) for game in (hidden, shown))
    for view in views_of(hidden, 8):
        guess, again = opinions(guessing, [view, to_act(view.sample(1))])
        assert np.array_equal(guess, again)
        assert (opinions(seeing, under(shown, [view] * 100)) == guess).all(axis=1).any()


@pytest.mark.parametrize("name", ["bright", "trapmove"])
def test_training_with_open_hands_starts_near_the_opinions_that_the_network_had(name, tmp_path):
    hidden, shown = load_game(name), load_game(name, open_hands=True)
    views, start = views_of(hidden, 300), fitted(trained_weights(hidden), shown)
    errors = opinions(loaded(start, shown, tmp_path), under(shown, views))
    errors -= opinions(load_network(hidden), views)
    assert (
        np.abs(errors[:, -1]).mean() < 0.04
    )  # with no fitting, 0.07 in TrapMove and 0.12 in Bright


@pytest.mark.parametrize("game", ["brainy:max_turns=400", KNIGHTS])
def test_the_refusal_names_the_option(game):
    with pytest.raises(CorneredError, match="With transfer=true it plays these too"):
        make_agent("net").prepare(load_game(game))


@pytest.mark.parametrize(
    ("source", "game"),
    [("bright", "tiny_bright"), ("brainy", "brainy:players=3"), ("brainy", "bright")],
)
@pytest.mark.parametrize("agent", ["net", "ppo"])
def test_inputs_with_another_meaning_are_refused(agent, source, game, tmp_path):
    (tmp_path / "net.safetensors").write_bytes(random_weights(load_game(source)).encode())
    with pytest.raises(CorneredError, match="Even with transfer=true it cannot read"):
        make_agent(agent, path=tmp_path, transfer=True).prepare(load_game(game))


def test_ppo_and_an_outside_game_transfer_too(tmp_path):
    (tmp_path / "net.safetensors").write_bytes(random_weights(Pile(heaps=[8])).encode())
    assert play_game(seeded_agent("ppo", path=tmp_path, transfer=True), Pile(heaps=[5]), 1).is_over
