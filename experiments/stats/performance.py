"""An agent's performance rating against opponents of known ratings, and whom it should play next.

The rating is the one at which the expected score equals the real one. Its interval inverts the
score test, as Wilson's does, with the variance that the pairs of games really have. The opponents
are chosen as in adaptive testing: those nearest to the rating so far say the most about it.
"""

import bisect
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from cornered.experiments.stats.outcomes import ELO_PER_LOG_ODDS, Z95, Floats

REACH = 200  # Elo beyond either end of a scale that still count as on it

_LEAST_PAIRS = 4  # in a stage
_PRIOR_PAIRS = 4  # a pseudo-count of pairs won or lost whole, against small samples' low variance
_Z_OFF_SCALE = 3.0  # stricter than 95%, because it is tested after every stage
_FAR = 4000  # Elo from the opponents, beyond which no root is sought

# Plays a level's pairs of games with these numbers, and returns each pair's share of its points.
Play = Callable[[int, range], Sequence[float]]


class Performance(NamedTuple):
    """Off the scale, `elo` and one end of the 95% interval are infinite."""

    elo: float
    low: float
    high: float
    scores: Mapping[int, Sequence[float]]  # of each pair, by level
    is_final: bool  # whether it is as narrow as asked, or surely off the scale

    @property
    def pairs(self) -> int:
        return sum(map(len, self.scores.values()))


def stages(
    scale: Sequence[float], play: Play, margin: float, most_pairs: int
) -> Iterator[Performance]:
    """The rating after each stage of play, until both ends of its interval are within `margin`."""
    scores: dict[int, list[float]] = {}
    bottom, top = scale[0] - REACH, scale[-1] + REACH
    elo, played, wanted = (bottom + top) / 2, 0, _LEAST_PAIRS
    while played < most_pairs:
        level = min(_neighbours(scale, elo), key=lambda each: len(scores.get(each, ())))
        own, count = scores.get(level, []), min(wanted, most_pairs - played)
        scores = scores | {level: [*own, *play(level, range(len(own), len(own) + count))]}
        played += count

        fit = _Fit(scale, scores)
        elo, (low, high) = fit.elo, fit.interval(Z95)
        surely_above, surely_below = fit.interval(_Z_OFF_SCALE)
        error = max(elo - low, high - elo) if math.isfinite(elo) else math.inf
        is_final = error <= margin or surely_above > top or surely_below < bottom
        if elo > top:
            yield Performance(math.inf, low, math.inf, scores, is_final)
        elif elo < bottom:
            yield Performance(-math.inf, -math.inf, high, scores, is_final)
        else:
            yield Performance(elo, low, high, scores, is_final)
        if is_final:
            return
        lacking = played * ((error / margin) ** 2 - 1)
        wanted = max(_LEAST_PAIRS, math.ceil(min(1.1 * lacking, played / 2)))


def _neighbours(scale: Sequence[float], elo: float) -> range:
    """The levels on either side of a rating, or the one at that end of the scale."""
    above = bisect.bisect(scale, elo)
    return range(max(above - 1, 0), min(above + 1, len(scale)))


class _Fit:
    def __init__(self, scale: Sequence[float], scores: Mapping[int, Sequence[float]]) -> None:
        self._opponents = np.array([scale[level] for level in scores], float)
        self._pairs = np.array([len(each) for each in scores.values()])
        self._points = sum(map(sum, scores.values()))
        self.elo = self._root(0)
        chances = np.repeat(self._chances(self.elo), self._pairs)
        squares = np.sum((np.concatenate([*scores.values()]) - chances) ** 2)
        # The pairs' variance, over that of two independent games without draws.
        self._dispersion = (squares + _PRIOR_PAIRS / 4) / (
            self._variance(self.elo) + _PRIOR_PAIRS / 8
        )

    def interval(self, z: float) -> tuple[float, float]:
        deviations = z * math.sqrt(self._dispersion)
        return self._root(deviations), self._root(-deviations)

    def _chances(self, elo: float) -> Floats:
        return np.asarray(expit((elo - self._opponents) / ELO_PER_LOG_ODDS))

    def _variance(self, elo: float) -> float:
        chances = self._chances(elo)
        return float(self._pairs @ (chances * (1 - chances)) / 2)

    def _root(self, deviations: float) -> float:
        """The rating at which the real score is so many deviations above the expected one."""

        def excess(elo: float) -> float:
            surplus = self._points - self._pairs @ self._chances(elo)
            return float(surplus - deviations * math.sqrt(self._variance(elo)))

        lowest, highest = self._opponents.min() - _FAR, self._opponents.max() + _FAR
        if excess(lowest) <= 0:
            return -math.inf
        return math.inf if excess(highest) >= 0 else float(brentq(excess, lowest, highest))
