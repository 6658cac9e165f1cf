"""One agent's accident never costs another, and an agent works in a worker as it does alone."""

import json
import math
import os
from pathlib import Path

import numpy as np
import pytest

from cornered.agents import make_agent
from cornered.engine import CorneredError
from cornered.experiments import run_tournament
from cornered.experiments.report import read_report
from cornered.experiments.tournament import resume

from support.fresh_python import run_python
from support.paths import ROOT

pytestmark = pytest.mark.slow

GOOD = "class Bot:\n    def act(self, view): return view.legal_actions()[0]\n"
NOTES_PROCESS = "import os\nwith open('processes', 'a') as file: print(os.getpid(), file=file)\n"


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_class(**students):
    for name, code in students.items():
        Path("class", name).mkdir(parents=True, exist_ok=True)
        Path("class", name, "bot.py").write_text(NOTES_PROCESS + code)


def acting(statement):
    return f"class Bot:\n    def act(self, view): {statement}; return view.legal_actions()[0]\n"


def play(agents=("class/*/bot.py::Bot",), **options):
    return run_tournament("brainy:size=4", agents, **{"games": 12, "progress": False} | options)


def forfeits(results):
    return {row["agent"]: row["forfeits"] for row in results.standings() if row["forfeits"]}


def processes():
    return len(set(Path("processes").read_text().split()))


@pytest.mark.parametrize("with_an_object", [False, True])
def test_numpys_settings_stay_with_the_agent_that_made_them(with_an_object):
    class Local:
        def act(self, view):
            return view.legal_actions()[0]

    strict = "import numpy as np\nnp.seterr(all='raise')\n"
    write_class(
        ann=strict + acting("assert np.geterr()['over'] == 'raise'"),
        bob="import numpy as np\n" + acting("np.exp(np.array([-1e9]))"),
    )
    before = np.geterr()
    results = play(["class/ann/bot.py::Bot", "class/bob/bot.py::Bot", *[Local()] * with_an_object])
    assert (forfeits(results), processes(), np.geterr()) == ({}, 1, before)


@pytest.mark.parametrize(
    ("accident", "victim"),
    [
        ("import math; math.tau = None\n", "import math\n" + acting("math.tau + 1")),
        ("import math; math.tau = None\n", f"import math; math.tau + 1\n{GOOD}"),
        (
            "import threading, time\n"
            "threading.Thread(target=time.sleep, args=[99], name='hog').start()\n",
            "import threading, time\n"
            + acting("time.sleep(99 * any(t.name == 'hog' for t in threading.enumerate()))"),
        ),
        (
            "import sys; sys.leak = 1\n",
            "import os, sys\n" + acting("hasattr(sys, 'leak') and os._exit(9)"),
        ),
    ],
    ids=["in play", "in loading", "a thread", "a death"],
)
def test_a_classmates_accident_costs_no_game_and_few_processes(accident, victim):
    write_class(ann=accident + GOOD, bob=victim, cy=victim)
    results = play(against="random", turn_limit=1)
    assert (results.games, forfeits(results), results.withdrawn) == (36, {}, {})
    assert processes() <= 5


def test_a_fault_beside_classmates_is_not_held_against_other_tables():
    careless = f"import math; math.tau = None\n{GOOD}"
    write_class(al=careless, ann=careless, bob="import math\n" + acting("math.tau + 1"), cy=GOOD)
    lost = [row["table"] for row in play(games=2).matchups() if row["forfeits"]]
    assert lost == [["al", "bob"], ["ann", "bob"]]


def test_an_agents_own_fault_is_confirmed_once():
    flaky = acting("assert view.history[0][1] % 2, view.turn")
    write_class(ann=GOOD, bob=flaky, cy="class Bot:\n    def act(self, view): return -1\n")
    results = play(against="random", games=60)
    assert 10 < forfeits(results)["bob"] < 50
    assert list(results.withdrawn) == ["cy"]
    assert processes() <= 3


class FailsOnDeals:
    """It knows a deal by its first wall."""

    def __init__(self, walls):
        self.walls = walls

    def act(self, view):
        assert self.walls is not None
        assert view.game.action_name(view.history[0][1]) not in self.walls
        return view.legal_actions()[0]


@pytest.mark.parametrize("bad_deals", [1, 2])
def test_one_or_two_bad_deals_withdraw_nobody(bad_deals):
    others = dict.fromkeys("abcdef", "random")
    first_walls = {record.deal: record.actions[0] for record in play(others).records()}
    agents = others | {"x": FailsOnDeals([first_walls[deal] for deal in range(bad_deals)])}
    results = play(agents, out="run")
    assert (results.withdrawn, results.games) == ({}, 21 * 12)
    assert forfeits(results)["x"] >= 12 * bad_deals

    whole = Path("run/games.jsonl").read_bytes()
    lines = whole.splitlines(keepends=True)
    early = next(n for n, line in enumerate(lines) if json.loads(line)["deal"])
    assert early < 42  # before the first deal was over
    for cut in early, early + 1, early + 2:
        Path("run/games.jsonl").write_bytes(b"".join(lines[:cut]))
        play(agents, out="run")
        assert Path("run/games.jsonl").read_bytes() == whole


def test_an_agent_that_always_fails_is_withdrawn_soon_among_many():
    results = play(dict.fromkeys("bcdefghijk", "random") | {"a": FailsOnDeals(None)})
    assert results.withdrawn == {"a": "it forfeited its first 12 games"}
    assert {record.deal for record in results.records() if record.forfeit} == {0, 1, 2}


