"""Tables of built-in agents, which play in compiled code just as they do by `act`."""

import _thread
import threading

import pytest

from cornered.agents import make_agent
from cornered.engine import load_game
from cornered.experiments import run_tournament

from support.episodes import forbid_act

QUICK = "net:sims=0,sample=1", "ladder:level=2"


class ByAct:
    def __init__(self, spec):
        self._agent = make_agent(spec)

    def reset(self, seed):
        self._agent.reset(seed)

    def act(self, view):
        return self._agent.act(view)


def play(game, agents, **options):
    labelled = {f"agent {number}": agent for number, agent in enumerate(agents)}
    return run_tournament(game, labelled, seed=1, workers=1, progress=False, **options)


def by_agent(results, column):
    return {row["agent"]: row[column] for row in results.standings()}


@pytest.mark.parametrize("game", ["brainy", "bright:players=3", "trapmove:players=4"])
@pytest.mark.parametrize(
    ("specs", "options"),
    [
        (["random", "random"], {}),
        (["random", "random"], {"turn_limit": 60, "opening_turns": 3, "record_search": True}),
        pytest.param([*QUICK, "random"], {"opening_turns": 3}, marks=pytest.mark.slow),
        pytest.param(["mcts:sims=30", "uct:sims=20", "greedy"], {}, marks=pytest.mark.slow),
        pytest.param(["net:sims=20", "minimax:nodes=200"], {}, marks=pytest.mark.slow),
    ],
)
def test_the_records_are_those_of_act(game, specs, options, monkeypatch):
    stepwise = play(game, map(ByAct, specs), games=12, **options | {"turn_limit": None})
    forbid_act(monkeypatch, specs)
    compiled = play(game, specs, games=12, **options)
    assert list(compiled.records()) == list(stepwise.records())
    assert by_agent(compiled, "timed_turns") == by_agent(stepwise, "timed_turns")
    assert not any(record.forfeit for record in compiled.records())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["brainy", "bright", "trapmove"])
def test_so_are_those_from_an_opening_book(name, monkeypatch):
    states = [load_game(name).new_state(seed) for seed in range(3)]
    for actions, state in enumerate(states, start=3):  # so that some begin within a turn
        for _ in range(actions):
            state.apply(state.legal_actions()[-1])
    options = {"games": 12, "openings": [state.position() for state in states]}
    stepwise = play(name, map(ByAct, QUICK), **options)
    forbid_act(monkeypatch, QUICK)
    assert list(play(name, QUICK, **options).records()) == list(stepwise.records())


@pytest.mark.slow
def test_an_agent_plays_alike_at_tables_of_both_kinds():
    specs = [*QUICK, "uct:sims=20"]
    mixed = play("brainy", [*specs, ByAct("random")], games=4)
    assert list(mixed.records()) == list(play("brainy", [*specs, "random"], games=4).records())


@pytest.mark.slow
def test_each_seat_is_charged_its_own_time():
    times = by_agent(play("brainy", ["random", "uct:sims=2000"], games=6), "ms_per_turn")
    assert 0 < times["agent 0"] < times["agent 1"]


@pytest.mark.slow
def test_a_search_is_recorded_if_that_is_asked_for():
    records = play("brainy", ["random", "net:sims=0"], games=2, record_search=True).records()
    assert all(any(record.search) for record in records)


@pytest.mark.slow
def test_ctrl_c_stops_a_search_that_would_take_hours():
    play("brainy", ["random", "uct:sims=20"], games=2)  # which compiles
    threading.Timer(1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        play("brainy", ["random", "uct:sims=2000000000"], games=2)
