"""Whole commands in real processes, with nothing that is particular to one system.

`.ci/windows` runs these under Wine.
"""

import json
import os
import re
import subprocess
import sys
import urllib.request
from pathlib import Path

import psutil
import pytest

from cornered.agents import make_agent
from cornered.engine import CorneredError, load_game
from cornered.engine.util.printing import for_shell
from cornered.experiments import read_results
from cornered.experiments.bench.measuring import peak_mb

from support.programs import wait_until

pytestmark = pytest.mark.slow

CORNERED = sys.executable, "-m", "cornered.experiments.cli"
AGENT = """import os, time

class Agent:
    def act(self, view):
        print("Zoë thinks")
        if view.turn > 1 and os.path.exists("hang"):
            os.mkdir(f"hung {os.getpid()}")
            time.sleep(500)
        return view.legal_actions()[-1]
"""
PROGRAM = """import os, subprocess, sys, time

for line in sys.stdin:
    word, _, rest = line.strip().partition(" ")
    if word == "cornered":
        print("ready", flush=True)
    elif word == "legal":
        first = rest.partition(",")[0]
    elif word == "go":
        print("info pondering", file=sys.stderr, flush=True)
        exec(sys.argv[1])
        print("action", first, flush=True)
"""
STARTS_A_CHILD = (
    "child = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(500)']); "
    "os.mkdir(f'hung {child.pid}'); time.sleep(500)"
)
BOT = f'program:command="{sys.executable}" "my bots{os.sep}bot.py" pass,label=bot'
MATCH = "tournament", "--game", "bright", "--seed", "1", "--workers", "2"
MATCH += "--agent", "mine.py::Agent", "--agent", BOT, "--agent", "random"


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(AGENT, "utf-8")
    for folder in "my bots", "temporary":
        Path(folder).mkdir()
    Path("my bots/bot.py").write_text(PROGRAM)
    for name in "TMPDIR", "TEMP", "TMP":
        monkeypatch.setenv(name, str(tmp_path / "temporary"))


def run(*words):
    done = subprocess.run([*CORNERED, *words], capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def hung():
    return [int(path.name.split()[1]) for path in Path().glob("hung *")]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def actions_in(folder):
    return sorted((record.id, record.actions) for record in read_results(folder).records())


def test_a_tournament_with_a_file_and_a_program_and_its_report():
    run(*MATCH, "--games", "6", "--out", "run")
    standings = read_results("run").standings()
    assert [(row["games"], row["forfeits"]) for row in standings] == [(12, 0)] * 3
    log = Path("run/agents.log").read_text("utf-8")
    assert ("Zoë thinks" in log, "info pondering" in log, "?" in log) == (True, True, False)
    assert not list(Path("temporary").iterdir())
    run("report", "run", "--out", "report")
    assert any("bot" in page.read_text("utf-8") for page in Path("report").glob("*.html"))


def test_a_killed_tournament_leaves_no_process_and_resumes():
    run(*MATCH, "--games", "8", "--out", "whole")
    run(*MATCH, "--games", "2", "--out", "run")
    Path("hang").mkdir()
    with subprocess.Popen([*CORNERED, *MATCH, "--games", "8", "--out", "run"]) as ours:
        try:
            assert wait_until(hung, 300)
        finally:
            ours.kill()
    assert wait_until(lambda: all(map(is_gone, hung())))
    Path("hang").rmdir()
    run(*MATCH, "--games", "8", "--out", "run")
    assert actions_in("run") == actions_in("whole")


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (STARTS_A_CHILD, "did not answer"),
        ("sys.exit(3)", "exit status 3"),
        ("while True: print('info', 'x' * 999)", "printed over"),
    ],
)
def test_a_program_that_fails_is_killed_with_its_children(fault, reason):
    command = [sys.executable, str(Path("my bots/bot.py")), fault]
    agent = make_agent("program", command=command, timeout=5)
    agent.log = lambda line: None
    with pytest.raises(CorneredError, match=reason):
        agent.act(load_game("brainy").new_state().view(0))
    assert len(hung()) == (fault == STARTS_A_CHILD)
    assert wait_until(lambda: all(map(is_gone, hung())))


def test_a_compiled_program_that_ends_at_once_is_told_so():
    agent = make_agent("program", command=[sys.executable, "-c", "raise SystemExit(3)"])
    with pytest.raises(CorneredError, match="ended with exit status 3"):
        agent.prepare(load_game("brainy"))


def test_a_served_agent_follows_the_protocol():
    output = run("check", "--game", "trapmove", *CORNERED, "serve", "--agent", "random")
    assert "FAILED" not in output
    assert "note" not in output


def test_the_systems_shell_reads_a_hint_as_it_was_meant():
    words = ["net:path=my runs/a&b,label=it's", "(1,2)", "50%", "a^b!"]
    code = "import json, sys; print(json.dumps(sys.argv[1:]))"
    line = for_shell(sys.executable, "-c", code, *words)
    assert json.loads(subprocess.check_output(line, shell=True)) == words


def test_the_benchmarks_peak_of_memory_is_that_of_its_own_process():
    in_use = psutil.Process().memory_info().rss / 1e6
    assert peak_mb() > 0.9 * in_use


def test_the_computer_plays_on_the_board():
    command = [*CORNERED, "play", "--port", "0", "--no-browser", "--saves", "games"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://\S+", server.stdout.readline())[0]

            def post(path, **body):
                request = urllib.request.Request(address + path, json.dumps(body).encode())
                request.add_header("Content-Type", "application/json")
                local = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                with local.open(request) as response:
                    return json.load(response)

            seats = [{"player": "ladder"}, {"player": "human"}]
            game = post("api/games", game="brainy", seats=seats, shuffle=False)
            game = post(f"api/games/{game['id']}/advance", version=game["version"])
            assert game["turns"][0]["actions"][0].startswith("wall")
        finally:
            server.kill()
