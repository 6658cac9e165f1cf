"""Real processes: scripts without a guard, Ctrl-C, kill -9, and two runs in one folder."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import pytest
from filelock import FileLock

from cornered.engine import CorneredError
from cornered.experiments import run_tournament

pytestmark = pytest.mark.slow

# While the file `hang` exists, it stops in its fourth game and holds a lock until it dies.
# With the file `fork`, so does a child of its own.
BOT = """
import os, pathlib, time, filelock

class Bot:
    games = 0

    def reset(self, seed):
        self.games += 1

    def act(self, view):
        if self.games > 3 and pathlib.Path("hang").exists():
            with filelock.FileLock(f"{os.getpid()}.alive"):
                if not pathlib.Path("fork").exists() or os.fork():
                    pathlib.Path(f"{os.getpid()}.hanging").touch()
                time.sleep(120)
        return view.legal_actions()[0]
"""
AGENTS = ["random", "bot.py::Bot"]


def play(out):
    return run_tournament("brainy", AGENTS, games=20, out=out, seed=1, progress=False)


@contextlib.contextmanager
def hanging_run(folder, workers):
    command = [sys.executable, "-m", "cornered.experiments.cli", "tournament", "--game=brainy"]
    command += [f"--agent={agent}" for agent in AGENTS]
    command += ["--games=20", "--seed=1", f"--workers={workers}", "--out=run"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as process:
        try:
            games = folder / "run" / "games.jsonl"
            while len(list(folder.glob("*.hanging"))) < workers or not games.stat().st_size:
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.05)
            yield process
        finally:
            process.kill()


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize(("name", "workers"), [("SIGTERM", 1), ("SIGINT", 2), ("SIGKILL", 2)])
def test_a_stopped_run_leaves_no_worker_and_resumes(tmp_path, monkeypatch, name, workers):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bot.py").write_text(BOT)
    (tmp_path / "hang").touch()
    if name != "SIGKILL":
        (tmp_path / "fork").touch()
    with hanging_run(tmp_path, workers) as process:
        with pytest.raises(CorneredError, match="another process"):
            play("run")
        os.killpg(process.pid, getattr(signal, name))
        _, errors = process.communicate(timeout=60)
    assert "Traceback" not in errors
    if name != "SIGKILL":
        assert process.returncode == 130
        assert "The same command resumes" in errors
    for marker in tmp_path.glob("*.hanging"):
        with FileLock(marker.with_suffix(".alive"), timeout=30):
            pass  # it raises if the worker lives on
    (tmp_path / "hang").unlink()
    assert list(play("run").records()) == list(play(None).records())


@pytest.mark.parametrize(
    ("workers", "given", "seen"), [(2, None, "1"), (2, "3", "3"), (1, None, "None")]
)
def test_workers_leave_each_other_their_cores(tmp_path, monkeypatch, workers, given, seen):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    if given:
        monkeypatch.setenv("OMP_NUM_THREADS", given)
    (tmp_path / "bot.py").write_text(
        "import os\n"
        "class Bot:\n"
        "    def act(self, view):\n"
        f"        assert str(os.environ.get('OMP_NUM_THREADS')) == {seen!r}\n"
        "        return view.legal_actions()[0]\n"
    )
    agents = [f"{tmp_path}/bot.py::Bot", "random"]
    results = run_tournament("brainy", agents, games=4, workers=workers, turn_limit=60)
    assert [row["forfeits"] for row in results.standings()] == [0, 0]


def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from cornered.experiments import run_tournament\n"
        "class Mine:\n"
        "    def act(self, view): return view.legal_actions()[0]\n"
        "results = run_tournament('brainy', ['random', Mine()], games=4, workers=2)\n"
        "print(results.games, sum(row['forfeits'] for row in results.standings()))\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "4 0\n"), done.stderr


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
def test_a_full_disk_in_mid_line_keeps_the_games_and_their_times(tmp_path):
    import resource

    agents = ["random", "random:label=b"]
    whole = run_tournament(
        "brainy", agents, games=40, seed=1, progress=False, out=tmp_path / "whole"
    )
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"games\.jsonl"):
            run_tournament("brainy", agents, games=40, seed=1, progress=False, out=tmp_path / "run")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (tmp_path / "run" / "games.jsonl").stat().st_size == 10_000
    resumed = run_tournament(
        "brainy", agents, games=40, seed=1, progress=False, out=tmp_path / "run"
    )
    assert list(resumed.records()) == list(whole.records())
    turns = [[row["timed_turns"] for row in each.standings()] for each in (resumed, whole)]
    assert turns[0] == turns[1]
