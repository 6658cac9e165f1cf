"""`cornered train ppo`: it learns, keeps its folder whole, and resumes."""

import csv
import json
import math
import os
import runpy
import shutil
import time
from pathlib import Path
from stat import ST_SIZE

import numpy as np
import pytest
from matplotlib.figure import Figure
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from cornered.agents import make_agent
from cornered.agents.network.conv import MAX_CHANNELS, MAX_LAYERS, conv_layout
from cornered.agents.network.module import read_any_weights
from cornered.engine import CorneredError, load_game
from cornered.experiments import run_tournament, train_ppo
from cornered.experiments.cli import main
from cornered.experiments.training.ppo.config import PpoConfig

from support.fresh_python import run_python, start_python
from support.paths import ROOT

pytestmark = pytest.mark.slow

SMALL = "trapmove:width=4,height=4"
# The settings of tests/samples/training-1. An update is 32 × 32 steps.
TINY = {
    "envs": 32,
    "channels": 4,
    "layers": 1,
    "opponents": ["pool", "random"],
    "evaluate": "random",
    "evaluation_games": 100,
    "threads": 1,
    "progress": False,
}
# Those of tests/samples/training-3.
TINY_NET = TINY | {"channels": None, "layers": None, "opponents": ["current", "pool", "random"]}
TINY_NET |= {"batch_size": 256, "gae_lambda": 0.8, "weight_decay": 0.05, "threads": 2}

either_network = pytest.mark.parametrize("tiny", [TINY, TINY_NET], ids=["conv", "net"])


@pytest.fixture
def sample(tmp_path):
    return Path(shutil.copytree(ROOT / "tests" / "samples" / "training-1", tmp_path / "run"))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.*") if path.is_file()}


def same_weights(one, other):
    ours, theirs = (read_any_weights(folder).tensors for folder in (one, other))
    return all(np.array_equal(ours[name], tensor) for name, tensor in theirs.items())


def logged(folder, tag):
    events = EventAccumulator(str(folder / "tensorboard")).Reload()
    return [(event.step, event.value) for event in events.Scalars(tag)]


@pytest.mark.parametrize(
    "network",
    ["conv --threads 1", pytest.param("net --batch-size 128", marks=pytest.mark.representative)],
)
def test_it_learns_and_then_plays_a_tournament(network, tmp_path, capsys):
    game, out = "brainy:size=4", tmp_path / "run"
    flags = f"--game {game} --steps 100000 --envs 128 --evaluate random --evaluate random:label=$x_"
    with pytest.raises(SystemExit) as stop:
        main(["train", "ppo", *f"{flags} --network {network}".split(), "--out", str(out)])
    printed, progress = capsys.readouterr()
    assert stop.value.code == 0
    assert f"--agent ppo:path={out}" in printed
    assert "100/100" in progress
    with (out / "curve.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["opponent"] == "random"]
    assert (rows[0]["steps"], rows[-1]["steps"]) == ("0", "102400")
    assert float(rows[-1]["low"]) > max(0.8, float(rows[0]["high"]))
    assert logged(out, "win_rate/random")[-1] == (
        102400,
        pytest.approx(float(rows[-1]["win_rate"])),
    )
    assert len(logged(out, "train/value_loss")) == 25
    assert (out / "curve.png").read_bytes().startswith(b"\x89PNG")
    best = run_tournament(game, [f"ppo:path={out}", "random"], seed=1, progress=False).standings()[
        0
    ]
    assert best["agent"].startswith("ppo")
    assert best["low"] > 0.75


@pytest.mark.parametrize(
    "game",
    [
        "bright:players=3,max_turns=30",
        "trapmove:players=4,width=5,height=3",
    ],
)
@either_network
def test_any_game_trains_against_any_opponents(game, tiny, tmp_path):
    opponents = ["pool", "Random", f"{ROOT / 'experiments/examples/own_agent.py'}::FlatMonteCarlo"]
    results = train_ppo(game, out=tmp_path, steps=1, **tiny | {"opponents": opponents})
    assert [row["steps"] for row in results.curve()] == [0, 1024]
    assert "Against random: " in str(results)
    assert len(results.plot(Figure().subplots()).get_legend().get_texts()) == 1


def test_minutes_end_a_run(tmp_path):
    last = train_ppo(SMALL, out=tmp_path, minutes=0.001, steps=10**9, **TINY).curve()[-1]
    assert 0 < last["steps"] < 10**9


@pytest.mark.parametrize("tiny", [TINY, TINY_NET], ids=["conv", "net"])
def test_a_killed_run_ends_with_the_weights_of_an_unbroken_one(tiny, tmp_path):
    killed, whole, updates = tmp_path / "killed", tmp_path / "whole", 20 if tiny is TINY else 60
    options = tiny | {"steps": updates * 1024}
    process = start_python(f"""
        from cornered.experiments import train_ppo
        train_ppo({SMALL!r}, out={str(killed)!r}, **{options})
    """)
    while not (killed / "curve.png").exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)
    while len(logged(killed, "train/value_loss")) < 10:  # into the second stage
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)
    process.kill()
    process.communicate()
    assert f"\n{updates * 1024}," not in (killed / "curve.csv").read_text()
    resumed, unbroken = (train_ppo(SMALL, out=out, **options) for out in (killed, whole))
    assert (killed / "policy.safetensors").read_bytes() == (
        whole / "policy.safetensors"
    ).read_bytes()
    assert [row["steps"] for row in resumed.curve()] == [row["steps"] for row in unbroken.curve()]
    assert logged(killed, "train/value_loss") == logged(whole, "train/value_loss")


