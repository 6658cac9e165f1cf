"""On simulated games, the intervals cover about 95% and the sequential test keeps its rates."""

import math
from dataclasses import replace

import numpy as np
import pytest

import simulations
from simulations import MOSTLY_LEVEL, NO_DRAWS, Scenario, coverage

pytestmark = pytest.mark.slow


def slack(runs):
    """Three standard errors."""
    return 3 * math.sqrt(0.05 * 0.95 / runs)


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario(2, (0, 300, 600), 100, "agent"),
        Scenario(3, (0, 50, 100, 200), 100, "seat", is_across_tables=True),
        Scenario(4, (0, 50, 100, 150, 200), 50, "agent", is_across_tables=True),
    ],
    ids=str,
)
def test_intervals_cover_about_95_percent(scenario):
    assert coverage(scenario, 600) == pytest.approx([0.95] * 5, abs=slack(600))


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario(2, (0, 600), 100, "none"),
        Scenario(2, (0, 200, 250), 200, "agent", newcomers_deals=20),
    ],
    ids=["lopsided", "unequal tables"],
)
def test_intervals_are_not_too_narrow(scenario):
    assert min(coverage(scenario, 300)) > 0.95 - slack(300)


@pytest.mark.parametrize("even", [NO_DRAWS, MOSTLY_LEVEL])
@pytest.mark.parametrize("elo", [300, 500, 700])
def test_the_interval_of_a_lopsided_match_is_not_too_narrow(even, elo):
    assert min(simulations.pair_coverage(even, n, 4000, elo=elo) for n in (10, 50, 200)) > 0.935


@pytest.mark.parametrize(
    ("luck", "is_across_tables", "figures"),
    [
        ("agent", False, ["win_rates", "head_to_head", "ratings"]),
        ("agent", True, ["win_rates", "head_to_head", "ratings"]),
        ("seat", True, ["seat_rate", "seat_elo"]),
    ],
)
def test_hiding_what_shares_its_luck_would_fail_that(monkeypatch, luck, is_across_tables, figures):
    def play_with_new_deals(scenario, rng, play=Scenario.play):
        outcomes = play(scenario, rng)
        games_a_deal = scenario.players if is_across_tables else 1
        return replace(outcomes, deals=np.arange(len(outcomes.deals)) // games_a_deal)

    monkeypatch.setattr(Scenario, "play", play_with_new_deals)
    found = coverage(Scenario(3, (0, 50, 100, 150, 200), 30, luck, is_across_tables), 60)
    assert max(getattr(found, figure) for figure in figures) < 0.95 - slack(60)


@pytest.mark.parametrize("even", [NO_DRAWS, MOSTLY_LEVEL])
def test_the_interval_of_a_match_covers_about_95_percent(even):
    assert simulations.pair_coverage(even, 200, 4000) == pytest.approx(0.95, abs=0.012)


@pytest.mark.parametrize(
    ("even", "elo1", "model"), [(NO_DRAWS, 100, "normalized"), (MOSTLY_LEVEL, 40, "logistic")]
)
def test_the_sequential_test_keeps_its_error_rates(even, elo1, model):
    for rate in simulations.sprt_errors(even, elo1, model, 300):
        assert 0 < rate < 0.05 + slack(300)


@pytest.mark.parametrize(
    ("players", "luck", "model"), [(3, (0.3, 0.5), "normalized"), (4, (0, 0), "logistic")]
)
def test_it_keeps_them_with_more_seats(players, luck, model):
    even = simulations.rotation_chances(players, *luck)
    for rate in simulations.sprt_errors(even, 100, model, 200, players=players):
        assert 0 < rate < 0.05 + slack(200)


@pytest.mark.parametrize(("even", "margin"), [(NO_DRAWS, 60), (simulations.MOSTLY_SWEPT, 100)])
def test_ratings_on_the_ladder_cover_95_percent_although_they_choose_and_stop(even, margin):
    held, _ = simulations.rating_coverage(even, margin, 400)
    assert held == pytest.approx(0.95, abs=slack(400))
