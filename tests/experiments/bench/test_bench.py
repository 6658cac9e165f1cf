"""The benchmarks check their own work and keep earlier results. No test here judges a speed."""

import hashlib
import json
import shutil
import statistics
import sys
from importlib.resources import files

import pytest
from matplotlib.figure import Figure

from cornered.engine import CorneredError, load_game, perft
from cornered.experiments import bench_envs, bench_movegen, bench_playouts
from cornered.experiments.bench import memory, playouts, positions, suite, train
from cornered.experiments.bench.display import changes_text
from cornered.experiments.bench.measuring import Timer, repeating, speed_of
from cornered.experiments.bench.peers import libraries, plain, yardstick
from cornered.experiments.bench.report import FORMAT, BenchReport, Measurement, new_report
from cornered.experiments.cli import main
from cornered.experiments.runs.migrations import read_json
from cornered.experiments.training.ppo.config import PpoConfig

from support.fresh_python import run_python
from support.paths import SAMPLES
from support.variety import GAMES

pytestmark = pytest.mark.slow

QUICK = {"rounds": 3, "seconds": 0.001}
needs_c = pytest.mark.skipif(
    not (shutil.which("cc") and yardstick._has_bmi2()), reason="it needs a C compiler and BMI2"
)


def test_movegen_agrees_with_plain_python_on_positions_that_hold_traps():
    results = bench_movegen(positions=400, **QUICK)
    rows = results.measurements()
    tasks = [(game, task) for game in GAMES for task in ("move generation", "trap detection")]
    assert [(row["game"], row["task"]) for row in rows] == tasks
    assert all(row["found"] > 5 for row in rows[::2])
    assert all(0 < row["found"] < 1 for row in rows[1::2])
    for row in rows:
        ours, theirs = (statistics.median(row[side]["rounds"]) for side in ("engine", "peer"))
        assert row["ratio"] == ours / theirs
    assert len(results.plot(Figure().subplots()).get_yticklabels()) == 6
    assert results.files == ()


def test_the_seed_fixes_the_positions():
    def found(seed):
        rows = bench_movegen(positions=20, seed=seed, **QUICK).measurements()
        return [row["found"] for row in rows]

    assert found(1) == found(1) != found(2)


@pytest.mark.parametrize(("method", "answer"), [("legal_actions", [0]), ("trapped", 0)])
def test_a_disagreement_stops_the_benchmark(monkeypatch, method, answer):
    monkeypatch.setattr(plain.PlainGotEm, method, lambda self, position: answer)
    with pytest.raises(RuntimeError, match="disagree"):
        bench_movegen(positions=50, **QUICK)


def test_rivals_take_turns_and_their_warm_up_does_not_count():
    calls = []

    def workload(name, rate):
        def work(times):
            calls.append(name)
            return times, times / rate + 100 * (calls.count(name) == 1)

        return work

    rates = Timer(rounds=3, seconds=1).compare([workload("a", 64), workload("b", 1024)])
    assert calls[-6:] == ["a", "b"] * 3
    assert [rate.rounds for rate in rates] == [[64] * 3, [1024] * 3]


@needs_c
def test_the_yardstick_runs_beside_the_two_games_that_it_has():
    results = bench_playouts(yardstick=True, **QUICK)
    assert [row["ratio"] is None for row in results.measurements()] == [False, True, False]
    assert "hand-written C" in str(results)


@needs_c
def test_perft_in_c_gives_the_same_counts():
    with yardstick.built_yardstick() as program:
        for game in map(load_game, GAMES):
            states = list(positions.mid_game_states(game, 150, seed=2))
            for depth in range(1, 5):
                assert program.perft(states, depth, 1)[0] == [perft(s, depth) for s in states]
        assert playouts.counting(game, 1, program)[2]["hand-written C"](1)[0] > 10**6


def test_the_yardstick_is_unchanged():
    """Ratios from different releases are comparable only while it is."""
    source = (files("cornered.experiments.bench.peers") / "playouts.c").read_text()
    assert hashlib.sha256(source.encode()).hexdigest()[:16] == "441676c913d0a660"


@pytest.mark.parametrize(
    ("has_bmi2", "compiler", "message"),
    [
        (False, "", "an x86 CPU with BMI2"),
        (True, "", "needs a C compiler"),
        (True, "no-such-cc", "'no-such-cc', which is not installed"),
        (True, sys.executable, "cannot build the yardstick"),
    ],
)
def test_a_machine_that_cannot_run_it(monkeypatch, tmp_path, has_bmi2, compiler, message):
    monkeypatch.setattr(yardstick, "_has_bmi2", lambda: has_bmi2)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CC", compiler)
    with pytest.raises(CorneredError, match=message):
        bench_playouts(yardstick=True, out=tmp_path / "new")
    assert not (tmp_path / "new").exists()


