"""The server behind `cornered play`, without a browser."""

import ast
import json
import random
import re

import pytest

from cornered.agents.ladder.levels import ladders
from cornered.engine import load_game
from cornered.experiments.board.catalogue import Catalogue
from cornered.experiments.board.routes import play_app

from support import outside_game  # noqa: F401  (registers "pile")
from support.board import Sitting, review_at
from support.variety import walk

BOTS = """
class First:
    def act(self, view):
        return view.legal_actions()[0]

class Raises:
    def act(self, view):
        raise RuntimeError("<b>oops</b>")

class Cheats:
    def act(self, view):
        return 9999

class Dies:
    def act(self, view):
        import os
        os._exit(1)
"""


@pytest.fixture
def client(tmp_path):
    (tmp_path / "bots.py").write_text(BOTS)
    own = [
        f"{tmp_path}/bots.py::{name}:label={name}" for name in ("First", "Raises", "Cheats", "Dies")
    ]
    return play_app(Catalogue(None, [*own, "random"])).test_client()


@pytest.mark.parametrize("game", ["brainy", "bright", "trapmove"])
@pytest.mark.parametrize("players", [("human", "random"), ("First", "human", "human", "random")])
def test_a_whole_game_shows_only_the_hand_of_whoever_has_the_screen(client, game, players):
    sitting, rng = Sitting(client, game, *players), random.Random(1)
    humans = [seat for seat, player in enumerate(players) if player == "human"]
    while sitting.frame["waits_for"]:
        frame = sitting.frame
        allowed = [frame["player"]] if frame["waits_for"] == "human" else []
        assert set(sitting.hands_in_sight()) <= set(humans if len(humans) == 1 else allowed)
        assert bool(frame["choices"]) == (frame["waits_for"] == "human")
        if game != "brainy" and frame["waits_for"] != "human":
            assert sitting.post("think").status_code == 409
        sitting.step(rng)
    end, seats = sitting.record().replay(), sitting.frame["seats"]
    assert [seat["has_won"] for seat in seats] == [rank == 1 for rank in end.ranks()]
    assert [bool(seat["out"]) for seat in seats] == [p == "out" for p in end.position()["pawns"]]


def test_nothing_that_is_sent_depends_on_another_hand(client):
    deck = "((a,3,(move 1)),(b,3,(move 2)),(c,3,(move 3)))"  # so that hands often repeat
    seen = {}
    for seed in range(30):
        sitting = Sitting(client, "bright", "human", "random", seed=seed, deck=deck)
        sent = json.dumps(sitting.frame | {"id": None})
        assert sitting.client.get(f"{sitting.path}/record").status_code == 409
        sitting.do("resign")
        own, other = (sorted(sitting.record().draws[n : n + 3]) for n in (0, 3))
        seen.setdefault(tuple(own), {})[tuple(other)] = sent
    assert max(map(len, seen.values())) > 1
    assert all(len(set(frames.values())) == 1 for frames in seen.values())


def test_open_hands_need_no_hand_over(client):
    sitting = Sitting(client, "bright", "human", "human", open_hands="TRUE ")
    assert (sitting.frame["waits_for"], sitting.hands_in_sight()) == ("human", [0, 1])


def test_undo_goes_back_to_each_earlier_choice(client):
    sitting, rng, earlier = Sitting(client, "bright", "random", "human"), random.Random(2), []
    assert sitting.post("undo").status_code == 409
    while len(earlier) < 9:
        if sitting.frame["waits_for"] == "human":
            earlier.append(sitting.frame)
        sitting.step(rng)
    for frame in reversed(earlier):
        assert sitting.do("undo") | {"version": 0} == frame | {"version": 0}
    sitting.do("resign")
    assert sitting.do("undo")["choices"] == earlier[0]["choices"]
    sitting.do("resign")
    assert sitting.record().forfeit.reason == "resigned"


