"""The agent `net`: its search, its trained weights, and its files."""

import copy
import json
import pickle
import shlex
from itertools import pairwise

import numpy as np
import pytest

from cornered.agents import load_network, make_agent
from cornered.agents.network.weights import Weights
from cornered.agents.weights import encode_weights
from cornered.engine import CorneredError, load_game
from cornered.experiments import run_tournament

from support.fresh_python import run_python
from support.networks import random_net, random_weights
from support.outside_game import Pile
from support.paths import ROOT, SAMPLES
from support.searching import (
    KNIGHTS,
    after,
    exact_value,
    play_game,
    positions,
    seeded_agent,
    thoughts,
    to_act,
    twin_of,
)
from support.variety import GAMES, games

pytestmark = pytest.mark.slow

TRAINED = ROOT / "agents" / "network" / "trained"
SECOND_TRAPMOVE = SAMPLES / "net-2" / "trapmove.safetensors"
SHIPPED = [(name, players) for name in GAMES for players in (2, 3, 4)]


@pytest.mark.parametrize("name", GAMES)
def test_whole_games_are_legal_under_any_rules(name, tmp_path):
    for seed, game in enumerate(games(name, 15)):
        agent = random_net(game, tmp_path, sims=(0, 1, 25)[seed % 3], width=64 * (1 + seed % 2))
        assert len(play_game(agent, game, seed, most_actions=60).history) > 1


def test_it_proves_a_win_in_an_outside_game(tmp_path):
    game = Pile(heaps=[8])
    analysis = random_net(game, tmp_path, sims=500).analyse(to_act(game.new_state()))
    assert [(each.action, each.value, each.proven) for each in analysis.candidates] == [
        (1, 1, True),
        (0, -1, True),
    ]


def test_its_proofs_are_true(tmp_path):
    agent, proofs = random_net(load_game(KNIGHTS), tmp_path, sims=2000, mb=8), 0
    for state in positions(KNIGHTS, 12, last=7):
        for each in agent.analyse(to_act(state)).candidates:
            proofs += each.proven
            assert not each.proven or each.value == exact_value(
                after(state, each.action), state.player
            )
    assert proofs > 20


@pytest.mark.parametrize("name", ["bright", "trapmove"])
@pytest.mark.parametrize("players", [2, 4])
def test_no_peeking(name, players):
    agent = seeded_agent("net:sims=50,mb=2")
    for seed, state in enumerate(positions(load_game(name, players=players), 8)):
        results = []
        for scenario in (state, twin_of(state, seed)):
            agent.reset(seed)
            results.append((agent.act(to_act(scenario)), thoughts(agent.analysis)))
        assert results[0] == results[1]


@pytest.mark.parametrize("name", GAMES)
def test_a_seed_fixes_the_game_even_in_a_copy(name):
    def history(agent):
        agent.reset(7)
        return play_game(agent, name, 1, most_actions=16).history

    agent = seeded_agent("net:sims=40,mb=2")
    first = history(agent)
    assert history(agent) == history(pickle.loads(pickle.dumps(agent))) == first
    assert history(copy.deepcopy(agent)) == first


@pytest.mark.parametrize("name", GAMES)
def test_a_full_memory_stops_nothing_and_analysis_values_every_action(name):
    state = next(positions(name, 1))
    analysis = seeded_agent("net:sims=3000,mb=1").analyse(to_act(state))
    assert analysis.nodes == 3000 or analysis.proven
    assert sorted(analysis.visits) == state.legal_actions()
    assert all(-1 <= each.value <= 1 for each in analysis.candidates)


@pytest.mark.representative
def test_the_tree_is_kept_from_action_to_action():
    agent, state = seeded_agent("net:sims=300"), load_game("brainy").new_state()
    for is_inherited in (False, True, True):
        state.apply(agent.act(to_act(state)))
        assert (sum(agent.analysis.visits.values()) > 300) == is_inherited


