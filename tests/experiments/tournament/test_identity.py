"""Stored games count only for an agent that is shown to be the same."""

import json
import math
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from cornered.agents import make_agent
from cornered.engine import CorneredError
from cornered.experiments import rate_agent, run_tournament
from cornered.experiments.report import read_report

from support.fresh_python import run_python
from support.paths import SAMPLES
from support.programs import ANSWER, FirstLegal, write_program

pytestmark = pytest.mark.slow

GOOD = "class Bot:\n    def act(self, view): return view.legal_actions()[0]\n"
CACHED = "import functools\n@functools.cache\ndef f(): return "
READER = f"{GOOD}    def __init__(self, book, log=''): log and open(log, 'a').write('x')\n"


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def play(agents, **options):
    usual = {"games": 2, "seed": 1, "out": "run", "progress": False}
    return run_tournament("brainy:size=4", agents, **usual | options)


def play_one(agent, **options):
    return play({"bot": agent, "random": "random"}, **options)


def edit_settings(change):
    settings = json.loads(Path("run/settings.json").read_text())
    change(settings)
    Path("run/settings.json").write_text(json.dumps(settings))


@pytest.mark.representative
def test_each_file_that_it_opens_or_names_is_part_of_it_and_no_other():
    parts = ["ann/table.dat", "here.txt", "ann/late.txt", "notes.txt", "net/policy.safetensors"]
    parts += ["ann/lib/pick.py", "ann/lib/deep/more.py", "ann/by_name.py"]
    others = [
        "net/checkpoint/policy.safetensors",
        "net/log.csv",
        "ann/unused.npy",
        "ann/lib/idle.py",
    ]
    for file in parts + others:
        write(file, "K = 0")
    write("ann/lib/pick.py", "from .deep import more")
    write(
        "ann/bot.py",
        """
from pathlib import Path
from lib import pick
__import__("by_" + "name")
Path(__file__).with_name("table" + ".dat").read_text()
class Bot:
    def __init__(self, **files): open("here.txt").close(); self.unread = "unused.npy"
    def act(self, view):
        Path(__file__).with_name("late.txt").read_bytes()
        return view.legal_actions()[0]
""",
    )

    def run(start="", **options):
        return play_one(f"{start}ann/bot.py::Bot:path={start}net,log=notes.txt", **options)

    run()
    for file in parts:
        old = Path(file).read_text()
        write(file, f"{old} # new")
        with pytest.raises(CorneredError, match=f"has changed .*{Path(file).name}"):
            run(assume_same=True)
        write(file, old)
    for file in others:
        write(file, "K = 1")
    assert run("./", games=4).games == 4


def test_weights_that_safetensors_opens_are_part_of_it():
    write("bot.py", f"from safetensors.numpy import load_file\nload_file('w')\n{GOOD}")
    safetensors.numpy.save_file({"w": np.zeros(1)}, "w")
    play_one("bot.py::Bot")
    safetensors.numpy.save_file({"w": np.ones(1)}, "w")
    with pytest.raises(CorneredError, match=r"has changed \(see 'w'"):
        play_one("bot.py::Bot")


def test_an_agent_that_now_opens_a_later_checkpoint_is_another():
    write("bot.py", f"import glob\nopen(max(glob.glob('*.pt'))).close()\n{GOOD}")
    write("1.pt", "first")
    play_one("bot.py::Bot")
    write("2.pt", "second")
    with pytest.raises(CorneredError, match=r"has changed \(see '2.pt'"):
        play_one("bot.py::Bot")


def test_files_that_change_places_are_no_move():
    write("bot.py", f"{GOOD}    def __init__(self, **files): pass\n")
    write("x", "1"), write("y", "2"), write("copy", "1"), write("z", "3")
    play_one("bot.py::Bot:a=x,b=y")
    for options in "a=y,b=x", "a=z,b=y":
        with pytest.raises(CorneredError, match="different tournament"):
            play_one(f"bot.py::Bot:{options}")
    assert play_one("bot.py::Bot:a=copy,b=y", games=4).games == 4


@pytest.mark.parametrize("workers", [1, 2])
def test_a_cache_and_a_log_that_it_writes_are_no_change(workers):
    code = """
import os
class Bot:
    def act(self, view):
        with open("cache", "a") as file: file.write("x")
        open("cache").read()
        return view.legal_actions()[0]
"""
    write("bot.py", code)
    for games in 4, 8:
        assert play_one("bot.py::Bot", games=games, workers=workers).games == games


