"""Users' Matplotlib settings, file systems without locks, power cuts, and Windows through mocks."""

import errno
import os
import shutil
import stat
import subprocess
import sys
import threading
from pathlib import Path

import matplotlib
import pytest

from cornered.engine import CorneredError
from cornered.experiments import read_results, run_tournament, train_ppo, train_selfplay
from cornered.experiments.report import read_report

from support.paths import SAMPLES

MATCH = "tournament --game brainy --agent random --agent random:label=b --games 4 --out run"


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def play(games=4, **options):
    agents = ["random", "random:label=b"]
    return run_tournament(
        "brainy", agents, games=games, seed=1, out="run", progress=False, **options
    )


def test_a_command_draws_whatever_backend_and_latex_it_inherits():
    Path("matplotlibrc").write_text("text.usetex: True\nbackend: QtAgg\n")
    command = [sys.executable, "-m", "cornered.experiments.cli", *MATCH.split()]
    environment = os.environ | {"PATH": str(Path.cwd()), "MPLBACKEND": "nonsense"}
    subprocess.run(command, env=environment, check=True, capture_output=True)
    assert Path("run/win_rates.png").read_bytes().startswith(b"\x89PNG")


def test_a_call_draws_without_latex_and_leaves_the_setting(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with matplotlib.rc_context({"text.usetex": True}):
        read_report(play()).save("report")
        assert matplotlib.rcParams["text.usetex"]
    assert Path("run/win_rates.png").exists()


def test_standings_are_printed_and_saved_before_a_plot_fails(cornered, monkeypatch, capsys, caplog):
    def savefig(*_, **__):
        seen.append((capsys.readouterr().out, read_results("run").games))
        raise RuntimeError("no fonts")

    seen = []
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", savefig)
    assert cornered(MATCH)[0] == 0
    ((printed, games),) = seen
    assert ("Win rate" in printed, games) == (True, 4)
    assert "win_rates.png (RuntimeError: no fonts)" in caplog.text


@pytest.mark.skipif(os.name != "posix", reason="mocks flock")
@pytest.mark.filterwarnings("ignore:flock")
@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_gets_the_name_of_the_lock_file(monkeypatch, number):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    play()
    Path("run/.lock").write_text("12345\nanother-node\n")
    monkeypatch.setattr("fcntl.flock", flock)
    if number != errno.ENOSYS:
        with pytest.raises(CorneredError, match=r"\.lock, because.*choose a folder"):
            play(6)
        return
    try:  # versions of filelock differ in whether they trust another machine's file
        play(6)
    except CorneredError as error:
        Path(str(error).rpartition("delete ")[2]).unlink()
    assert play(6).games == 6


@pytest.mark.parametrize("content", [b"", b"\n", bytes(200)])
def test_a_blank_progress_file_costs_nothing(content):
    play()
    Path("run/progress.json").write_bytes(content)
    assert read_report("run").standings()[0]["games"] == 4
    assert play(6).games == 6


def test_a_torn_progress_file_is_named_with_the_way_out():
    play()
    Path("run/progress.json").write_text('{"format": 1, "ti')
    with pytest.raises(CorneredError, match=r"progress\.json is damaged.*delete it"):
        play(6)
    Path("run/progress.json").unlink()
    assert play(6).games == 6


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot sync a folder")
def test_each_rename_is_followed_by_a_sync_of_its_folder(monkeypatch):
    def fsync(descriptor):
        events.append("folder" if stat.S_ISDIR(os.fstat(descriptor).st_mode) else "file")

    def replace(path, target, replace=Path.replace):
        events.append("rename")
        return replace(path, target)

    events = []
    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setattr(Path, "replace", replace)
    play()
    assert " ".join(events).count("file rename folder") == events.count("rename") >= 4


def test_ctrl_c_reaches_the_wait_for_a_hung_agent_where_only_timed_waits_end(monkeypatch):
    """On Windows, a wait without a timeout does not see Ctrl-C."""

    def wait(condition, timeout=None, wait=threading.Condition.wait):
        if threading.current_thread() is threading.main_thread():
            caller = sys._getframe(2).f_code.co_name
            assert timeout is not None or caller in ("start", "submit"), caller
            if Path("hanging").exists():
                raise KeyboardInterrupt
        return wait(condition, timeout)

    act = "    def act(self, view): open('hanging', 'w').close(); time.sleep(100)\n"
    Path("bot.py").write_text(f"import time\nclass Bot:\n{act}")
    monkeypatch.setattr(threading.Condition, "wait", wait)
    with pytest.raises(KeyboardInterrupt):
        run_tournament("brainy", ["random", "bot.py::Bot"], games=2, workers=2, progress=False)


@pytest.mark.slow
@pytest.mark.parametrize("trainer", ["ppo", "selfplay"])
def test_a_csv_file_that_a_spreadsheet_holds_does_not_end_training(trainer, monkeypatch, caplog):
    def replace(path, target, replace=Path.replace):
        if target.suffix == ".csv":
            raise PermissionError(errno.EACCES, "Access is denied", str(path), None, str(target))
        return replace(path, target)

    def train():
        if trainer == "selfplay":
            options = {"sims": 4, "width": 64, "decisions": 1024, "evaluation_games": 4}
            return train_selfplay("brainy:size=3", out="run", rounds=3, progress=False, **options)
        options = {"envs": 32, "channels": 4, "layers": 1, "evaluation_games": 100}
        options |= {"opponents": ["pool", "random"], "evaluate": "random", "progress": False}
        return train_ppo("trapmove:width=4,height=4", out="run", steps=9000, **options)

    shutil.copytree(SAMPLES / {"ppo": "training-1", "selfplay": "selfplay-1"}[trainer], "run")
    with monkeypatch.context() as windows:
        windows.setattr(Path, "replace", replace)
        rows = train().curve()
    assert ".csv (Access is denied)" in caplog.text
    assert not list(Path("run").glob(".*.part"))
    assert train().curve() == rows
    table = Path("run", "curve.csv" if trainer == "ppo" else "rating.csv")
    assert len(table.read_text().splitlines()) == 1 + len(rows)