@pytest.mark.parametrize("shown", ["record", "review/0"])
@pytest.mark.parametrize(("game", "goes_on"), [("brainy", True), ("bright", False)])
def test_a_game_whose_hands_were_shown_cannot_go_on(client, shown, game, goes_on):
    sitting = Sitting(client, game, "human", "random")
    assert sitting.do("resign")["can_undo"]
    assert client.get(f"{sitting.path}/{shown}").status_code == 200
    assert sitting.reopen()["can_undo"] == goes_on
    assert sitting.post("undo").status_code == (200 if goes_on else 409)


@pytest.mark.parametrize("players", [2, 3])
def test_the_hand_of_one_who_resigns_is_shown_only_once_that_is_final(client, players):
    sitting = Sitting(client, "bright", *["human"] * players)
    hand = sitting.do("hand-over")["seats"][0]["hand"]
    for command in ("resign", "undo"):
        assert sitting.do(command)["seats"][0]["shown_hand"] == sitting.hands_in_sight() == []
    sitting.do("hand-over")
    if sitting.do("resign")["waits_for"]:
        shown = sitting.do("hand-over")["seats"][0]["shown_hand"]
        assert [card["name"] for card in shown] == [card["name"] for card in hand]
        assert sitting.post("undo").status_code == 409


@pytest.mark.slow
@pytest.mark.parametrize("game", ["brainy", "bright", "trapmove"])
def test_the_turn_number_never_drops_and_only_a_person_is_asked_to_act(client, game):
    for seed in range(6):
        sitting = Sitting(client, game, "human", "random", "human", seed=seed)
        rng, turn = random.Random(seed), 1
        while waits_for := sitting.frame["waits_for"]:
            assert (sitting.frame["task"] == "The computer is thinking") == (waits_for == "agent")
            resigns = waits_for == "human" and rng.random() < 0.1
            frame = sitting.do("resign") if resigns else sitting.step(rng)
            assert turn <= (turn := frame["turn"])


def test_people_without_names_are_told_apart(client):
    seats = [{"player": "human", "name": name} for name in ("", "Bo", " ")]
    frame = client.post("/api/games", json={"game": "brainy", "seats": seats}).json
    assert sorted(seat["name"] for seat in frame["seats"]) == ["Bo", "Human A", "Human B"]


@pytest.mark.parametrize(
    ("game", "option", "value"),
    [
        ("trapmove", "chips", "20, 20,0,20,1"),
        ("bright", "mosaic", "RYG,\nB.R,\nYGB"),
        ("bright", "deck", "(a,3,(move 1)),(b,3,(wall any,move 2))"),
    ],
)
def test_a_list_needs_no_brackets(client, game, option, value):
    for text in (value, f" ({value}) "):
        sitting = Sitting(client, game, "human", "random", **{option: text})
        sitting.do("resign")
        assert sitting.record().game == load_game(f"{game}:{option}=({value})").spec


def test_the_story_of_a_trap(client):
    sitting = Sitting(client, "brainy", "human", "human", "human", size=3)
    assert sitting.frame["task"] == "Place a wall, then move your pawn, or stay"
    for action in ("wall b3e", "move a3", "WALL  b1n", "move c3", "wall c2n"):
        frame = sitting.do("play", action=action)
    assert frame["seats"][1]["out"] == "Out after turn 3: walled in by Human C (seat 2)"
    assert frame["task"].startswith("A bonus for trapping: Remove a wall or keep them all, then")
    assert frame["turns"][1] == {"number": 2, "seat": 1, "actions": ["wall b1n", "move c3"]}
    assert {"action": "keep", "item": None, "spot": None} in frame["choices"]


