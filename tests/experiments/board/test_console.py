"""`cornered play --terminal`."""

import io
import re
import socket

import pytest

from cornered.engine import read_records


@pytest.fixture
def typed(cornered, monkeypatch):
    def play(options, *lines):
        monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines) + "\n"))
        status, output, errors = cornered(f"play --terminal --in-order --seed 1 {options}")
        assert status == 0, errors
        return output

    return play


def test_a_game_typed_loosely_is_saved_once(typed, tmp_path):
    lines = ["WALL A1N\r", "save early", "  a3", "", "b2e", "undo", "b1 E", "moveC1", "hint", "c1n"]
    output = typed("--game brainy:size=3 --humans 2", *lines, "Save my game", "save my game")
    for words in (
        "finish it first",
        "Hint: place a wall north of c1 (wall c1n)",
        "Human A (seat 0) wins",
        "exists al",
    ):
        assert words in output
    assert "Human B (seat 1): Out after turn 3: walled in by Human A (seat 0)" in output
    (record,) = read_records(tmp_path / "my game")
    assert record.actions == ["wall a1n", "move a3", "wall b1e", "move c1", "wall c1n"]
    assert [path.name for path in tmp_path.iterdir()] == ["my game"]


def test_a_game_is_saved_and_goes_on_later(typed, cornered, monkeypatch):
    options = "--game bright --agent random --saves mine"
    card = re.search(r"For example: (.*)", typed(options))[1]
    whole, first = typed(options, card, "help"), typed(options, card)
    command = first.splitlines()[-1].partition(": cornered ")[2]
    for again in (command, "play --terminal --resume LAST --saves mine"):
        monkeypatch.setattr("sys.stdin", io.StringIO("help\n"))
        status, output, _ = cornered(again)
        assert status == 0
        assert "\n".join(output.splitlines()[2:-1]).strip() in whole
        assert "You can type" in output


def test_a_resignation_can_be_undone_without_showing_a_hand(typed):
    output = typed("--game bright:players=3 --humans 3", "", "resign", "undo")
    assert output.count("Hand the keyboard to Human A") == 2
    assert "Its hand was" not in output
    assert "Sorry: hands" not in typed("--game bright --humans 2", "", "resign", "save .", "undo")
    assert "Sorry: hands" in typed("--game bright --humans 2", "", "resign", "save a", "undo")
    assert "Its hand was" in typed("--game bright:players=3 --humans 3", "", "resign", "")


def test_a_wrong_action_brings_help(typed):
    output = typed("--game brainy:size=3 --agent random", "a1n", "move c1\x1b[2J", "b3", "QUIT")
    assert "is not a legal action now" in output
    assert "\x1b" not in output
    assert "  move b1 | a2 | b2 | c2 | a3 | b3 | c3\n" in output
    assert "random (seat 1) plays wall" in output


def test_a_hand_is_shown_only_after_the_hand_over(typed):
    before = typed("--game bright --humans 2", "quit")
    assert "Hand the keyboard to Human A" in before
    assert "seat 0: " not in before
    after = typed("--game bright --humans 2", "")
    assert after.count("?, ?, ?") == 1
    assert "seat 1: e3   ?, ?, ?" in after


def test_a_square_that_two_chips_reach_needs_its_chip(typed):
    output = typed("--game trapmove:chips=(3,0,0,0,3) --agent random", "start a1", "a2")
    assert "That could be chip1 a2 or chip5 a2" in output


def test_agents_alone_play_to_the_end(typed):
    assert "wins. You can" in typed("--game trapmove:players=3 --humans 0 --agent random")


def test_bad_options(cornered):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for options, message in {
            "--terminal --humans 2 --agent random": "do not fit 2 seats",
            "--terminal --port 1": "starts no server",
            "--humans 2": "go with --terminal",
            "--terminal --resume nothing": "has no saved game 'nothing'",
            "--terminal --resume last --seed 1": "has its own",
            "--agent mtcs": "did you mean 'mcts'",
            "--game chess": "unknown game",
            f"--port {taken.getsockname()[1]}": "it is in use",
        }.items():
            status, _, errors = cornered(f"play {options}")
            assert (status != 0, message in errors) == (True, True), errors


def test_resigning_shows_no_hand(typed):
    output = typed("--game bright --agent random", "resign", "undo")
    assert output.count("seat 1: e3") == output.count("seat 1: e3   ?, ?, ?") == 2


def test_a_users_agent_has_the_terminal(typed, tmp_path):
    (tmp_path / "bot.py").write_text(
        "class Bot:\n def act(self, view):\n  return view.game.parse_action(input('yours? '))"
    )
    output = typed("--game trapmove --agent bot.py::Bot", "a1", "start j9", "quit")
    assert "yours? bot.py::Bot (seat 1) plays start j9" in output
