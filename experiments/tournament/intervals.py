"""One win rate and its 95% interval, from a count of rotations."""

from collections.abc import Mapping

import numpy as np

from cornered.experiments.stats.rates import rates

# How many rotations had each (seats taken, wins in those seats).
Rotations = Mapping[tuple[int, float], int]


def win_rate(rotations: Rotations) -> tuple[float, float, float]:
    """The mean share of the win, and the low and high ends of its interval."""
    seats, wins, repeats = np.array([(*key, n) for key, n in sorted(rotations.items())], float).T
    rate, low, high = rates(np.zeros(len(seats), int), seats, wins, repeats)[0].tolist()
    return rate, low, high
