"""`cornered replay`, without a browser."""

import contextlib
import io
import itertools
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from cornered.engine import load_game, read_records
from cornered.experiments import run_tournament
from cornered.experiments.board import replays
from cornered.experiments.board.routes import replay_app

from support.board import review_at

LABEL = "<i>&'a"


class Quits:
    def act(self, view):
        return view.legal_actions()[0] if view.turn < 3 else -1


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replay") / "run"
    agents = {LABEL: "random", "b": "random", "quits": Quits()}
    run_tournament("brainy:size=3", agents, games=20, seed=1, out=folder, progress=False)
    return folder


@contextlib.contextmanager
def client_for(path):
    with contextlib.closing(replays.Archive(str(path))) as games:
        yield replay_app(games).test_client()


def listed(client, **wanted):
    games, start = [], 0
    while start is not None:
        page = client.get("/api/records", query_string=wanted | {"start": start}).json
        games, start = games + page["games"], page["next"]
    return games


def test_filters_find_just_the_games_that_match(run, monkeypatch):
    monkeypatch.setattr(replays, "_BYTES_A_PAGE", 2000)
    records = list(read_records(run / "games.jsonl"))

    def returned(record, label):
        return dict(zip(record.agents, record.returns, strict=True)).get(label)

    with client_for(run) as client:
        assert client.get("/api/run").json["agents"] == [LABEL, "b", "quits"]
        for wanted, test in [
            ({}, lambda record: True),
            ({"agent": "b"}, lambda record: "b" in record.agents),
            ({"agent": LABEL, "result": "Win"}, lambda record: returned(record, LABEL) == 1),
            ({"agent": "b", "result": "loss"}, lambda record: returned(record, "b") == -1),
            ({"result": "forfeit"}, lambda record: record.forfeit),
            ({"id_part": records[0].id[1:].upper()}, lambda r: records[0].id[1:] in r.id),
        ]:
            expected = [record.id for record in records if test(record)]
            assert [game["id"] for game in listed(client, **wanted)] == expected != []
        assert listed(client, agent="b", result="forfeit") == []


def test_an_agent_in_several_seats_has_its_best_result(tmp_path):
    agents, table = {"a": "random", "b": "random"}, ["a", "a", "b"]
    game = "trapmove:players=3,width=4,height=4"
    results = run_tournament(
        game, agents, table=table, games=12, seed=1, out=tmp_path, progress=False
    )
    lost = [each.id for each in results.records() if each.returns[each.agents.index("b")] == 1]
    with client_for(tmp_path) as client:
        assert [each["id"] for each in listed(client, agent="a", result="loss")] == lost != []
        assert len(listed(client, agent="a", result="win")) == 12 - len(lost)


def test_a_game_has_a_frame_for_each_action_and_chances_for_each_turn(run):
    with client_for(run) as client:
        entry = listed(client, result="forfeit")[0]
        record = next(each for each in read_records(run / "games.jsonl") if each.id == entry["id"])
        path = f"/api/records/{entry['place']}"
        game = client.get(path).json
        assert game["steps"] == len(record.actions) + 2  # the forfeit, and the end
        end = client.get(f"{path}/{game['steps'] - 1}").json
        assert end["seats"][record.forfeit.seat]["out"].startswith("Forfeited: illegal action")
        assert [name for turn in end["turns"][::-1] for name in turn["actions"]] == record.actions
        verdicts, _ = review_at(client, path)
        assert [each["step"] for each in verdicts] == game["stops"][:-1]
        assert len(verdicts) == record.replay().turn
        assert verdicts[-1]["after_luck"] == [(value + 1) / 2 for value in record.returns]
        for bad in ("/999", "/verdicts?start=-1", "1", "1" * 30):
            assert client.get(path + bad).status_code == 400
        assert client.get(f"{path}/{game['steps'] - 1}/thought").status_code == 409
        assert client.get("/api/records?result=fun").status_code == 400


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: f'{text}{{"format": 1, "id'.encode(),
    ],
)
def test_files_as_they_are_saved(run, tmp_path, save):
    (tmp_path / "copy.jsonl").write_bytes(save((run / "games.jsonl").read_text()))
    with client_for(run) as clean, client_for(tmp_path / "copy.jsonl") as other:
        ends = [
            [client.get(f"/api/records/{game['place']}").json for game in listed(client)]
            for client in (clean, other)
        ]
    assert ends[0] == ends[1]


