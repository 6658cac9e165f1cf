"""The Elo difference of two agents, from pairs of games that swap the seats of one deal.

This is Fishtest's pentanomial model. A mean score s is 400 log10(s / (1 - s)) Elo. The interval is
that of the win rate, on this scale. With more seats, a rotation takes the place of a pair.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import NormalDist
from typing import NamedTuple

from cornered.engine.util.checks import check_int
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.experiments.stats.outcomes import elo_of
from cornered.experiments.stats.rates import range_for_elo, win_rate

SCORES = (0.0, 0.25, 0.5, 0.75, 1.0)  # a pair's share of its two points
MAX_PAIRS = 10**12

Counts = Mapping[float, float]  # by score, how many rotations had it; they may be fractions


class PairStats(NamedTuple):
    """`elo_low` and `elo_high` are the ends of the 95% interval, and may be infinite."""

    elo: float
    elo_low: float
    elo_high: float
    los: float  # the likelihood of superiority, from 0 to 1


def pair_stats(pentanomial: Iterable[int]) -> PairStats:
    """The figures of a match, given how many pairs scored 0, ½, 1, 1½ and 2 points."""
    if not any((counts := checked_counts(pentanomial)).values()):
        raise CorneredError("there is no pair of games to take figures from")
    return stats_of(counts)


def stats_of(counts: Counts, players: int = 2) -> PairStats:
    """Of one agent among copies of another."""
    rotations, even = sum(counts.values()), 1 / players
    score, variance = moments(counts, [count / rotations for count in counts.values()])
    if max(counts.values()) == rotations:
        variance = 0.5 / (rotations + 1)  # equal rotations are not certainty: the next may differ
    error = math.sqrt(variance / rotations)
    margin = 1 / (4 * players * rotations)  # a sweep is a quarter of a point short, to stay finite
    elo = elo_of(min(max(score, margin), 1 - margin), players)
    rate = win_rate({(players, players * each): n for each, n in counts.items() if n})
    low, high = (elo_of(end, players) for end in range_for_elo(*rate, even))
    return PairStats(elo, low, high, NormalDist().cdf((score - even) / error))


def moments(scores: Iterable[float], chances: Sequence[float]) -> tuple[float, float]:
    """The mean and variance of a rotation's score."""
    outcomes = list(zip(chances, scores, strict=True))
    mean = sum(chance * score for chance, score in outcomes)
    return mean, sum(chance * (score - mean) ** 2 for chance, score in outcomes)


def checked_counts(pentanomial: Iterable[int]) -> Counts:
    is_list = isinstance(pentanomial, Iterable) and not isinstance(pentanomial, str | Mapping)
    counts = list(pentanomial) if is_list else []
    if len(counts) != len(SCORES):
        raise CorneredError(
            "a pentanomial is five counts, of the pairs that scored 0, 0.5, 1, 1.5 and 2 points, "
            f"not {short_repr(pentanomial)}"
        )
    checked = (check_int("a count of pairs", count, 0, MAX_PAIRS) for count in counts)
    return dict(zip(SCORES, checked, strict=True))
