"""A position is refused with its cause, or else it plays safely to the end."""

import copy
import random

import pytest

from cornered.engine import PositionError, load_game

from support.fresh_python import run_python
from support.variety import GAMES, games, legal_names, walk

BRAINY = {"player": 0, "pawns": ["a1", "c3"], "walls": ["a1n"]}
BRIGHT = BRAINY | {"hands": [["red1", "wild", "wild"], ["blue2"] * 3], "discard": []}
TRAPMOVE = {"player": 0, "pawns": ["a1", "c3"], "blocked": ["b1"], "discard": ["chip1"]}
TRAPMOVE["hands"] = [["chip1", "chip2", "chip5"], ["chip3"] * 3]
VALID = {"brainy": BRAINY, "bright": BRIGHT, "trapmove": TRAPMOVE}
ODD_VALUES = [None, "out", "deal", "refill", "", -1, 0, 1, 2, 3, 128, 2**70, 1.0, True, [], {}]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("brainy", {"pawns": ["a1", "A 1"]}, "two pawns stand on a1"),
        ("brainy", {"pawns": ["a1", "h1"]}, "unknown square 'h1'"),
        ("brainy", {"pawns": ["a1"]}, "each of 2 seats, not 1"),
        ("brainy", {"pawns": ["a1", None]}, "every pawn needs a square"),
        ("brainy", {"pawns": ["a1", "out"]}, "the game is over"),
        ("brainy", {"player": 2}, "player must be from 0 to 1"),
        ("brainy", {"player": None, "turn": 3}, "turns are left"),
        ("brainy", {"walls": ["a1n", "a1e"]}, "seat 0 is walled in"),
        ("brainy", {"walls": ["g1e"]}, "unknown groove 'g1e'"),
        ("brainy", {"walls": ["b2n", "B2N"]}, "lists b2n twice"),
        ("brainy", {"walls": "a1n"}, "walls must be a list"),
        ("brainy", {"wals": []}, "did you mean 'walls'"),
        ("brainy", {"turn": 500}, "turn must be from 0 to 499"),
        ("brainy", {"bonus": 1}, "a trapped pawn for each remove"),
        ("brainy", {"went_out": [[0]]}, "only the seats that are out"),
        (
            "brainy",
            {"player": None, "pawns": ["out"] * 2, "went_out": [[0], [1]]},
            "would have won",
        ),
        ("bright", {"hands": [["wild"] * 4, ["red1"]]}, "more cards than a hand of 3"),
        ("bright", {"hands": [["wild"], []]}, "seat 1 is in, so it needs a card"),
        ("bright", {"hands": [["wild"], [None] * 3]}, "hidden"),
        ("bright", {"discard": ["wild"] * 4}, "6 of wild, but the game has only 5"),
        ("bright", {"discard": ["joker"]}, "unknown card 'joker'"),
        ("bright", {"instructions": ["move 2"]}, "need the card that is playing"),
        ("bright", {"drawing": "refill"}, "room in its hand"),
        ("trapmove", {"discard": ["chip3"] * 18}, "21 of chip3, but the game has only 20"),
        ("trapmove", {"blocked": ["a1"]}, "seat 0 stands on a blocked square"),
        ("trapmove", {"pawns": [None, "a1"]}, "in seat order"),
        ("trapmove", {"player": None}, "exactly one seat in"),
    ],
)
def test_impossible_positions(name, change, message):
    with pytest.raises(PositionError, match=message):
        load_game(name).from_position(VALID[name] | change)


@pytest.mark.parametrize("name", GAMES)
def test_each_basic_key_is_needed(name):
    for key in VALID[name]:
        with pytest.raises(PositionError, match=f"missing {key}"):
            load_game(name).from_position({k: v for k, v in VALID[name].items() if k != key})
    with pytest.raises(PositionError, match="a position is a dict"):
        load_game(name).from_position([])


def test_a_position_in_any_case_spacing_and_order():
    typed = {"Player": 0, "PAWNS": (" A1", "c 3"), "walls": ["A1 N"], "discard": ()}
    typed["hands"] = [["Wild", "RED 1", "wild"], ["blue2"] * 3]
    game = load_game("bright")
    assert game.from_position(typed).key() == game.from_position(BRIGHT).key()


def test_beginning_a_turn_puts_out_a_seat_with_no_move():
    state = load_game("trapmove").from_position(TRAPMOVE | {"blocked": ["a2", "b1", "b2"]})
    assert state.returns() == [-1, 1]


def test_beginning_a_turn_asks_for_a_card():
    assert legal_names(load_game("bright").from_position(BRIGHT)) == {"card red1", "card wild"}


def mutate(position, donor, rng):
    """Drop a key, take one from another moment, or change a value or an entry of a list."""
    key, roll = rng.choice(sorted(position)), rng.random()
    if roll < 0.15:
        del position[key]
    elif roll < 0.55:
        position[key] = copy.deepcopy(donor[key])
    else:
        holder, place = position, key
        while isinstance(holder[place], list) and holder[place] and rng.random() < 0.85:
            holder, place = holder[place], rng.randrange(len(holder[place]))
        if isinstance(holder, list) and roll < 0.7:
            holder.pop(place)
        elif isinstance(holder, list) and roll < 0.8:
            holder.append(copy.deepcopy(holder[place]))
        else:
            holder[place] = copy.deepcopy(rng.choice(ODD_VALUES + donor["pawns"]))


def check_safe(state, seed):
    game = state.game
    for step, _ in enumerate(walk(state, seed)):
        assert state.is_over or state.legal_actions() or state.chance_outcomes()
        if step < 4 or state.is_over:
            position, view = state.position(), state.view(seed % game.num_players)
            assert game.from_position(position).position() == position
            assert view.sample(seed).view(view.seat).position() == view.position()
            assert len(view.observation()) == game.observation_size
            assert sum(state.evaluate()) == pytest.approx(0, abs=1e-9)
            assert sum(state.playout(seed)) == pytest.approx(0, abs=1e-9)
            assert ("game over" in str(state)) == state.is_over


def check_mutated_positions(name):
    rng, accepted, refused = random.Random(1), 0, 0
    for seed, game in enumerate(games(name, 60)):
        start, resign_rate = game.new_state(seed, draw=False), 0.2 * (seed % 2)
        moments = [state.position() for state in walk(start, seed, resign_rate)]
        for _ in range(40):
            position = copy.deepcopy(rng.choice([*moments, *moments[-3:] * 5]))
            for _ in range(rng.randint(1, 3)):
                mutate(position, rng.choice(moments), rng)
            try:
                state = game.from_position(position, seed)
            except PositionError:
                refused += 1
            else:
                accepted += 1
                check_safe(state, seed)
    assert min(accepted, refused) > 100


@pytest.mark.slow
def test_mutated_positions_are_refused_or_safe():
    """Kernels check no bounds unless Numba is told to, which needs a new process."""
    code = f"""
        import runpy
        import numpy as np
        from cornered.engine.kernels import entry, kernel

        read = kernel(lambda numbers, index: numbers[index])
        try:
            entry(lambda numbers, index: read(numbers, index))(np.zeros(4)[:2], 2)
        except IndexError:
            print("a stray index is seen")
        for name in {GAMES}:
            runpy.run_path({__file__!r})["check_mutated_positions"](name)
    """
    assert run_python(code, NUMBA_BOUNDSCHECK=1) == "a stray index is seen"
