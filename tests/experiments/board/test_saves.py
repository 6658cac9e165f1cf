"""The games of `cornered play` outlast their server, and one game cannot spoil another."""

import errno
import json
import os
import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cornered.engine import CorneredError, GameRecord
from cornered.experiments.board import saves
from cornered.experiments.board.catalogue import Catalogue
from cornered.experiments.board.routes import play_app
from cornered.experiments.board.saves import SaveFolder

from support.board import Sitting
from support.paths import SAMPLES
from support.programs import is_running

BOTS = """
import os, pathlib, re

class Hangs:
    def act(self, view):
        pathlib.Path(__file__).with_name("pid").write_text(str(os.getpid()))
        re.match("(a*)*b", "a" * 99)  # which never lets go of the interpreter

class First:
    def act(self, view):
        return view.legal_actions()[0]
"""


@pytest.fixture
def server(tmp_path):
    """Starts another server on the same folder."""
    (tmp_path / "bots.py").write_text(BOTS)

    def start(*own):
        specs = [f"{tmp_path}/bots.py::{name}:label={name}" for name in own]
        return play_app(
            Catalogue(None, [*specs, "random"]), SaveFolder(tmp_path / "games")
        ).test_client()

    return start


def file_of(tmp_path, sitting):
    return tmp_path / "games" / f"{sitting.frame['id']}.json"


@pytest.mark.slow
@pytest.mark.parametrize("game", ["bright", "trapmove"])
def test_a_restart_at_every_turn_changes_nothing(server, game):
    records = []
    for restarts in (False, True):
        sitting, rng = (
            Sitting(server(), game, "human", "random", "ladder", seed=5),
            random.Random(1),
        )
        while sitting.frame["waits_for"] and sitting.frame["turn"] < 12:
            turn = sitting.frame["turn"]
            if sitting.step(rng)["turn"] != turn and restarts:
                sitting.client = server()
                assert sitting.client.get(sitting.path).json == sitting.frame
        while sitting.frame["waits_for"] == "agent":
            sitting.do("advance")
        sitting.do("resign")
        while sitting.frame["waits_for"]:
            sitting.do("advance")
        sitting.client = server()
        records.append(sitting.record())
    assert (records[0].actions, records[0].draws) == (records[1].actions, records[1].draws)
    sitting.client = server()
    assert not sitting.reopen()["can_undo"]  # the record has shown the hands


def test_an_undo_past_a_draw_gets_new_draws_which_a_restart_keeps(server):
    def first_turn(sitting):
        rng = random.Random(1)
        while sitting.frame["turn"] == 1:
            sitting.step(rng)
        return str(sitting.frame["seats"][0]["hand"])

    hands = []
    for restarts in (False, True):
        sitting, seen = Sitting(server(), "bright", "human", "random"), []
        for _ in range(8):
            seen.append(first_turn(sitting))
            while sitting.frame["can_undo"]:
                sitting.do("undo")
                sitting.client = server() if restarts else sitting.client
        hands.append(seen)
    assert hands[0] == hands[1]
    assert len(set(hands[0])) > 4

    sitting = Sitting(server(), "bright", "human", "random")
    sitting.step(random.Random(2))
    sitting.do("undo")  # past no draw
    assert first_turn(sitting) == hands[0][0]


def test_a_game_without_a_seed_keeps_its_luck_and_comes_back_covered(server):
    sitting = Sitting(server(), "bright", "human", "human", seed=None)
    hand = sitting.do("hand-over")["seats"][0]["hand"]
    sitting.client = server()
    sitting.frame = sitting.client.get(sitting.path).json
    assert sitting.hands_in_sight() == []
    assert sitting.do("hand-over")["seats"][0]["hand"] == hand


def test_the_list_has_times_and_options_and_the_latest_game_first(server):
    client = server()
    first, second = (Sitting(client, "brainy", "human", "human", size=size) for size in (5, 7))
    first.do("play", action="wall a1n")
    rows = server().get("/api/games").json
    assert [(row["id"], row["options"]) for row in rows] == [
        (first.frame["id"], "size=5"),
        (second.frame["id"], ""),
    ]
    assert rows[0]["started"] < rows[1]["started"] == rows[1]["played"] < rows[0]["played"]


