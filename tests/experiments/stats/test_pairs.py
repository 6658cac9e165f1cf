"""Elo from pairs of games, and the sequential test."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

from cornered.engine import CorneredError
from cornered.experiments.stats import pair_stats, sprt_bounds, sprt_llr

SCORES = np.linspace(0, 1, 5)
MODELS = ["normalized", "logistic"]
pentanomials = st.lists(st.integers(0, 3) | st.integers(0, 10**9), min_size=5, max_size=5)
quick = settings(max_examples=150, deadline=None, derandomize=True, database=None)


def test_published_figures():
    # From Disservin/fastchess: app/tests/elo_test.cpp and app/tests/sprt_test.cpp.
    elo, low, high, los = pair_stats([332, 433, 498, 333, 334])
    assert (elo, (high - low) / 2, los) == pytest.approx((-8.64, 10.33, 0.0505), rel=0.01)
    assert sprt_llr([365, 16618, 36229, 16974, 390], 0, 2) == pytest.approx(2.25, abs=0.01)
    logistic = sprt_llr([223, 9863, 21279, 10037, 246], 0.5, 2.5, model="logistic")
    assert logistic == pytest.approx(-3.07, abs=0.01)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("counts", [[5, 9, 30, 14, 11], [12, 1, 3, 2, 40]])
def test_the_ratio_is_that_of_a_general_optimiser(counts, model):
    def best(elo):
        def excess(chances):
            mean = chances @ SCORES
            if model == "logistic":
                return mean - 1 / (1 + 10 ** (-elo / 400))
            game_deviation = math.sqrt(2 * chances @ (SCORES - mean) ** 2)
            return (mean - 0.5) / game_deviation - elo * math.log(10) / 800

        conditions = [{"type": "eq", "fun": f} for f in (excess, lambda chances: sum(chances) - 1)]
        return -minimize(
            lambda chances: -np.log(chances) @ counts,
            np.full(5, 0.2),
            bounds=[(1e-6, 1)] * 5,
            constraints=conditions,
            tol=1e-12,
        ).fun

    assert sprt_llr(counts, -10, 80, model) == pytest.approx(best(80) - best(-10), abs=1e-4)


@quick
@given(pentanomials.filter(any))
def test_swapping_the_agents_mirrors_finite_figures(counts):
    ours, theirs = pair_stats(counts), pair_stats(counts[::-1])
    assert math.isfinite(ours.elo)
    assert ours.elo_low < ours.elo_high
    mirrored = -theirs.elo, -theirs.elo_high, -theirs.elo_low, 1 - theirs.los
    assert ours == pytest.approx(mirrored, 1e-3, 1e-5)


@quick
@given(pentanomials, st.floats(-1000, 1000), st.floats(-1000, 1000), st.sampled_from(MODELS))
def test_swapping_the_agents_and_hypotheses_keeps_a_finite_ratio(counts, elo0, elo1, model):
    ratio = sprt_llr(counts, elo0, elo1, model)
    assert math.isfinite(ratio)
    mirrored = sprt_llr(counts[::-1], -elo0, -elo1, model)
    assert ratio == pytest.approx(mirrored, rel=1e-3, abs=1e-6 * (1 + sum(counts)))


@pytest.mark.parametrize("counts", [[0, 0, 0, 0, 1], [0, 0, 9, 0, 0], [50, 0, 0, 0, 0]])
def test_equal_pairs_are_not_certainty(counts):
    _, low, high, _ = pair_stats(counts)
    assert high - low > 100


def test_bounds():
    assert sprt_bounds() == pytest.approx((-math.log(19), math.log(19)))
    assert sprt_bounds(0.01, 0.2) == pytest.approx((math.log(0.2 / 0.99), math.log(80)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pair_stats([0] * 5), "no pair"),
        (lambda: pair_stats([1, 2, 3]), "five counts"),
        (lambda: pair_stats("12345"), "five counts"),
        (lambda: pair_stats([1, 2, -3, 4, 5]), "from 0"),
        (lambda: pair_stats([1, 2, 0.5, 4, 5]), "whole number"),
        (lambda: sprt_llr([1] * 5, math.nan, 5), "elo0 must be"),
        (lambda: sprt_llr([1] * 5, 0, 5, "normalised"), "did you mean 'normalized'"),
        (lambda: sprt_bounds(0, 0.05), "alpha must be"),
        (lambda: sprt_bounds(0.6, 0.6), "less than 1"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(CorneredError, match=message):
        call()
