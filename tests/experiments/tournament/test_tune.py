"""`cornered tune`: what it finds, what it reports, how it resumes and what it refuses."""

import csv
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from cornered.engine import CorneredError, read_records
from cornered.experiments import run_tournament, tune_agent
from cornered.experiments.tournament import tune as tuning

from support.paths import SAMPLES
from support.programs import write_program

GAME = "trapmove:width=5,height=5"
# The further its options are from 0.01 and 7, the sooner it forfeits. That needs no search.
BOT = """
import math, random

class Bot:
    def __init__(self, rate=1.0, depth=2, name="bot"):
        assert type(depth) is int and rate < 1000, "out of range"
        self.slip = min(0.9, (math.log10(rate / 0.01) / 5) ** 2 + ((depth - 7) / 12) ** 2)

    def reset(self, seed):
        self.rng = random.Random(seed)

    def act(self, view):
        return -1 if self.rng.random() < self.slip * 0.6 else self.rng.choice(view.legal_actions())
"""
RANGES = {"rate": (1e-5, 10), "depth": (0, 10)}


@pytest.fixture(autouse=True)
def _bot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bot.py").write_text(BOT)


def tune(agent="uct:sims=4", ranges=("sims=1:16",), game=GAME, **options):
    usual = {"games": 64, "match_games": 8, "seed": 1, "progress": False}
    return tune_agent(game, agent, ranges, **usual | options)


@pytest.mark.slow
@pytest.mark.parametrize("players", [2, 3, 4])
def test_it_finds_that_more_search_is_stronger(players):
    game = f"trapmove:width=6,height=6,players={players}"
    found = tune("uct:sims=2", {"sims": (1, 60)}, game, games=800, match_games=240).summary()
    assert found["values"]["sims"] > 20
    assert found["agent"] == f"uct:sims={found['values']['sims']}"
    assert (found["has_gained"], found["games"]) == (True, 240)
    assert 1 / players < found["low"] < found["win_rate"] < found["high"]


@pytest.mark.slow
def test_it_finds_the_best_of_a_whole_number_and_of_six_decades_in_a_users_agent():
    values = tune("bot.py::Bot", RANGES, "brainy:size=4", games=3000, rotations=8).summary()
    assert 0.002 < values["values"]["rate"] < 0.05
    assert 5 <= values["values"]["depth"] <= 9


@pytest.mark.skipif(os.name != "posix", reason="programs need POSIX")
@pytest.mark.parametrize("words", ["--max-depth 2", "--max-depth=2", "a=1,max_depth=2"])
def test_a_program_gets_the_values_in_its_command(words):
    write_program("bot", start='echo "$*" >> "$0.log"')
    agent = f'program:command="./bot {words} --other 2"'
    results = tune(agent, ["max_depth=0:9"], "brainy:size=3", games=32, match_games=2)
    allowed = {f"{words[:-1]}{depth} --other 2" for depth in range(10)}
    heard = set(Path("bot.log").read_text().splitlines())
    assert len(heard) > 3
    assert heard <= allowed
    assert f"{words[:-1]}{results.summary()['values']['max_depth']} --other 2" in results.agent


def test_the_report_is_that_of_a_match_on_other_deals_which_anyone_can_repeat():
    results = tune(out="run", match_games=40)
    found = json.loads(Path("run/tune.json").read_text())
    seed = json.loads(Path("run/match-64/settings.json").read_text())["seed"]
    agents = {"tuned": found["agent"], "start": "uct:sims=4"}
    again = run_tournament(GAME, agents, table=list(agents), games=40, seed=seed, progress=False)
    row = next(row for row in again.standings() if row["agent"] == "tuned")
    assert all(found[key] == row[key] for key in ("win_rate", "low", "high"))
    assert (found, seed != found["seed"]) == (results.summary(), True)


def test_values_that_the_agent_refuses_lose_and_are_named():
    Path("bot.py").write_text(BOT.replace("rate < 1000", "depth != 4").replace("0.6", "0"))
    results = tune("bot.py::Bot:rate=0.01,depth=7", {"depth": (0, 10)}, games=32, trials=4)
    assert re.search(r"forfeit, the first with \{'depth': 4\}: .*out of range", str(results))


def test_an_agent_that_never_plays_stops_the_run():
    Path("bot.py").write_text(BOT.replace("return -1 if", "return 1 / 0 if 1 or"))
    with pytest.raises(CorneredError, match=r"every game .* had a forfeit.*ZeroDivisionError"):
        tune("bot.py::Bot", RANGES, trials=2)


def test_it_says_when_nothing_was_gained():
    results = tune("mcts:sims=4", ["mb=100:300"], match_games=100)
    assert not results.summary()["has_gained"]
    assert "No gain was shown" in str(results)


