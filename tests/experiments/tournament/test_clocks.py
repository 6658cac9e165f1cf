"""Games with a bank and an increment."""

import time

import pytest

from cornered.agents import make_agent
from cornered.engine import CorneredError, load_game
from cornered.experiments import read_results, run_tournament
from cornered.experiments.report import read_report
from cornered.experiments.tournament.config import TournamentConfig
from cornered.experiments.tournament.plan import make_plan
from cornered.experiments.tournament.referee import Referee
from cornered.experiments.tournament.schedule import Fixture


@pytest.fixture
def now(monkeypatch):
    """A time that passes only when a test says so."""
    seconds = [0.0]
    monkeypatch.setattr("cornered.agents.host.instance.perf_counter", lambda: seconds[0])
    monkeypatch.setattr(time, "monotonic", lambda: seconds[0])
    return seconds


def refereed(now, seconds_an_action, **limits):
    """The record, and the bank, increment and time left that each action of seat 0 began with."""
    seen = []

    class Thinker:
        def act(self, view):
            seen.append((view.bank(), view.increment(), view.time_left()))
            now[0] += seconds_an_action
            return view.legal_actions()[-1]

    agents = {"a": Thinker(), "b": "random"}
    plan = make_plan(
        TournamentConfig(game="brainy", agents=agents, seed=1, opening_turns=0, **limits)
    )
    (result,), _ = Referee(plan.config, plan.entrants).play([Fixture("game", 0, ("a", "b"))])
    return result.record, seen


def test_the_increment_comes_after_each_whole_turn_until_the_bank_runs_out(now):
    record, seen = refereed(now, 2, clock="9+1")
    assert seen == [(bank, 1, bank) for bank in (9, 7, 6, 4, 3, 1)]
    assert (record.forfeit.seat, record.forfeit.kind, record.returns) == (0, "time", [-1, 1])
    assert record.forfeit.reason == "it lost on time, with a clock of 9+1"
    record.verify()


def test_with_a_turn_limit_the_nearer_deadline_counts(now):
    record, seen = refereed(now, 2, clock=11, turn_limit=5)
    assert [left for _, _, left in seen] == [5, 3, 5, 3, 3, 1]
    assert record.forfeit.kind == "time"
    record, seen = refereed(now, 2, clock=11, turn_limit=3)
    assert seen == [(11, 0, 3), (9, 0, 1)]
    assert (record.forfeit.kind, record.forfeit.reason) == ("", "it passed the turn limit of 3 s")


def test_a_view_counts_down(now):
    state = load_game("brainy").new_state()
    view = state.view(0, bank=10, increment=0.5, time_limit=4)
    now[0] += 5
    assert (view.bank(), view.increment(), view.time_left()) == (5, 0.5, 0)
    assert (state.view(0).bank(), state.view(0).increment()) == (None, 0)


@pytest.mark.parametrize(
    ("given", "stored"), [(" 10 + .10 ", "10+0.1"), ("60", "60+0"), (2.5, "2.5+0"), ("1.+0", "1+0")]
)
def test_ways_to_write_a_clock(given, stored):
    assert (
        make_plan(
            TournamentConfig(game="brainy", agents=["random", "uct"], clock=given)
        ).settings.clock
        == stored
    )


@pytest.mark.parametrize("clock", ["", "0+1", "-1", "10+", "1:30", "1,5", "nan", True, "9999999"])
def test_bad_clocks(clock):
    with pytest.raises(CorneredError, match="clock"):
        run_tournament("brainy", ["random", "uct"], clock=clock)


@pytest.mark.parametrize("name", ["uct", "mcts", "minimax"])
def test_only_a_search_with_no_budget_takes_its_limit_from_the_bank(name, monkeypatch):
    def limits(spec, **times):
        calls, module = [], "searcher" if name == "minimax" else "treesearch"

        def run(work, count, deadline, size=2):
            calls.append((count, deadline and deadline - time.perf_counter()))
            work(size)

        monkeypatch.setattr(f"cornered.agents.search.{module}.run_in_slices", run)
        make_agent(spec, mb=1).act(load_game("brainy").new_state().view(0, **times))
        return calls[0]

    usual, counted = (50_000, "nodes=9") if name == "minimax" else (1000, "sims=9")
    assert limits(name) == (usual, None)
    assert limits(f"{name}:{counted}", bank=1e6) == (9, None)
    count, seconds = limits(name, bank=1e6)
    assert (count > 10**9, 1e4 < seconds < 1e5) == (True, True)
    assert limits(name, bank=1e6, increment=1e6)[1] < 1e6  # which comes only after the turn
    assert limits(name, bank=1e6, time_limit=100)[1] < 100


@pytest.mark.slow
def test_a_hang_is_a_loss_on_time_in_the_results_and_the_clock_must_stay(tmp_path):
    class Hangs:
        def act(self, view):
            time.sleep(0 if view.seat else 99)
            return view.legal_actions()[0]

    def play(clock):
        agents = {"a": Hangs(), "b": "random"}
        return run_tournament(
            "brainy", agents, games=2, clock=clock, out=tmp_path, seed=1, progress=False
        )

    assert [game.forfeit and game.forfeit.kind for game in play("1+0.5").records()] == [
        "time",
        None,
    ]
    for results in read_results(tmp_path), read_report(tmp_path):
        assert "Lost on time: 1 by a" in str(results)
    with pytest.raises(CorneredError, match=r"the clock was '1\+0.5' and is now '2\+0'"):
        play(2)
