"""A win rate and its 95% interval, from rotations whose games are not independent."""

import math
from collections.abc import Mapping
from statistics import NormalDist

_Z = NormalDist().inv_cdf(0.975)
_CAUTION = 2  # imagined all-or-nothing rotations, so that a few equal ones don't look certain

# How many rotations had each (seats taken, wins in those seats).
Rotations = Mapping[tuple[int, float], int]


def win_rate(rotations: Rotations) -> tuple[float, float, float]:
    """The mean share of the win, and the low and high ends of its interval.

    This is Wilson's interval at an effective sample size: the number of rotations if each is won
    or lost whole, and more as their scores vary less than that.
    """
    rows = [(seats, wins, count) for (seats, wins), count in rotations.items()]
    all_seats = sum(seats * count for seats, _, count in rows)
    rate = min(1.0, math.fsum(wins * count for _, wins, count in rows) / all_seats)
    weight = sum(seats**2 * count for seats, _, count in rows)
    size = all_seats**2 / weight  # the number of rotations, if all have as many seats
    if 0 < rate < 1:
        variance = math.fsum((wins - rate * seats) ** 2 * n for seats, wins, n in rows) / weight
        dispersion = min(1.0, variance / (rate * (1 - rate)))
        size /= (size * dispersion + _CAUTION) / (size + _CAUTION)
    centre = (size * rate + _Z**2 / 2) / (size + _Z**2)
    margin = _Z * math.sqrt(size * rate * (1 - rate) + _Z**2 / 4) / (size + _Z**2)
    return rate, min(rate, max(0.0, centre - margin)), max(rate, min(1.0, centre + margin))
