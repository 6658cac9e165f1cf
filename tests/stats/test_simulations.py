"""On simulated games, the intervals cover about 95% and the sequential test keeps its rates."""

import math

import pytest

from cornered.experiments.stats import simulations
from cornered.experiments.stats.outcomes import Outcomes, grouped
from cornered.experiments.stats.simulations import MOSTLY_LEVEL, NO_DRAWS, World, coverage

RUNS = 300
SLACK = 3 * math.sqrt(0.05 * 0.95 / RUNS)  # three standard errors


@pytest.mark.parametrize(
    "world",
    [
        World(2, (0, 100), 100, "seat"),
        World(2, (0, 300, 600), 100, "agent"),
        World(3, (0, 50, 100, 200), 100, "seat"),
        World(4, (0, 50, 100, 150, 200), 50, "agent"),
    ],
    ids=str,
)
def test_intervals_cover_about_95_percent(world):
    assert coverage(world, RUNS) == pytest.approx([0.95] * 3, abs=SLACK)


def test_taking_games_as_independent_would_fail_that(monkeypatch):
    monkeypatch.setattr(Outcomes, "rotations", property(lambda o: grouped(*o.agents.T, o.deals)))
    assert coverage(World(4, (0, 50, 100, 150), 50, "agent"), 150).ratings < 0.95 - SLACK


@pytest.mark.parametrize("even", [NO_DRAWS, MOSTLY_LEVEL])
def test_the_interval_of_a_match_covers_about_95_percent(even):
    assert simulations.pair_coverage(even, 200, 4000) == pytest.approx(0.95, abs=0.012)


@pytest.mark.parametrize(
    ("even", "elo1", "model"), [(NO_DRAWS, 100, "normalized"), (MOSTLY_LEVEL, 40, "logistic")]
)
def test_the_sequential_test_keeps_its_error_rates(even, elo1, model):
    for rate in simulations.sprt_errors(even, elo1, model, RUNS):
        assert 0 < rate < 0.05 + SLACK
