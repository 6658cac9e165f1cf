"""The tournament's benchmarks work. What they measure is no test's business."""

import json
import sys

import pytest

from cornered.engine import CorneredError
from cornered.experiments import bench_class, bench_scale, bench_tournament, bench_workers
from cornered.experiments.cli import main

pytestmark = pytest.mark.slow


def test_recording_is_timed_in_every_game(tmp_path, capsys):
    with pytest.raises(SystemExit) as stop:
        main(["bench", "tournament", "--games=20", "--rounds=1", f"--out={tmp_path}"])
    assert stop.value.code == 0
    assert "Games a second" in capsys.readouterr().out
    rows = json.loads((tmp_path / "tournament.json").read_text())["measurements"]
    assert [row["game"] for row in rows if row["ratio"]] == ["brainy", "bright", "trapmove"]


def test_workers_are_timed_with_and_without_their_start():
    results = bench_workers(games=4, rounds=1)
    playing, whole = (row["engine"]["median"] for row in results.measurements())
    assert [row["task"] for row in results.measurements()] == ["in play", "with start-up"]
    assert min(playing, whole) > 0
    assert ("Warning: play was no faster" in str(results)) == (playing <= whole)


def test_a_class_is_timed_in_both_schedules_with_the_memory_of_all_its_processes():
    rows = bench_class(agents=3, games=2, workers=1).measurements()
    assert [(row["task"], row["found"]) for row in rows] == [
        ("gauntlet", 6),
        ("round robin", 6),
    ] * 3
    assert all(row["peak_mb"] > 1 for row in rows)


def test_each_step_of_a_long_run_has_its_time_and_memory():
    results = bench_scale(games=20)
    rows = results.measurements()
    assert [(row["task"], row["found"]) for row in rows] == [
        ("run", 20),
        ("resume", 22),
        ("report", 22),
    ]
    if sys.platform == "linux":
        assert all(row["peak_mb"] > 1 for row in rows)
        assert "Peak MB" in str(results)


@pytest.mark.parametrize("benchmark", [bench_tournament, bench_workers, bench_scale, bench_class])
def test_no_games_are_refused(benchmark):
    with pytest.raises(CorneredError, match="games must be from"):
        benchmark(games=0)
