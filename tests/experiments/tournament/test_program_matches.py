"""Programs in tournaments."""

import os
from pathlib import Path

import pytest

from cornered.agents import make_agent
from cornered.engine import CorneredError
from cornered.experiments import run_tournament
from cornered.experiments.report import read_report

from support.programs import ANSWER, LOGS, FirstLegal, heard_by, is_running, write_program

pytestmark = pytest.mark.skipif(os.name != "posix", reason="programs need POSIX")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def play(agent, **settings):
    settings = {"games": 4, "seed": 1, "progress": False} | settings
    return run_tournament("brainy:size=4", {"bot": agent, "random": "random"}, **settings)


@pytest.mark.slow
def test_in_a_worker_it_plays_the_same_games_is_logged_and_quits():
    spec = write_program("bot", f"echo info hello; {ANSWER}", each=LOGS, start="echo $$ > pid")
    assert list(play(spec, out="run").records()) == list(play(FirstLegal()).records())
    words = [line.split()[0] for line in heard_by("bot")]
    assert [words.count(word) for word in ("cornered", "newgame", "result")] == [1, 4, 4]
    assert words[-1] == "quit"
    assert not is_running(int(Path("pid").read_text()))
    assert set(Path("run/agents.log").read_text().splitlines()) == {"[bot] info hello"}


def test_it_forfeits_with_its_last_lines_and_plays_the_next_game():
    once = f"if [ -e failed ]; then {ANSWER}; else touch failed; echo why >&2; exit 3; fi"
    first, *rest = play(make_agent(write_program("bot", once))).records()
    assert first.forfeit.reason == "the program ended with exit status 3"
    assert (first.agents[first.forfeit.seat], first.forfeit.traceback) == ("bot", "why")
    assert [record.forfeit for record in rest] == [None] * 3


@pytest.mark.slow
def test_a_hang_loses_on_time_and_a_slow_restart_is_off_the_clock():
    once = f"if [ -e failed ]; then {ANSWER}; else touch failed; echo info stuck; sleep 99; fi"
    spec = write_program("bot", once, start="[ -e failed ] && sleep 1.5")
    first, *rest = play(spec, clock="1+1").records()
    assert (first.forfeit.kind, first.forfeit.traceback) == ("time", "info stuck")
    assert [record.forfeit for record in rest] == [None] * 3


def test_one_that_cannot_start_is_withdrawn():
    agents = {"bot": make_agent(write_program("bot", ready="exit 7"))}
    agents |= {"a": "random", "b": "random"}
    results = run_tournament("brainy:size=4", agents, games=2, seed=1, progress=False)
    assert results.withdrawn == {
        "bot": "cannot start the agent 'bot': the program ended with exit status 7"
    }


@pytest.mark.parametrize("changed", ["bot", "book.txt", "my.py", "helper.py", "extra", "net/a"])
def test_the_files_that_it_names_are_digested_and_reading_a_run_starts_nothing(changed):
    write_program("bot", start="touch started")
    Path("net").mkdir()
    changed = changed.replace("net/a", "net/a.safetensors")
    for name in ("book.txt", "helper.py", "extra", "net/a.safetensors"):
        Path(name).write_text("")
    Path("my.py").write_text("import helper\n")
    command = "./bot --book=book.txt my.py::Bot net:path=net"
    play(make_agent("program", command=command, files="extra"), out="run")
    Path("started").unlink()
    assert len(read_report("run").standings()) == 2
    with Path(changed).open("a") as file:
        file.write("# changed\n")
    with pytest.raises(CorneredError, match=f"has changed.*{changed}"):
        play(make_agent("program", command=command, files="extra"), out="run")
    assert not Path("started").exists()
