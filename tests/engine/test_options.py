"""Specs, options and rule files, as people type and save them."""

import pickle
import unicodedata
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cornered.engine import CorneredError, load_game, playouts
from cornered.engine.util.specs import parse_spec

from support.paths import ROOT
from support.variety import GAMES

EXAMPLE = ROOT / "examples" / "bright.toml"
SAMPLE = ROOT / "tests" / "samples" / "rules-format-1.toml"
CARD = ("a", 9, ["move 1"])
repeatable = settings(derandomize=True, deadline=None, database=None, max_examples=200)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (" mcts ", ("mcts", {})),
        ("mcts:sims=1_000, c = 1.5e0,", ("mcts", {"sims": 1000, "c": 1.5})),
        (r"C:\me\bot.py::Bot:depth=3", (r"C:\me\bot.py::Bot", {"depth": 3})),
        ("bot.py::Bot", ("bot.py::Bot", {})),
        (r"net:path=C:\1.0,label=007", ("net", {"path": r"C:\1.0", "label": "007"})),
        ("a:label='x, (y',b=Ann's", ("a", {"label": "x, (y", "b": "Ann's"})),
        ('a:b="my python" -u "my bot"', ("a", {"b": '"my python" -u "my bot"'})),
        ("a:b='x y' 'z',c='Ann's 'bot''", ("a", {"b": "'x y' 'z'", "c": "Ann's 'bot'"})),
        ("""a:b='"x y" "z"'""", ("a", {"b": '"x y" "z"'})),
        ("a:b=(0,[1,'2'],()),c=TRUE,d=none", ("a", {"b": (0, (1, "2"), ()), "c": True, "d": None})),
    ],
)
def test_specs_split_as_documented(spec, expected):
    assert parse_spec(spec) == expected


@pytest.mark.parametrize(
    "spec",
    [
        " Trap Move : PLAYERS = 3 , chip2 = Rook , open_hands = True ",
        "trapmove:players=3,chip2='rook',open-hands=true,chips=[20, 20, 20, 20, 20]",
        "trapmove:Open Hands=true,players=3,chip2=rook",
        "trapmove:openHands=true,players=3,chip2=rook\r\n",
    ],
)
def test_any_letter_case_and_spacing(spec):
    assert load_game(spec) == load_game("trapmove", players=3, chip2="rook", open_hands=True)


