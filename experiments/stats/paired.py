"""Compares two entrants of a gauntlet on the deals that both played against the same opponents.

A deal's luck is the same for both, so it cancels in the difference of their scores.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from cornered.experiments.stats.outcomes import Floats, Integers, Outcomes, grouped
from cornered.experiments.stats.rates import PSEUDO_COUNT

_PSEUDO_VARIANCE = 0.5  # of the difference of two even, all-or-nothing rotations


class Difference(NamedTuple):
    deals: int
    difference: float  # in win rate
    low: float
    high: float


class GauntletScores:
    """The entrant's share of the wins in each whole rotation against copies of one opponent."""

    def __init__(self, outcomes: Outcomes, opponents: Collection[str]) -> None:
        self._labels = outcomes.labels
        is_opponent = np.array([label in opponents for label in outcomes.labels], bool)
        games, seats = np.nonzero(~is_opponent[outcomes.agents])
        is_alone = np.bincount(games)[games] == 1
        games, seats = games[is_alone], seats[is_alone]
        rotation, first = grouped(outcomes.rotations.of_row[games])
        sizes = np.bincount(rotation)
        is_whole = sizes % outcomes.players == 0
        shares = np.bincount(rotation, outcomes.shares[games, seats]) / sizes
        game, seat = games[first][is_whole], seats[first][is_whole]
        self._shares: Floats = shares[is_whole]
        self._entrants: Integers = outcomes.agents[game, seat]
        self._opponents: Integers = outcomes.agents[game, (seat + 1) % outcomes.players]
        self._deals: Integers = outcomes.deals[game]
        self._evidence: Floats = outcomes.evidence[game]

    def difference(self, agent: str, other: str) -> Difference | None:
        """The mean over deals, with Student's interval. None if they shared no deal."""
        from scipy.special import stdtrit  # slow to import

        if not {agent, other} <= set(self._labels):
            return None
        one, two = (self._entrants == self._labels.index(label) for label in (agent, other))
        (rows,) = np.nonzero(one | two)
        meeting = grouped(self._deals[rows], self._opponents[rows]).of_row
        rows = rows[np.bincount(meeting)[meeting] == 2]
        if not len(rows):
            return None
        deal = grouped(self._deals[rows]).of_row
        signed = np.where(one[rows], self._shares[rows], -self._shares[rows])
        differences = 2 * np.bincount(deal, signed) / np.bincount(deal)
        mean = round(float(differences.mean()), 12) + 0.0
        count = max(len(differences) * float(self._evidence[rows].mean()), 1)  # repeats add nothing
        freedom = count - 1 + PSEUDO_COUNT
        variance = (count * differences.var() + PSEUDO_COUNT * _PSEUDO_VARIANCE) / freedom
        margin = float(stdtrit(freedom, 0.975) * np.sqrt(variance / count))
        return Difference(len(differences), mean, max(mean - margin, -1.0), min(mean + margin, 1.0))
