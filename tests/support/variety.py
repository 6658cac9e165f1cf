"""Seeded games of every shape, and random walks through them."""

import random

from cornered.engine import load_game

GAMES = ["brainy", "bright", "trapmove"]
DOUBLE_TRAPS = ["draw", "mover_wins", "mover_loses"]
HANDS = [1, 2, 3, 3, 3]
INSTRUCTIONS = [
    *(f"wall {colour}" for colour in ("any", "any", "any", "red", "yellow", "green", "blue")),
    *(f"move {steps}" for steps in (0, 1, 2, 5, 63)),
    *(f"ghost {steps}" for steps in (0, 1, 2, 6)),
    "remove",
]


def random_options(name, rng):
    """Options that both `load_game` and the referee take. Small boards bring rare rulings."""
    players = rng.randint(2, 4)
    if name == "trapmove":
        return {
            "players": players,
            "width": rng.choice([3, 3, 3, *range(3, 11)]),
            "height": rng.choice([3, 3, 3, *range(3, 11)]),
            "chips": _counts(rng, 5, players, rng.choice([2, 6, 30])),
            "chip2": rng.choice(["walk", "jump", "rook"]),
            "open_hands": rng.random() < 0.25,
            "hand": rng.choice(HANDS),
        }
    size = rng.choice([3, 3, 3, 3, 4, 4, 5, 6, 7, 8])
    options = {"players": players, "max_turns": rng.choice([1, 7, 60, 60, 60, 60])}
    options["double_trap"] = DOUBLE_TRAPS[(size + players + options["max_turns"]) % 3]
    if name == "brainy":
        return options | {"size": size, "edge_counts": rng.random() < 0.5}
    letters = rng.choice(["RYGB.", "RYGB.", "R....", "GB"])
    copies = _counts(rng, rng.choice([1, 3, 8, 8, 64]), players, 2)
    return options | {
        "open_hands": rng.random() < 0.25,
        "mosaic": ["".join(rng.choices(letters, k=size)) for _ in range(size)],
        "deck": [
            (f"k{rng.randrange(100)}-{kind}", count, rng.choices(INSTRUCTIONS, k=rng.randint(1, 4)))
            for kind, count in enumerate(copies)
        ],
        "hand": rng.choice(HANDS),
    }


def _counts(rng, kinds, players, most):
    counts = [rng.choice([0, rng.randint(1, most)]) for _ in range(kinds)]
    while sum(counts) < 3 * players:
        counts[rng.randrange(kinds)] += 1
    return counts


def option_sets(name, count):
    """The printed game for two, three and four players, then random options."""
    yield from ({"players": players} for players in (2, 3, 4))
    for seed in range(count):
        yield random_options(name, random.Random(seed))


def games(name, count):
    return (load_game(name, **options) for options in option_sets(name, count))


def walk(state, seed, resign_rate=0):
    """Play at random, yielding the one state before each step, and at the end."""
    rng = random.Random(seed)
    yield state
    while not state.is_over:
        if state.is_chance:
            state.draw()
        elif resign_rate and rng.random() < resign_rate:
            state.resign(draw=False)
        else:
            state.apply(rng.choice(state.legal_actions()), draw=False)
        yield state


def play(state, *names):
    for name in names:
        state.apply(state.game.parse_action(name))
    return state


def legal_names(state):
    return {state.game.action_name(action) for action in state.legal_actions()}
