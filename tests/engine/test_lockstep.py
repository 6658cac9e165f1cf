"""The engine and the plain referee play the same games, and must agree at every step."""

import random
from collections import Counter

import pytest

from cornered.engine import load_game

from support.referee import REFEREES, groove_between
from support.variety import DOUBLE_TRAPS, GAMES, legal_names, option_sets

TRAPS = [
    "bonus of 1",
    "bonus of 2",
    "double trap ends the game",
    "double trap in mid-game",
    *(f"nobody left, {reading}" for reading in DOUBLE_TRAPS),
    "self-trap by wall ends the game",
    "self-trap by wall in mid-game",
    "turn limit",
]
RULINGS = {
    "brainy": TRAPS,
    "bright": [
        *TRAPS,
        "self-trap by move ends the game",
        "self-trap by move in mid-game",
        "skipped wall",
        "skipped remove",
        "reshuffle",
    ],
    "trapmove": [
        "empty bag",
        "out with chips",
        "out with no chips",
        "out before the first move",
        "outs in a row",
        "winner is stuck",
    ],
}
RESIGNATIONS = {
    "brainy": ["resigns in mid-game", "resigns before a remove"],
    "bright": [
        "resigns in mid-game",
        "resigns before a remove",
        "resigns with a card on the table",
        "resigns without a card on the table",
    ],
    "trapmove": [
        "resigns while others have to place",
        "resigns as the last to place",
        "resigns before a stuck seat",
    ],
}


def choose(state, rng):
    """Half of the time, an action that puts out the most seats: chance alone seldom gets two."""
    actions = state.legal_actions()
    rng.shuffle(actions)
    if len(actions) > 16 or rng.random() < 0.5:
        return actions[0]

    def seats_left(action):
        after = state.clone()
        after.apply(action, draw=False)
        return after.ranks().count(1)

    return min(actions, key=seats_left)


def crowd(referee, rng):
    """Finish the deal, bring two pawns together, and add many walls that part or trap no pawns."""
    while referee.drawing:
        referee.draw(rng.choice(referee.pool))
    pawns = referee.pawns
    pawns[-1] = rng.choice([s for s in referee.neighbours(pawns[-2]) if s not in pawns[:-1]])
    for square in rng.choices(sorted(referee.squares), k=8 * len(referee.squares)):
        there = rng.choice(referee.neighbours(square))
        is_last_exit = any(len(referee.exits(end)) == 1 for end in (square, there) if end in pawns)
        if not is_last_exit and not (square in pawns and there in pawns):
            referee.walls.add(groove_between(square, there))


def play_in_lockstep(name, options, seed, resign_rate=0):
    rng = random.Random(seed)
    game, referee = load_game(name, **options), REFEREES[name](**options)
    state = game.new_state(seed, draw=False)
    if name != "trapmove" and seed % 2:
        crowd(referee, rng)
        state = game.from_position(referee.position(), seed)
    while True:
        expected, position = referee.position(), state.position()
        assert {key: position[key] for key in expected} == expected, game.spec
        assert not resign_rate or game.from_position(position).key() == state.key()
        assert legal_names(state) == referee.legal(), (game.spec, position)
        assert (state.is_over, state.is_chance) == (referee.is_over, bool(referee.drawing))
        if state.is_over:
            assert state.returns() == pytest.approx(referee.returns())
            assert state.ranks() == referee.ranks()
            return referee.seen
        if state.is_chance:
            assert dict(state.chance_outcomes()) == pytest.approx(referee.chances())
            state.draw()
            referee.draw(state.draws[-1])
        elif resign_rate and rng.random() < resign_rate:
            state.resign(draw=False)
            referee.resign()
        else:
            action = choose(state, rng)
            state.apply(action, draw=False)
            referee.apply(game.action_name(action))


@pytest.mark.parametrize("name", GAMES)
def test_the_engine_agrees_with_the_referee_on_every_ruling(name):
    seen = Counter()
    for seed, options in enumerate(option_sets(name, 300)):
        seen += play_in_lockstep(name, options, seed)
    assert [ruling for ruling in RULINGS[name] if not seen[ruling]] == []


@pytest.mark.parametrize("name", GAMES)
def test_they_agree_when_seats_resign(name):
    seen = Counter()
    for seed, options in enumerate(option_sets(name, 300)):
        seen += play_in_lockstep(name, options, seed, resign_rate=0.12)
    rulings = ["resigns at the end", *RESIGNATIONS[name]]
    assert [ruling for ruling in rulings if not seen[ruling]] == []
