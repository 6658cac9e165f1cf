"""`--record-search` and `cornered dataset`."""

import json
import shutil

import numpy as np
import pytest

from cornered.agents import Analysis, Candidate
from cornered.engine import CorneredError, load_game, read_records
from cornered.engine.envs import symmetries
from cornered.experiments import run_tournament, write_dataset
from cornered.experiments.training import dataset

from support.paths import SAMPLES
from support.searching import SMALL_GAMES, to_act
from support.small_agents import Faulty

BRAINY, BRIGHT, TRAPMOVE = SMALL_GAMES


class Reporter:
    """Plays its last legal action, to which it gives 3 visits, and 1 to each of the others."""

    def __init__(self, value=0.25, offset=0):
        self.value, self.offset = value, offset

    def act(self, view):
        *others, best = view.legal_actions()
        candidates = tuple(
            Candidate(
                action=action + self.offset, value=self.value, visits=n, line=(), proven=False
            )
            for action, n in [(best, 3), *((other, 1) for other in others)]
        )
        self.analysis = Analysis(candidates=candidates, depth=1, nodes=1, seconds=0)
        return best


def played(folder, game=BRAINY, agents=None, **options):
    agents = agents or {"mine": Reporter(), "random": "random"}
    options = {"games": 12, "seed": 1, "record_search": True, "progress": False} | options
    run_tournament(game, agents, out=folder, **options)
    return list(read_records(folder / "games.jsonl"))


def loaded(folder, side="train"):
    shards = []
    for path in sorted(folder.glob(f"{side}-*.npz")):
        with np.load(path) as shard:
            shards.append(dict(shard))
    return {key: np.concatenate([shard[key] for shard in shards]) for key in shards[0]}


@pytest.mark.parametrize("spec", [BRAINY, BRIGHT, f"{TRAPMOVE},players=3"])
def test_each_example_is_what_the_mover_saw_and_did(spec, tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "SHARD_BYTES", 20_000)
    game, records = load_game(spec), played(tmp_path / "run", spec, opening_turns=2)
    summary = write_dataset(tmp_path / "run", tmp_path / "data", progress=False)
    found, row = loaded(tmp_path / "data"), 0
    assert summary == json.loads((tmp_path / "data" / "dataset.json").read_text())
    assert len(summary["train"]["shards"]) > 1
    for number, record in enumerate(records):
        for state, name in list(zip(record.states(), record.actions, strict=False))[
            record.opening :
        ]:
            view, seat, action = to_act(state), state.player, game.parse_action(name)
            is_mine = record.agents[seat] == "mine"
            visits = view.action_mask() * is_mine + 2.0 * (np.arange(game.num_actions) == action)
            expected = {
                "observation": view.observation(),
                "mask": view.action_mask(),
                "action": action,
                "policy": visits / visits.sum(),
                "value": 0.25 if is_mine else record.returns[seat],
                "returns": np.roll(record.returns, -seat),
                "seat": seat,
                "game": number,
                "searched": is_mine,
                "symmetry": 0,
            }
            for key, array in found.items():
                assert np.allclose(array[row], expected[key], atol=1e-3), key
            row += 1
    assert row == len(found["action"]) == summary["train"]["examples"] > 30
    assert summary["searched_examples"] == found["searched"].sum() > 0


def test_symmetries_turn_every_array_alike(tmp_path):
    played(tmp_path / "run")
    for name, is_on in ("plain", False), ("turned", True):
        write_dataset(tmp_path / "run", tmp_path / name, symmetries=is_on, progress=False)
    plain, turned = loaded(tmp_path / "plain"), loaded(tmp_path / "turned")
    assert len(turned["action"]) == 8 * len(plain["action"])
    for number, turn in enumerate(symmetries(BRAINY)):
        part = {key: array[turned["symmetry"] == number] for key, array in turned.items()}
        assert np.array_equal(part["observation"], turn.observation(plain["observation"]))
        assert np.array_equal(part["policy"], turn.policy(plain["policy"]))
        assert part["mask"][np.arange(len(part["mask"])), part["action"]].all()
        assert np.array_equal(part["policy"].argmax(axis=1), part["action"])
        assert np.array_equal(part["returns"], plain["returns"])