def cornered(*words):
    with pytest.raises(SystemExit) as stop:
        main(["bench", *map(str, words)])
    return stop.value.code


@pytest.mark.parametrize("command", [["movegen", "--positions", 10], ["playouts"]], ids=str)
def test_the_command_prints_and_saves_under_new_names(tmp_path, capsys, command):
    name = command[0]
    earlier = [tmp_path / f"{name}.json", tmp_path / f"{name}-2.png"]
    for path in earlier:
        path.write_text("mine")
    assert cornered(*command, "--rounds", 2, "--seconds", 0.001, "--out", tmp_path) == 0
    assert [path.read_text() for path in earlier] == ["mine", "mine"]
    saved = json.loads((tmp_path / f"{name}-3.json").read_text())
    assert (saved["format"], saved["benchmark"]) == (1, name)
    assert (tmp_path / f"{name}-3.png").read_bytes().startswith(b"\x89PNG")
    printed = capsys.readouterr().out
    assert all(text in printed for text in (*GAMES, saved["cpu"], f"{name}-3.png"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["movegen", "--positions", 0], "positions must be from 1 to 100,000"),
        (["movegen", "--seconds", "nan"], "seconds must be a number"),
        (["playouts", "--rounds", -1], "rounds must be from 1"),
        (["playouts", "--out", __file__], "as a folder"),
        (["--game", "chess"], "unknown game 'chess'"),
        (["--compare", __file__], "is damaged, or is not Cornered's"),
    ],
)
def test_bad_settings(capsys, words, message):
    assert cornered(*words) == 1
    assert message in capsys.readouterr().err


def test_help_needs_no_numba():
    code = """
        import sys
        from cornered.experiments.cli import main
        try:
            main(["bench", "playouts", "--help"])
        finally:
            print("numba" in sys.modules)
    """
    assert run_python(code).endswith("False")


def test_a_stored_result_still_opens():
    report = read_json(SAMPLES / "bench-format-1.json", BenchReport, FORMAT)
    assert [row.game for row in report.measurements if row.ratio] == ["brainy", "trapmove"]


def test_the_environments_replay_whole_games_on_both_sides(tmp_path):
    results = bench_envs(envs=4, out=tmp_path, **QUICK)
    rows = results.measurements()
    tasks = [(game, task) for game in GAMES for task in ("self-play", "against random")]
    assert [(row["game"], row["task"]) for row in rows] == tasks
    for whole_game, one_seat in zip(rows[::2], rows[1::2], strict=True):
        assert whole_game["found"] / one_seat["found"] == pytest.approx(2, rel=0.5)
    assert "SyncVectorEnv" in str(results)
    assert [path.name for path in results.files] == ["envs.json", "envs.png"]


def test_the_search_of_net_is_timed_beside_mcts(tmp_path, capsys):
    assert cornered("net", "--sims", 20, "--rounds", 1, "--seconds", 0.001, "--out", tmp_path) == 0
    rows = json.loads((tmp_path / "net.json").read_text())["measurements"]
    assert [row["game"] for row in rows if row["ratio"] > 0 and row["found"] > 2] == list(GAMES)
    assert "Millions of simulations a second" in capsys.readouterr().out