@pytest.mark.parametrize("agent", ["net:sims=20", "minimax:nodes=2000"])
def test_an_agent_plays_what_it_was_seen_to_think(agent):
    client = play_app(Catalogue(None, [agent])).test_client()
    sitting = Sitting(client, "brainy", agent, "human", "human")
    thought = sitting.post("think").json["thought"]
    assert sum(each["heat"] for each in thought["heat"]) == pytest.approx(1, abs=0.01)
    assert (len(thought["chances"]), sum(thought["chances"])) == (3, pytest.approx(1, abs=0.001))
    assert sitting.do("advance")["turns"][0]["actions"] == [thought["best"]["action"]]


def test_a_hint_finds_a_win(client):
    sitting = Sitting(client, "brainy", "human", "human", size=3)
    for action in ("wall a1n", "move a3", "wall b1e", "move c1"):
        sitting.do("play", action=action)
    thought = sitting.post("think").json["thought"]
    assert (thought["best"]["action"], thought["chances"]) == ("wall c1n", [1, 0])
    assert thought["words"] == "place a wall north of c1"


@pytest.mark.parametrize(
    ("agent", "why"),
    [("Raises", "<b>oops</b>"), ("Cheats", "not 9999"), ("Dies", "killed its process")],
)
def test_an_agent_that_fails_forfeits(client, agent, why):
    sitting = Sitting(client, "brainy", agent, "human")
    assert why in sitting.do("advance")["seats"][0]["out"]
    assert sitting.record().returns == [-1, 1]


@pytest.mark.slow
@pytest.mark.parametrize("game", ["brainy", "bright", "trapmove"])
def test_the_others_play_on_after_a_forfeit_and_a_resignation(client, game):
    sitting, rng = Sitting(client, game, "Cheats", "human", "random", "random"), random.Random(1)
    assert sitting.do("advance")["seats"][0]["out"].startswith("Forfeited")
    while sitting.frame["turn"] < 3 or sitting.frame["waits_for"] != "human":
        sitting.step(rng)
    before = sitting.frame | {"version": 0}
    assert sitting.do("resign")["player"] == 2
    while sitting.frame["waits_for"]:
        sitting.step(rng)
    record = sitting.record()
    assert [each.seat for each in record.forfeits] == [0, 1]
    assert max(record.returns) == 1
    steps = client.get(f"{sitting.path}/review").json["steps"]
    assert steps == len(record.actions) + 3
    end = client.get(f"{sitting.path}/review/{steps - 1}").json
    assert (end["seats"][1]["out"], end["headline"]) == ("Resigned", sitting.frame["headline"])
    if game == "brainy":
        assert sitting.do("undo") | {"version": 0} == before


def test_a_game_of_ones_own_has_plain_buttons(client):
    sitting = Sitting(client, "pile", "human", "First", heaps="(1,1)")
    assert [choice["spot"] for choice in sitting.frame["choices"]] == [None, None]
    assert sitting.do("play", action="take 2")["headline"] == "Human (seat 0) wins"


def test_seats_are_drawn_at_random(client):
    body = {"game": "brainy", "seats": [{"player": "human"}, {"player": "random"}]}
    frames = [client.post("/api/games", json=body | {"seed": seed}).json for seed in range(12)]
    assert {frame["waits_for"] for frame in frames} == {"human", "agent"}