def test_keywords_override_and_may_be_numpy_values():
    expected = "trapmove:players=4,width=5,height=10,chips=(9,9,9,9,9),chip2=walk,open_hands=true"
    options = {"players": np.uint8(4), "chips": np.full(5, 9), "open_hands": np.True_}
    assert load_game("trapmove:Players=3,width=5", **options).spec == expected
    assert load_game(load_game("trapmove:width=5"), **options).spec == expected


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("brainee", "unknown game 'brainee'; did you mean 'brainy'"),
        ("", "choose from brainy, bright, trapmove"),
        (None, "expected a game"),
        (np, "expected a game"),
        ("brainy:players", "give options as in brainy:players=3"),
        ("brainy,players=3", "give options as in brainy:players=3"),
        ("brainy:player=3", "unknown brainy option 'player'; did you mean 'players'"),
        ("brainy:size=3,size=4", "given twice"),
        ("brainy:size=3,SIZE=4", "given twice"),
        ("brainy:players=5", "players must be from 2 to 4, not 5"),
        ("brainy:players=2.0", "players must be a whole number"),
        ("brainy:players=true", "players must be a whole number"),
        ("brainy:size=2", "size must be from 3 to 8"),
        ("brainy:size=9", "size must be from 3 to 8"),
        ("brainy:max_turns=0", "max_turns must be from 1 to 100,000"),
        ("brainy:edge_counts=maybe", "must be true or false"),
        ("trapmove:width=11", "width must be from 3 to 10"),
        ("trapmove:height=-3", "height must be from 3 to 10"),
        ("trapmove:chip2=knight", "choose from walk, jump, rook"),
        ("trapmove:chips=(1,2,3)", "5 counts"),
        ("trapmove:chips=(1,1,1,1,1)", "2 players need at least 6 chips, not 5"),
        ("trapmove:chips=(-1,9,9,9,9)", "from 0 to 1,000"),
        ("trapmove:chips=1,2,3,4,5", "put a list in brackets"),
        ("trapmove:chips=(1,2", r"missing a closing \)"),
        ("trapmove:chips=(1,2]", "unmatched"),
        pytest.param("trapmove:chips=" + "(" * 5000, "nested at most 8", id="deep"),
        pytest.param("brainy:size=" + "9" * 5000, "whole number", id="many digits"),
        pytest.param("brainy:size=" + " " * 100_000, "at most 100,000 characters", id="long"),
        ("missing.toml", "cannot read missing.toml: No such file"),
        ("~nobody-at-all/x.toml", "cannot read"),
        ("a\0.toml", "expected the path of a file"),
    ],
)
def test_bad_specs(spec, message):
    with pytest.raises(CorneredError, match=message):
        load_game(spec)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"players": [10**5000]}, r"not \[a huge number\]"),
        ({"mosaic": ["RR", "RR"]}, "3 to 8 rows, not 2"),
        ({"mosaic": ["R" * 9] * 9}, "3 to 8 rows, not 9"),
        ({"mosaic": ["RRR", "RR", "RRR"]}, "row 2 from the top has 2 squares"),
        ({"mosaic": ["RRR", "RRR", "RXR"]}, "row 3 from the top has 'x'; use R, Y, G, B"),
        ({"deck": []}, "need at least 6 cards"),
        ({"deck": [CARD], "players": 4}, "need at least 12 cards, not 9"),
        ({"deck": [CARD, ("A ", 1, ["remove"])]}, "card 2: another card is already named 'a'"),
        ({"deck": [(f"c{n}", 1, ["remove"]) for n in range(65)]}, "64 kinds"),
        ({"deck": [("a", 1001, ["remove"])]}, "copies must be from 0 to 1,000"),
        ({"deck": [("a", 9, [])]}, "1 to 4 instructions"),
        ({"deck": [("a", 9, ["remove"] * 5)]}, "1 to 4 instructions"),
        ({"deck": [("a", 9, ["wall pink"])]}, "unknown instruction 'wall pink'; choose from"),
        ({"deck": [("a", 9, ["move 64"])]}, "N up to 63"),
        ({"deck": [("\x1b[31m", 9, ["remove"])]}, r"name must be text .* not '\\x1b"),
        ({"deck": [{"name": "a", "copies": 9}]}, "card 1: missing instructions"),
        ({"deck": [("a", 9)]}, "needs a name, copies and instructions"),
        ({"deck": [{"name": "a", "count": 9}]}, "unknown key 'count'"),
    ],
)
def test_bad_decks_and_mosaics(options, message):
    with pytest.raises(CorneredError, match=message):
        load_game("bright", **options)


@repeatable
@given(st.text(min_size=1) | st.text("a1.e_-+ ,:=()[]'\\", min_size=1) | st.just("True"))
def test_any_card_name_survives_the_spec(name):
    try:
        game = load_game("bright", deck=[(name, 9, ["remove"])])
    except CorneredError:
        return
    assert load_game(game.spec).options == pickle.loads(pickle.dumps(game)).options == game.options
    assert game.parse_action(f"card {name}") == game.num_actions - 1


values = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 11) | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(st.text(), inner, max_size=3),
)


@repeatable
@given(st.sampled_from(GAMES), st.integers(0, 9), values)
def test_any_value_of_an_option_is_refused_or_plays(name, index, value):
    keys = list(load_game(name).options)
    try:
        game = load_game(name, **{keys[index % len(keys)]: value})
    except CorneredError:
        return
    assert sum(playouts(game, 3, seed=1).wins) == pytest.approx(3)


@repeatable
@given(st.text("ab1_ ,:=()[]'\"\\\n"))
def test_any_text_is_a_spec_or_a_clear_error(text):
    with suppress(CorneredError):
        assert "a" in parse_spec(f"head:a={text}")[1]


def test_the_example_rule_file_spells_out_the_defaults():
    assert load_game(EXAMPLE) == load_game("bright")
    assert all(f"\n{key} = " in EXAMPLE.read_text() for key in load_game("bright").options)


