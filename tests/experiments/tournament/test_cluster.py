"""Runs on a real Dask scheduler and workers, all on 127.0.0.1."""

import socket
import subprocess
import sys
from pathlib import Path

import pytest

from cornered.engine import CorneredError
from cornered.experiments import run_tournament, tune_agent

from support.dask_cluster import started
from support.programs import write_program

pytestmark = pytest.mark.slow

pytest.importorskip("distributed")

# It plays by its helper and its weights. Once, at its 5th game, it kills the Dask worker above it.
BOT = """
import pathlib, psutil
import helper
from kit import part

class Bot:
    def __init__(self, path, near, far):
        self.pick = int(pathlib.Path(path, "policy.safetensors").read_text()) + helper.SHIFT
        self.pick += int(pathlib.Path(__file__).with_name("more.npy").read_text())
        self.pick += int(pathlib.Path("here.npy").read_text()) + part.SHIFT
        self.pick += len(pathlib.Path(near).read_text()) + len(pathlib.Path(far).read_text())
        self.pick += hash("any text")
        self.is_remote = "cornered-run-" in __file__
        assert self.is_remote == ("cornered-run-" in far)
        self.games = 0
        if self.is_remote:
            assert not pathlib.Path(path, "log.txt").exists()
            print("loaded from", __file__)

    def reset(self, seed):
        self.games += 1
        if self.is_remote and self.games == 5:
            try:
                pathlib.Path(MARKER).touch(exist_ok=False)
            except FileExistsError:
                return
            above = psutil.Process().parents()
            next(each for each in above if "distributed" in " ".join(each.cmdline()[:3])).kill()

    def act(self, view):
        legal = view.legal_actions()
        return legal[self.pick % len(legal)]
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started(tmp_path_factory.mktemp("cluster"), ["machine 1", "machine 2"]) as parts:
        yield parts


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_a_cluster_that_loses_a_worker_plays_the_games_of_a_local_run(
    cluster, tmp_path, monkeypatch
):
    address, _, workers = cluster
    monkeypatch.chdir(tmp_path)
    Path("training").mkdir()
    Path("own/kit").mkdir(parents=True)
    for name, text in {
        "own/bot.py": f"{BOT}\nMARKER = {str(tmp_path / 'one was lost')!r}",
        "own/kit/part.py": "SHIFT = 1",
        "here.npy": "1",
        "book": "1",
        "own/book": "12",
        "own/helper.py": "SHIFT = 2",
        "own/more.npy": "1",
        "own/broken.py": "class Bot(:",
        "training/policy.safetensors": "3",
        "training/log.txt": "stays here",
        "own_module.py": "class Last:\n    def act(self, view): return view.legal_actions()[-1]\n",
    }.items():
        Path(name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    last = __import__("own_module").Last()
    bot = f"own/bot.py::Bot:path=training,near=book,far={tmp_path / 'own/book'},label=bot"
    agents = ["random", bot, "own/broken.py::Bot", last]

    def play(**options):
        return run_tournament("bright", agents, games=20, seed=1, progress=False, **options)

    local = play(out="local", workers=2)
    monkeypatch.setenv("PYTHONHASHSEED", "6640")  # as a `LocalCluster` does to its caller
    remote = play(cluster=address, out="remote")
    assert Path("remote/games.jsonl").read_bytes() == Path("local/games.jsonl").read_bytes()
    assert (remote.games, list(remote.withdrawn)) == (60, list(local.withdrawn))
    assert {row["forfeits"] for row in remote.standings()} == {0}
    assert sum(worker.poll() is not None for worker in workers) == 1
    log = Path("remote/agents.log").read_text()
    assert "loaded from" in log
    assert f"loaded from {tmp_path}" not in log


def test_a_file_that_was_not_sent_stops_the_run_and_costs_no_game(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    act = "'cornered-run-' in __file__ and open('rare').close(); return view.legal_actions()[0]"
    Path("bot.py").write_text(f"class Bot:\n    def act(self, view): {act}\n")
    Path("rare").touch()
    with pytest.raises(CorneredError, match="rare, which the cluster was not sent"):
        run_tournament("brainy", ["bot.py::Bot", "random"], cluster=cluster[0], out="run")
    assert Path("run/games.jsonl").read_text() == ""


def test_a_cluster_tunes_as_this_machine_does(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shift.txt").write_text("1")
    Path("bot.py").write_text(
        "class Bot:\n"
        "    def __init__(self, pick=3): self.pick = pick + int(open('shift.txt').read())\n"
        "    def act(self, view): return view.legal_actions()[: self.pick][-1]\n"
    )
    options = {"games": 32, "trials": 4, "match_games": 4, "seed": 1, "progress": False}
    local, remote = (
        tune_agent("bright", "bot.py::Bot", ["pick=0:30"], cluster=address, **options)
        for address in (None, cluster[0])
    )
    assert (remote.path(), remote.summary()) == (local.path(), local.summary())


def test_a_slip_in_a_spec_comes_back_as_a_plain_error(cluster):
    with pytest.raises(CorneredError, match=r"^unknown agent 'mtcs'"):
        run_tournament("brainy", ["random", "mtcs"], cluster=cluster[0], seed=1, progress=False)


def test_a_lost_scheduler_is_reported_in_one_line(tmp_path):
    with started(tmp_path, []) as (address, scheduler, _):
        command = [sys.executable, "-m", "cornered.experiments.cli", "tournament", "--game=brainy"]
        command += ["--agent=random", "--agent=uct", f"--cluster={address}"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
            try:
                while not run.stderr.readline().startswith("Waiting for a worker"):
                    assert run.poll() is None
                scheduler.kill()
                assert run.wait(60) == 1
                errors = run.stderr.read()
            finally:
                run.kill()
    assert errors.endswith("the same command resumes\n")
    assert errors.count("\n") == 1, errors


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr("cornered.experiments.common.dask._CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(CorneredError, match=f"cannot reach a Dask scheduler at '{address}'"):
            run_tournament(
                "brainy", ["random", "uct"], seed=1, cluster=address, out=tmp_path / "run"
            )
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="programs need POSIX")
def test_a_programs_files_reach_the_cluster(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("near", "far", "unnamed"):
        Path(name).write_text("1")
    start = 'cat "$1" "${2#--far=}" unnamed >/dev/null || exit; echo "info $0 $2"'
    spec = write_program(tmp_path / "bot", start=start)
    agents = {"bot": f"{spec} near --far={tmp_path}/far,files=unnamed", "random": "random"}
    results = run_tournament("brainy", agents, seed=1, games=4, cluster=cluster[0], out="run")
    assert [record.forfeit for record in results.records()] == [None] * 4
    assert Path("run/agents.log").read_text().splitlines()[0].count("cornered-run-") == 2
