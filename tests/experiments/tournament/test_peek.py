"""`--peek`: one entrant sees every hand, and its label says so."""

import json
import os
import sys
from pathlib import Path

import pytest

from cornered.engine import CorneredError
from cornered.experiments import rate_agent, run_sprt, run_tournament

from support.programs import LOGS, heard_by, write_program
from support.searching import Passing

QUIET = {"games": 6, "seed": 1, "progress": False}
# It forfeits if it sees more or less than it should.
BOT = """
class Bot:
    def __init__(self, sees_all, peek=None):
        self.sees_all = sees_all

    def act(self, view):
        hands = view.position()["hands"]
        hidden = [item for hand in hands for item in hand if item is None]
        if any(hand for seat, hand in enumerate(hands) if seat != view.seat):
            assert (not hidden) == self.sees_all
        if self.sees_all:
            assert view.sample(5).position()["hands"] == hands
        return view.legal_actions()[0]
"""


@pytest.fixture(autouse=True)
def _bot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bot.py").write_text(BOT)


@pytest.mark.parametrize("game", ["bright", "trapmove:players=3"])
@pytest.mark.parametrize("play", [run_tournament, run_sprt])
def test_only_the_named_entrant_sees_the_hands_even_if_another_asks(game, play):
    agents = {"a": "bot.py::Bot:sees_all=true", "b": "bot.py::Bot:sees_all=false,peek=true"}
    rows = play(game, agents, peek="A", **QUIET).standings()
    assert {row["agent"]: row["forfeits"] for row in rows} == {"a (peeks)": 0, "b": 0}


@pytest.mark.parametrize("spec", ["mcts:sims=30", "uct:sims=30"])
def test_a_built_in_agent_peeks_as_it_does_inside_a_users(spec):
    def actions(agent, peek):
        game, agents = "trapmove:width=5,height=5", {"a": agent, "b": "random"}
        return [each.actions for each in run_tournament(game, agents, peek=peek, **QUIET).records()]

    assert actions(spec, "a") == actions(Passing(spec), "a")


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="programs need POSIX")
def test_a_program_is_told_the_hands_and_serve_passes_them_on():
    serve = f"{sys.executable} -m cornered.experiments.cli serve --agent bot.py::Bot:sees_all=true"
    agents = {"a": write_program("bot", each=LOGS), "b": f"program:command={serve}"}
    rows = run_tournament("bright", agents, peek=["a", "b"], **QUIET | {"games": 2}).standings()
    assert [row["forfeits"] for row in rows] == [0, 0]
    told = [json.loads(line[9:]) for line in heard_by("bot") if line.startswith("position")]
    assert told
    assert all(all(hand) for position in told for hand in position["hands"])


def test_a_run_does_not_resume_with_other_peeking():
    run_tournament("bright", ["random", "greedy"], peek="random", out="run", **QUIET)
    with pytest.raises(CorneredError, match="peeks"):
        run_tournament("bright", ["random", "greedy"], out="run", **QUIET)


@pytest.mark.parametrize(
    ("game", "agents", "peek", "message"),
    [
        ("brainy", ["random", "greedy"], "random", "hides nothing"),
        ("bright", ["random", "greedy"], "mcts", "unknown agent 'mcts'"),
        ("bright", {"a (peeks)": "random", "b": "greedy"}, None, "--peek adds that"),
        ("bright", ["random", "mcts:peek=true"], None, "peek"),
    ],
)
def test_bad_input_is_refused(game, agents, peek, message):
    with pytest.raises(CorneredError, match=message):
        run_tournament(game, agents, peek=peek, **QUIET)


def test_an_agent_that_peeks_gets_no_rating():
    with pytest.raises(CorneredError, match="peek"):
        rate_agent("bright", "random", peek="random")