@either_network
def test_the_seed_matters(tiny, tmp_path):
    for seed in (1, 2):
        train_ppo(SMALL, out=tmp_path / str(seed), steps=1, seed=seed, **tiny)
    assert len({path.read_bytes() for path in tmp_path.glob("*/policy.safetensors")}) == 2


def test_a_run_of_format_1_is_left_alone_or_extended(sample):
    (sample / "policy.safetensors").unlink()
    finished = train_ppo(SMALL, out=sample, steps=8192, **TINY).curve()
    assert [row["steps"] for row in finished] == [0, 4096, 8192]
    assert same_weights(sample, ROOT / "tests/samples/training-1")
    extended = train_ppo(SMALL, out=sample, steps=9000, **TINY).curve()
    assert (extended[:3], extended[3]["steps"]) == (finished, 9216)


def test_a_run_of_format_3_is_left_alone_or_extended(tmp_path):
    sample = Path(shutil.copytree(ROOT / "tests" / "samples" / "training-3", tmp_path / "run"))
    (sample / "policy.safetensors").unlink()
    finished = train_ppo(SMALL, out=sample, steps=4096, **TINY_NET).curve()
    assert [(row["steps"], row["win_rate"]) for row in finished] == [(0, 0.47), (4096, 0.72)]
    assert same_weights(sample, ROOT / "tests/samples/training-3")
    extended = train_ppo(SMALL, out=sample, steps=5000, **TINY_NET).curve()
    assert (extended[:2], extended[2]["steps"]) == (finished, 5120)


@pytest.mark.parametrize("name", ["training-1", "training-3"])
def test_a_released_run_keeps_the_settings_that_are_not_given(name, tmp_path):
    sample = shutil.copytree(ROOT / "tests/samples" / name, tmp_path / "run")
    before = (sample / "training.json").read_bytes()
    assert train_ppo(SMALL, out=sample, steps=9000, progress=False).curve()[-1]["steps"] == 9216
    assert (sample / "training.json").read_bytes() == before


def test_a_changed_default_is_no_obstacle_but_a_dropped_option_is(tmp_path, monkeypatch):
    train_ppo(SMALL, out=tmp_path, steps=1, clip=0.5, **TINY_NET)
    monkeypatch.setitem(PpoConfig.defaults[""], "gamma", 0.5)
    assert (
        train_ppo(SMALL, out=tmp_path, steps=2000, clip=0.5, **TINY_NET).curve()[-1]["steps"]
        == 2048
    )
    with pytest.raises(CorneredError, match=r"run: clip was 0\.5 and is now 0\.2; give"):
        train_ppo(SMALL, out=tmp_path, steps=2000, **TINY_NET)


@pytest.mark.parametrize(
    ("change", "message"), [({"format": 2}, "has format 2"), ({"envs": "many"}, "damaged")]
)
def test_settings_that_no_release_wrote_are_refused(sample, change, message):
    path = sample / "training.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(CorneredError, match=message):
        train_ppo(SMALL, out=sample, steps=1, **TINY)


def test_its_settings_may_be_saved_by_windows(sample):
    path = sample / "training.json"
    path.write_text(path.read_text() + "\n", encoding="utf-8-sig", newline="\r\n")
    assert train_ppo(SMALL, out=sample, steps=1, **TINY).curve()[-1]["steps"] == 8192


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 2}, "seed was 1 and is now 2"),
        ({"clip": 0.1}, "clip was 0.2 and is now 0.1"),
        (TINY_NET | {"network": "net"}, "network was 'conv' and is now 'net'"),
        ({"opponents": "pool"}, "opponents was .* and is now"),
        ({"game": "brainy"}, "the game was 'trapmove', not 'brainy'"),
        ({"game": f"{SMALL},players=3"}, "players=2, not 3"),
    ],
)
def test_another_set_up_is_refused(sample, change, message):
    before = contents(sample)
    with pytest.raises(CorneredError, match=message):
        train_ppo(**{"game": SMALL, "out": sample} | TINY | change)
    assert contents(sample) == before


