"""`cornered analyse`."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest

from cornered.agents import solve
from cornered.engine import GameRecord, load_game, read_records
from cornered.experiments.cli import main

from support.paths import SAMPLES
from support.searching import KNIGHTS, after, exact_value, random_game

POSITION = (SAMPLES / "position-format-1.json").read_text(encoding="utf-8")
QUICK = "--agent minimax:depth=1"


@pytest.fixture
def analyse(capsys, tmp_path, monkeypatch):
    """Gives the output of a command, or with `status` its error."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(SAMPLES / "position-format-1.json", "position.json")
    shutil.copy(SAMPLES / "records-format-1.jsonl", "games.jsonl")

    def run(arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main(["analyse", *shlex.split(arguments)])
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        return re.sub(r"[\d.]+ s\.|(?<=Seconds: )[\d.]+", "_", err if status else out)

    return run


def save_game(game, seed, agents=("a", "b")):
    """A random game, in one.jsonl. Returns its states, the last included."""
    states = random_game(game, seed)
    while not states[-1].is_over:
        states.append(after(states[-1], states[-1].legal_actions()[0]))
    record = GameRecord.from_state(states[-1], agents=agents, id="one")
    Path("one.jsonl").write_text(record.to_json(), encoding="utf-8")
    return states


def test_help_does_not_import_numba():
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "cornered.experiments.cli",
        "analyse",
        "-h",
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--solve" in done.stdout
    assert "numba" not in done.stderr


def test_a_position_file_with_the_default_agent(analyse):
    out = analyse("--position position.json --top 3")
    assert "turn 1, seat 0 to play" in out
    assert re.search(r"Line\nwall a1e +\+1\.000 +yes", out)
    assert "The best 3 of 11 actions, with values for seat 0." in out


@pytest.mark.parametrize(
    "actions",
    ["'wall a1n' 'move b2'", "wall a1n move b2", "'WALL A1N,moveb2;'", "wall a1n, move b2"],
)
def test_opening_actions(analyse, actions):
    state = load_game("brainy:size=3").new_state()
    for name in ("wall a1n", "move b2"):
        state.apply(state.game.parse_action(name))
    out = analyse(f"--game brainy:size=3 {QUICK} {actions}")
    assert str(state) in out
    assert "values for seat 1" in out


@pytest.mark.parametrize("agent", ["greedy", "uct:sims=50", "mcts:sims=50"])
def test_hidden_hands_stay_hidden_and_the_output_repeats(analyse, agent):
    out = analyse(f"--game bright --agent {agent}")
    assert "?, ?, ?" in out
    assert out == analyse(f"--game bright --agent {agent}")
    assert out != analyse(f"--game bright --agent {agent} --seed 2")


def test_solving(analyse):
    state = load_game("brainy:size=3").new_state()
    solution = solve(state, mb=1)
    out = analyse("--game brainy:size=3 --solve --mb 1 --seconds 1000")
    assert f"Value: {solution.outcome} for seat 0" in out
    assert f"Best turn: {', '.join(map(state.game.action_name, solution.line))}" in out
    assert out.endswith(f"Nodes: {solution.nodes:,}\nSeconds: _\n")
    assert "Value: unknown (a limit ran out)\nNodes: " in analyse("--game brainy --solve --nodes 9")


def test_a_turn_of_a_record(analyse):
    for line, record in enumerate(read_records("games.jsonl"), start=1):
        state = next((s for s in record.states() if s.turn == 2 and not s.is_over), None)
        if state is not None:
            out = analyse(f"--record . --line {line} --turn 3 {QUICK}")
            assert str(state.view(state.player)) in out
            assert f"Played: {record.actions[len(state.history)]}" in out
            assert out == analyse(f"--record games.jsonl --id '{record.id}' --turn 3 {QUICK}")


def test_a_record_in_which_the_others_played_on(analyse):
    shutil.copy(SAMPLES / "records-format-3.jsonl", "games.jsonl")
    out = analyse(f"--record . --id trapmove --turn 2 {QUICK}")  # which has only the forfeit
    assert (out.count("by forfeit"), "Played" in out) == (2, False)
    assert "turn 2, seat 1 to play" in out
    assert "Played: start" in analyse(f"--record . --id trapmove --turn 3 {QUICK}")


def test_trying_another_action_in_a_record(analyse):
    out = analyse(f"--record . --line 1 --turn 2 {QUICK} wall g6n")
    assert "turn 2, seat 1 to play: move" in out
    assert "Played" not in out


@pytest.mark.parametrize("how", ["--solve --mb 1", "--agent minimax:depth=20"])
@pytest.mark.parametrize(
    "game", ["trapmove:width=4,height=4,chips=(0,0,99,0,0)", "brainy:size=3,max_turns=3"]
)
def test_a_review_lists_exactly_the_mistakes(analyse, game, how):
    known, listed = {}, 0
    for seed in range(6):
        states = save_game(game, seed)
        mistakes = {
            (before.turn + 1, before.player)
            for before, following in pairwise(states)
            if exact_value(following, before.player, known)
            < exact_value(before, before.player, known)
        }
        out = analyse(f"--record one.jsonl {how}")
        rows = re.findall(r"^ +(\d+) +(\d) +[+-]", out, re.MULTILINE)
        assert [(int(turn), int(seat)) for turn, seat in rows] == sorted(mistakes)
        assert f"Mistakes: {len(mistakes)} in {states[-1].turn} turn" in out
        listed += len(rows)
    assert listed


def test_a_review_owns_up_to_what_it_could_not_judge(analyse):
    save_game(KNIGHTS, 0)
    assert "too small to judge these turns: 1, 2" in analyse("--record one.jsonl --solve --nodes 1")


@pytest.mark.slow
def test_every_sample_record_can_be_reviewed(analyse):
    for line, _ in enumerate(read_records("games.jsonl"), start=1):
        assert "Mistakes: " in analyse(f"--record . --line {line} {QUICK}")


def test_labels_are_only_text(analyse):
    Path("bot.py").write_text("open('ran', 'w').close()")
    save_game(KNIGHTS, 0, agents=["bot.py::Bot", "\x1b[2J[red]"])
    out = analyse(f"--record one.jsonl {QUICK}")
    assert "seat 0: bot.py::Bot" in out
    assert r"seat 1: \x1b[2J[red]" in out
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "content",
    [
        POSITION.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        POSITION.encode("utf-16"),
        POSITION.upper().encode(),
        POSITION.replace('"format": 1,', "").encode(),
    ],
)
def test_position_files_as_people_save_them(analyse, content):
    Path("mine.json").write_bytes(content)
    assert analyse(f"--position mine.json {QUICK}") == analyse(f"--position position.json {QUICK}")


