"""One agent's accident never costs another, and an agent works in a worker as it does alone."""

import inspect
import json
import os
import random
import threading
from pathlib import Path

import numpy as np
import pytest

from cornered.agents import make_agent
from cornered.engine import CorneredError, read_records
from cornered.experiments import run_tournament

from support.fresh_python import run_python
from support.programs import FirstLegal, write_program
from support.small_agents import Faulty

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
    return run_tournament(
        "brainy:size=4", agents, **{"games": 12, "seed": 1, "progress": False} | options
    )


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
    assert (forfeits(results), processes(), np.geterr()) == ({}, 2, before)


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
def test_a_classmates_accident_costs_no_game(accident, victim):
    write_class(ann=accident + GOOD, bob=victim, cy=victim)
    results = play(against="random", turn_limit=1)
    assert (results.games, forfeits(results), results.withdrawn) == (36, {}, {})
    assert processes() == 3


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


class Remembers:
    """It knows a deal by its random opening."""

    def __init__(self):
        self.openings, self.is_new = set(), False

    def reset(self, seed):
        self.is_new = True

    def act(self, view):
        if self.is_new:
            opening = tuple(view.history[:6])
            assert opening not in self.openings
            self.openings.add(opening)
        self.is_new = False
        return view.legal_actions()[0]


@pytest.mark.parametrize(
    ("players", "workers", "start"), [(2, 1, "fork"), (3, 2, "fork"), (2, 2, "spawn")]
)
def test_no_instance_meets_a_deal_twice(players, workers, start, monkeypatch):
    def run(agent, **options):
        agents = {"a": agent, "b": agent, "c": "random", "d": "random"}
        options |= {"games": 12, "opening_turns": 3, "seed": 1, "progress": False}
        return list(run_tournament(f"bright:players={players}", agents, **options).records())

    Path("bot.py").write_text(inspect.getsource(Remembers))
    in_this_process = run(Remembers())
    monkeypatch.setenv("CORNERED_START_METHOD", start)
    assert run("bot.py::Remembers", workers=workers) == in_this_process
    assert not any(record.forfeit for record in in_this_process)


def test_a_policy_with_a_memory_is_copied_too():
    class Policy:
        def __call__(self, observations, masks):
            copies.add(id(self))
            return masks.argmax(axis=1)

    copies = set()
    run_tournament("bright", [Policy(), "random"], games=6, progress=False)
    assert len(copies) == 2


@pytest.mark.skipif(os.name != "posix", reason="forks")
def test_an_agents_forked_child_may_compile():
    code = """
import multiprocessing, numba
def first(legal): return legal[numba.njit(lambda: 0)()]
class Bot:
    def act(self, view):
        if view.turn > 3: return view.legal_actions()[0]
        with multiprocessing.get_context("fork").Pool(1) as pool:
            return pool.apply(first, [view.legal_actions()])
"""
    write_class(ann=code)
    assert forfeits(play(against="random", games=2)) == {}


def test_an_object_that_cannot_be_copied_is_refused_only_where_it_must_be():
    agent = FirstLegal()
    agent.lock = threading.Lock()
    assert [play([agent, "random"], out="run", assume_same=True).games for _ in "12"] == [12, 12]
    with pytest.raises(CorneredError, match=r"never meets a deal twice.*name it by a spec"):
        run_tournament("bright", [agent, "random"], progress=False)


def test_a_slow_loader_is_loaded_once_for_each_game_of_a_deal():
    write_class(ann=GOOD)
    play(against="random", games=60)
    assert processes() == 1
    run_tournament("bright", ["class/ann/bot.py::Bot", "random"], games=60, progress=False)
    assert processes() == 3


@pytest.mark.skipif(os.name != "posix", reason="limits the open files")
def test_a_large_class_needs_few_files_and_few_loads_and_keeps_the_order():
    write_class(**{f"{number:02}": GOOD for number in range(70)})
    code = """
        import resource
        from cornered.experiments import run_tournament
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        options = {"games": 20, "seed": 1, "out": "run", "progress": False}
        run_tournament("bright", ["class/*/bot.py::Bot"], against="random", **options)
    """
    run_python(code)
    assert processes() < 70 * 20 / 2
    agents = {f"{number:02}": FirstLegal() for number in range(70)}
    same = run_tournament("bright", agents, against="random", games=20, seed=1, progress=False)
    assert list(read_records("run/games.jsonl")) == list(same.records())