def test_a_changed_opponent_is_refused(sample, tmp_path):
    options = TINY | {"opponents": f"ppo:path={sample}", "evaluate": f"ppo:path={sample}"}
    results = train_ppo(SMALL, out=tmp_path / "odd, name ", steps=1, **options)
    make_agent(results.agent).prepare(load_game(SMALL))
    train_ppo(SMALL, out=sample, steps=9000, **TINY)
    with pytest.raises(CorneredError, match=r"the file of the agent .* has changed"):
        train_ppo(SMALL, out=tmp_path / "odd, name ", steps=2000, **options)


def test_a_log_that_cannot_be_written_is_one_error(sample):
    (sample / "tensorboard").touch()
    with pytest.raises(OSError, match="tensorboard"):
        train_ppo(SMALL, out=sample, steps=9000, **TINY)


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("checkpoint/state.safetensors", Path.unlink, "would overwrite its weights"),
        ("checkpoint/state.safetensors", lambda p: p.write_bytes(p.read_bytes()[:-9]), "damaged"),
        ("training.json", lambda path: path.write_text(json.dumps({"format": 99})), "format 99"),
    ],
)
def test_a_spoilt_folder_keeps_its_policy(sample, name, spoil, message):
    spoil(sample / name)
    policy = (sample / "policy.safetensors").read_bytes()
    with pytest.raises(CorneredError, match=message):
        train_ppo(SMALL, out=sample, **TINY)
    assert (sample / "policy.safetensors").read_bytes() == policy


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"minutes": 0}, "minutes must be"),
        ({"minutes": float("nan")}, "minutes must be"),
        ({"learningrat": 0.1}, "did you mean 'learning_rate'"),
        ({"steps": 0}, "steps must be"),
        ({"envs": 10**6}, "envs must be"),
        ({"opponents": []}, "opponents must name 1 to 16"),
        ({"opponents": [object()]}, "opponents takes specs"),
        ({"opponents": "radnom"}, "did you mean 'random'"),
        ({"evaluate": "pool"}, "unknown agent 'pool'"),
        ({"opponents": "self"}, "write 'current' or 'pool'"),
        ({"device": "abacus"}, "cannot train on the device 'abacus'"),
    ],
)
def test_bad_options_leave_no_folder(tmp_path, options, message):
    with pytest.raises(CorneredError, match=message):
        train_ppo(SMALL, out=tmp_path / "run", **TINY | options)
    assert not (tmp_path / "run").exists()


def test_without_the_extra_it_says_what_to_install(tmp_path):
    code = """
        import sys
        sys.modules["torch"] = None
        from cornered.experiments import train_ppo
        try:
            train_ppo("brainy", out="run")
        except ImportError as error:
            print(error)
    """
    assert 'pip install ".[train]"' in run_python(code, cwd=tmp_path)


def test_the_hand_written_loop_learns():
    example = runpy.run_path(str(ROOT / "examples" / "masked_ppo.py"))
    win_rates = example["train"](example["Settings"]())
    assert sum(win_rates[:3]) / 3 < 0.6
    assert sum(win_rates[-3:]) / 3 > 0.75
    before, after = example["train"](example["Settings"](opponent=None))
    assert before < 0.6 < 0.7 < after


def test_the_largest_checkpoint_can_be_read(sample, monkeypatch):
    deck = [(f"card{n}", 1, ["move 1"]) for n in range(64)]
    game = load_game("bright", players=4, open_hands=True, mosaic=["R" * 8] * 8, deck=deck)
    shapes = conv_layout(game, MAX_CHANNELS, MAX_LAYERS).shapes().values()
    largest = (4 + 64) * 4 * sum(map(math.prod, shapes))
    assert largest > 2**30

    def stat(path, stat=Path.stat, **options):
        fields = list(stat(path, **options))
        fields[ST_SIZE] += largest * (path.name == "state.safetensors")
        return os.stat_result(fields)

    monkeypatch.setattr(Path, "stat", stat)
    assert train_ppo(SMALL, out=sample, steps=1, **TINY).curve()[-1]["steps"] == 8192