def test_it_carries_no_action_over_into_another_game():
    agent, bright = seeded_agent("net:sims=20,mb=2"), load_game("bright")
    states = (bright.new_state(seed) for seed in range(5000))
    state = next(state for state in states if len(state.legal_actions()) == 1)
    agent.act(to_act(next(positions("trapmove", 1))))
    state.apply(agent.act(to_act(state)))
    agent.act(to_act(state))
    assert sum(agent.analysis.visits.values()) == 20


def test_blend_mixes_a_playouts_result_into_the_networks_value():
    first = SAMPLES / "net-1" / "trapmove.safetensors"  # whose features need playouts

    def value(blend):
        agent = seeded_agent("net", path=first, sims=1, blend=blend, mb=1)
        agent.act(to_act(next(positions("trapmove:height=7,players=3", 1))))
        return agent.analysis.value

    assert value(0) != value(1) in (-0.5, 1)
    assert value("Auto") == pytest.approx((value(0) + value(1)) / 2, abs=1e-5)


@pytest.mark.parametrize("game", ["brainy", "bright:players=3"])
def test_the_raw_policy_reports_the_networks_opinion_with_no_search(game):
    agent, network = seeded_agent("net:sims=0"), load_network(game)
    for view in map(to_act, positions(game, 5)):
        action, (policy, values) = agent.act(view), network.predict([view])
        assert (agent.analysis.action, agent.analysis.nodes) == (action, 0)
        assert agent.analysis.value == pytest.approx(values[0, 0], abs=1e-5)
        found = {each.action: each.probability for each in agent.analysis.candidates}
        assert found == pytest.approx({a: policy[0, a] for a in view.legal_actions()}, abs=1e-5)


@pytest.mark.parametrize(("name", "players"), SHIPPED)
def test_trained_weights_are_small_strong_and_on_record(name, players):
    path = TRAINED / f"{name}-{players}.safetensors"
    record, header = json.loads(path.with_suffix(".json").read_text()), Weights.read(path).header
    assert path.stat().st_size < 2_000_000
    assert record["sha256"] == header.sha256
    words = shlex.split(record["command"].split(" && ")[-1])
    flags = dict(pairwise(words))
    game = load_game(name, players=players)
    assert (load_game(flags["--game"]), int(flags["--rounds"])) == (game, header.rounds)
    table = ["net:sims=0,mb=1", *["random"] * (players - 1)]
    best = run_tournament(game, table=table, games=60, seed=1, progress=False).standings()[0]
    assert best["agent"].startswith("net")
    assert best["low"] > 1.3 / players


@pytest.mark.parametrize(
    "sample", [*(f"net-1/{name}" for name in GAMES), "net-2/trapmove", "net-2/brainy"]
)
def test_stored_weights_still_mean_the_same(sample):
    """This fails if a feature set or the network's layout changes, which needs a new version."""
    for case in json.loads((SAMPLES / f"{sample}.json").read_text()):
        options = {"sims": 1, "blend": 0, "mb": 1, "quantised": False, "belief": False}
        agent = seeded_agent("net", path=SAMPLES / f"{sample}.safetensors", **options)
        state = load_game(case["game"]).from_position(case["position"])
        agent.act(to_act(state))
        assert agent.analysis.action == case["action"]
        assert agent.analysis.value == pytest.approx(case["value"], abs=1e-4)


def test_it_plays_without_pytorch():
    code = """
        import sys
        from cornered.agents import load_network, make_agent
        from cornered.engine import load_game
        make_agent("net:sims=10").act(load_game("brainy").new_state().view(0))
        print("torch" in sys.modules)
    """
    assert run_python(code) == "False"


@pytest.mark.parametrize(
    ("game", "words"),
    [
        (load_game("brainy:size=5,players=3"), "brainy:players=3,size=5"),
        (load_game("trapmove:chips=(0,0,100,0,0)"), "'trapmove:chips=(0,0,100,0,0)'"),
        (Pile(), "pile"),
    ],
)
def test_rules_with_no_weights_get_the_command_that_trains_them(game, words):
    with pytest.raises(CorneredError) as error:
        make_agent("net").prepare(game)
    assert f"cornered train selfplay --game {words} --out DIR" in str(error.value)