def test_a_file_sees_its_own_arguments_and_can_spawn_a_pool():
    code = """
import argparse, concurrent.futures, multiprocessing, sys
import helper

def last(legal): return legal[helper.PLACE]

class Bot:
    def __init__(self):
        assert sys.argv == [__file__]
        argparse.ArgumentParser().parse_args()
        self.pool = concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))

    def act(self, view):
        assert sys.argv == [__file__]
        return self.pool.submit(last, view.legal_actions()).result()
"""
    write_class(ann=code, bob=GOOD)
    Path("class/ann/helper.py").write_text("PLACE = -1")
    results = play(games=2)
    assert (results.games, forfeits(results), results.withdrawn) == (2, {}, {})


READER = f"{GOOD}    def __init__(self, book, log=''): log and open(log, 'a').write('x')\n"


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
    assert any("kept apart" in text for text in read_report("run", "second").warnings)


def test_a_run_that_has_no_digests_of_such_files_resumes():
    def run(games):
        return play(["bot.py::Bot:book=book,log=book", "random"], games=games, out="run")

    Path("bot.py").write_text(READER)
    Path("book").touch()
    run(2)
    settings = json.loads(Path("run/settings.json").read_text())
    del settings["agents"]["bot.py::Bot:book=book,log=book"]["inputs"]
    Path("run/settings.json").write_text(json.dumps(settings))
    assert [run(games).games for games in (4, 6)] == [4, 6]


def run_cell(default, body="0"):
    cell = (
        f"class Bot:\n    def act(self, view, x={default}): {body}; return view.legal_actions()[0]"
    )
    exec(cell, notebook := {"__name__": "a_notebook", "np": np, "math": math, "os": os})
    return play(["random", notebook["Bot"]()], games=2, out="run")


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
    ],
    ids=str,
)
def test_no_value_in_an_objects_methods_changes_unseen(old, new):
    assert run_cell(*old).games == run_cell(*old).games
    with pytest.raises(CorneredError, match="code of the agent 'Bot' has changed"):
        run_cell(*new)


@pytest.mark.parametrize("default", ["{}", "os.sys.stderr", "__import__('threading').Lock()"])
def test_a_memo_a_stream_or_a_lock_is_no_change(default):
    cell = f"""class Bot:
    def act(self, view, x={default}):
        type(x) is dict and x.update(seen=view.turn)
        return view.legal_actions()[0]"""
    exec(cell, notebook := {"__name__": "a_notebook", "os": os})
    for games in 2, 4:
        assert play(["random", notebook["Bot"]()], games=games, out="run").games == games


def test_an_object_in_a_default_resumes_under_another_hash_seed():
    code = """
        from types import SimpleNamespace
        from cornered.experiments import run_tournament
        class Bot:
            def act(self, view, x=SimpleNamespace(words={"one", "two", "three", "four"})):
                return view.legal_actions()[0]
        print(run_tournament("brainy", ["random", Bot()], games=2, out="run").games)
    """
    assert [run_python(code, PYTHONHASHSEED=seed) for seed in (1, 2)] == ["2", "2"]


def test_a_path_that_an_object_keeps_is_part_of_it():
    class Reader(FailsOnDeals):
        def __init__(self, book):
            self.book, self.walls = book, []

    Path("book").write_text("1")
    play(["random", Reader(Path("book"))], games=2, out="run")
    Path("book").write_text("2")
    with pytest.raises(CorneredError, match=r"has changed \(see 'book'"):
        play(["random", Reader(Path("book"))], games=2, out="run")


def test_a_value_that_cannot_be_read_never_counts_as_unchanged():
    run_cell("(n for n in ())")
    with pytest.raises(CorneredError, match="cannot be compared"):
        run_cell("(n for n in ())")


@pytest.mark.parametrize("as_object", [False, True])
def test_a_run_resumes_only_with_the_same_included_network(as_object, monkeypatch):
    def run(name, games):
        net = make_agent("net:sims=0,mb=1") if as_object else "net:sims=0,mb=1"
        agents = {"net": net, "random": "random"}
        return run_tournament(name, agents, games=games, out=name, progress=False).games

    def replace_inputs(name, inputs):
        settings = json.loads((path := Path(name, "settings.json")).read_text())
        before = settings["agents"]["net"].pop("inputs")
        settings["agents"]["net"] |= {"inputs": inputs} if inputs else {}
        path.write_text(json.dumps(settings))
        return before

    assert [run(name, games) for name in ("brainy", "trapmove") for games in (2, 4)] == [2, 4] * 2
    record = json.loads((ROOT / "agents/net/trained/brainy-2.json").read_text())
    other = [["the included network", "0" * 64]]
    assert replace_inputs("brainy", other) == [["the included network", record["sha256"]]]
    replace_inputs("trapmove", None)  # as the first release wrote it, with its own network
    for name in ("brainy", "trapmove"):
        with pytest.raises(CorneredError, match="another release's included network"):
            run(name, 6)
    digest = json.loads((ROOT / "agents/net/trained/trapmove-2.json").read_text())["sha256"]
    monkeypatch.setattr(resume, "_FIRST_NETWORKS", (digest[:8],))  # as if it were still that one
    assert run("trapmove", 6) == 6
