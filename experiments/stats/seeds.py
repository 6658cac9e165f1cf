"""Scores across training seeds, as in Agarwal et al., "Deep reinforcement learning at the edge of
the statistical precipice" (2021). Their bootstrap is too narrow for the seeds of one task, so the
95% intervals come from ranks. These hold even if some seeds learn and others fail."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cornered.experiments.stats.outcomes import Z95
from cornered.experiments.stats.rates import range_for_elo

ENOUGH_SEEDS = 10  # with fewer, the interval of an interquartile mean may cover less than 95%
_ENOUGH_TO_COMPARE = 4  # likewise, in each of two groups


class Estimate(NamedTuple):
    """With no interval if the seeds cannot give one."""

    value: float
    low: float | None = None
    high: float | None = None


def interquartile_mean(scores: ArrayLike) -> Estimate:
    """The mean without the best and the worst quarter of the seeds, each rounded down.

    The rank of a quantile among n seeds has a standard error of at most sqrt(n) / 2. The ends of
    the interval are the same mean, with every rank moved by 1.96 of those.
    """
    ordered = np.sort(np.asarray(scores, float))
    n = len(ordered)
    middle, shift = np.arange(n // 4, n - n // 4), math.ceil(Z95 * math.sqrt(n) / 2)
    value, low, high = (
        float(ordered.take(middle + by, mode="clip").mean()) for by in (0, -shift, shift)
    )
    return Estimate(value, low, high) if n >= ENOUGH_SEEDS and low < high else Estimate(value)


def probability_of_improvement(scores: ArrayLike, others: ArrayLike) -> Estimate:
    """P(X > Y) + P(X = Y) / 2 for a seed of each, which is Mann and Whitney's U / (n m).

    Its variance is at most p (1 - p) / min(n, m), so the interval is that of so many trials.
    """
    signs = np.sign(np.subtract.outer(scores, others))
    p, n = float(signs.mean() + 1) / 2, min(signs.shape)
    if n < _ENOUGH_TO_COMPARE:
        return Estimate(p)
    centre = (n * p + Z95**2 / 2) / (n + Z95**2)
    margin = Z95 * math.sqrt(n * p * (1 - p) + Z95**2 / 4) / (n + Z95**2)
    low, high = centre - margin if p > 0 else 0.0, centre + margin if p < 1 else 1.0
    return Estimate(p, *range_for_elo(p, low, high))
