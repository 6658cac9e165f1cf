"""`cornered train selfplay`: it learns, keeps its folder whole, and resumes."""

import csv
import json
import shutil
import threading
import time
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import against_truth
import ship_network
from cornered.agents import load_network, make_agent
from cornered.agents.network.weights import Weights
from cornered.agents.weights import digest_of, encode_weights, read_weights
from cornered.engine import CorneredError, load_game
from cornered.experiments import run_tournament, train_selfplay
from cornered.experiments.cli import main
from cornered.experiments.training.checkpoint import KIND, Progress
from cornered.experiments.training.selfplay.config import SelfplayConfig

from support.dask_cluster import started
from support.fresh_python import start_python
from support.networks import random_weights, views_of
from support.outside_game import Pile
from support.paths import ROOT, SAMPLES

pytestmark = pytest.mark.slow

SMALL = "brainy:size=3"
FIRST_TRAPMOVE = SAMPLES / "net-1" / "trapmove.safetensors"
# The settings of tests/samples/selfplay-1, which has two rounds.
TINY = {"sims": 4, "width": 64, "decisions": 1024, "evaluation_games": 4, "progress": False}


@pytest.fixture
def sample(tmp_path):
    source = SAMPLES / "selfplay-1"
    return Path(shutil.copytree(source, tmp_path / "run"))


def test_a_curve_on_the_ladders_scale(tmp_path):
    results = train_selfplay("trapmove", rounds=2, out=tmp_path, ladder=True, **TINY)
    for row in results.curve():
        assert row["ladder_low"] <= row["ladder_elo"] <= row["ladder_high"]
    assert "On the ladder it has" in repr(results)
    assert "ladder:level=1" in [text.get_text() for text in results.plot(Figure().subplots()).texts]
    with pytest.raises(CorneredError, match="only for the three games' default rules"):
        train_selfplay(SMALL, rounds=2, out=tmp_path / "other", ladder=True, **TINY)


def network_in(folder):
    return (folder / "net.safetensors").read_bytes()


@pytest.mark.representative
def test_it_learns_and_then_plays_a_tournament(tmp_path, capsys):
    game, out, untrained = "brainy:size=4", tmp_path / "run", tmp_path / "untrained"
    flags = f"--game {game} --rounds 16 --decisions 2048 --width 64 --sims 16"
    with pytest.raises(SystemExit) as stop:
        main(["train", "selfplay", *flags.split(), "--out", str(out)])
    printed, progress = capsys.readouterr()
    assert stop.value.code == 0
    assert f"--agent net:path={out}" in printed
    assert "100/100" in progress
    with (out / "rating.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["rounds"] for row in rows] == ["0", "8", "16"]
    assert float(rows[-1]["low"]) > float(rows[0]["high"])
    assert (out / "rating.png").read_bytes().startswith(b"\x89PNG")

    untrained.write_bytes(random_weights(load_game(game)).encode())
    for sims in (0, 20):
        agents = {path.name: f"net:path={path},sims={sims},mb=1" for path in (out, untrained)}
        best = run_tournament(game, agents, games=200, seed=1, progress=False).standings()[0]
        assert best["agent"] == "run"
        assert best["low"] > 0.65


@pytest.mark.parametrize(
    "game",
    [
        "bright:players=3,max_turns=6",
        "trapmove:players=4,width=5,height=3",
        Pile(),
    ],
    ids=str,
)
def test_any_game_trains(game, tmp_path):
    results = train_selfplay(game, out=tmp_path, rounds=2, **TINY)
    assert [row["rounds"] for row in results.curve()] == [0, 2]
    assert "Elo from greedy" in str(results)
    assert {"random", "greedy"} < {
        text.get_text() for text in results.plot(Figure().subplots()).texts
    }
    state = load_game(game).new_state(1)
    assert make_agent(results.agent, sims=5).act(state.view(0)) in state.legal_actions()


def test_minutes_end_a_run(tmp_path):
    last = train_selfplay(SMALL, out=tmp_path, minutes=0.001, rounds=10**9, **TINY).curve()[-1]
    assert 2 <= last["rounds"] < 10**9


def has_rated(folder, rounds):
    path = folder / "rating.csv"
    return path.exists() and f"\n{rounds},".encode() in path.read_bytes()


def test_a_killed_and_extended_run_ends_as_an_unbroken_one_with_any_workers(tmp_path):
    broken, whole = tmp_path / "broken", tmp_path / "whole"
    unbroken = train_selfplay(SMALL, out=whole, rounds=36, workers=1, **TINY)
    process = start_python(f"""
        from cornered.experiments import train_selfplay
        train_selfplay({SMALL!r}, out={str(broken)!r}, rounds=34, workers=3, **{TINY})
    """)
    while not has_rated(broken, 8):
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)
    process.kill()
    process.communicate()
    assert not has_rated(broken, 34)
    train_selfplay(SMALL, out=broken, rounds=34, **TINY)  # past the end of the buffer's ring
    resumed = train_selfplay(SMALL, out=broken, rounds=36, **TINY)
    assert network_in(broken) == network_in(whole)
    assert [row["rounds"] for row in resumed.curve()] == [0, 8, 16, 32, 34, 36]
    assert resumed.curve()[-1]["policy_loss"] == unbroken.curve()[-1]["policy_loss"]


