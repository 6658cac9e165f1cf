"""A match in pairs of games that swap the seats of one deal: its Elo, and its sequential test.

This is Fishtest's pentanomial model. A mean score s is 400 log10(s / (1 - s)) Elo. The interval is
that of the win rate, on this scale. With more seats, a rotation takes the place of a pair.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from statistics import NormalDist
from typing import NamedTuple

from scipy.optimize import brentq

from cornered.engine.util.checks import Names, check_float, check_int
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.experiments.stats.outcomes import ELO_PER_LOG_ODDS, elo_of, score_of
from cornered.experiments.stats.rates import range_for_elo, win_rate

SCORES = (0.0, 0.25, 0.5, 0.75, 1.0)  # a pair's share of its two points
MAX_PAIRS = 10**12

Counts = Mapping[float, float]  # by score, how many rotations had it; they may be fractions

MAX_ELO = 1_000

_UNSEEN = 1e-3  # the count of an outcome that has not occurred, so that it stays possible
_MAX_STEPS = 200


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


# The generalised sequential probability ratio test (GSPRT) is Wald's test (1945), in the form that
# Van den Bergh gave it for Fishtest. A hypothesis fixes one figure of the outcomes' chances, and
# leaves the rest free. With p0 and p1 the likeliest chances that each hypothesis allows,
# LLR = Σ count × ln(p1 / p0). The test stops when that leaves the range from
# ln(beta / (1 - alpha)) to ln((1 - beta) / alpha).


def sprt_bounds(alpha: float = 0.05, beta: float = 0.05) -> tuple[float, float]:
    """The log-likelihood ratios at which the test accepts `elo0`, and `elo1`.

    `alpha` is the chance of accepting `elo1` when `elo0` is true, and `beta` the reverse.
    """
    for name, rate in ("alpha", alpha), ("beta", beta):
        if not isinstance(rate, Real) or not 0 < rate < 1:
            raise CorneredError(f"{name} must be a number between 0 and 1, not {short_repr(rate)}")
    if alpha + beta >= 1:
        raise CorneredError("alpha and beta are error rates, and must add up to less than 1")
    return math.log(beta / (1 - alpha)), math.log((1 - beta) / alpha)


def sprt_llr(
    pentanomial: Iterable[int], elo0: float, elo1: float, model: str = "normalized"
) -> float:
    """The log-likelihood ratio of an Elo difference of `elo1` to one of `elo0`.

    Args:
        pentanomial: How many pairs scored 0, ½, 1, 1½ and 2 points.
        model: "logistic" Elo fixes the mean score. "normalized" Elo fixes the lead in standard
            deviations, so that a test's length does not depend on how noisy the game is.
    """
    counts = checked_counts(pentanomial)
    elo0, elo1 = (
        check_float("elo0", elo0, -MAX_ELO, MAX_ELO),
        check_float("elo1", elo1, -MAX_ELO, MAX_ELO),
    )
    return llr_of(counts, elo0, elo1, model, 2)


def llr_of(counts: Counts, elo0: float, elo1: float, model: str, players: int) -> float:
    """Of one agent among copies of another."""
    likeliest = _MODELS[model]
    if not any(counts.values()):
        return 0.0
    weights = {score: counts.get(score) or _UNSEEN for score in sorted({*SCORES, *counts})}
    total = sum(weights.values())
    seen = [weight / total for weight in weights.values()]
    null, alternative = (likeliest(list(weights), seen, elo, players) for elo in (elo0, elo1))
    outcomes = zip(weights.values(), null, alternative, strict=True)
    return sum(weight * math.log(chance1 / chance0) for weight, chance0, chance1 in outcomes)


def _with_logistic_elo(
    scores: Sequence[float], seen: Sequence[float], elo: float, players: int
) -> list[float]:
    mean = score_of(elo, players)
    return _with_zero_mean(seen, [score - mean for score in scores])


def _with_normalized_elo(
    scores: Sequence[float], seen: Sequence[float], elo: float, players: int
) -> list[float]:
    """The condition, mean − even = lead × deviation, is not linear: follow its tangents."""
    even = 1 / players
    lead = elo / (2 * ELO_PER_LOG_ODDS) * math.sqrt(players)  # in a rotation's deviations
    mean = _mean_of_extremes(lead, even)
    chances = _with_zero_mean(seen, [score - mean for score in scores])
    for _ in range(_MAX_STEPS):
        mean, variance = moments(scores, chances)
        slope = lead / (2 * math.sqrt(variance))
        tangent = [score - even - slope * (variance + (score - mean) ** 2) for score in scores]
        previous, chances = chances, _with_zero_mean(seen, tangent)
        if math.dist(previous, chances) < 1e-10:
            break
    return chances


def _mean_of_extremes(lead: float, even: float) -> float:
    """The mean score that gives this lead if every rotation is won or lost whole."""
    root = math.sqrt(lead**2 + 4 * even * (1 - even))
    return (2 * even + lead * (lead + root)) / (2 * (1 + lead**2))


def _with_zero_mean(seen: Sequence[float], values: Sequence[float]) -> list[float]:
    """The likeliest chances under which the values' mean is zero.

    By Lagrange, each is `seen / (1 + tilt × value)` for one tilt.
    """
    outcomes = list(zip(seen, values, strict=True))

    def mean(tilt: float) -> float:
        return sum(share * value / (1 + tilt * value) for share, value in outcomes)

    # No chance exceeds 1, which keeps the tilt away from the poles.
    low = max((share / 2 - 1) / value for share, value in outcomes if value > 0)
    high = min((share / 2 - 1) / value for share, value in outcomes if value < 0)
    tilt = brentq(mean, low, high, xtol=1e-15, disp=False)
    return [share / (1 + tilt * value) for share, value in outcomes]


_MODELS = Names("model", {"normalized": _with_normalized_elo, "logistic": _with_logistic_elo})