def test_a_forfeited_game_is_never_played_again():
    slips = "n = os.path.getsize(__file__ + '.n'); assert n != 3"
    counts = "    def reset(self, seed): open(__file__ + '.n', 'a').write('x')\n"
    write_class(ann=acting(slips) + counts, bob=acting(slips) + counts)
    assert forfeits(play(against="random")) == {"ann": 1, "bob": 1}
    assert {path.stat().st_size for path in Path("class").glob("*/*.n")} == {12}


def test_an_agent_that_is_late_again_and_again_never_costs_its_opponent_a_game():
    late = "self.n = getattr(self, 'n', 0) + 1; time.sleep((0.3 + self.n / 50) * (self.n % 4 == 0))"
    write_class(ann="import time\n" + acting(late), bob=GOOD)
    assert list(forfeits(play(games=8, turn_limit=0.15))) == ["ann"]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_view_in_its_own_process_is_the_view_and_finish_gets_the_last(workers):
    class Teller:
        def act(self, view):
            self.tell(view)
            return view.legal_actions()[len(view.history) % 2 - 1]

        def tell(self, view):
            seen = view.seat, view.turn, view.position(), view.information_state(), view.draws
            with Path(self.log).open("a") as file:
                print((*seen, view.sample(1).position()), view.returns(), file=file)

        finish = tell

    def told(log, **options):
        teller = Teller()
        teller.log, table = log, [teller, "random", Faulty("raise")]
        run_tournament("bright:players=3", table=table, games=6, seed=1, progress=False, **options)
        return sorted(Path(log).read_text().splitlines())

    here = told("here")
    assert told("apart", workers=workers, load_limit=60) == here
    assert sum(not line.endswith("[0.0, 0.0, 0.0]") for line in here) == 6


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX timers")
def test_a_built_in_search_and_a_slow_program_are_stopped_at_their_limits():
    agents = {"deep": "minimax:depth=40", "slow": write_program("bot", start="sleep 50")}
    results = run_tournament(
        "brainy", agents, against="random", games=2, turn_limit=0.1, load_limit=1, progress=False
    )
    assert forfeits(results) == {"deep": 2}
    assert results.withdrawn["slow"].endswith("it took over 1 s")


def test_a_fault_after_the_game_or_in_an_analysis_is_only_logged():
    faults = "    def finish(self, view): os._exit(1)\n    analysis = property(lambda _: 1 / 0)\n"
    write_class(ann=GOOD + faults)
    assert forfeits(play(against="random", games=4, record_search=True, out="run")) == {}
    log = Path("run/agents.log").read_text()
    assert (log.count("it killed its process"), "ZeroDivisionError" in log) == (4, True)


def test_a_search_that_did_not_choose_the_action_is_not_recorded():
    class Exploring(type(make_agent("mcts"))):
        def act(self, view):
            return view.legal_actions()[-1] if view.turn % 4 > 1 else super().act(view)

    plain, kept = (play([Exploring(sims=9), "random"], record_search=on) for on in (False, True))
    assert [each.actions for each in plain.records()] == [each.actions for each in kept.records()]
    for record in kept.records():
        for state, search in zip(record.states(), record.search or (), strict=False):
            assert search is None or state.turn % 4 < 2
    assert any(record.search for record in kept.records())


def test_a_seed_fixes_each_agents_own_global_generators_wherever_it_plays():
    torch = pytest.importorskip("torch")

    class Careless:
        def act(self, view):
            legal, drawn = view.legal_actions(), int(torch.randint(99, ())) + random.randrange(99)
            return legal[(drawn + int(99 * np.random.randn())) % len(legal)]

    before = torch.get_rng_state()
    runs = [play({"a": Careless(), "b": Careless()}, workers=n) for n in (1, 1, 2)]
    assert list(runs[0].records()) == list(runs[1].records()) == list(runs[2].records())
    assert (runs[0].distinct_share, torch.equal(torch.get_rng_state(), before)) == (1, True)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="takes cores away")
def test_a_timed_run_has_no_more_workers_than_cores():
    write_class(ann=GOOD)
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        play(against="random", games=40, workers=4, turn_limit=60)
    finally:
        os.sched_setaffinity(0, cores)
    assert processes() == 1