def test_the_seed_matters(tmp_path):
    for seed in (1, 2):
        train_selfplay(SMALL, out=tmp_path / str(seed), rounds=2, seed=seed, **TINY)
    assert network_in(tmp_path / "1") != network_in(tmp_path / "2")


def test_a_cluster_that_loses_a_worker_trains_the_same_network(tmp_path):
    options, away = TINY | {"rounds": 12, "decisions": 2048}, tmp_path / "away"
    train_selfplay(SMALL, out=tmp_path / "here", **options)
    with started(tmp_path, ["machine 1", "machine 2"]) as (address, _, workers):
        is_over = threading.Event()

        def kill_one():
            while not is_over.wait(0.01):
                if has_rated(away, 8):
                    workers[0].kill()

        killer = threading.Thread(target=kill_one)
        killer.start()
        try:
            train_selfplay(SMALL, out=away, cluster=address, **options)
        finally:
            is_over.set()
            killer.join()
        assert workers[0].poll() is not None
    assert network_in(away) == network_in(tmp_path / "here")


def test_a_run_of_format_1_is_left_alone_or_extended(sample):
    digest = digest_of(Weights.read(sample).tensors)
    (sample / "net.safetensors").unlink()
    path = sample / "selfplay.json"
    path.write_text(path.read_text() + "\n", encoding="utf-8-sig", newline="\r\n")
    assert [
        row["rounds"] for row in train_selfplay(SMALL, out=sample, rounds=2, **TINY).curve()
    ] == [0, 2]
    assert Weights.read(sample).header.sha256 == digest
    assert train_selfplay(SMALL, out=sample, rounds=3, **TINY).curve()[-1]["rounds"] == 3
    assert Weights.read(sample).header.rounds == 3


@pytest.mark.parametrize(
    ("game", "changes", "message"),
    [
        ("brainy:size=4", {}, "size=3, not 4"),
        (SMALL, {"seed": 2}, "seed was 1 and is now 2"),
        (SMALL, {"width": 128}, "width was 64 and is now 128"),
    ],
)
def test_another_set_up_is_refused(sample, game, changes, message):
    before = [path.read_bytes() for path in sorted(sample.rglob("*.*"))]
    with pytest.raises(CorneredError, match=message):
        train_selfplay(game, out=sample, rounds=3, **TINY | changes)
    assert [path.read_bytes() for path in sorted(sample.rglob("*.*"))] == before


