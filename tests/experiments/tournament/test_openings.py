"""Tournaments that begin from a file of positions."""

import json
import shutil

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
def test_the_games_begin_from_the_positions(agent, turns):
    starts = [load_game(GAME).from_position(each).position() for each in POSITIONS]
    for record in play(POSITIONS, agent=agent, opening_turns=turns).records():
        record.verify()
        assert next(record.states()).position() in starts
        assert (record.format, record.opening) == (2, 2 if turns else 0)


def test_the_seed_draws_an_order_that_uses_each_position_once():
    book = [POSITIONS[0] | {"turn": turn} for turn in range(20)]

    def order(**settings):
        records = play(book, games=80, **settings).records()
        return {record.deal: record.start_position["turn"] for record in records}

    first = order()
    for deals in range(20), range(20, 40):
        assert sorted(first[deal] for deal in deals) == list(range(20))
    assert first == order(shard="1/2") | order(shard="2/2") != order(seed=2)


def test_a_run_of_the_last_release_goes_on_in_the_order_of_its_file(tmp_path):
    book = [POSITIONS[0] | {"turn": turn} for turn in range(10)]
    folder = shutil.copytree(SAMPLES / "openings-1", tmp_path / "run")
    for games in 12, 20:
        records = list(play(book, games=games, out=folder).records())
        assert sorted(each.deal for each in records) == sorted([*range(games // 2)] * 2)
        assert all(each.start_position["turn"] == each.deal for each in records)


def test_too_many_positions_are_refused_before_any_is_checked(tmp_path):
    (file := tmp_path / "openings").write_text("{}\n" * 100_001)
    with pytest.raises(CorneredError, match="over 100,000 positions"):
        play(file)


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
        json.dumps([each | {"name": "corner"} for each in POSITIONS]).encode(),
        json.dumps([{"format": 1.0, "name": 5, "position": each} for each in POSITIONS]).encode(),
        LINES.replace("7", "7.0").replace(": 1", ": 1e0").encode(),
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
        (LINES.replace("7", "7.5"), "turn must be a whole number"),
        (LINES + "5", "position 3: bad position"),
        ('{"player": null, "pawns": ["a1", "out"], "walls": []}', "the game is over there"),
        (json.dumps({"game": "brainy", "position": POSITIONS[0]}), "it is for 'brainy'"),
        (json.dumps({"format": 2, "position": POSITIONS[0]}), "has format 2"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=range(9),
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
