"""The ladder's levels are cited by published ratings, so they may never change.

If a pinned figure or game fails, undo the change. Do not record new ones.
"""

import json
from itertools import pairwise

import gymnasium
import numpy as np
import pytest

import cornered.engine.envs  # noqa: F401  (registers the environments)
from cornered.agents import make_agent
from cornered.agents.ladder.levels import ladders, ratings_of, scale
from cornered.engine import CorneredError, load_game
from cornered.experiments import run_tournament

from support.paths import SAMPLES

pytestmark = pytest.mark.slow

GAMES = ("brainy", "bright", "trapmove")
PINNED = json.loads((SAMPLES / "ladder-1.json").read_text())


def opening(spec, level, seed, actions=16):
    game, agent = load_game(spec), make_agent("ladder", level=level)
    agent.reset(seed)
    state = game.new_state(seed=1)
    while len(state.history) < actions and not state.is_over:
        state.apply(agent.act(state.view(state.player)))
    return ", ".join(game.action_name(action) for _, action in state.history)


@pytest.mark.parametrize("game", GAMES)
def test_the_same_seed_gives_the_recorded_actions(game):
    levels, searches = ladders()[game].levels[: len(PINNED["levels"][game])], []
    assert [[level.sims, level.sample] for level in levels] == PINNED["levels"][game]
    for spec in (f"{game}:players={players}" for players in (2, 3, 4)):
        for number, (level, pinned) in enumerate(
            zip(levels, PINNED["openings"][spec], strict=True), 1
        ):
            if level.sims:
                searches.append(opening(spec, number, 1) == pinned)
            else:
                assert opening(spec, number, 1) == pinned
    # Another kind of CPU rounds differently, which now and then decides a near tie in a search.
    assert sum(searches) >= len(searches) - 2


@pytest.mark.representative
@pytest.mark.parametrize("game", GAMES)
def test_the_ratings_stay_and_are_evenly_spaced_and_well_known(game):
    ratings, pinned = ratings_of(load_game(game)), PINNED["ratings"][game]
    assert ratings[: len(pinned)] == pinned
    assert len(ratings) == len(ladders()[game].levels) + 1
    assert all(135 <= higher - lower <= 250 for lower, higher in pairwise(ratings))
    assert all(max(s.elo - s.low, s.high - s.elo) <= 20.1 for s in scale().steps[game])


def test_a_level_beats_the_one_below_as_its_rating_says():
    table = ["ladder:level=2", "ladder:level=1"]
    best = run_tournament("trapmove", table=table, games=200, seed=1, progress=False).standings()[0]
    lead = scale().steps["trapmove"][1].elo
    assert (best["agent"], best["win_rate"]) == (
        table[0],
        pytest.approx(1 / (1 + 10 ** (-lead / 400)), abs=0.1),
    )


def test_no_level_can_be_memorised():
    for level in range(1, len(ladders()["brainy"].levels) + 1):
        assert len({opening("brainy", level, seed, actions=6) for seed in range(10)}) == 10


def test_a_level_plays_the_same_in_a_batch():
    options = {"opponent": "ladder:level=11"}
    batch = gymnasium.make_vec("GotEmBrainy-v0", 1, **options)
    one = gymnasium.make("GotEmBrainy-v0", **options)
    (many, _), (seen, info) = batch.reset(seed=3), one.reset(seed=3)
    for _ in range(6):
        assert np.array_equal(many[0], seen)
        action = int(info["action_mask"].argmax())
        many, (seen, *_, info) = batch.step([action])[0], one.step(action)
    batch.close()


@pytest.mark.parametrize(
    ("spec", "game", "message"),
    [
        ("ladder", "brainy", "level"),
        ("ladder:level=0", "brainy", "level must be from 1 to"),
        ("ladder:level=9", "trapmove", "in trapmove, must be from 1 to"),
        ("ladder:level=1,sims=9", "brainy", "unknown"),
        ("ladder:level=1", "brainy:size=5", "only for the three games' default rules"),
    ],
)
def test_bad_options(spec, game, message):
    with pytest.raises(CorneredError, match=message):
        make_agent(spec).prepare(load_game(game))
