"""`solve`, against brute force."""

import random

import pytest

from cornered.agents import solve
from cornered.engine import CorneredError, load_game

from support.outside_game import Pile
from support.searching import KNIGHTS, after, exact_value, positions, random_game, to_act


def check(state, known):
    before, seat = state.position(), state.player
    solution = solve(state, mb=1)
    assert solution.value == exact_value(state, seat, known), state
    assert state.position() == before
    end = state
    for action in solution.line:
        assert (end.player, end.turn) == (seat, state.turn)
        end = after(end, action)
    assert end.is_over or end.turn == state.turn + 1
    assert exact_value(end, seat, known) == solution.value
    assert solution.action == solution.line[0]
    return solution.outcome


@pytest.mark.slow
@pytest.mark.parametrize("edge_counts", [True, False])
@pytest.mark.parametrize(("size", "max_turns"), [(3, 500), (3, 3), (3, 6), (4, 2), (4, 500)])
def test_brainy(size, max_turns, edge_counts):
    game, known = load_game("brainy", size=size, max_turns=max_turns, edge_counts=edge_counts), {}
    outcomes = {
        check(state, known)
        for seed in range(25 if max_turns == 500 else 6)
        for state in random_game(game, seed)[-5:]
        if 2 * size * (size - 1) - len(state.position()["walls"]) <= 10 or max_turns < 7
    }
    assert outcomes >= ({"draw"} if max_turns < 7 else {"win", "loss"})


def test_brainy_from_the_start():
    check(load_game("brainy:size=3").new_state(), {})


@pytest.mark.parametrize("reading", ["mover_wins", "mover_loses"])
def test_brainy_under_other_readings_of_a_double_trap(reading):
    game, known = load_game("brainy", size=3, double_trap=reading), {}
    states = (state for seed in range(40) for state in random_game(game, seed)[-5:])
    late = (state for state in states if len(state.position()["walls"]) >= 3)
    assert {check(state, known) for state in late} == {"win", "loss"}


@pytest.mark.parametrize(
    ("reading", "outcome"), [("draw", "draw"), ("mover_wins", "win"), ("mover_loses", "loss")]
)
def test_a_forced_double_trap(reading, outcome):
    game = load_game("brainy:size=3", double_trap=reading)
    walls = [name[5:] for name in map(game.action_name, range(12)) if name != "wall a1e"]
    state = game.from_position({"player": 0, "pawns": ["a1", "b1"], "walls": walls})
    assert check(state, {}) == outcome


@pytest.mark.parametrize(
    ("chip", "chip2"),
    [(0, "walk"), (1, "walk"), (1, "jump"), (1, "rook"), *((c, "walk") for c in (2, 3, 4))],
)
def test_trapmove(chip, chip2):
    rng, outcomes = random.Random(chip), set()
    for width, height in [(3, 3), (3, 4), (4, 3), (5, 3), (4, 4)]:
        for copies in (6, rng.randint(7, 10), 100):
            chips = [copies * (kind == chip) for kind in range(5)]
            game = load_game("trapmove", width=width, height=height, chips=chips, chip2=chip2)
            known = {}
            for seed in range(4):
                for state in random_game(game, seed)[max(0, width * height - 11) :]:
                    outcomes.add(check(state, known))
    assert outcomes == {"win", "loss"}


def test_an_outside_game():
    values = [solve(Pile(heaps=[stones]).new_state()).value for stones in range(1, 8)]
    assert values == [1, 1, -1, 1, 1, -1, 1]


@pytest.mark.parametrize("game", ["brainy:size=3", KNIGHTS])
def test_a_tiny_table_costs_nodes_but_keeps_the_value(game, monkeypatch):
    states = list(positions(game, 12, last=12))
    roomy = [solve(state, mb=1) for state in states]
    # The least that `mb` allows is more than these positions fill.
    monkeypatch.setattr("cornered.agents.solver.checked_bytes", lambda mb: 512)
    tiny = [solve(state) for state in states]
    assert [each.value for each in tiny] == [each.value for each in roomy]
    assert sum(each.nodes for each in tiny) > sum(each.nodes for each in roomy)


def test_a_node_limit_gives_the_truth_or_unknown():
    state = random_game(KNIGHTS, 0)[2]
    full = solve(state, mb=1)
    assert solve(to_act(state), mb=1).value == full.value
    for nodes in (1, 2, full.nodes // 2):
        cut = solve(state, nodes=nodes, mb=1)
        assert (cut.value, cut.action, cut.line, cut.outcome) == (None, None, (), "unknown")
        assert cut.nodes < nodes + 100  # the last position's branches are all counted
    assert solve(state, nodes=2 * full.nodes, mb=1).value == full.value


@pytest.mark.parametrize(
    ("game", "message"),
    [("bright", "chance"), ("trapmove", "chance"), ("brainy:players=3", "3 players")],
)
def test_other_games_are_refused(game, message):
    with pytest.raises(CorneredError, match=message):
        solve(load_game(game).new_state(0))


def test_bad_input():
    last = random_game(KNIGHTS, 0)[-1]
    while not last.is_over:
        last.apply(last.legal_actions()[0])
    with pytest.raises(CorneredError, match="game is over"):
        solve(last)
    with pytest.raises(CorneredError, match="needs a state"):
        solve("brainy")
    for limit in ("nodes", "ms", "mb"):
        for value in (0, -1, 1e30, "many", True):
            with pytest.raises(CorneredError, match=f"{limit} must be"):
                solve(last.game.new_state(), **{limit: value})


def test_a_game_too_long_to_solve_is_refused():
    game = load_game("bright", deck=[("stroll", 6, ["move 0"])], max_turns=5000)
    with pytest.raises(CorneredError, match="run too long"):
        solve(game.new_state(), mb=1)
