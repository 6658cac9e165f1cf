"""Users' own agents: a course's files, forfeits, the clock and withdrawals."""

import csv
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cornered.agents import make_agent
from cornered.engine import CorneredError
from cornered.experiments import run_tournament
from cornered.experiments.report import read_report

pytestmark = pytest.mark.slow

GOOD = "class Bot:\n    def act(self, view): return view.legal_actions()[0]\n"

# It goes wrong in one way, in the second turn of a game in which it has seat 0.
FAULTY = """
import ctypes, os, signal, time

class Bot:
    def __init__(self, fault):
        self.fault = fault

    def act(self, view):
        if view.seat == 0 and view.turn == 4:
            getattr(self, self.fault)()
        return view.legal_actions()[0]

    def throw(self): return {}["key"]
    def interrupt(self): raise KeyboardInterrupt
    def hang(self): time.sleep(1000)
    def dawdle(self): time.sleep(0.3)  # for each of the turn's two actions
    def exit(self): os._exit(7)
    def crash(self): ctypes.string_at(0)
    def kill(self): os.kill(os.getpid(), signal.SIGKILL)
"""

STUDENT = """
import os
import helpers

GAMES = []

class Bot:
    def reset(self, seed):
        GAMES.append(seed)

    def act(self, view):
        assert helpers.NAME == {name!r} and len(GAMES) <= 2
        print("I am", {name!r})
        os.write(1, b"from C\\n")
        return view.legal_actions()[0]
"""


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def play(agents, **options):
    return run_tournament("brainy", agents, **{"games": 2, "seed": 1, "progress": False, **options})


def forfeits(results):
    for record in results.records():
        record.verify()
    return {r.agents[r.forfeit.seat]: r for r in results.records() if r.forfeit}


class Raising:
    def __init__(self, good_games=0):
        self.good_games, self.games = good_games, 0

    def reset(self, seed):
        self.games += 1

    def act(self, view):
        if self.games > self.good_games:
            raise ValueError("no idea")
        return view.legal_actions()[0]


