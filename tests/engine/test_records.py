"""Game records load, replay and verify, and no tampering with one goes unseen."""

import gc
import json
import pickle

import pytest

from cornered.engine import (
    CorneredError,
    GameRecord,
    RecordError,
    State,
    View,
    load_game,
    read_records,
)

from support.paths import SAMPLES
from support.variety import GAMES, games, walk

SAMPLE = SAMPLES / "records-format-1.jsonl"
TEXT = SAMPLE.read_text(encoding="utf-8")
LINES = {line["id"]: line for line in map(json.loads, TEXT.splitlines())}
PLAYED_ON = SAMPLES / "records-format-3.jsonl"


@pytest.mark.parametrize("name", GAMES)
def test_a_record_replays_without_the_generator(name):
    for seed, game in enumerate(games(name, 15)):
        state = game.new_state(seed)
        keys = [moment.key() for moment in walk(state, seed) if not moment.is_chance]
        written = GameRecord.from_state(state, agents=list("wxyz"[: game.num_players]))
        record = GameRecord.from_json(written.to_json())
        assert record == written
        assert [moment.key() for moment in list(record.states())] == keys
        assert (record.replay().history, record.returns) == (state.history, state.returns())


@pytest.mark.parametrize("name", GAMES)
def test_a_record_has_every_resignation(name):
    counts = set()
    for seed, game in enumerate(games(name, 40)):
        *_, state = walk(game.new_state(seed), seed, resign_rate=0.1)
        line = GameRecord.from_state(state, agents=list("wxyz"[: game.num_players])).to_json()
        record, seats = GameRecord.from_json(line), [seat for seat, _ in state.resignations]
        assert [each.seat for each in record.forfeits] == seats
        assert not seats or json.loads(line)["forfeit"]["seat"] == seats[0]
        assert record.format == (3 if seats and game.num_players > 2 else 1)
        assert (record.replay().key(), record.returns) == (state.key(), state.returns())
        players = [moment.player for moment in record.states()]
        assert players == [*(seat for seat, _ in state.history), None]
        counts.add(len(seats))
    assert counts == {0, 1, 2, 3}


def test_a_forfeit_between_two_seats_is_stored_in_format_1():
    state = load_game("brainy").new_state()
    state.resign()
    line = GameRecord.from_state(state, agents=["a", "b"]).to_json()
    assert line.startswith('{"format":1,')
    assert line.endswith('"returns":[-1.0,1.0],"forfeit":{"seat":0,"reason":"resigned"}}')


def test_stored_forfeits_keep_their_results():
    ended_for_all = SAMPLES / "records-format-1-forfeits.jsonl"
    for path, returns, are_over in (
        (ended_for_all, [[-0.5, 0.25, 0.25]] * 3 + [[-1, 1]], [False] * 3 + [True]),
        (
            PLAYED_ON,
            [[1, -1 / 3, -1 / 3, -1 / 3], [1, -1 / 3, -1 / 3, -1 / 3], [-1 / 3, -1 / 3, 1, -1 / 3]],
            [True] * 3,
        ),
    ):
        records = list(read_records(path))
        for record in records:
            record.verify()
        assert [record.returns for record in records] == returns
        assert [record.replay().is_over for record in records] == are_over
        assert [record.to_json() for record in records] == path.read_text("utf-8").splitlines()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seat": 3}, "seat 3 cannot forfeit"),
        ({"after": 0}, "seat 1 cannot forfeit"),
        ({"after": -1}, "must be from 0 to"),
        ({"after": 9999}, "must be from 0 to"),
        ({"after": None}, "must be a whole number"),
    ],
)
def test_tampering_with_a_forfeit_in_mid_game(change, message):
    line = json.loads(PLAYED_ON.read_text("utf-8").splitlines()[0])
    record = GameRecord.from_json(json.dumps(line | {"forfeit": line["forfeit"] | change}))
    with pytest.raises(RecordError, match=message):
        record.verify()


def test_stored_records_still_verify():
    records = list(read_records(SAMPLE))
    assert [record.id for record in records] == [*GAMES, "own deck", "forfeit"]
    for record in records:
        record.verify()
        assert json.loads(record.to_json()) == LINES[record.id]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: ("\n" + text.replace("\n", "  \n \t\n")).rstrip().encode(),
        lambda text: b"".join(line.encode("utf-8-sig") for line in text.splitlines(True)),
        lambda text: text.replace('{"format"', '{"note":{"by":["me"]},"format"').encode(),
    ],
    ids=["BOM and CRLF", "UTF-16", "blank lines", "joined files", "extra keys"],
)
def test_files_as_people_save_them(tmp_path, save):
    (tmp_path / "games.jsonl").write_bytes(save(TEXT))
    assert list(read_records(tmp_path / "games.jsonl")) == list(read_records(SAMPLE))


def test_names_in_any_letter_case():
    line = LINES["bright"]
    shouted = {key: [name.upper() for name in line[key]] for key in ("actions", "draws")}
    record = GameRecord.from_json(json.dumps(line | shouted | {"game": line["game"].upper()}))
    assert record.replay().returns() == line["returns"]


