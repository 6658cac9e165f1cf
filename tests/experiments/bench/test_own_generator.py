"""`cornered bench movegen --mine`, and `cornered perft`: the tools for an engine's author."""

import json
from pathlib import Path

import pytest

from cornered.engine import CorneredError, load_game, perft
from cornered.experiments import bench_movegen

from support.variety import play

QUICK = {"positions": 60, "rounds": 1, "seconds": 0.001}
FLAGS = "--positions 60 --rounds 1 --seconds 0.001"
MINE = """
def forgets_to_stay(game, position):
    legal = map(game.action_name, game.from_position(position).legal_actions())
    return [name for name in legal if name != "move " + position["pawns"][1]]

def names(game, position):
    for action in reversed(game.from_position(position).legal_actions()):
        yield game.action_name(action).upper()
"""


def correct(game, position):
    return game.from_position(position).legal_actions()


class Correct:
    def __init__(self, game):
        self.game = game

    def read(self, position):
        return self.game.from_position(position)

    def legal_actions(self, state):
        return set(state.legal_actions())


@pytest.mark.parametrize("mine", [correct, Correct])
def test_a_correct_generator_is_timed(mine):
    games = ["brainy:size=4,players=3", "bright", "trapmove"]
    results = bench_movegen(games=games, mine=mine, **QUICK)
    rows = results.measurements()
    assert [row["task"] for row in rows] == ["move generation", "called from Python"] * 3
    assert all(row["ratio"] > 0 and row["found"] > 1 for row in rows)
    assert "agrees with Cornered" in str(results)


def test_the_first_difference_is_shown_and_can_be_opened(cornered):
    Path("mine.py").write_text(MINE)
    status, _, errors = cornered(
        f"bench movegen --game brainy --mine mine.py::forgets_to_stay {FLAGS}"
    )
    assert (status, errors.count("Traceback"), Path("runs").exists()) == (1, 0, False)
    assert "your generator fails in brainy: it leaves out move e3\n" in errors
    Path("position.json").write_text(errors.splitlines()[-1])
    assert json.loads(errors.splitlines()[-1])["position"]["turn"] == 1
    assert "move e3: 1\n" in cornered("perft --position position.json --depth 1")[1]


def test_names_in_any_order_and_case_are_taken(cornered):
    Path("mine.py").write_text(MINE)
    assert cornered(f"bench movegen --game brainy --mine mine.py::names {FLAGS}")[0] == 0
    assert json.loads(Path("runs/bench/movegen.json").read_text())["peer"] == "your generator"


def changes_its_input(game, position):
    legal = correct(game, position) if position else []
    position.clear()
    return legal


@pytest.mark.parametrize(
    ("mine", "message"),
    [
        (lambda game, position: [*correct(game, position), "keep"], "it adds keep"),
        (lambda game, position: [0, *correct(game, position)], "it repeats wall a1n"),
        (lambda game, position: iter(int, 1), "leaves out wall b1n.*; it repeats wall a1n"),
        (lambda game, position: None, "must return a list of actions, not None"),
        (lambda game, position: [0.0], "an action must be a whole number"),
        (lambda game, position: [10**6], "an action must be from 0 to"),
        (lambda game, position: ["wall \x1b"], r"wall \\x1b"),
        (lambda game, position: position["nothing"], "it raised KeyError: .*nothing"),
        (lambda position: [], r"a function of \(game, position\)"),
        (changes_its_input, "does it change its input"),
        (dict, "has the methods read"),
        ("mine.py", "my_file.py::my_function"),
    ],
)
def test_a_faulty_generator(mine, message):
    with pytest.raises(CorneredError, match=message):
        bench_movegen(games="brainy", mine=mine, **QUICK)


def test_rules_with_no_middle_game_are_refused():
    with pytest.raises(CorneredError, match="too short"):
        bench_movegen(games="brainy:max_turns=1", mine=correct, **QUICK)


@pytest.mark.parametrize(
    ("spec", "actions"),
    [("brainy", ["wall a1n"]), ("bright", []), ("trapmove", ["start a1", "start c2"])],
)
def test_perft_has_a_line_for_each_first_action(cornered, spec, actions):
    status, output, _ = cornered(f"perft --game {spec} --depth 3 --seed 5 {', '.join(actions)}")
    state = play(load_game(spec).new_state(5), *actions)
    *_, lines, total = output.strip().split("\n\n")
    counts = dict(line.split(": ") for line in lines.splitlines())
    assert (status, list(counts)) == (0, list(map(state.game.action_name, state.legal_actions())))
    assert total == f"Total: {perft(state, 3)}" == f"Total: {sum(map(int, counts.values()))}"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--depth 2", "one of --game and --position"),
        ("--game brainy --depth 0", "--depth must be from 1 to 200"),
        ("--game brainy --depth 1 move a1", "action 1: 'move a1' is not legal"),
    ],
)
def test_bad_perft_commands(cornered, arguments, message):
    status, _, errors = cornered(f"perft {arguments}")
    assert status
    assert message in errors