@pytest.mark.parametrize(
    ("option", "change"), [("", "echo later > 2.pt"), (":model=net.onnx", "echo other > net.onnx")]
)
def test_a_later_checkpoint_or_a_new_named_file_in_mid_run_stops_it(option, change):
    code = f"""
import glob, os, subprocess
open(max(glob.glob("*.pt"))).close()
class Bot:
    def __init__(self, model=None): pass
    def act(self, view):
        subprocess.run({change!r}, shell=True)
        os._exit(1)
"""
    write("bot.py", code), write("1.pt", "first"), write("net.onnx", "first")
    with pytest.raises(
        CorneredError, match=rf"{change.split()[-1]}, of the agent 'bot', has chang"
    ):
        play_one(f"bot.py::Bot{option}", games=4)


@pytest.mark.skipif(os.name != "posix", reason="programs need POSIX")
def test_a_programs_old_log_may_grow():
    write("log", "an earlier run\n")
    spec = write_program("bot", start='echo started >> "$1"') + " log"
    for games in 4, 8:
        run = run_tournament("bright", [spec, "random"], games=games, out="run", progress=False)
        assert run.games == games


def test_weights_from_the_future_and_weights_that_came_late_are_compared():
    def run():
        return play({"bot": "bot.py::Bot:model=late", "a": "random", "b": "random"})

    write("bot.py", f"{GOOD}    def __init__(self, model): open(model), open('ahead')\n")
    write("ahead", "1")
    os.utime("ahead", (2**32, 2**32))
    assert list(run().withdrawn) == ["bot"]
    write("late", "1")
    assert run().games == 6
    for file in "late", "ahead":
        write(file, "2")
        with pytest.raises(CorneredError, match=rf"has changed \(see '{file}'"):
            run()
        write(file, "1")


def test_an_object_from_a_module_that_was_edited_since_is_refused(tmp_path, monkeypatch):
    write("edited_bot.py", GOOD)
    monkeypatch.syspath_prepend(tmp_path)
    agent = __import__("edited_bot").Bot()
    try:
        assert play_one(agent, out=None).games == 2
        write("edited_bot.py", GOOD.replace("0", "-1"))
        with pytest.raises(CorneredError, match="has changed since it was imported"):
            play_one(agent, out=None)
    finally:
        del sys.modules["edited_bot"]


def test_weights_that_change_during_a_run_stop_it():
    code = """
import os, subprocess
open("weights").close()
class Bot:
    def act(self, view):
        subprocess.run("echo retrained > weights", shell=True)
        os._exit(1)
"""
    write("bot.py", code), write("weights", "first")
    with pytest.raises(CorneredError, match=r"weights, of the agent 'bot', has changed since"):
        play_one("bot.py::Bot")


@pytest.mark.parametrize("option", ["book=./book", "book=(other,book)", "book=book,log=new.txt"])
def test_any_file_that_an_option_names_is_part_of_the_agent(option):
    def run(out="run"):
        return play({"ann": f"bot.py::Bot:{option}", "r": "random"}, games=2, out=out)

    Path("bot.py").write_text(READER)
    Path("book").write_text("1")
    assert run().games == run().games == 2
    Path("book").write_text("2")
    with pytest.raises(CorneredError, match=r"'ann' has changed .*book"):
        run()
    run("second")
    assert len(read_report("run", "second", assume_same=True).standings()) == 2
    assert any("differ in other files" in text for text in read_report("run", "second").warnings)


def test_what_plays_is_what_is_on_disk_now():
    write(
        "bot.py",
        "import helper\nfrom pathlib import Path\nPLACE = int(Path('place').read_text())\n"
        + GOOD.replace("0", "PLACE * helper.K"),
    )
    games = []
    for place, factor in (0, 1), (-1, 1), (-1, 0):  # each within a second, and of the same size
        write("place", f"{place:2}"), write("helper.py", f"K = {factor}")
        agents = "bot.py::Bot", make_agent("bot.py::Bot")
        first, second = ([r.actions for r in play_one(each, out=None).records()] for each in agents)
        assert first == second
        games.append(first)
    assert games[0] == games[2] != games[1]
    assert "helper" not in sys.modules