@pytest.mark.parametrize(
    ("id", "key", "change", "message"),
    [
        ("brainy", "returns", lambda old: old[::-1], "but play gives"),
        ("brainy", "returns", lambda old: old[:1], "but play gives"),
        ("brainy", "actions", lambda old: old[:-1], "stop before the game is over"),
        ("brainy", "actions", lambda old: [*old, "keep"], "the game is over"),
        ("brainy", "actions", lambda old: old[:2] + old, "action 3: .* is not legal now"),
        ("brainy", "actions", lambda old: ["fly a1", *old], "action 1: unknown action"),
        ("brainy", "agents", lambda old: old[:1], "1 agents for 2 seats"),
        ("brainy", "draws", lambda old: ["wild"], "more draws"),
        ("brainy", "opening", lambda old: 9999, "opening must be"),
        ("brainy", "game", lambda old: "brainy:size=99", "game: size must be"),
        (
            "brainy",
            "game",
            lambda old: str(SAMPLE.with_name("rules-format-1.toml")),
            "unknown game",
        ),
        ("brainy", "forfeit", lambda old: {"seat": 0, "reason": ""}, "cannot forfeit"),
        ("bright", "draws", lambda old: old[:-1], "lists no more"),
        ("bright", "draws", lambda old: ["red-ghost"] * 2 + old, "deal: no 'red-ghost' is left"),
        ("trapmove", "draws", lambda old: ["chip3"] * len(old), "not legal now"),
        ("forfeit", "forfeit", lambda old: old | {"seat": 2}, "but play gives"),
        ("forfeit", "forfeit", lambda old: old | {"seat": -1}, "seat -1 cannot forfeit"),
        ("forfeit", "forfeit", lambda old: old | {"seat": 0}, "seat 0 cannot forfeit"),
    ],
)
def test_tampering(id, key, change, message):
    record = GameRecord.from_json(json.dumps(LINES[id] | {key: change(LINES[id].get(key))}))
    with pytest.raises(RecordError, match=f"record '{id}': .*{message}"):
        record.verify()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (TEXT[:100], "not a game record"),
        ("[]", "not a game record"),
        ('{"format": 1}', "missing required field"),
        ('{"format": 4}', "it has format 4"),
        (json.dumps(LINES["brainy"] | {"actions": [3]}), r"\$.actions\[0\]"),
        ('{"format": 1, "x": ' + "[" * 200_000, "not a game record"),
    ],
    ids=["cut short", "a list", "empty", "newer", "wrong type", "deep"],
)
def test_a_broken_line_is_named(tmp_path, line, message):
    (tmp_path / "games.jsonl").write_text(f"{TEXT}\n{line}\n", encoding="utf-8")
    with pytest.raises(RecordError, match=rf"games\.jsonl, line 7: .*{message}"):
        list(read_records(tmp_path / "games.jsonl"))


def test_unreadable_files(tmp_path):
    (tmp_path / "long").write_text("x" * 32_000_001)
    (tmp_path / "binary").write_bytes(b"\x1f\x8b\x08\xff")
    cases = {"long": "the limit is 32,000,000", "binary": "not UTF-8", "none": "cannot read"}
    for name, message in (cases | {".": "cannot read"}).items():
        with pytest.raises(CorneredError, match=message):
            list(read_records(tmp_path / name))


@pytest.mark.parametrize("labels", [{"agents": "ab"}, {"agents": [1, 2]}, {"id": 7}])
def test_a_record_that_could_not_be_read_back_is_not_made(labels):
    state = next(read_records(SAMPLE)).replay()
    with pytest.raises(CorneredError, match="must be"):
        GameRecord.from_state(state, **{"agents": ["a", "b"]} | labels)


def long_record(turns):
    state = load_game("bright", deck=[("stroll", 6, ["move 0"])], max_turns=turns).new_state(1)
    while not state.is_over:
        state.apply(state.legal_actions()[0])
    return GameRecord.from_state(state, agents=["a", "b"])


def test_states_do_not_each_copy_the_past():
    """The garbage collector lists every reference, so this counts work without a clock."""

    def references(turns):
        held = {}
        pending = [each for state in long_record(turns).states() for each in (state, state.view(0))]
        for each in pending:
            if id(each) not in held and isinstance(each, list | State | View):
                held[id(each)] = gc.get_referents(each)
                pending += held[id(each)]
        return sum(map(len, held.values()))

    assert references(400) < 11 * references(40)


def test_each_of_the_states_has_its_own_past_and_future():
    record = long_record(5)
    states = list(record.states())
    views = [state.view(1) for state in states]
    for number, state in enumerate(states[:-1]):
        copy = pickle.loads(pickle.dumps(states[-1 - number]))
        assert type(copy) is State
        assert len(views[number].history) == len(state.history) == number
        assert views[number].draws == state.view(1).draws
        assert state.draws == record.draws[: 6 + number // 2]
        state.apply(state.legal_actions()[0])
        assert state.history == states[number + 1].history
