"""Each short cut gives exactly what the plain way gives."""

import random

import numpy as np
import pytest

from cornered.engine import IllegalActionError, load_game, perft, playouts
from cornered.engine import kernels as k
from cornered.engine.jit.bits import _compress_by_runs, unsigned
from cornered.engine.jit.rng import STRIDE, hash_word, rng_cell
from cornered.engine.jit.simd_ints import broadcast, extract_lane
from cornered.engine.kernels.simd import nth_bits, randoms_below

from support.variety import GAMES, games, walk

EXTREMES = {
    "brainy": [*(f"max_turns={n},players=3" for n in (1, 2, 40)), "size=8"],
    "bright": [
        "max_turns=2",
        *(f"deck=((a,{n},(wall any,ghost 3)),(b,1,(remove)))" for n in (126, 127)),
    ],
    "trapmove": [
        "chip2=jump",
        "chip2=rook",
        "chips=(1,1,1,1,2)",
        "chips=(25,25,25,26,26)",
        "chips=(0,0,128,1,0)",
    ],
}


@k.entry
def one_action_at_a_time(rules, start, seed, count, wins):
    steps, rng, state = 0, k.local_copy(seed), k.local_copy(start)
    for number in range(count):
        k.assign(state, start)
        rng.counter = hash_word(seed.counter, unsigned(number))
        k.draw_all(rules, state, rng)
        while not k.is_over(state):
            k.play_random(rules, state, rng)
            k.draw_all(rules, state, rng)
            steps += 1
        for seat in range(rules.players):
            wins[seat] += (state.ranks[seat] == 1) / (state.ranks == 1).sum()
    return steps


@pytest.mark.parametrize("name", GAMES)
def test_whole_turns_and_vector_lanes_play_the_same_games(name):
    for seed, game in enumerate(
        [*games(name, 40), *(load_game(f"{name}:{x}") for x in EXTREMES[name])]
    ):
        start, wins = game.new_state(draw=False).kernel_state(), np.zeros(game.num_players)
        steps = one_action_at_a_time(game.rules, start, rng_cell(seed, "playouts")[0], 203, wins)
        totals = playouts(game, 203, seed)
        assert (totals.steps, totals.wins) == (steps, pytest.approx(wins)), game


@pytest.mark.parametrize(
    ("spec", "steps", "wins"),
    [
        ("brainy", 121_588, 497),
        ("brainy:players=4", 150_105, 244),
        ("bright", 202_754, 494),
        ("bright:players=4", 256_364, 216),
        ("trapmove", 47_783, 487),
        ("trapmove:players=4", 67_627, 243),
    ],
)
def test_seeded_playouts_are_those_of_the_first_release(spec, steps, wins):
    totals = playouts(spec, 1000, seed=1)
    assert (totals.steps, totals.wins[0]) == (steps, wins)


@pytest.mark.parametrize("name", GAMES)
def test_perft_is_the_sum_over_the_first_action_or_draw(name):
    """So, by induction, its quick counts of the last levels are right."""

    def children(state):
        for item, _ in state.chance_outcomes():
            (child := state.clone()).draw(item)
            yield child, 0
        for action in state.legal_actions():
            (child := state.clone()).apply(action, draw=False)
            yield child, 1

    for seed, game in enumerate(games(name, 40)):
        states = [state.clone() for state in walk(game.new_state(seed, draw=False), seed)]
        late = states[4 * game.num_players :] or states[-1:]  # a whole deal has too many branches
        for state in [*random.Random(seed).choices(late, k=4), *late[-5:]]:
            for depth in range(1, 5):
                parts = (perft(child, depth - used) for child, used in children(state))
                total = perft(state, depth)
                assert total == sum(parts), (game, state.position(), depth)
                if total > 5000:
                    break


@k.entry
def in_lanes(bits, n, counter, limit):
    found = nth_bits(broadcast(bits), broadcast(n))
    return extract_lane(found, 5), extract_lane(
        randoms_below(broadcast(counter + STRIDE), broadcast(limit)), 2
    )


def test_bit_tricks_on_random_words():
    rng = random.Random(1)
    for number in range(3000):
        among = 2**64 - 1 if number < 200 else rng.getrandbits(64) >> rng.randrange(64) | 1
        among ^= (number & 1) << 63
        places = [place for place in range(64) if among >> place & 1]
        n, bits, limit = rng.randrange(len(places)), rng.getrandbits(64), rng.randrange(1, 200)
        dice = k.new_rng(number)
        found = in_lanes(np.uint64(among), n, dice.counter, limit)
        assert found == (1 << places[n], k.random_below(dice, limit))
        packed = sum((bits >> place & 1) << rank for rank, place in enumerate(places))
        assert _compress_by_runs(np.uint64(bits), np.uint64(among)) == packed


@pytest.mark.parametrize("name", GAMES)
def test_apply_takes_just_the_actions_that_are_listed(name):
    def is_taken(state, action):
        try:
            state.clone().apply(action)
        except IllegalActionError:
            return False
        return True

    for seed, game in enumerate(games(name, 6)):
        states = [state.clone() for state in walk(game.new_state(seed, draw=False), seed)]
        for state in [*random.Random(seed).choices(states, k=5), states[-1]]:
            taken = [a for a in (-1, *range(game.num_actions + 1), 2**70) if is_taken(state, a)]
            assert taken == state.legal_actions()
