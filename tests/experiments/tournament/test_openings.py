"""Tournaments that begin from a file of positions."""

import json

import numpy as np
import pytest

from cornered.engine import CorneredError, load_game, read_records
from cornered.experiments import run_tournament, write_dataset
from cornered.experiments.board.replays import Replay
from cornered.experiments.report import read_report

from support.paths import SAMPLES
from support.programs import FirstLegal

GAME = "brainy:size=4"
POSITIONS = [
    {"player": 0, "pawns": ["a1", "d4"], "walls": ["b2n"]},
    {"player": 1, "pawns": ["b2", "c3"], "walls": [], "turn": 7},
]
LINES = "".join(f"{json.dumps(each)}\n" for each in POSITIONS)


def play(openings, game=GAME, agent="random", **settings):
    settings = {"games": 6, "seed": 1, "progress": False} | settings
    return run_tournament(game, {"a": agent, "b": "random"}, openings=openings, **settings)


@pytest.mark.parametrize("agent", ["random", FirstLegal()])
@pytest.mark.parametrize("turns", [None, 1])
def test_the_deals_take_the_positions_in_turn(agent, turns):
    for record in play(POSITIONS, agent=agent, opening_turns=turns).records():
        record.verify()
        start = load_game(GAME).from_position(POSITIONS[record.deal % 2])
        assert next(record.states()).position() == start.position()
        assert (record.format, record.opening) == (2, 2 if turns else 0)


def test_draws_that_are_due_follow_the_deal():
    position = load_game("bright").new_state(draw=False).position()
    games = zip(*(play(x, "bright").records() for x in ([position], None)), strict=True)
    assert all((one.actions, one.draws) == (other.actions, other.draws) for one, other in games)


@pytest.mark.parametrize(
    "content",
    [
        LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        LINES.upper().encode("utf-16"),
        json.dumps(POSITIONS, indent=2).encode(),
        (SAMPLES / "openings-format-1.jsonl").read_bytes(),
    ],
)
def test_any_form_of_the_file_resumes_the_same_run(content, tmp_path):
    (file := tmp_path / "openings").write_bytes(content)
    play(POSITIONS, games=2, out=tmp_path / "run")
    assert list(play(file, out=tmp_path / "run").records()) == list(play(POSITIONS).records())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n", "has no position"),
        (LINES + "wall a1n", "not valid JSON.*line 3"),
        (LINES.replace("c3", "z9"), "position 2: bad position"),
        (LINES + "5", "position 3: bad position"),
        ('{"player": null, "pawns": ["a1", "out"], "walls": []}', "the game is over there"),
        (json.dumps({"game": "brainy", "position": POSITIONS[0]}), "it is for 'brainy'"),
        (json.dumps({"format": 2, "position": POSITIONS[0]}), "has format 2"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=range(8),
)
def test_bad_files(content, message, tmp_path):
    (file := tmp_path / "openings").write_text(content)
    with pytest.raises(CorneredError, match=message):
        play(file)


def test_other_openings_are_other_games(tmp_path):
    first, second = (play([each], out=tmp_path / each["pawns"][0]) for each in POSITIONS)
    with pytest.raises(CorneredError, match="the list of openings was"):
        play(POSITIONS[1:], out=tmp_path / "a1")
    assert [row["games"] for row in read_report(first, second).standings()] == [6] * 4


def test_stored_games_replay_and_make_a_dataset(tmp_path):
    stored = list(read_records(SAMPLES / "records-format-2.jsonl"))
    assert [Replay(each).at(0).position["pawns"] for each in stored] == [["a1", "d4"]] * 2
    write_dataset(play(POSITIONS[:1], games=2), tmp_path / "data", progress=False)
    (shard,) = (tmp_path / "data").glob("*.npz")
    start = load_game(GAME).from_position(POSITIONS[0]).view(0).observation()
    with np.load(shard) as arrays:
        assert np.array_equal(arrays["observation"][0], start)
