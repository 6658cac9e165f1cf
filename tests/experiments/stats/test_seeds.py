"""Scores across training seeds."""

import numpy as np
import pytest
from scipy.stats import trim_mean

from cornered.experiments.stats.seeds import (
    ENOUGH_SEEDS,
    interquartile_mean,
    probability_of_improvement,
)

FIRST = [0.87, 0.92, 1.0, 0.55, 0.71, 0.9, 0.83, 0.78, 0.95, 0.66]
SECOND = [0.6, 0.71, 0.8, 0.52, 0.9, 0.64, 0.75]


def test_the_figures_are_those_of_rliable():
    # From rliable 1.2.0: `aggregate_iqm` and `probability_of_improvement`.
    assert interquartile_mean(FIRST).value == pytest.approx(0.835)
    assert probability_of_improvement(FIRST, SECOND).value == pytest.approx(0.7428571)


def test_too_few_seeds_or_equal_scores_give_no_interval():
    assert interquartile_mean(FIRST[: ENOUGH_SEEDS - 1]).low is None
    assert interquartile_mean([1.0] * 20) == (1, None, None)
    assert probability_of_improvement(FIRST, SECOND[:3]).low is None
    assert interquartile_mean([0.5]) == (0.5, None, None)
    assert probability_of_improvement([0.5], [0.4, 0.5]) == (0.75, None, None)


def test_the_order_of_seeds_and_of_sides_does_not_matter():
    rng = np.random.default_rng(1)
    for _ in range(20):
        first, second = (rng.integers(5, size=rng.integers(2, 9)) / 4 for _ in range(2))
        assert interquartile_mean(first) == interquartile_mean(rng.permutation(first))
        wins = np.mean(np.sign(first[:, None] - second) + 1) / 2
        assert probability_of_improvement(first, second).value == pytest.approx(wins)
        assert probability_of_improvement(second, first).value == pytest.approx(1 - wins)


SCORES = {
    "normal": lambda rng, size: rng.normal(0.5, 0.05, size),
    "skewed": lambda rng, size: rng.beta(8, 1, size),
    "near 100%": lambda rng, size: rng.binomial(100, rng.beta(60, 1, size)) / 100,
    "a third fail": lambda rng, size: (
        rng.normal(0.8, 0.03, size) - 0.6 * (rng.random(size) < 1 / 3)
    ),
}
TRIALS = 2_000
LEAST = 0.935  # three standard errors below 95%


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize("seeds", [ENOUGH_SEEDS, 20])
def test_the_interval_of_the_interquartile_mean_covers_the_truth(kind, seeds):
    rng, draw = np.random.default_rng(1), SCORES[kind]
    truth = trim_mean(draw(rng, 200_000), 0.25)
    found = [x for x in map(interquartile_mean, draw(rng, (TRIALS, seeds))) if x.low is not None]
    assert len(found) > 0.9 * TRIALS
    assert np.mean([each.low <= truth <= each.high for each in found]) > LEAST


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize("seeds", [(4, 4), (5, 5), (4, 10), (10, 10)])
@pytest.mark.parametrize("lead", [0, 0.05])
def test_the_interval_of_an_improvement_covers_the_truth(kind, seeds, lead):
    rng, draw = np.random.default_rng(1), SCORES[kind]
    truth = np.mean(np.sign(draw(rng, 200_000) + lead - draw(rng, 200_000)) + 1) / 2
    scores, others = (draw(rng, (TRIALS, n)) for n in seeds)
    found = map(probability_of_improvement, scores + lead, others)
    assert np.mean([each.low <= truth <= each.high for each in found]) > LEAST


def test_seeds_that_are_far_apart_tell_settings_apart():
    assert probability_of_improvement(np.add(SECOND[:4], 1), SECOND[:4]).low > 0.5
    assert interquartile_mean(np.add(FIRST, 0.45)).low > interquartile_mean(FIRST).high