def test_a_lost_checkpoint_is_refused(sample):
    shutil.rmtree(sample / "checkpoint")
    with pytest.raises(CorneredError, match="would overwrite its weights"):
        train_selfplay(SMALL, out=sample, rounds=3, **TINY)


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("decisions/action", lambda each: each + 500, "its games break the rules"),
        ("decisions/seed", lambda each: each[1:], "no decisions/seed"),
        ("momenta/trunk", lambda each: each.T, "no momenta/trunk"),
    ],
)
def test_a_damaged_checkpoint_is_refused(sample, name, spoil, message):
    train_selfplay(SMALL, out=sample, rounds=3, **TINY)
    path, network = sample / "checkpoint" / "state.safetensors", network_in(sample)
    header, tensors = read_weights(path, {KIND: Progress})
    path.write_bytes(encode_weights(header, tensors | {name: spoil(tensors[name])}))
    with pytest.raises(CorneredError, match=message):
        train_selfplay(SMALL, out=sample, rounds=3, **TINY)
    assert network_in(sample) == network


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--width 100", "width must be a multiple of 64"),
        ("--decisions 1500", "decisions must be a multiple of 1024"),
        ("--sims 1", "sims must be from 2"),
        ("--minutes nan", "minutes must be"),
        ("--rounds 1", "rounds must be from 2"),
        ("--workers 0", "workers must be"),
        ("--device abacus", "cannot train on the device 'abacus'"),
        ("--cluster nonsense://", "cannot reach a Dask scheduler"),
    ],
)
def test_bad_flags_leave_no_folder(flags, message, tmp_path, capsys):
    with pytest.raises(SystemExit) as stop:
        main(["train", "selfplay", "--game", SMALL, "--out", str(tmp_path / "run"), *flags.split()])
    assert stop.value.code == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_the_check_against_the_solver_prints_a_row_for_each_budget(sample, capsys):
    against_truth.main(sample, positions=5, first_turn=6)
    rows = capsys.readouterr().out.splitlines()
    assert [row.split()[1] for row in rows] == ["`sims=0`", "`sims=32`", "`sims=1000`"]
    assert rows[-1].count("100.0% (") == 2  # which is enough to prove so small a game


def test_shipping_records_the_run_and_its_matches(sample, tmp_path, monkeypatch):
    monkeypatch.setattr(ship_network, "trained_path", lambda _: tmp_path / "small.safetensors")
    ship_network.main(sample, games=2, out=tmp_path / "matches")
    assert (tmp_path / "small.safetensors").read_bytes() == network_in(sample)
    record = (tmp_path / "small.json").read_text()
    assert "--game brainy:size=3 --out DIR --rounds 2 --seed 1 " in record
    assert all(flag in record for flag in ("--sims 4", "--decisions 1024", "--no-quantised"))
    assert record.count('"games": 2') == 4


def test_the_recorded_command_has_the_runs_start_and_its_growth(tmp_path, monkeypatch):
    monkeypatch.setattr(ship_network, "trained_path", lambda _: tmp_path / "new.safetensors")
    monkeypatch.setattr(ship_network, "DUELS", ())
    start = "agents/network/trained/brainy-2-ladder.safetensors"
    options = {"sims": 4, "sims_growth": 0.02, "decisions": 1024, "evaluate": ["random"]}
    train_selfplay("brainy", out=tmp_path / "run", init=ROOT / start, rounds=2, **options)
    ship_network.main(tmp_path / "run")
    command = json.loads((tmp_path / "new.json").read_text())["command"]
    assert command.endswith(f"--init {start} --decisions 1024 --sims 4 --sims-growth 0.02")


def test_the_record_of_a_run_that_went_on_from_another_has_both(sample, tmp_path, monkeypatch):
    monkeypatch.setattr(ship_network, "trained_path", lambda _: tmp_path / "new.safetensors")
    monkeypatch.setattr(ship_network, "DUELS", ())
    train_selfplay(SMALL, out=tmp_path / "later", init=sample, rounds=3, **TINY)
    with pytest.raises(CorneredError, match="name its run with --init"):
        ship_network.main(tmp_path / "later")
    ship_network.main(tmp_path / "later", init=sample)
    first, later = json.loads((tmp_path / "new.json").read_text())["command"].split(" && ")
    assert "--out FIRST --rounds 2 " in first
    assert "--out DIR --rounds 3 --seed 1 --init FIRST " in later


def test_the_first_rounds_keep_most_of_what_a_trained_network_knows(tmp_path):
    game, start = load_game("brainy"), ROOT / "agents/network/trained/brainy-2-ladder.safetensors"
    views, quick = views_of(game, 100), TINY | {"width": None, "evaluate": "random"}

    def change(name, **options):
        train_selfplay(game, out=tmp_path / name, init=start, rounds=3, **quick | options)
        before, after = (load_network(game, path=each) for each in (start, tmp_path / name))
        return abs(after.predict(views)[0] - before.predict(views)[0]).sum()

    assert change("usual") < change("as-new", learning_rate=0.0025, averaging=0.1) / 2


@pytest.mark.parametrize(("flag", "peeks"), [("", True), ("--no-peek", False)])
def test_a_default_that_is_on_in_one_game_can_be_turned_off(cornered, flag, peeks):
    quick = "--rounds 2 --sims 4 --decisions 1024 --evaluate random --evaluation-games 2"
    command = f"train selfplay --game trapmove:width=4,height=4 --out run {quick} {flag}"
    assert cornered(command)[0] == 0
    assert json.loads(Path("run/selfplay.json").read_text())["peek"] is peeks