def test_training_is_timed_beside_sb3_and_split_into_its_parts(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(train, "GAMES", ["brainy:size=3"])
    monkeypatch.setattr(train, "_MEMORY_UPDATES", 1)
    monkeypatch.setattr(train, "_PEER_ENVS", 32)
    monkeypatch.setitem(PpoConfig.defaults[""], "envs", 32)
    assert cornered("train", "--rounds", 1, "--seconds", 0.001, "--out", tmp_path) == 0
    (row,) = json.loads((tmp_path / "train.json").read_text())["measurements"]
    assert row["ratio"] == row["engine"]["median"] / row["peer"]["median"]
    assert list(row["time_shares"]) == ["environment", "inference", "update"]
    assert sum(row["time_shares"].values()) == pytest.approx(1)
    printed = capsys.readouterr().out
    assert all(word in printed for word in ("Thousands of steps", "sb3", "Inference"))
    assert (tmp_path / "train.png").exists()


@pytest.mark.slow
def test_batched_search_is_timed_with_and_without_a_network(tmp_path, capsys):
    options = "--positions", 4, "--sims", 4, "--rounds", 1, "--seconds", 0.001
    assert cornered("search", *options, "--out", tmp_path) == 0
    report = json.loads((tmp_path / "search.json").read_text())
    has_peer = "not installed" not in report["settings"].values()
    assert [bool(row["peer"]) for row in report["measurements"]] == [has_peer] * 3 + [False] * 6
    assert [row["task"] for row in report["measurements"][6:]] == ["included network"] * 3
    for row in report["measurements"][:6]:
        assert 0 < row["time_shares"]["network"] < 1
        assert row["found"] >= 1
    assert "MLP of width 256" in capsys.readouterr().out


def test_the_whole_benchmark_and_what_has_changed_since(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(suite, "BATCHES", (2,))
    monkeypatch.setattr(suite, "POSITIONS", 20)
    monkeypatch.setattr(suite, "SEARCHES", {"minimax": 500})
    monkeypatch.setattr(suite, "TOURNAMENT_GAMES", 4)
    monkeypatch.setattr(memory, "STEPS", 2000)
    monkeypatch.setattr(memory, "SEARCHES", 2)
    monkeypatch.setattr(libraries, "installed_peers", lambda: {"open_spiel": True, "pgx": False})
    earlier = SAMPLES / "bench-format-1.json"
    options = ["--game", "Brainy", "--peers", "--compare", earlier, "--out", tmp_path]
    assert cornered(*options, "--rounds", 2, "--seconds", 0.001) == 0
    rows = json.loads((tmp_path / "all.json").read_text())["measurements"]
    tasks = {row["task"]: row for row in rows}
    assert {"trap detection", "perft", "uct, mid-game", "minimax", "environment, batch of 2"} < set(
        tasks
    )
    for task in ("steps from Python", "uct, first position"):
        assert tasks[task]["against"] == "OpenSpiel quoridor(board_size=7)"
    assert tasks["environment against random"]["against"] == "CartPole-v1"
    episodes = [tasks[f"environment against {each}"] for each in ("ladder:level=1", "random")]
    assert episodes[0]["found"] != episodes[1]["found"]
    assert {"act of net:sims=0", "predict"} < set(tasks)
    assert tasks["dataset"]["found"] > 10 * tasks["tournament"]["found"] == 40
    assert tasks["environment, batch of 1,024, copy=False"]["against"] == "only writing the arrays"
    assert tasks["steps from Python"]["found"] == pytest.approx(tasks["playouts"]["found"], rel=0.2)
    assert tasks["2 searches"]["peak_mb"] > 50
    printed = capsys.readouterr().out
    assert "pgx is not installed" in printed
    assert "in 1 task." in printed
    assert tasks["round trip to a program"]["against"] == "a bare pipe"
    assert (tmp_path / "all.png").exists()


def test_a_change_counts_only_beyond_the_noise():
    def report(**tasks):
        rows = [Measurement("brainy", task, 1, speed_of(rounds)) for task, rounds in tasks.items()]
        return new_report("all", "units", None, {}, rows)

    old = report(
        down=[99, 100, 101], up=[99, 100, 101], noisy=[60, 100, 101], slight=[100, 100], gone=[1]
    )
    new = report(down=[79, 80, 81], up=[149, 151], noisy=[70, 80, 81], slight=[97, 97], new=[1])
    lines = changes_text(new, old).splitlines()
    assert [line.split()[1:] for line in lines[3:-1]] == [
        ["down", "-20%", "-", "SLOWER"],
        ["up", "+50%", "-", "faster"],
        ["noisy", "-20%", "-"],
        ["slight", "-3%", "-"],
    ]
    assert lines[-1] == "1 regression in 4 tasks."
    new.cpu = "another"
    assert "0 regressions in 4 tasks." in changes_text(new, old)
    assert "none of these tasks" in changes_text(new, report(gone=[1]))


def test_work_that_changes_its_count_stops_the_benchmark():
    counts = iter([5, 5, 4])
    workload, _ = repeating(lambda: next(counts))
    with pytest.raises(RuntimeError, match="another count"):
        workload(2)


def test_greedy_in_bright_is_timed_beside_the_plain_search(monkeypatch):
    from cornered.experiments import bench_all

    for part in (
        "kernels",
        "playouts",
        "environments",
        "network",
        "tournaments",
        "agents",
        "memory",
    ):
        monkeypatch.setattr(suite._Suite, part, lambda self, game: [])
    monkeypatch.setattr(suite, "SEARCHES", {})
    row = bench_all(games="bright", rounds=1, seconds=0.001, progress=False).measurements()[-1]
    assert (row["task"], row["against"], row["unit"]) == ("greedy", "minimax:depth=1", "nodes")


def test_the_whole_benchmark_divides_a_subplot():
    from matplotlib.figure import Figure

    from cornered.experiments import BenchResults

    rows = [
        Measurement("brainy", task, 1, speed_of([5]), unit="steps") for task in ("perft", "net")
    ]
    results = BenchResults(new_report("all", "units", None, {}, rows), None)
    assert len(results.plot(Figure().subplots()).figure.axes) == 2
    with pytest.raises(CorneredError, match="ax must be a subplot"):
        results.plot(Figure().add_axes((0.1, 0.1, 0.8, 0.8)))
