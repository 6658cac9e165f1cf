"""`transfer=true`: a network under other rules than those that it was trained for."""

import numpy as np
import pytest

from cornered.agents import make_agent
from cornered.agents.network.weights import Weights
from cornered.engine import CorneredError, load_game
from cornered.experiments import run_tournament

from support.networks import random_weights
from support.outside_game import Pile
from support.searching import KNIGHTS, play_game, positions, seeded_agent, to_act
from support.variety import GAMES, games

pytestmark = pytest.mark.slow


def opinion(weights, state, folder):
    """The policy, and the value after one action."""
    (path := folder / "net.safetensors").write_bytes(weights.encode())
    agent = seeded_agent("net", path=path, transfer=True, sims=0, blend=0, mb=1)
    agent.analyse(to_act(state))
    priors = agent._work.tree.nodes["guess"][1 : 1 + len(state.legal_actions())]
    return [*priors, *agent._work.cache.shares[1]]


def fitted(weights, game):
    tensors = weights.network_for(game, transfer=True).matrices._asdict()
    return Weights.of(game, weights.header.survey, 0, tensors)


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
        ("trapmove:open_hands=true", "trapmove"),
        ("bright:players=4,open_hands=true", "bright:players=4"),
        ("brainy:size=3", "brainy:size=8"),
    ],
)
def test_nothing_is_lost_on_the_way_to_more_inputs_and_back(there, back):
    weights = random_weights(load_game(back), survey=1)
    again = fitted(fitted(weights, load_game(there)), load_game(back))
    used = weights.network_for(load_game(back)).layout.heads["end"].max()
    for name, tensor in weights.tensors.items():
        columns = slice(used if name == "policy" else None)
        assert np.array_equal(again.tensors[name][:, columns], tensor[:, columns]), name


def test_a_wider_window_changes_no_opinion(tmp_path, monkeypatch):
    game = load_game("trapmove")
    with monkeypatch.context() as patch:
        patch.setattr("cornered.agents.network.layout._SMALL_WINDOWS", {("trapmove", 1): 3})
        narrow = random_weights(game, survey=1)
        expected = [opinion(narrow, state, tmp_path) for state in positions(game, 6)]
    narrow = Weights.of(load_game("trapmove:width=8,height=8"), 1, 0, narrow.tensors)
    for state, then in zip(positions(game, 6), expected, strict=True):
        assert opinion(narrow, state, tmp_path) == pytest.approx(then, abs=1e-5)


@pytest.mark.parametrize("name", ["bright", "trapmove"])
def test_open_hands_get_no_weight(name):
    hidden, shown = load_game(name), load_game(name, open_hands=True)
    numbers = random_weights(hidden).network_for(shown, transfer=True).matrices.numbers
    seen = to_act(state := shown.new_state(3)).observation()
    while not any(state.position()["hands"]):
        state.apply(state.legal_actions()[0])
        seen = to_act(state).observation()
    counts = seen[
        random_weights(shown).network_for(shown).layout.planes * shown.planes(seen)[0].size :
    ]
    unknown = counts[~numbers[: len(counts)].any(axis=1)]
    other = state.position()["hands"][1 - state.player]
    assert unknown.tolist() == [other.count(item) for item in shown.items]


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