def test_a_position_in_which_a_draw_is_due(analyse):
    position = load_game("bright").new_state(0, draw=False).position()
    Path("mine.json").write_text(json.dumps({"game": "bright", "position": position}))
    assert "seat 0 to play" in analyse(f"--position mine.json {QUICK}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not valid JSON"),
        ("[]", "expected {"),
        ('{"player": 0}', "expected {"),
        ('{"game": "brainy"}', "'position' is missing"),
        ('{"game": "brainy", "game": "bright"}', "given twice"),
        ('{"game": "brainy", "actions": []}', "--record"),
        (POSITION.replace('"format": 1', '"format": 2, "new": 0'), "has format 2"),
        (POSITION.replace("brainy:size=3", "rules.toml"), "unknown game"),
        (POSITION.replace("c3", "z9"), "bad position"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(" " * 4_000_001, "too large", id="large"),
    ],
)
def test_bad_position_files(analyse, content, message):
    Path("mine.json").write_text(content)
    error = analyse("--position mine.json", status=1)
    assert "Error: mine.json" in error
    assert message in error


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "one of --game"),
        ("--game brainy --position position.json", 2, "one of --game"),
        ("--game brainy --turn 3", 2, "--turn goes with --record"),
        ("--game brainy --nodes 3", 2, "--nodes goes with --solve"),
        ("--game brainy --solve --agent mcts", 2, "leave out --agent"),
        ("--record . --id a --line 1", 2, "not both"),
        ("--record . --line 1 wall a1n", 2, "need a --turn"),
        ("--game brainy --top 0", 2, "--top"),
        ("--game brainy --swing nan", 1, "--swing must be"),
        ("--game brainy --agent random", 1, "cannot analyse"),
        ("--game brainy --agent mcts:sims=0", 1, "sims must be"),
        ("--game brainy wall a1n wall a2n", 1, "action 2: 'wall a2n' is not legal"),
        ("--game brainy wall z9", 1, "action 1: unknown action"),
        ("--game bright --solve", 1, "cannot solve bright"),
        ("--game brainy --solve --nodes 0", 1, "nodes must be"),
        ("--game brainy --solve --seconds -1", 1, "--seconds must be"),
        ("--game brainy --solve --mb 0", 1, "mb must be"),
        ("--position position.json wall a1e", 1, "game is over"),
        ("--position position.json --solve wall a1e", 1, "game is over"),
        ("--position nowhere.json", 1, "cannot read"),
        ("--record position.json", 1, "line 1: not a game record"),
        ("--record .", 1, "choose one with --id or --line"),
        ("--record . --id nobody", 1, "it has 'brainy'"),
        ("--record . --line 99", 1, "no game on line 99"),
        ("--record . --line 1 --turn 0", 1, "--turn must be from 1 to"),
        ("--record . --line 1 --turn 999", 1, "--turn must be from 1 to"),
    ],
)
def test_bad_commands(analyse, arguments, status, message):
    assert message in analyse(arguments, status)


def test_a_record_that_does_not_replay(analyse):
    text = Path("games.jsonl").read_text(encoding="utf-8")
    Path("games.jsonl").write_text(text.replace("move c4", "move g7", 1), encoding="utf-8")
    assert "action 2" in analyse("--record . --line 1", status=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "nodes"), [("brainy:size=8", "20,000 nodes"), ("brainy:size=4", "1,000,000 nodes")]
)
def test_the_usual_agent_is_net_only_where_it_is_strong(analyse, game, nodes):
    assert nodes in analyse(f"--game {game}")