def test_a_round_is_spread_over_all_of_a_clusters_workers(tmp_path):
    import distributed

    options = {"processes": False, "protocol": "tcp://", "host": "127.0.0.1"}
    options |= {"n_workers": 4, "threads_per_worker": 4, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster:
        address = cluster.scheduler_address
        train_selfplay(SMALL, out=tmp_path, rounds=4, cluster=address, **TINY | {"decisions": 8192})
        done = [worker.state.executed_count for worker in cluster.workers.values()]
    assert min(done) >= 6


def test_a_users_own_precision_is_taken_and_kept(sample):
    import torch

    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    try:
        assert train_selfplay(SMALL, out=sample, rounds=3, **TINY).curve()[-1]["rounds"] == 3
        assert matmul.fp32_precision == "tf32"
        assert torch.backends.mkldnn.matmul.fp32_precision != "bf16"
    finally:
        matmul.fp32_precision = before


def test_a_run_of_format_2_is_left_alone_or_extended(tmp_path):
    sample = shutil.copytree(SAMPLES / "selfplay-2", tmp_path / "run")
    finished = train_selfplay("tiny_bright", out=sample, rounds=2, **TINY).curve()
    with (SAMPLES / "selfplay-2" / "rating.csv").open(encoding="utf-8-sig") as file:
        for row, stored in zip(finished, csv.DictReader(file), strict=True):
            kept = {k: float(v) for k, v in stored.items() if v and k not in ("elo", "low", "high")}
            assert {name: row[name] for name in kept} == pytest.approx(kept)
            assert row["elo"] == pytest.approx(float(stored["elo"]), abs=10)
    assert network_in(sample) == network_in(SAMPLES / "selfplay-2")
    assert train_selfplay("tiny_bright", out=sample, rounds=3, **TINY).curve()[-1]["rounds"] == 3
    assert Weights.read(sample).header.rounds == 3


@pytest.mark.parametrize("init", [None, "shipped"])
def test_a_run_keeps_its_network_through_an_upgrade(init, tmp_path, monkeypatch):
    game, start = (
        "trapmove:width=4,height=4,players=3",
        "cornered.experiments.training.start",
    )
    with monkeypatch.context() as patch:
        patch.setattr(f"{start}.latest_feature_set", lambda _: 1)
        patch.setattr(f"{start}.trained_weights", lambda *_: Weights.read(FIRST_TRAPMOVE))
        train_selfplay(game, out=tmp_path, rounds=2, init=init, **TINY)
    assert json.loads((tmp_path / "selfplay.json").read_text())["survey"] == 1
    train_selfplay(game, out=tmp_path, rounds=3, init=init, **TINY)
    header = Weights.read(tmp_path).header
    assert (header.rounds, header.feature_set, header.format) == (3, 1, 3)


def test_moments_with_no_gradient_reach_zero_before_they_are_denormal():
    import torch

    from cornered.experiments.training.optimizer import Optimizer

    weights = {name: torch.ones(2, 2, requires_grad=True) for name in ("trunk", "value", "policy")}
    optimizer = Optimizer(weights, SelfplayConfig(weight_decay=0))
    for step in range(500):
        for each in weights.values():
            each.grad = torch.full((2, 2), 1e-10 if step == 0 else 0.0)
        optimizer.step(0.001, lambda jobs: [job() for job in jobs])
    assert not any(each.any() for key, each in optimizer.state().items() if "step" not in key)


def test_a_bright_run_of_format_1_goes_on_without_mcts(tmp_path):
    sample = shutil.copytree(SAMPLES / "selfplay-2", tmp_path / "run")
    stored = json.loads((sample / "selfplay.json").read_text()) | {"format": 1}
    keys = json.loads((SAMPLES / "selfplay-1" / "selfplay.json").read_text())
    (sample / "selfplay.json").write_text(json.dumps({key: stored[key] for key in keys}))
    with pytest.raises(CorneredError, match=r"mcts_games was 0\.0 and is now 0\.5"):
        train_selfplay("tiny_bright", out=sample, rounds=3, mcts_games=0.5, **TINY)
    assert train_selfplay("tiny_bright", out=sample, rounds=3, **TINY).curve()[-1]["rounds"] == 3