def test_a_rule_file_of_the_command_line_is_offered_first(tmp_path):
    (tmp_path / "my.toml").write_text('game = "trapmove"\nwidth = 5\n')
    client = play_app(Catalogue(str(tmp_path / "my.toml"), [])).test_client()
    offer = client.get("/api/catalogue").json["games"][0]
    assert offer["name"] == "trapmove"
    options = {option["name"]: option["value"] for option in offer["options"]}
    sitting = Sitting(client, "trapmove", "human", "ladder", **options)
    sitting.do("resign")
    assert sitting.record().game == load_game("trapmove:width=5").spec


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"game": "my.toml"}, "unknown game"),
        ({"game": "brainy:size=3"}, "unknown game"),
        ({"options": {"size": "99"}}, "size must be from 3 to 8"),
        ({"options": {"size": "(" * 50 + ")" * 50}}, "nested"),
        ({"options": {"colour": "red"}}, "unknown brainy option"),
        ({"options": {"players": "3"}}, "has 3 seats, not 2"),
        ({"seats": [{"player": "bots.py::First"}] * 2}, "unknown agent"),
        ({"seats": [{"player": "mcts:sims=2000000000"}] * 2}, "unknown agent"),
        ({"seats": [{"player": "net", "path": "x"}] * 2}, "unknown field"),
        ({"seats": [{"player": "ladder", "level": 0}] * 2}, "level must be from 1 to"),
        ({"seats": [{"player": "human", "name": "a\nb"}] * 2}, "printable"),
        ({"seats": [{"player": "human"}] * 5}, "length <= 4"),
        ({"seed": "x"}, "seed"),
    ],
)
def test_a_bad_set_up_is_explained(client, change, message):
    body = {"game": "brainy", "seats": [{"player": "human"}] * 2} | change
    response = client.post("/api/games", json=body)
    assert response.status_code == 400
    assert re.search(message, response.json["error"])
    assert client.get("/api/games").json == []


def test_a_refused_request_leaves_the_game_as_it_was(client):
    sitting = Sitting(client, "brainy", "human", "random")
    good = {"version": sitting.frame["version"], "action": "wall a1n"}
    json_type = {"content_type": "application/json"}
    for status, request in [
        (400, {"json": good | {"action": "move a1"}}),
        (400, {"json": good | {"action": "fly"}}),
        (400, {"json": good | {"action": 3}}),
        (400, {"json": [good]}),
        (400, {"data": b"\xff{", **json_type}),
        (400, {"data": "[" * 100_000, **json_type}),
        (409, {"json": good | {"version": 0}}),
        (413, {"data": " " * 200_000, **json_type}),
        (415, {"data": json.dumps(good), "content_type": "text/plain"}),
        (400, {"json": good, "headers": {"Host": "other.example"}}),
        (403, {"json": good, "headers": {"Origin": "http://other.example"}}),
        (403, {"json": good, "headers": {"Origin": "http://localhost:1"}}),
        (403, {"json": good, "headers": {"Sec-Fetch-Site": "same-site"}}),
    ]:
        response = client.post(f"{sitting.path}/play", **request)
        assert (response.status_code, bool(response.json["error"])) == (status, True), request
    assert [sitting.post(name).status_code for name in ("advance", "hand-over")] == [409, 409]
    assert client.get(sitting.path).json == sitting.frame
    assert client.get("/api/games/nothing").status_code == 404
    assert client.get("/static/../server.py").status_code == 404


def test_another_site_may_link_to_the_page_but_not_read_or_frame_it(client):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}
    with client.get("/", headers=link) as page:
        assert page.status_code == 200
        assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    assert client.get("/api/games", headers=link).status_code == 403
    assert client.get("/", headers={"Host": "other.example"}).status_code == 400


def test_a_failure_does_not_give_a_hand_away(client):
    sitting = Sitting(client, "bright", "Cheats", "human")
    assert "card" not in sitting.do("advance")["seats"][0]["out"]
    assert "may play card" in sitting.record().forfeit.reason


def test_a_double_trap_can_decide_a_game_and_the_result_says_so(client):
    (offer,) = (o for o in client.get("/api/catalogue").json["games"][0]["options"] if o["choices"])
    assert offer["choices"] == ["draw", "mover_wins", "mover_loses"]
    game = load_game("brainy:size=3,double_trap=mover_loses")
    ends = (list(walk(game.new_state(), seed))[-1] for seed in range(999))
    end = next(state for state in ends if state.position()["pawns"] == ["out", "out"])
    sitting = Sitting(client, "brainy", "human", "human", size=3, double_trap="mover_loses")
    for _, action in end.history:
        sitting.do("play", action=game.action_name(action))
    winner = 1 - end.history[-1][0]
    assert f"(seat {winner}) wins: one wall trapped the last two" in sitting.frame["headline"]