def test_the_path_begins_at_the_start_and_is_plotted():
    results = tune("mcts:sims=4,bias=9", ["C = 0.05 : 3", "bias=0:20"], out="run")
    with Path("run/path.csv").open(encoding="utf-8-sig") as file:
        rows = [(r["games"], r["option"], float(r["average"])) for r in csv.DictReader(file)]
    assert rows[:2] == [("0", "c", pytest.approx(1.3)), ("0", "bias", 9)]  # what `auto` stands for
    assert [row[0] for row in rows[2:]] == ["32", "32", "64", "64"]
    assert rows[-1][2] == pytest.approx(results.summary()["values"]["bias"], rel=0.01)
    legend = results.plot().figure.findobj(lambda each: hasattr(each, "get_text"))
    assert any(text.get_text().startswith("bias=0:20, from 9 to") for text in legend)
    assert Path("run/path.png").read_bytes().startswith(b"\x89PNG")


def test_workers_and_breaks_change_nothing(monkeypatch):
    whole = tune(games=160)
    update, calls = tuning._update, iter(range(2))

    def interrupted(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        update(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(tuning, "_update", interrupted)
        with pytest.raises(KeyboardInterrupt):
            tune(games=160, out="run")
    assert tune(games=96, seed=None, out="run").summary()["tuning_games"] == 96
    for workers in 2, 1:
        resumed = tune(games=160, seed=None, workers=workers, out="run")
        assert (resumed.summary(), resumed.path()) == (whole.summary(), whole.path())


def test_minutes_end_a_run_and_count_what_is_stored():
    options = {"games": None, "minutes": 0.001, "out": "run"}
    assert tune(**options).summary() == tune(**options).summary()


def test_brainy_is_tuned_on_the_included_openings_unless_others_are_chosen():
    results = tune(game="brainy", games=1, out="run")
    assert "the included unbalanced ones" in str(results)
    assert all(game.start_position for game in read_records("run/match-32/games.jsonl"))
    assert "unbalanced" not in str(tune(game="brainy", games=1, opening_turns=2))


def test_the_stored_sample_goes_on():
    shutil.copytree(SAMPLES / "tune-1", "run")
    assert tune(out="run").summary() == json.loads((SAMPLES / "tune-1/tune.json").read_text())
    assert tune(games=128, out="run").summary() == tune(games=128).summary()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ranges": ["sims=1:17"]}, "the options were sims=1:16"),
        ({"agent": "uct:sims=5"}, "different tuning"),
        ({"game": "trapmove"}, "different tuning"),
        ({"seed": 2}, "the seed was 1"),
        ({"trials": 9}, "--trials 8"),
    ],
)
def test_another_tuning_is_refused(options, message):
    shutil.copytree(SAMPLES / "tune-1", "run")
    with pytest.raises(CorneredError, match=message):
        tune(out="run", **options)


def test_an_edited_agent_does_not_resume():
    tune("bot.py::Bot:rate=0.01,depth=7", RANGES, games=1, trials=2, out="run")
    Path("bot.py").write_text(BOT.replace("0.6", "0.5"))
    with pytest.raises(CorneredError, match=r"different tuning.*bot\.py"):
        tune("bot.py::Bot:rate=0.01,depth=7", RANGES, games=64, trials=2, out="run")


@pytest.mark.parametrize(
    ("agent", "ranges", "message"),
    [
        ("mcts", ["biass=0:9"], "unknown option 'biass'.*bias"),
        ("bot.py::Bot", ["speed=0:9"], "unknown option 'speed'"),
        ("program:command=sh", ["depth=0:9"], "must give 'depth' a number"),
        ("mcts", ["bias=5:5"], "is empty"),
        ("mcts", ["bias=9:0"], "is empty"),
        ("mcts", ["samples=3.2:3.9"], "is empty"),
        ("mcts", ["bias=4:9"], "begins at 3, outside"),
        ("mcts", ["bias=0:9", "BIAS=0:8"], "given twice"),
        ("mcts", ["bias"], "written as c=0.05:3"),
        ("mcts", ["bias=0:lots"], "an end of bias's range"),
        ("mcts", {"bias": 3}, r"must be \(low, high\)"),
        ("mcts", [], "from 1 to 100 options"),
        ("mcts", ["solver=0:1"], "no number to begin from"),
        ("mcts", ["bias=-5:9"], "bias must be"),
        ("bot.py::Bot", ["name=0:1"], "no number to begin from"),
        ("bot.py::Bot", ["rate=1:5000"], "out of range"),
        (object(), ["bias=0:9"], "needs a spec"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(agent, ranges, message):
    with pytest.raises(CorneredError, match=message):
        tune(agent, ranges, out="run")
    assert not Path("run").exists()


def test_the_command(cornered):
    command = f"tune --game {GAME} --agent uct:sims=4 --games 32 --out run --option"
    status, printed, _ = cornered(f"{command} sims=1:16")
    assert status == 0
    assert json.loads(Path("run/tune.json").read_text())["agent"] in printed
    assert cornered(f"{command} sims=9:16")[0] == 1