@pytest.mark.parametrize("seed", range(3))
def test_no_deal_and_no_repeated_game_is_on_both_sides(seed, tmp_path):
    agents = {"one": Reporter(), "two": Reporter(0.5)}
    records = played(tmp_path / "run", "brainy:size=3", agents, games=200, opening_turns=1)
    summary = write_dataset(tmp_path / "run", tmp_path / "d", test=0.3, seed=seed, progress=False)
    train, test = (set(loaded(tmp_path / "d", side)["game"]) for side in ("train", "test"))
    for key in (lambda record: record.deal, lambda record: tuple(record.actions)):
        assert {key(records[row]) for row in train}.isdisjoint(key(records[row]) for row in test)
    assert summary["test"]["games"] == pytest.approx(60, abs=10)
    distinct = len({tuple(record.actions) for record in records})
    assert summary["repeated_games"] == 200 - distinct > 100


@pytest.mark.parametrize("is_mirrored", [False, True])
def test_the_test_set_has_just_the_held_out_positions_that_training_lacks(is_mirrored, tmp_path):
    played(tmp_path / "run", agents={"a": "random", "b": "random"}, games=200, opening_turns=0)
    for name, share in ("all", 0), ("split", 0.3):
        options = {"test": share, "symmetries": is_mirrored, "progress": False}
        summary = write_dataset(tmp_path / "run", tmp_path / name, **options)
    everything = loaded(tmp_path / "all")
    train, test = (loaded(tmp_path / "split", side) for side in ("train", "test"))
    known = set(map(bytes, train["observation"]))
    held_out = everything["observation"][~np.isin(everything["game"], train["game"])]
    new = [row for row in map(bytes, held_out) if row not in known]
    assert sorted(map(bytes, test["observation"])) == sorted(new)
    assert 0 < summary["test"]["examples"] == len(new) < len(held_out)


def test_the_shards_of_a_run_give_the_examples_of_the_whole_run(tmp_path):
    played(tmp_path / "whole", games=24)
    records = []
    for part, name in enumerate("cba", start=1):
        records += played(tmp_path / "parts" / name, games=24, shard=f"{part}/3")
    for name in "whole", "parts":
        write_dataset(tmp_path / name, tmp_path / f"{name}-data", test=0.3, progress=False)
    for side in "train", "test":
        whole, joined = (loaded(tmp_path / f"{name}-data", side) for name in ("whole", "parts"))
        assert sorted(map(bytes, whole["observation"])) == sorted(map(bytes, joined["observation"]))
        for row, seat, value in zip(*(joined[x] for x in ("game", "seat", "returns")), strict=True):
            assert records[row].returns[seat] == value[0]
    shutil.rmtree(tmp_path / "parts" / "a")
    played(tmp_path / "parts" / "a", shard="3/3", seed=2)
    with pytest.raises(CorneredError, match="one tournament, or from its shards"):
        write_dataset(tmp_path / "parts", tmp_path / "mixed")


def test_searches_are_recorded_alike_on_workers_and_change_no_game(tmp_path):
    agents = ["uct:sims=40", "greedy"]
    plain = played(tmp_path / "plain", agents=agents, record_search=False)
    assert "search" not in (tmp_path / "plain" / "games.jsonl").read_text()
    alone = played(tmp_path / "alone", agents=agents)
    played(tmp_path / "resumed", agents=agents, games=4)
    resumed = played(tmp_path / "resumed", agents=agents, workers=2)
    assert sorted(alone, key=lambda each: each.id) == sorted(resumed, key=lambda each: each.id)
    assert [record.actions for record in alone] == [record.actions for record in plain]
    widest = dict.fromkeys(agents, 0)
    for record in alone:
        record.verify()
        steps = zip(record.states(), record.actions, record.search, strict=False)
        for number, (state, name, search) in enumerate(steps):
            assert (search is None) == (number < record.opening or len(state.legal_actions()) == 1)
            if search:
                assert search.policy[name] == max(search.policy.values())
                assert sum(search.policy.values()) == pytest.approx(1, abs=0.01)
                label = record.agents[state.player]
                widest[label] = max(widest[label], len(search.policy))
    assert widest["greedy"] == 1 < widest["uct:sims=40"]
    with pytest.raises(CorneredError, match="record_search was False and is now True"):
        played(tmp_path / "plain", agents=agents)