@pytest.mark.parametrize(
    ("options", "agent"),
    [({}, "net"), ({"size": 8, "max_turns": 400}, "net"), ({"size": 3}, "mcts")],
)
def test_hints_come_from_the_strongest_agent_for_the_rules(client, options, agent):
    thought = Sitting(client, "brainy", "human", "human", **options).post("think").json["thought"]
    assert thought["agent"].startswith(f"{agent}:sims=2000")


@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("brainy", {}),
        pytest.param("trapmove", {"width": 5}, marks=pytest.mark.slow),
        pytest.param("bright", {"deck": "((go,9,(wall any,move 1)),)"}, marks=pytest.mark.slow),
        ("pile", {}),
    ],
)
def test_the_levels_play_under_any_rules(client, game, options):
    sitting = Sitting(client, game, "ladder", "human", **options)
    assert sitting.frame["seats"][0]["name"] == "Beginner bot"
    assert sitting.do("advance")["turns"][0]["seat"] == 0
    assert not any("Forfeited" in (seat["out"] or "") for seat in sitting.frame["seats"])


def test_every_level_and_option_is_explained(client):
    offer = client.get("/api/catalogue").json
    for game in offer["games"][:3]:
        assert (
            len(set(game["ladder"])) == len(game["ladder"]) == len(ladders()[game["name"]].levels)
        )
        assert all(option["help"] for option in game["options"])


def test_each_ending_says_why(client):
    limited = Sitting(client, "brainy", "human", "human", max_turns=1)
    limited.do("play", action="wall a1n")
    assert (
        limited.do("play", action="move c5")["task"] == "Game over: the limit of 1 turn is reached"
    )

    duel = Sitting(client, "brainy", "human", "human").do("resign")
    assert duel["task"] == "Game over: Human A (seat 0) resigned"
    assert duel["seats"][0]["out"] == "Resigned"

    tasks = set()
    for seed in range(40):
        end = list(walk(load_game("brainy:size=3").new_state(), seed))[-1]
        sitting = Sitting(client, "brainy", "human", "human", size=3)
        for _, action in end.history:
            sitting.do("play", action=end.game.action_name(action))
        task, pawns = sitting.frame["task"], end.position()["pawns"]
        tasks.add(task)
        if pawns == ["out", "out"]:
            assert task == "Game over: one wall trapped the last two pawns"
        else:
            assert task.startswith(f"Game over: seat {pawns.index('out')} is out, walled in by")
    assert len(tasks) > 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("bright", {"mosaic": "(RYG,B.R,YGB)"}),
        ("trapmove", {"width": 4, "height": 4}),
        ("trapmove", {"width": 3, "height": 3, "hand": 1}),  # where a hand may never have a move
    ],
)
def test_a_seat_that_goes_out_shows_its_hand(client, game, options):
    for seed in range(8):
        sitting = Sitting(client, game, "human", "random", "random", "random", seed=seed, **options)
        while sitting.frame["waits_for"]:
            sitting.step(random.Random(seed))
        seen = sitting.record().replay().view(0).information_state()
        for seat, each in enumerate(sitting.frame["seats"]):
            names = sorted(card["name"] for card in each["shown_hand"])
            told = re.findall(rf"(?m)^{seat} shows (.*)", seen)
            assert names == sorted(ast.literal_eval(told[0]) if told else [])


def test_a_hand_is_covered_when_the_game_is_opened(client):
    sitting = Sitting(client, "bright", "human", "human")
    assert not sitting.frame["can_cover"]
    sitting.do("hand-over")
    assert (sitting.hands_in_sight(), sitting.frame["can_cover"]) == ([0], True)
    sitting.step(random.Random(1))
    assert (sitting.reopen()["waits_for"], sitting.hands_in_sight()) == ("hand-over", [])
    assert (sitting.do("undo")["waits_for"], sitting.hands_in_sight()) == ("hand-over", [])