def test_a_stored_rule_file_keeps_its_meaning():
    assert load_game(SAMPLE).spec == (
        "bright:players=3,open_hands=true,max_turns=40,mosaic=(RYG,B.R,YGB),deck=("
        '(café,6,(wall red,move 2)),("sneak, then build",5,(remove,ghost 1,wall any)))'
    )


def test_options_override_a_rule_file():
    game = load_game(f"{SAMPLE}:players=2,max_turns=9", max_turns=5)
    assert (game.num_players, game.options["max_turns"], len(game.items)) == (2, 5, 2)


@pytest.mark.parametrize("source", [EXAMPLE, SAMPLE], ids=["example", "sample"])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", " \t\r\n\r\n").encode(),
        lambda text: text.upper().replace("FALSE", "false").replace("TRUE", "true").encode(),
        lambda text: text.replace("format = 1", "").rstrip().encode(),
        lambda text: unicodedata.normalize("NFD", text).replace(" ", "\xa0").encode(),
    ],
    ids=["BOM", "UTF-16", "CR", "blank lines", "capitals", "no format", "pasted"],
)
def test_rule_files_as_people_save_them(tmp_path, source, save):
    file = tmp_path / "My Rules.TOML"
    file.write_bytes(save(source.read_text(encoding="utf-8")))
    assert load_game(str(file)) == load_game(source)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "must name its game"),
        (b"game = brainy", r"not valid TOML: .*line 1"),
        ("game = \u201cbrainy\u201d".encode(), "straight quotes"),
        (b'game = "brainy"\nGame = "bright"', "given twice"),
        (b'game = "other.toml"', "unknown game"),
        (b'game = "brainy"\nformat = 2', "reads format 1 only"),
        (b'game = "brainy"\nsize = 12', "size must be from 3 to 8"),
        (b'game = "brainy"\nsize = [0x' + b"f" * 9000 + b"]", "whole number"),
        (b'game = "brainy"\n[board]\nsize = 5', "unknown brainy option 'board'"),
        (b'game = "brainy" # caf\xe9', "save it as UTF-8"),
        (b"a = " + b"[" * 40_000, "nested too deeply"),
        (b"a." * 40_000 + b"a = 1", "nested too deeply"),
        (b"#" * 100_001, "the limit is 100,000 characters"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_broken_rule_files(tmp_path, content, message):
    (tmp_path / "rules.toml").write_bytes(content)
    with pytest.raises(CorneredError, match=rf"rules\.toml.*{message}"):
        load_game(tmp_path / "rules.toml")


@pytest.mark.parametrize("name", ["bright", "trapmove"])
def test_a_smaller_hand(name):
    assert "hand=" not in load_game(name, hand=3).spec
    for hand in (1, 2):
        game = load_game(f"{name}:hand={hand}")
        assert game.spec.endswith(f",hand={hand}")
        state = game.new_state(1)
        for _ in range(2 * (name == "trapmove")):
            state.apply(state.legal_actions()[0])
        position = state.position()
        assert [len(each) for each in position["hands"]] == [hand, hand]
        position["hands"][1].append(game.items[-1])
        with pytest.raises(CorneredError, match=f"than a hand of {hand}"):
            game.from_position(position)
    for hand in (0, 4, True, "two"):
        with pytest.raises(CorneredError, match="hand must be"):
            load_game(name, hand=hand)


def test_a_bag_needs_only_a_full_hand_for_each_player():
    assert load_game("trapmove", chips=(1, 1, 0, 0, 0), hand=1).has_secrets
    with pytest.raises(CorneredError, match="2 players need at least 4 chips"):
        load_game("trapmove", chips=(1, 1, 1, 0, 0), hand=2)


def test_the_tiny_games_have_names_and_take_options():
    assert load_game(" Tiny_TrapMove") == load_game(
        "trapmove:width=3,height=3,chips=(1,0,1,1,0),hand=1"
    )
    game = load_game("tiny_bright:open_hands=true", max_turns=2)
    assert (game.name, game.has_secrets, game.options["max_turns"]) == ("bright", False, 2)