def run_cell(default="0", body="0", above="", **options):
    act = f"def act(self, view, x={default}): {body}; return view.legal_actions()[0]"
    notebook = {"__name__": "a_notebook", "np": np, "math": math, "os": os}
    exec(f"{above}\nclass Bot:\n    {act}", notebook)
    return play(["random", notebook["Bot"]()], **options)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (["[1, {2}]"], ["[1, {3}]"]),
        (["{'a': 1}"], ["{'a': 2}"]),
        (["np.zeros(3000)"], ["np.eye(1, 3000, 1500)[0]"]),
        (["math.sqrt"], ["math.exp"]),
        (["np.dtype('i1')"], ["np.dtype('i8')"]),
        (["lambda: 1"], ["lambda: 2"]),
        (["slice(1)"], ["slice(2)"]),
        (["0", "y = 1j"], ["0", "y = 2j"]),
        (["0", "y = view.history[:1]"], ["0", "y = view.history[:2]"]),
        (["0", "K", "K = 1"], ["0", "K", "K = 2"]),
        (["0", "f()", "def f(): return 1"], ["0", "f()", "def f(): return 2"]),
        (["0", "f()", f"{CACHED}1"], ["0", "f()", f"{CACHED}2"]),
        (["(lambda k: lambda: k)(1)"], ["(lambda k: lambda: k)(2)"]),
    ],
    ids=str,
)
def test_no_value_that_an_object_uses_changes_unseen(old, new):
    assert run_cell(*old).games == run_cell(*old).games
    with pytest.raises(CorneredError, match="code of the agent 'Bot' has changed"):
        run_cell(*new)
    assert run_cell(*new, assume_same=True).games == 2


def test_a_comment_is_no_change():
    run_cell()
    assert run_cell(above="# Only this is new.\n", games=4).games == 4


def test_a_retrained_object_is_refused_even_if_it_plays_the_same():
    torch = pytest.importorskip("torch")
    agent = FirstLegal()
    agent.model, agent.searcher = torch.nn.Linear(2, 2), make_agent("greedy")
    assert [play_one(agent, games=games).games for games in (2, 4)] == [2, 4]
    agent.model.bias.data += 1
    with pytest.raises(CorneredError, match=r"data or code of the agent 'bot' has changed"):
        play_one(agent)


@pytest.mark.parametrize(
    "spec", ["random", "greedy", "uct:sims=5", "mcts:sims=5", "net:sims=2", "ladder:level=1"]
)
def test_a_built_in_object_is_the_same_before_and_after_play(spec):
    def run(agent, games):
        agents = {"bot": agent, "random": "random"}
        return run_tournament("brainy", agents, games=games, out="run", progress=False).games

    played = make_agent(spec)
    assert [run(played, 2), run(played, 4), run(make_agent(spec), 6)] == [2, 4, 6]


@pytest.mark.parametrize("default", ["{}", "os.sys.stderr", "__import__('threading').Lock()"])
def test_a_memo_a_stream_or_a_lock_is_no_change(default):
    cell = f"""class Bot:
    def act(self, view, x={default}):
        type(x) is dict and x.update(seen=view.turn)
        return view.legal_actions()[0]"""
    exec(cell, notebook := {"__name__": "a_notebook", "os": os})
    for games in 2, 4:
        assert play(["random", notebook["Bot"]()], games=games, out="run").games == games


def test_an_object_resumes_in_a_new_process_under_another_hash_seed():
    code = """
        import random, numba, torch
        from cornered.agents import make_agent
        from cornered.experiments import run_tournament
        first = numba.njit(lambda: 0)
        class Bot:
            def __init__(self):
                self.words, self.rng = {"one", "two", "three", "four"}, random.Random()
                self.weights, self.helper = torch.ones(3), make_agent("random")
            def act(self, view):
                return view.legal_actions()[first()]
        print(run_tournament("brainy", ["random", Bot()], games=2, out="run").games)
    """
    assert [run_python(code, PYTHONHASHSEED=seed) for seed in (1, 2)] == ["2", "2"]


def test_a_path_that_an_object_keeps_is_part_of_it():
    class Reader(FirstLegal):
        def __init__(self, book):
            self.book = book

    Path("book").write_text("1")
    play(["random", Reader(Path("book"))], games=2, out="run")
    Path("book").write_text("2")
    with pytest.raises(CorneredError, match=r"has changed \(see 'book'"):
        play(["random", Reader(Path("book"))], games=2, out="run")


def test_a_value_that_cannot_be_read_never_counts_as_unchanged():
    run_cell("(n for n in ())")
    with pytest.raises(CorneredError, match=r"cannot be compared.*--assume-same"):
        run_cell("(n for n in ())")