def test_exports(run, cornered, tmp_path):
    record = next(each for each in read_records(run / "games.jsonl") if LABEL in each.agents)
    assert cornered(f"replay {run} --id {record.id} --out game.GIF")[0] == 0
    gif = Image.open(io.BytesIO((tmp_path / "game.GIF").read_bytes()))
    assert (gif.size, gif.n_frames) == ((864, 512), record.replay().turn + 1)
    assert cornered(f"replay {run} --id {record.id} --at-turn 2 --out one.svg")[0] == 0
    assert {LABEL, "Seat 1 to play"} <= set(
        ElementTree.parse(tmp_path / "one.svg").getroot().itertext()
    )
    before = (tmp_path / "one.svg").read_bytes()
    for options, message in [
        (f"--id {record.id} --out one.svg", "exists already"),
        (f"--id {record.id} --out two.svg --at-turn 0", "--at-turn must be from 1 to"),
        ("--out two.gif --at-turn 1", "goes with --out FILE.svg"),
        ("--id nothing --out two.svg", "no game with the id 'nothing'"),
        ("--out two.svg", "has several games"),
        ("--out two.png", "must end in .gif or .svg"),
        ("--agent random", "cannot analyse"),
    ]:
        status, _, errors = cornered(f"replay {run} {options}")
        assert (status != 0, message in errors) == (True, True), errors
    assert sorted(path.name for path in tmp_path.iterdir()) == ["game.GIF", "one.svg"]
    assert (tmp_path / "one.svg").read_bytes() == before


def test_what_is_no_run(run, cornered, tmp_path):
    (tmp_path / "damaged").write_text((run / "games.jsonl").read_text() + '{"id": "x",}\n')
    (tmp_path / "empty").touch()
    (tmp_path / "notes").write_text("hello\n")
    for name, message in {
        ".": "has no games.jsonl",
        "empty": "has no games",
        "notes": "line 1: not a game record",
        "missing": "cannot read",
        "damaged --id x": "lines that are not valid records: 1",
    }.items():
        status, _, errors = cornered(f"replay {name}")
        assert (status, message in errors) == (1, True), errors


def test_a_state_draws_itself_in_jupyter_and_a_view_hides_hands():
    name = "<a&b>" + "c" * 30
    state = load_game("bright", deck=[(name, 9, ["move 1"]), ("d", 9, ["move 2"])]).new_state(1)
    texts = list(ElementTree.fromstring(state.view(0)._repr_svg_()).itertext())
    assert texts.count("?") == 3
    assert any(text.startswith("<a&b>") for text in texts)
    assert "?" not in ElementTree.fromstring(state._repr_svg_()).itertext()


def test_a_random_opening_is_credited_to_no_agent(run):
    with client_for(run) as client:
        outline = client.get("/api/records/0").json
        opening, last = outline["opening"], outline["steps"] - 1
        frames = [client.get(f"/api/records/0/{step}").json for step in (0, opening, last)]
        assert (frames[0]["headline"], "random opening" in frames[0]["task"]) == (
            "Seat 0 to play",
            True,
        )
        assert "random opening" not in frames[1]["task"]
        assert [turn["number"] for turn in frames[2]["turns"] if turn.get("is_random")] == [2, 1]
        assert b"random opening" in client.get("/api/records/0/0/svg").data
        for game in listed(client):
            verdicts, _ = review_at(client, f"/api/records/{game['place']}")
            assert all(each["turn"] > 2 for each in verdicts if each["better"])


def test_exports_are_named_and_numbered_as_the_page_is(run, cornered, tmp_path):
    record = next(read_records(run / "games.jsonl"))
    with client_for(run) as client:
        step = client.get("/api/records/0").json["stops"][2]
        turn = client.get(f"/api/records/0/{step}").json["turn"]
        svg, gif = client.get(f"/api/records/0/{step}/svg"), client.get("/api/records/0/gif")
    assert gif.headers["Content-Disposition"].endswith(f"=brainy-{record.id}.gif")
    assert svg.headers["Content-Disposition"].endswith(f"=brainy-{record.id}-turn-{turn}.svg")
    assert cornered(f"replay {run} --id {record.id} --at-turn {turn} --out at.svg")[0] == 0
    assert (tmp_path / "at.svg").read_bytes() == svg.data
    assert f"turn {turn}" in ElementTree.fromstring(svg.data).itertext()


@pytest.mark.slow
def test_the_chances_of_four_seats_do_not_swing_with_the_seat_to_act(tmp_path):
    table = ["net:sims=16"] * 4
    run_tournament("trapmove:players=4", table=table, games=2, out=tmp_path, seed=1, progress=False)
    changes = []
    with client_for(tmp_path) as client:
        for game in listed(client):
            verdicts, _ = review_at(client, f"/api/records/{game['place']}")
            chances = [each["before"] for each in verdicts[:36]]
            assert np.sum(chances, axis=1) == pytest.approx(1, abs=1e-4)
            changes += [np.ptp(pair, axis=0).max() for pair in itertools.pairwise(chances)]
    assert 0 < np.median(changes) < 0.06
