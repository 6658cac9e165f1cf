"""Time, memory and Ctrl-C. The clock is a fake one, which only the search's own work moves."""

import math
import sys
import threading

import pytest

from cornered.agents import make_agent, solve
from cornered.agents.search import budget
from cornered.engine import load_game

from support.searching import SMALL_GAMES, play_game, play_turn, seeded_agent, thoughts, to_act

STEP = 20e-6
TIMED = ["uct", "mcts", "minimax"]


class FakeClock:
    def __init__(self):
        self.now, self.step, self.longest_slice, self.interrupt_at = 0.0, STEP, 0.0, math.inf
        self._run_in_slices = budget.run_in_slices

    def run_in_slices(self, work, *limits):
        def charged(steps):
            if self.now > self.interrupt_at:
                self.interrupt_at = math.inf
                raise KeyboardInterrupt
            self.now += steps * self.step
            self.longest_slice = max(self.longest_slice, steps * self.step)
            return work(steps)

        self._run_in_slices(charged, *limits)


@pytest.fixture
def clock(monkeypatch):
    clock = FakeClock()
    for name in TIMED:
        make_agent(name)  # which imports its modules
    fakes = {"perf_counter": lambda: clock.now, "run_in_slices": clock.run_in_slices}
    for module in [m for name, m in sys.modules.items() if name.startswith("cornered.agents.")]:
        for name in fakes.keys() & vars(module).keys():
            monkeypatch.setattr(module, name, fakes[name])
    return clock


@pytest.mark.parametrize("game", ["brainy", "bright", "trapmove"])
@pytest.mark.parametrize("name", TIMED)
def test_ms_is_for_a_whole_turn(clock, name, game):
    agent, state, spent = seeded_agent(name, ms=20), load_game(game).new_state(1), []
    while not state.is_over and len(spent) < 30:
        before = clock.now
        state = play_turn(agent, state)
        spent.append(clock.now - before)
    assert max(spent) < 0.022
    assert max(spent) > 0.015


@pytest.mark.slow
def test_on_a_bank_net_thinks_longer_where_its_root_is_unsettled(clock):
    game, timings = load_game("trapmove"), []
    agent, state = seeded_agent("net", mb=16), game.new_state(1)
    while state.turn < 56:
        view, before = state.view(state.player, bank=1), clock.now
        planned = budget.seconds_for_turn(view, 1)
        state.apply(agent.act(view))
        if found := agent.analysis:
            share = found.candidates[0].visits / found.nodes
            timings.append((share, (clock.now - before) / planned))
    settled, unsettled = ([t for share, t in timings if (share > 0.7) == e] for e in (True, False))
    assert 0.29 < min(settled) < max(settled) < 1.3
    assert 1.04 < min(unsettled) < max(unsettled) < 2.3


@pytest.mark.slow
@pytest.mark.parametrize("times", [{"bank": 0.2, "increment": 5}, {"bank": 99, "time_limit": 0.05}])
def test_net_keeps_its_reserve_and_its_turn_limit_however_unsettled(clock, times):
    seeded_agent("net", mb=16).act(load_game("trapmove").new_state(1).view(0, **times))
    assert clock.now < 0.052


@pytest.mark.parametrize("name", TIMED)
def test_a_tournaments_limit_cuts_the_time_short(clock, name):
    seeded_agent(name, ms=5000).act(load_game("brainy").new_state().view(0, time_limit=0.05))
    assert clock.now < 0.05


@pytest.mark.parametrize("spec", ["uct:sims=900", "mcts:sims=900", "minimax:nodes=9000"])
@pytest.mark.parametrize("game", SMALL_GAMES)
def test_a_counted_budget_ignores_the_machines_speed(clock, spec, game):
    view, reports = to_act(load_game(game).new_state(1)), []
    for clock.step in (1e-7, 0.01):
        reports.append(thoughts(seeded_agent(spec).analyse(view)))
    assert reports[0] == reports[1]


@pytest.mark.parametrize(
    ("spec", "count"),
    [("uct:sims", 77), ("mcts:sims", 77), ("mcts:threads=3,sims", 77), ("minimax:nodes", 777)],
)
def test_counts_are_kept(spec, count):
    view = to_act(load_game("brainy").new_state())
    assert seeded_agent(f"{spec}={count}").analyse(view).nodes == count


@pytest.mark.parametrize(
    "spec", ["uct:sims=99999", "mcts:sims=99999", "mcts:sims=99999,threads=2", "minimax:depth=9"]
)
def test_ctrl_c_is_heard_and_the_agent_plays_on(clock, spec):
    agent, threads = seeded_agent(spec), threading.active_count()
    clock.step, clock.interrupt_at = 1e-3, 3
    with pytest.raises(KeyboardInterrupt):
        agent.act(to_act(load_game("brainy").new_state()))
    assert clock.longest_slice < 0.5
    assert threading.active_count() == threads
    assert agent.analysis is None
    assert play_game(agent, "brainy:size=3,max_turns=1", 0, most_actions=1).history


def test_the_solvers_node_limit_ignores_the_machines_speed(clock):
    counts = set()
    for clock.step in (1e-7, 1e-4, 0.01):
        counts.add(solve(load_game("brainy").new_state(), nodes=20_000, mb=1).nodes)
    (count,) = counts
    assert 20_000 <= count < 25_000


def test_the_solver_hears_ctrl_c_and_its_time_limit(clock):
    state = load_game("brainy").new_state()
    assert solve(state, ms=100, mb=1).outcome == "unknown"
    assert 0.05 < clock.now < 0.11
    clock.step, clock.interrupt_at = 1e-3, 3
    with pytest.raises(KeyboardInterrupt):
        solve(state, mb=1)
    assert clock.longest_slice < 0.5


@pytest.mark.parametrize("game", ["brainy", "bright", "trapmove"])
@pytest.mark.parametrize("spec", ["uct:sims=4000", "mcts:sims=8000", "minimax:nodes=100000"])
def test_full_memory_keeps_playing(spec, game):
    agent = seeded_agent(spec, mb=1)
    assert len(play_game(agent, game, 1, most_actions=6).history) == 6


@pytest.mark.parametrize("name", ["uct", "mcts"])
def test_a_full_tree_stops_growing_but_not_counting(name):
    view = to_act(load_game("brainy").new_state())
    small, large = (seeded_agent(name, sims=20_000, mb=mb).analyse(view) for mb in (1, 64))
    assert sum(small.visits.values()) == sum(large.visits.values()) == 20_000
    assert small.visits != large.visits