def changed(**keys):
    return lambda text: json.dumps(json.loads(text) | keys)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:99], "is damaged"),
        (lambda text: "", "is damaged"),
        (changed(format=9), "has format 9"),
        (changed(game="chess"), "unknown game"),
        (changed(game="rules.toml"), "unknown game"),
        (changed(actions=["move a1"]), "not legal"),
        (changed(forfeit={"seat": 7, "reason": ""}), "seat 7 cannot forfeit"),
        (
            changed(seats=[{"label": "a", "player": "bots.py::First", "level": 1}] * 2),
            "unknown agent",
        ),
    ],
)
def test_a_damaged_file_costs_only_its_own_game(server, tmp_path, damage, message):
    client = server()
    bad, good = (Sitting(client, "brainy", "human", "human") for _ in "ab")
    file = file_of(tmp_path, bad)
    file.write_text(text := damage(file.read_text()))
    assert message in client.get(bad.path).json["error"]
    assert len(client.get("/api/games").json) == 2
    good.do("play", action="wall a1n")
    assert file.read_text() == text
    assert client.delete(bad.path).status_code == 200
    assert [row["id"] for row in client.get("/api/games").json] == [good.frame["id"]]


def test_two_servers_share_a_game_and_neither_overwrites_the_other(server):
    one, other = server(), server()
    sitting = Sitting(one, "brainy", "human", "human")
    for actions in ("wall a1n", "wall b1n"), ("move c5", "move b5"), ("wall c1n", "wall d1n"):
        bodies = [{"version": sitting.frame["version"], "action": each} for each in actions]
        with ThreadPoolExecutor() as pool:
            path = f"{sitting.path}/play"
            answers = list(pool.map(lambda c, b, p=path: c.post(p, json=b), (one, other), bodies))
        assert sorted(answer.status_code for answer in answers) == [200, 409]
        sitting.frame = min(answers, key=lambda answer: answer.status_code).json
        assert one.get(sitting.path).json == other.get(sitting.path).json == sitting.frame
    other.delete(sitting.path)
    assert sitting.post("undo").status_code == 404


def test_no_game_is_dropped_at_the_limit(server, monkeypatch):
    monkeypatch.setattr(saves, "MAX_GAMES", 40)  # which is more than stay in memory
    client = server()
    games = [Sitting(client, "brainy", "human", "human") for _ in range(40)]
    for game in games:
        game.do("resign")
    body = {"game": "brainy", "seats": [{"player": "human"}] * 2}
    assert client.post("/api/games", json=body).status_code == 429
    assert all(client.get(game.path).json == game.frame for game in games)
    client.delete(games[0].path)
    assert client.post("/api/games", json=body).status_code == 201


