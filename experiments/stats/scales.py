"""The units that all figures share."""

import math
from collections.abc import Sequence
from statistics import NormalDist

Z95 = NormalDist().inv_cdf(0.975)  # standard errors in each half of a 95% interval
ELO_PER_LOG_ODDS = 400 / math.log(10)


def shares_in(returns: Sequence[float]) -> list[float]:
    """Each seat's share of the win."""
    players = len(returns)
    return [(value * (players - 1) + 1) / players for value in returns]