def test_weights_for_other_rules_name_the_difference(tmp_path):
    agent = random_net(load_game("brainy:size=4"), tmp_path)
    with pytest.raises(CorneredError, match=r"size=4, not 5.*--game brainy:size=5"):
        agent.prepare(load_game("brainy:size=5"))
    with pytest.raises(CorneredError, match="'brainy', not 'bright'"):
        agent.prepare(load_game("bright"))


def edited(weights, **tensors):
    return encode_weights(weights.header, dict(weights.tensors) | tensors)


@pytest.mark.representative
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda w: b"", "damaged"),
        (lambda w: w.encode()[:-100], "damaged"),
        (lambda w: w.encode()[:-2] + b"\x01\x02", "not those that were saved"),
        (lambda w: w.encode().replace(b'format\\":3', b'format\\":4'), "has format 4"),
        (lambda w: Weights.of(load_game("brainy:size=4"), 9, 0, w.tensors).encode(), "a later"),
        (lambda w: w.encode().replace(b'width\\":64', b'width\\":65'), "multiple of 64"),
        (lambda w: edited(w, trunk=w.tensors["trunk"][1:]), "no trunk of float16"),
        (lambda w: edited(w, value=w.tensors["value"] * np.nan), "not finite"),
        (lambda w: (SAMPLES / "training-1/checkpoint/state.safetensors").read_bytes(), "holds a"),
    ],
)
def test_a_damaged_file_is_refused(spoil, message, tmp_path):
    game = load_game("brainy:size=4")
    (tmp_path / "net.safetensors").write_bytes(spoil(random_weights(game)))
    with pytest.raises(CorneredError, match=message):
        make_agent("net", path=tmp_path).prepare(game)


def test_absurd_weights_still_play_legally(tmp_path):
    game = load_game("trapmove:width=4,height=4")
    weights = random_weights(game)
    huge = {name: np.sign(each) * np.float16(6e4) for name, each in weights.tensors.items()}
    (tmp_path / "net.safetensors").write_bytes(edited(weights, **huge))
    assert play_game(seeded_agent("net", path=tmp_path, sims=30, mb=1), game, 1).is_over


@pytest.mark.representative
@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("net:sims=-1", "sims must be from 0"),
        ("net:sims=false", "sims must be"),
        ("net:c=lots", "c must be"),
        ("net:blend=2", "blend must be"),
        ("net:ms=0", "ms must be"),
        ("net:path=" + "x" * 300, "cannot read"),
        ("net:path=nowhere", "there is no file nowhere"),
    ],
)
def test_bad_options(spec, message):
    with pytest.raises(CorneredError, match=message):
        make_agent(spec)


def test_trapmoves_regions_are_those_that_kings_and_knights_reach():
    def step(squares, free, moves):
        return free & {(x + dx, y + dy) for x, y in squares for dx, dy in [(0, 0), *moves]}

    king = [(dx, dy) for dx in (-1, 0, 1) for dy in (-1, 0, 1) if dx or dy]
    knight = [(dx, dy) for dx in range(-2, 3) for dy in range(-2, 3) if abs(dx * dy) == 2]
    agent, checked = seeded_agent("net:sims=0,mb=1,transfer=true", path=SECOND_TRAPMOVE), 0
    for spec in ("trapmove", "trapmove:width=4,height=9", "trapmove:height=3"):
        for state in positions(spec, 12):
            board = state.game.planes(to_act(state).observation())
            free, pawn = ({*zip(*plane.nonzero(), strict=True)} for plane in board[:2])
            agent.analyse(to_act(state))
            counts = (agent._work.network.encoding.scalars[0, -48:] ** 2).round().reshape(8, 6)
            ways = [{s: len(step({s}, free, moves)) - 1 for s in free} for moves in (king, knight)]
            for row, moves in (5, king + knight), (6, king):
                region = pawn
                for _ in range(8):
                    region = step(region, free, moves)
                least = (0, 0), (1, 0), (2, 0), (4, 0), (1, 1), (0, 2)
                expected = [
                    sum(ways[0][s] >= k and ways[1][s] >= n for s in region) for k, n in least
                ]
                assert counts[row].tolist() == expected
                checked += bool(region)
    assert checked > 40
