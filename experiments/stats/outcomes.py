"""Who sat where and who won, as arrays of a few dozen bytes a game, and the scales of a score."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Values = TypeVar("Values", float, NDArray[Any])

Z95 = NormalDist().inv_cdf(0.975)  # standard errors in each half of a 95% interval
ELO_PER_LOG_ODDS = 400 / math.log(10)
Integers = NDArray[np.integer]
Floats = NDArray[np.floating]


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


class Groups(NamedTuple):
    """Rows that are equal, numbered in sorted order."""

    of_row: Integers
    first_row: Integers  # by group


def grouped(*columns: Integers) -> Groups:
    order = np.lexsort(columns[::-1])
    is_first = np.zeros(len(order), bool)
    is_first[:1] = True
    for column in columns:
        is_first[1:] |= np.diff(column[order]) != 0
    of_row = np.empty_like(order)
    of_row[order] = np.cumsum(is_first) - 1
    return Groups(of_row, order[is_first])


def totals(groups: Groups, values: NDArray[Any]) -> Floats:
    """Each column's sum in each group, rounded so that the order of the rows leaves no trace."""
    sums = [np.bincount(groups.of_row, column) for column in values.T]
    return np.stack(sums, axis=1).astype(float).round(12)


@dataclass(frozen=True)
class Outcomes:
    labels: list[str]  # sorted; an agent is an index into them
    agents: Integers  # [game, seat]
    shares: Floats  # [game, seat]: of the win
    deals: Integers  # [game]: equal for games that share their luck
    lines: Integers | None = None  # [game]: equal for games with the same actions and draws

    @property
    def players(self) -> int:
        return int(self.agents.shape[1])

    def without(self, labels: Collection[str]) -> "Outcomes":
        """The games in which none of these agents sat."""
        is_gone = np.array([label in labels for label in self.labels], bool)
        if not is_gone.any():
            return self
        kept = ~is_gone[self.agents].any(axis=1)
        agents = self.agents[kept]
        present = np.unique(agents)
        return Outcomes(
            [self.labels[agent] for agent in present],
            np.searchsorted(present, agents).astype(agents.dtype),
            self.shares[kept],
            self.deals[kept],
            None if self.lines is None else self.lines[kept],
        )

    @cached_property
    def tables(self) -> Integers:
        """[game, place]: the agents in sorted order."""
        return np.sort(self.agents, axis=1)

    @cached_property
    def rotations(self) -> Groups:
        """The games of one deal at one table: the unit of every interval."""
        return grouped(*self.tables.T, self.deals)

    @cached_property
    def by_table(self) -> Groups:
        return grouped(*self.tables.T)

    @cached_property
    def balance(self) -> Floats:
        """[game]: a weight under which each table counts as much as the one with most games."""
        games = np.bincount(self.by_table.of_row)
        return np.asarray(games.max(initial=0) / games)[self.by_table.of_row]

    @cached_property
    def evidence(self) -> Floats:
        """[game]: how much of a new game it is. At a table that plays each line twice, a half."""
        if self.lines is None:
            return np.ones(len(self.deals))
        table, lines = self.by_table.of_row, grouped(*self.agents.T, self.lines)
        # A rotation is one observation already, so a repeat within it costs nothing more.
        played = np.bincount(table[grouped(lines.of_row, self.deals).first_row])
        return np.asarray(np.bincount(table[lines.first_row]) / played)[table]
