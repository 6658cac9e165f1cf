"""Who sat where and who won, as arrays: a few dozen bytes a game, in any order."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.integer]
Floats = NDArray[np.floating]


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
