"""The units that all figures share."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, TypeVar

from numpy.typing import NDArray

Values = TypeVar("Values", float, NDArray[Any])

Z95 = NormalDist().inv_cdf(0.975)  # standard errors in each half of a 95% interval
ELO_PER_LOG_ODDS = 400 / math.log(10)


def elo_of(score: float, players: int = 2) -> float:
    """The lead over each of the others that gives this mean score."""
    if not 0 < score < 1:
        return math.copysign(math.inf, score - 0.5)
    return ELO_PER_LOG_ODDS * math.log((players - 1) * score / (1 - score))


def score_of(elo: float, players: int = 2) -> float:
    """The inverse of `elo_of`."""
    return 1 / (1 + (players - 1) * math.exp(-elo / ELO_PER_LOG_ODDS))


def share_of_win(returns: Values, players: int) -> Values:
    """From a return, or an array of them."""
    share: Values = (returns * (players - 1) + 1) / players
    return share


def shares_in(returns: Sequence[float]) -> list[float]:
    """Each seat's share of the win."""
    return [share_of_win(value, len(returns)) for value in returns]