def guide(client, game, **options):
    body = {"game": game, "options": {key: str(value) for key, value in options.items()}}
    return client.post("/api/guide", json=body).json


@pytest.mark.parametrize(
    ("game", "options", "words"),
    [
        ("brainy", {"edge_counts": False}, "The rim adds no step"),
        ("brainy", {"double_trap": "mover_loses"}, "whoever placed it loses."),
        ("brainy", {"max_turns": 30}, "After 30 turns"),
        ("brainy", {"players": 3}, "For each pawn that you trap"),
        ("bright", {"hand": 1, "open_hands": True}, "1 card, which everyone sees"),
        ("bright", {"deck": "((dash,9,(move 7,)),)"}, "Move up to 7 steps."),
        ("trapmove", {"chip2": "rook"}, "Straight, for any distance"),
    ],
)
def test_the_guide_follows_the_options(client, game, options, words):
    def text(found):
        return " ".join(each["text"] for each in found["sections"] + found["items"])

    assert words in text(guide(client, game, **options))
    assert words not in text(guide(client, game))
    sitting = Sitting(client, game, *["human"] * options.get("players", 2), **options)
    assert client.get(f"{sitting.path}/guide").json == guide(client, game, **options)


def test_the_guide_has_each_card_and_a_picture_of_each_chips_moves(client):
    assert [each["name"] for each in guide(client, "bright")["items"]] == [
        *load_game("bright").items
    ]
    marks = [each["picture"].count("#0a8f83") for each in guide(client, "trapmove")["items"]]
    assert marks == [6, 7, 8, 5, 11]  # from c3 of 5×5, with c4 and d4 blocked and a pawn on e1
    assert [each["name"] for each in guide(client, "trapmove", chips="(9,0,0,0,0)")["items"]] == [
        "chip1"
    ]
    assert guide(client, "pile")["sections"] == []


def test_a_review_marks_the_mistake_and_the_better_action(client):
    sitting = Sitting(client, "brainy", "human", "human", size=3)
    for action in ("wall a1n", "move a3", "wall b1e", "move c1"):
        sitting.do("play", action=action)
    review = f"{sitting.path}/review"
    assert client.get(f"{review}/0").status_code == 409  # it would show every hand
    sitting.do("play", action="wall c1n")
    verdicts, decisive = review_at(client, review)
    (mistake,) = (each for each in verdicts[1:] if each["better"])
    assert decisive == {"turn": 2, "seat": 1} == {key: mistake[key] for key in decisive}
    assert (mistake["step"], mistake["after"][1]) == (2, 0)
    assert [each["action"] for each in mistake["played"]] == ["wall b1e", "move c1"]
    assert mistake["better"] != mistake["played"]
    assert client.get(review).json["steps"] == 6
    sitting.do("undo")
    sitting.do("resign")
    assert client.get(review).json["steps"] == 6  # the resignation is a step too


def test_every_route_refuses_other_sites(client):
    sitting = Sitting(client, "brainy", "human", "human")
    values = {"key": sitting.frame["id"], "step": 0, "name": "undo", "filename": "play.js"}
    routes = client.application.url_map.bind("localhost")
    for rule in client.application.url_map.iter_rules():
        path = routes.build(rule.endpoint, {name: values[name] for name in rule.arguments})
        for method in rule.methods - {"HEAD", "OPTIONS"}:
            for status, headers in [
                (400, {"Host": "other.example"}),
                (403, {"Origin": "http://other.example"}),
                (403, {"Sec-Fetch-Site": "cross-site"}),
            ]:
                assert client.open(path, method=method, headers=headers).status_code == status
            if method == "POST":
                assert client.post(path, data="{}").status_code == 415
    assert client.get(sitting.path).json == sitting.frame