def test_an_action_that_cannot_be_saved_is_not_played(server, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    sitting = Sitting(server(), "brainy", "human", "human")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        answer = sitting.post("play", action="wall a1n")
    assert (answer.status_code, "No space left" in answer.json["error"]) == (507, True)
    assert sitting.client.get(sitting.path).json == sitting.frame


def test_a_folder_that_cannot_be_used(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    with pytest.raises(CorneredError, match="games cannot be saved in"):
        SaveFolder(tmp_path / "file")
    monkeypatch.setenv("CORNERED_DATA_DIR", str(tmp_path / "file"))
    assert SaveFolder.usual().path.is_dir()
    assert "only until this command ends" in caplog.text
    monkeypatch.setenv("CORNERED_DATA_DIR", str(tmp_path))
    assert SaveFolder.usual().path == tmp_path / "games"


def test_a_saved_game_runs_only_the_agents_that_the_command_names(server):
    sitting = Sitting(server("First"), "brainy", "First", "human")
    sitting.client = server()
    assert "start the server again with --agent" in sitting.post("advance").json["error"]
    sitting.client = server("First")
    assert sitting.do("advance")["turns"][0]["actions"] == ["wall a1n"]


@pytest.mark.slow
@pytest.mark.parametrize("way_out", ["undo", "close"])
def test_an_agent_that_hangs_stops_only_its_own_game(server, tmp_path, way_out):
    client, pid = server("Hangs", "First"), tmp_path / "pid"
    stuck = Sitting(client, "brainy", "human", "Hangs")
    for action in ("wall a1n", "move c5"):
        stuck.do("play", action=action)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(stuck.post, "advance")
        while not (pid.exists() and pid.read_text()):
            assert stuck.post("advance", wait=0.05).status_code == 202
        for agent in ("First", "random"):
            assert Sitting(client, "brainy", agent, "human").do("advance")["turns"]
        if way_out == "undo":
            assert stuck.do("undo")["waits_for"] == "human"
        else:
            assert client.delete(stuck.path).status_code == 200
        assert waiting.result().status_code == (409 if way_out == "undo" else 404)
    while is_running(int(pid.read_text())):
        time.sleep(0.01)


def with_sample(server, tmp_path, name):
    client = server()
    shutil.copy(SAMPLES / f"{name}-format-1.json", Path(tmp_path, "games", "sample.json"))
    return client


def test_a_stored_resignation_at_three_seats_keeps_its_result(server, tmp_path):
    client = with_sample(server, tmp_path, "board-game-resigned")
    seats = client.get("/api/games/sample").json["seats"]
    assert [seat["has_won"] for seat in seats] == [False, True, True]
    record = GameRecord.from_json(client.get("/api/games/sample/record").data)
    record.verify()
    assert (len(record.actions), record.returns) == (6, [-0.5, 0.25, 0.25])


def test_a_stored_game_goes_on_against_its_agents_at_their_strengths(server, tmp_path):
    client = with_sample(server, tmp_path, "board-game-strengths")
    frame = client.get("/api/games/sample").json
    assert [seat["name"] for seat in frame["seats"]] == ["Human", "uct:sims=300", "random"]
    for _ in range(4):  # the turns of both agents, each after a restart
        frame = server().post("/api/games/sample/advance", json={"version": frame["version"]}).json
    assert (frame["turn"], frame["waits_for"]) == (7, "human")
    saved = json.loads(Path(tmp_path, "games", "sample.json").read_text("utf-8"))
    assert [(seat["player"], seat["level"]) for seat in saved["seats"]][1] == ("uct", 2)


def test_format_1_opens(server, tmp_path):
    frame = with_sample(server, tmp_path, "board-game").get("/api/games/sample").json
    assert (frame["turn"], [seat["name"] for seat in frame["seats"]]) == (
        5,
        ["Åsa", "Beginner bot"],
    )
    assert [card["name"] for card in frame["seats"][0]["hand"]] == ["chip3", "chip3", "chip4"]


@pytest.mark.parametrize(
    ("name", "player", "task"),
    [
        ("1-resigned", None, "Game over: Bo (seat 1) resigned, so the others share the win"),
        ("2", 2, "Place a wall, then move your pawn, or stay"),
    ],
)
def test_a_stored_resignation_keeps_its_result(server, tmp_path, name, player, task):
    client, path = server(), "/api/games/sample"
    shutil.copy(SAMPLES / f"board-game-format-{name}.json", tmp_path / "games" / "sample.json")
    frame = client.get(path).json
    assert (frame["player"], frame["task"], frame["seats"][1]["out"]) == (player, task, "Resigned")
    if player is None:
        assert json.loads(client.get(f"{path}/record").data)["returns"] == [0.25, -0.5, 0.25]
        assert client.get(f"{path}/review/3").json["task"] == task
    assert client.post(f"{path}/undo", json={"version": frame["version"]}).json["player"] == 1


def test_format_3_keeps_its_new_draws_and_what_is_final(server, tmp_path):
    client = server()
    shutil.copy(SAMPLES / "board-game-format-3.json", tmp_path / "games" / "sample.json")
    assert not client.get("/api/games/sample").json["can_undo"]
    assert json.loads(client.get("/api/games/sample/record").data)["draws"][-4:] == [
        "chip2",
        "chip4",
        "chip3",
        "chip1",
    ]