@pytest.mark.parametrize(
    ("agent", "reason"),
    [(Reporter(value=np.nan), "value must be"), (Reporter(offset=5000), "not a legal action")],
)
def test_a_bad_analysis_is_logged_and_forfeited_games_are_left_out(agent, reason, tmp_path):
    agents = {"bad": agent, "mine": Reporter(), "raises": Faulty("raise")}
    records = played(tmp_path / "run", agents=agents, games=4)
    forfeited = {row for row, record in enumerate(records) if record.forfeit}
    assert {records[row].agents[records[row].forfeit.seat] for row in forfeited} == {"raises"}
    assert reason in (tmp_path / "run/agents.log").read_text()
    summary = write_dataset(tmp_path / "run", tmp_path / "data", progress=False)
    assert summary["forfeited_games"] == len(forfeited) > 0
    assert forfeited.isdisjoint(loaded(tmp_path / "data")["game"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda line: line["search"].pop(), "searches for"),
        (lambda line: line["search"].__setitem__(-1, {"policy": {}}), "length >= 1"),
        (lambda line: line["search"].__setitem__(-1, {"policy": {"fly": 1}}), "fly"),
        (lambda line: line["search"].__setitem__(-1, {"policy": {"fly": -1}}), ">= 1e-09"),
        (
            lambda line: line["search"].__setitem__(-1, {"policy": {line["actions"][1]: 1}}),
            "not legal",
        ),
        (lambda line: line["returns"].reverse(), "play gives"),
        (lambda line: line["actions"].pop(), "stop before"),
        (lambda line: line["actions"].reverse(), "not legal"),
        (lambda line: line["actions"].append(line["actions"][0]), "game is over"),
        (lambda line: line["draws"].append("chip1"), "more draws"),
        (lambda line: line.update(opening=-1), "opening must be"),
    ],
)
def test_a_damaged_record_leaves_nothing_behind(change, message, tmp_path):
    played(tmp_path / "run")
    lines = list(map(json.loads, (tmp_path / "run" / "games.jsonl").read_text().splitlines()))
    change(next(line for line in reversed(lines) if line["returns"][0]))
    (tmp_path / "run" / "games.jsonl").write_text("".join(json.dumps(x) + "\n" for x in lines))
    with pytest.raises(CorneredError, match=message):
        write_dataset(tmp_path / "run", tmp_path / "data", progress=False)
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_the_commands(cornered, tmp_path):
    play = f"tournament --game {BRAINY} --agent uct:sims=20 --agent random --seed 1"
    assert cornered(f"{play} --games 10 --record-search --out runs/a")[0] == 0
    status, out, _ = cornered("dataset runs/a --out data --test 0.2")
    assert (status, "train: 8 games" in out, "test: 2 games" in out) == (0, True, True)
    assert loaded(tmp_path / "data")["searched"].any()
    shutil.copytree(tmp_path / "runs" / "a", tmp_path / "runs" / "b")
    assert cornered(f"{play} --games 2 --out one")[0] == 0
    for arguments, message in [
        ("runs/a --out data", "exists already"),
        ("runs --out new", "one tournament"),
        ("nowhere --out new", "does not exist"),
        ("runs/a --out new --test 20", "test must be"),
        ("one --out new --test 0.5", "cannot be split"),
    ]:
        status, _, errors = cornered(f"dataset {arguments}")
        assert (status != 0, message in errors, (tmp_path / "new").exists()) == (True, True, False)
    assert "--record-search" in cornered("dataset one --out new")[1]


def test_searches_of_format_1_give_the_dataset_of_format_1(tmp_path):
    write_dataset(SAMPLES / "searches-1", tmp_path / "d", test=0.5, progress=False)
    for side in ("train", "test"):
        found, stored = loaded(tmp_path / "d", side), loaded(SAMPLES / "dataset-1", side)
        assert stored["searched"].any()
        if side == "test":  # which then had positions of the training set too
            known = set(map(bytes, loaded(SAMPLES / "dataset-1")["observation"]))
            is_new = [bytes(row) not in known for row in stored["observation"]]
            stored = {key: array[is_new] for key, array in stored.items()}
        for key, array in stored.items():
            assert found[key].dtype == array.dtype
            assert np.array_equal(found[key], array), key