def test_sixty_files_of_one_name_load_apart(capfd):
    names = [f"student {number:02}" for number in range(60)]
    for name in names:
        write(f"class/{name}/agent.py", STUDENT.format(name=name))
        write(f"class/{name}/helpers.py", f"NAME = {name!r}")
    write("class/typo/agent.py", "class Bot(:")
    write("class/unnamed/agent.py", "class Agent: pass")
    write("class/quits/agent.py", "raise SystemExit")
    write("class/asks/agent.py", "input()")
    write("class/wanders/agent.py", f"import os\nos.chdir('class')\n{GOOD}")
    write("class/zed/agent.py", GOOD)
    results = play(["class/*/agent.py::Bot"], against="random", out="run")

    assert set(results.withdrawn) == {"typo", "unnamed", "quits", "asks"}
    assert "SyntaxError" in results.withdrawn["typo"]
    with Path("run/gauntlet.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = {row["agent"]: row for row in csv.DictReader(file)}
    assert len(rows) == 66
    assert {(rows[name]["games"], rows[name]["forfeits"]) for name in [*names, "zed"]} == {
        ("2", "0")
    }
    assert (rows["typo"]["games"], rows["typo"]["withdrawn"]) == ("0", results.withdrawn["typo"])
    log = Path("run/agents.log").read_text().splitlines()
    assert "[typo]     class Bot(:" in log
    assert not any("exec(" in line for line in log)
    assert {f"[{name}] {line}" for name in names for line in ("from C", f"I am {name}")} <= set(log)
    assert capfd.readouterr() == ("", "")

    write("class/typo/agent.py", GOOD)
    write("class/late/agent.py", GOOD)
    again = play(["class/*/agent.py::Bot"], against="random", out="run")
    assert (again.games, len(again.withdrawn)) == (results.games + 4, 3)
    write("class/student 07/helpers.py", "NAME = 'changed'")
    with pytest.raises(
        CorneredError, match="the file or code of the agent 'student 07' has changed"
    ):
        play(["class/*/agent.py::Bot"], against="random", out="run")


@pytest.mark.parametrize(
    ("specs", "label"),
    [
        (["a/*/bot.py::Bot", "b/*/bot.py::Bot"], "ann"),
        (["a/ann/*.py::Bot", "random:label=bot"], "bot"),
        (["**/bot.py::Bot", "random:label=b/ann"], "b/ann"),
        (["*/ann/bot.py::Bot:label=same"], "same"),
    ],
)
def test_a_doubled_label_from_a_path_is_refused(specs, label):
    for folder in "ab":
        write(f"{folder}/ann/bot.py", GOOD)
    with pytest.raises(CorneredError, match=f"two agents have the label '{label}'"):
        play(specs)


def test_an_agent_that_changes_folder_or_mutes_prints_harms_no_other():
    write(
        "rude.py",
        f"import io, os, sys\n{GOOD}"
        "    def reset(self, seed): os.chdir('elsewhere'); sys.stdout = io.StringIO()\n",
    )
    write("zed.py", f"{GOOD}    def reset(self, seed): print(open('note').read())\n")
    write("note", "found")
    write("elsewhere/note", "lost")
    results = play(["rude.py::Bot", "zed.py::Bot:label=zed"], against="random", games=4, out="run")
    assert forfeits(results) == {}
    assert Path("run/agents.log").read_text().splitlines() == ["[zed] found"] * 4


def test_a_file_that_extends_the_path_keeps_its_helper_to_itself(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    trick = "import os, sys\nsys.path.insert(0, os.path.dirname(__file__))\n"
    for name, start in ("ann", trick), ("bob", ""), ("cy", trick):
        write(f"{name}/bot.py", f"{start}from kit.part import NAME\n{GOOD}Bot.name = NAME")
        write(f"{name}/kit/__init__.py", "")
        write(f"{name}/kit/part.py", f"NAME = {name!r}")
        assert make_agent(f"{name}/bot.py::Bot").name == name


@pytest.mark.parametrize("workers", [1, 2])
def test_imports_anywhere_find_the_files_own_modules_first(workers, tmp_path, monkeypatch):
    check = "import helpers, kit.part; assert helpers.NAME == kit.part.NAME == NAME"
    act = "    def act(self, view): {}; return view.legal_actions()[0]\n"
    trick = "import os, sys\nsys.path.insert(0, os.path.dirname(__file__){})\n"
    students = {
        "ann": f"{trick.format('')}{GOOD}    def __init__(self): {check}",
        "bob": f"{check}\n{GOOD}",
        "cy": f"{GOOD}    def prepare(self, game): {check}",
        "di": f"class Bot:\n{act.format(check)}",
        "ed": f"class Bot:\n{act.format(f'import colorsys; colorsys.ONE_THIRD; {check}')}",
        "teacher": f"class Bot:\n{act.format(check)}",
    }
    for name, code in students.items():
        write(f"{name}/bot.py", f"NAME = {name!r}\n{code}")
        for module in "helpers", "kit/part", "colorsys" if name == "ed" else "unused":
            write(f"{name}/{module}.py", f"NAME = {name!r}")
    for name in "flo", "gus":
        code = act.format(f"import deep; assert deep.NAME == {name!r}")
        write(f"{name}/bot.py", trick.format(" + '/lib'") + f"class Bot:\n{code}")
        write(f"{name}/lib/deep.py", f"NAME = {name!r}")
    monkeypatch.syspath_prepend(tmp_path / "teacher")
    try:
        teachers = __import__("helpers")
        agents = [f"{name}/bot.py::Bot" for name in [*students, "flo", "gus"]]
        results = play([*agents, Raising(good_games=99)], workers=workers)
        assert (results.games, results.withdrawn, forfeits(results)) == (72, {}, {})
        assert sys.modules["helpers"] is teachers
    finally:
        for module in "helpers", "kit", "kit.part":
            sys.modules.pop(module, None)


def test_a_file_that_extends_the_path_imports_late_outside_a_tournament(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    write("ann/late.py", "ACTION = 7")
    write(
        "ann/bot.py",
        "import os, sys\nif (here := os.path.dirname(__file__)) not in sys.path:\n"
        "    sys.path.append(here)\n"
        "class Bot:\n    def act(self, view): import late; return late.ACTION",
    )
    assert make_agent("ann/bot.py::Bot").act(None) == 7
    del sys.modules["late"]


def test_a_submission_does_not_pass_for_an_installed_agent():
    write("class/greedy.py", GOOD)
    for seating in {"against": "greedy"}, {"table": ["greedy", "random"]}:
        with pytest.raises(CorneredError, match="both an installed agent and the label of"):
            play(["class/*.py::Bot"], **seating)
    results = play({"Random": Raising()}, against="random")
    assert [row["agent"] for row in results.standings()] == ["Random", "random"]


@pytest.mark.skipif(os.name != "posix", reason="sets POSIX timers")
def test_an_agents_timer_is_its_own():
    timed = (
        "import signal, time\nclass Late(Exception): pass\ndef ring(*_): raise Late\n"
        "signal.signal(signal.SIGALRM, ring)\n"
        f"{GOOD}    def reset(self, seed):\n"
        "        time.sleep(0.15)\n"
        "        try: signal.setitimer(signal.ITIMER_REAL, 0.01); time.sleep(5)\n"
        "        except Late: signal.setitimer(signal.ITIMER_REAL, 0.1)\n"
    )
    for name in "ann", "bob":
        write(f"{name}.py", timed)
    assert forfeits(play(["*.py::Bot"])) == {}
    before = signal.setitimer(signal.ITIMER_VIRTUAL, 1000)
    play(["random", Raising(good_games=2)])
    assert signal.setitimer(signal.ITIMER_VIRTUAL, *before)[0] > 0


def test_a_class_goes_on_after_a_cache_a_typo_and_a_move():
    writes = "    def prepare(self, game): open(__file__[:-6] + 'cache.pkl', 'a').write('x')\n"
    write("class/山田\u3000太\u200c郎/bot.py", GOOD + writes)
    write("class/bob/bot.py", "class Bot:\n    def act(self, view): return nmae\n")

    def run(folder, games):
        return play([f"{folder}/*/bot.py::Bot"], against="random", games=games, out="run")

    assert list(run("class", 10).withdrawn) == ["bob"]
    write("class/bob/bot.py", GOOD)
    with pytest.raises(CorneredError, match=r"bot\.py.*leave it out, or enter it under a new"):
        run("class", 10)
    Path("class/bob").rename("class/bob 2")
    Path("class").rename("moved")
    results = run("moved", 12)
    games = {row["agent"]: row["games"] for row in results.standings()}
    assert games == {"山田 太郎": 12, "bob 2": 12, "bob": 10, "random": 24}
    assert list(results.withdrawn) == ["bob"]


@pytest.mark.representative
@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
def test_each_fault_costs_one_game_and_the_run_goes_on():
    write("bot.py", FAULTY)
    expected = {
        "throw": ("act raised KeyError: 'key'", 'return {}["key"]'),
        "interrupt": ("act raised KeyboardInterrupt", "in interrupt"),
        "hang": ("it passed the turn limit of 0.5 s", "in hang"),
        "dawdle": ("it passed the turn limit of 0.5 s", ""),
        "exit": ("it killed its process (exit status 7)", ""),
        "crash": ("it killed its process (SIGSEGV)", "in crash"),
        "kill": ("it killed its process (SIGKILL)", ""),
    }
    agents = {fault: f"bot.py::Bot:fault={fault}" for fault in expected}
    results = play(agents, against="random", turn_limit=0.5, workers=2, out="run")
    assert (results.games, results.withdrawn) == (14, {})
    found = forfeits(results)
    assert found.keys() == expected.keys()
    for fault, (reason, place) in expected.items():
        forfeit = found[fault].forfeit
        assert (forfeit.seat, forfeit.reason) == (0, reason)
        assert place in forfeit.traceback
        assert "instance" not in forfeit.traceback
        assert found[fault].replay().turn == 5


def test_loading_and_compiling_are_off_the_clock():
    write(
        "slow.py",
        "import time, numba\n"
        "from numba.extending import overload\n"
        "def zero(): pass\n"
        "@overload(zero)\n"
        "def slow_to_compile():\n"
        "    time.sleep(0.8)\n"
        "    return lambda: 0\n"
        "first = numba.njit(lambda: zero())\n"
        "class Bot:\n"
        "    def prepare(self, game): time.sleep(0.6)\n"
        "    def act(self, view):\n"
        "        assert 0 <= view.time_left() <= 0.4\n"
        "        return view.legal_actions()[first()]\n",
    )
    results = play(["random", "slow.py::Bot"], turn_limit=0.4)
    assert (results.games, forfeits(results)) == (2, {})


def test_a_file_that_hangs_or_dies_as_it_loads_is_withdrawn():
    write("hangs.py", "import time\ntime.sleep(1000)")
    write("dies.py", "import os\nos._exit(5)")
    results = play(["random", "random:label=b", "hangs.py::Bot", "dies.py::Bot"], load_limit=0.3)
    assert results.games == 2
    assert results.withdrawn["hangs.py::Bot"].endswith("it took over 0.3 s")
    assert results.withdrawn["dies.py::Bot"].endswith("it killed its process (exit status 5)")


def test_an_installed_agent_plays_in_a_process_of_its_own(tmp_path):
    def run():
        command = [sys.executable, "-m", "cornered.experiments.cli", "tournament", "--game=brainy"]
        command += ["--agent=random", "--agent=rude", "--games=2", "--out=run"]
        env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        return subprocess.run(command, env=env, capture_output=True, text=True)

    write("site/rude/__init__.py", "")
    write("site/rude/bot.py", "import os\nclass Bot:\n    def act(self, view): os._exit(9)\n")
    write("site/rude-1.dist-info/METADATA", "Name: rude\nVersion: 1\n")
    write("site/rude-1.dist-info/entry_points.txt", "[cornered.agents]\nrude = rude.bot:Bot\n")
    done = run()
    assert done.returncode == 0, done.stderr
    assert "exit status 9" in done.stdout
    write("site/rude/bot.py", GOOD)
    assert "'rude' has changed" in run().stderr


def test_ten_forfeits_from_the_start_on_three_deals_withdraw_an_agent():
    def agents():
        return {"a": "random", "b": "random", "x": Raising(), "y": Raising(), "z": Raising(4)}

    results = play(agents(), games=20, out="run")
    rows = {row["agent"]: row for row in results.standings()}
    assert results.withdrawn == dict.fromkeys("xy", "it forfeited its first 11 games")
    assert (rows["x"]["forfeits"], rows["y"]["forfeits"]) == (11, 11)
    assert [rows[label]["games"] for label in "abz"] == [40] * 3
    assert rows["z"]["forfeits"] > 10
    assert sum(set(record.agents) == {"a", "b"} for record in results.records()) == 20


def test_a_withdrawn_agent_favours_nobody():
    agents = dict.fromkeys("abcdefg", "random")
    clean, spoilt = play(agents, games=6), play(agents | {"x": Raising()}, games=6)
    assert [(row["agent"], row["win_rate"], row["low"]) for row in clean.standings()] == [
        (row["agent"], row["win_rate"], row["low"]) for row in spoilt.standings()[:-1]
    ]
    assert read_report(spoilt).ratings() == read_report(clean).ratings()
    assert "Games with a withdrawn agent count only" in str(spoilt)
    assert "Withdrawn: x" in read_report(spoilt).save("report", formats=[]).read_text("utf-8")
    pair = play({"a": "random", "x": Raising()}, games=20)
    assert [(row["games"], row["win_rate"]) for row in pair.standings()] == [(10, 1), (10, 0)]


def test_a_withdrawal_falls_on_the_same_game_after_a_resume():
    agents = {"a": "random", "b": "random", "x": Raising()}
    whole = list(play(agents, games=12).records())
    assert not play(agents, games=4, out="run").withdrawn
    for _ in range(2):
        resumed = play(agents, games=12, out="run")
        assert (list(resumed.records()), list(resumed.withdrawn)) == (whole, ["x"])


def test_a_file_that_changes_during_a_run_stops_it():
    write(
        "bot.py",
        "import os\nclass Bot:\n    def act(self, view):\n"
        "        with open(__file__, 'a') as file: file.write('# edited')\n"
        "        os._exit(1)\n",
    )
    with pytest.raises(CorneredError, match="has changed since the run began"):
        play(["random", "bot.py::Bot"])


@pytest.mark.parametrize("workers", [1, 2])
def test_an_agent_that_never_seeds_the_global_generators_repeats_its_games(workers):
    class Careless:
        def act(self, view):
            legal = view.legal_actions()
            return legal[(random.randrange(100) + np.random.randint(100)) % len(legal)]

    random.seed(1)
    before = random.getstate()
    whole = list(play(["random", Careless()], games=8).records())
    assert random.getstate() == before
    random.seed(2)
    for games in (2, 8):
        resumed = play(["random", Careless()], games=games, workers=workers, out="run")
    assert list(resumed.records()) == whole