def test_a_change_that_no_file_shows_is_found_by_replaying(monkeypatch):
    write("bot.py", "import os\n" + GOOD.replace("0", "int(os.environ['PLACE'])"))
    monkeypatch.setenv("PLACE", "0")
    play_one("bot.py::Bot")
    before = Path("run/games.jsonl").read_bytes()
    monkeypatch.setenv("PLACE", "-1")
    with pytest.raises(CorneredError, match=r"'bot' now plays '.*' where it .*--assume-same"):
        play_one("bot.py::Bot", games=4)
    assert Path("run/games.jsonl").read_bytes() == before
    assert play_one("bot.py::Bot", games=4, assume_same=True).games == 4


def test_a_built_in_agent_of_another_release_must_play_as_it_did():
    def as_if_earlier(settings):
        settings["agents"]["bot"] |= {"spec": "mcts:sims=20", "release": "earlier"}

    play_one("mcts:sims=20", out="today")
    play_one("mcts:sims=20", seed=2)
    edit_settings(as_if_earlier)
    assert any("release of Cornered" in text for text in read_report("run", "today").warnings)
    assert play_one("mcts:sims=20", seed=2, games=4).games == 4
    assert len(read_report("run", "today").standings()) == 2

    shutil.rmtree("run")
    play_one("mcts:sims=2")
    edit_settings(as_if_earlier)
    with pytest.raises(CorneredError, match=r"'bot' now plays .*another release"):
        play_one("mcts:sims=20")


@pytest.mark.skipif(os.name != "posix", reason="programs need POSIX")
@pytest.mark.parametrize("command", ["./wrapper", f"{sys.executable} -B -m inner"])
def test_the_script_behind_a_wrapper_or_a_module_name_is_part_of_a_program(command):
    write_program("bot")
    write("inner.py", "import subprocess\nsubprocess.run('./bot')\n")
    write("wrapper", f"#!/bin/sh\nexec {sys.executable} inner.py\n")
    Path("wrapper").chmod(0o755)
    assert [play_one(f"program:command={command}", games=n).games for n in (2, 4)] == [2, 4]
    for file in "inner.py", "bot":
        old = Path(file).read_text()
        write(file, f"{old}# new\n")
        with pytest.raises(CorneredError, match=rf"has changed \(see '{file}'"):
            play_one(f"program:command={command}")
        write(file, old)


@pytest.mark.skipif(os.name != "posix", reason="programs need POSIX")
def test_a_program_that_is_rebuilt_in_mid_run_never_plays():
    write_program("next", f"touch played; {ANSWER}")
    with pytest.raises(CorneredError, match="has changed since the run began"):
        play_one(write_program("bot", "mv next bot; exit"))
    assert not Path("played").exists()


def test_a_rating_checks_its_agent_once_and_keeps_its_seed():
    class Careless:
        def act(self, view):
            legal = view.legal_actions()
            return legal[int.from_bytes(os.urandom(2)) % len(legal)]

    def rate(**options):
        return rate_agent("trapmove", Careless(), out="run", progress=False, **options).summary()

    first = rate(margin=100)
    with pytest.raises(CorneredError, match="--assume-same"):
        rate(margin=100)
    Path("run/rating.json").unlink()  # as if it had been stopped
    assert rate(margin=100, assume_same=True) == first


@pytest.mark.skipif(os.name != "posix", reason="programs need POSIX")
@pytest.mark.parametrize("changed", [None, "ann/helper.py", "ann/shift.bin", "bot.sh", "object"])
def test_a_run_of_the_last_release_goes_on_with_the_same_agents_only(changed):
    class Middle:
        def act(self, view):
            legal = view.legal_actions()
            return legal[0 if changed == "object" else len(legal) // 2]

    def run(games, out="run"):
        agents = {"file": "ann/bot.py::Bot", "program": "program:command=sh bot.sh"}
        agents |= {"object": Middle(), "uct": "uct:sims=20"}
        options = {"against": "random", "games": games, "out": out, "progress": False}
        seed = None if out == "run" else 1
        return run_tournament("trapmove:width=5,height=5", agents, seed=seed, **options)

    shutil.copytree(SAMPLES / "own-agents-1", ".", dirs_exist_ok=True)
    if changed is None:
        assert [run(games).games for games in (6, 8)] == [24, 32]
        assert list(run(8).records()) == list(run(8, "new").records())
        return
    if changed != "object":
        write(changed, Path(changed).read_text() + "\n")
    with pytest.raises(CorneredError, match=changed):
        run(6)
