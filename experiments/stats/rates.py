"""Win rates and their differences, with 95% intervals, from rotations of dependent games."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cornered.experiments.stats.outcomes import Z95, Floats, Integers, Outcomes, grouped, totals

PSEUDO_COUNT = 2  # of all-or-nothing rotations; it keeps a small sample's interval wide
_LEAST_SHARE = 1e-6  # of the win; returns are rounded

# How many rotations had each (seats taken, wins in those seats).
Rotations = Mapping[tuple[int, float], float]
_PSEUDO_VARIANCE = 0.5  # of the difference of two even, all-or-nothing rotations


class Rate(NamedTuple):
    games: int
    win_rate: float
    low: float
    high: float
    wins: int
    ties: int  # shared wins
    losses: int


def rates(
    group: Integers, stakes: Floats, wins: Floats, repeats: Floats, table: Integers | None = None
) -> Floats:
    """[group, (rate, low, high)], from rotations that each took `wins` out of `stakes`.

    This is the score interval of Wilson (1927) for a rate p:

        (n p + z² / 2 ± z sqrt(n p (1 - p) + z² / 4)) / (n + z²)

    Here n is the effective sample size of Kish (1965): the number of rotations if each is won or
    lost whole, and more as their scores vary less than that. Each rotation counts `repeats` times,
    which may be a fraction.
    """

    def total(values: Floats) -> Floats:
        return np.bincount(group, values * repeats).astype(float)

    rate = np.clip(total(wins) / total(stakes), 0, 1)
    weight = total(stakes**2)
    size = total(stakes) ** 2 / weight  # the number of rotations, if all have equal stakes
    squares = (wins - rate[group] * stakes) ** 2
    if table is not None:
        # The schedule fixes the opponents, so differences between tables are not noise.
        cell = grouped(group, table).of_row
        cell_rate = np.bincount(cell, wins * repeats) / np.bincount(cell, stakes * repeats)
        in_cell, in_group = np.bincount(cell, repeats)[cell], np.bincount(group, repeats)[group]
        # A mean of few rotations lies closer to each of them than the truth does.
        correction = in_cell / np.maximum(in_cell - 1, 1) * (in_group - 1) / in_group
        squares = np.where(
            in_cell > 1, (wins - cell_rate[cell] * stakes) ** 2 * correction, squares
        )
    variance, most = total(squares) / weight, rate * (1 - rate)
    dispersion = np.divide(variance, most, out=np.ones_like(rate), where=variance < most)
    size /= (size * dispersion + PSEUDO_COUNT) / (size + PSEUDO_COUNT)
    centre = (size * rate + Z95**2 / 2) / (size + Z95**2)
    margin = Z95 * np.sqrt(size * rate * (1 - rate) + Z95**2 / 4) / (size + Z95**2)
    low, high = np.clip(centre - margin, 0, rate), np.clip(centre + margin, rate, 1)
    return np.stack([rate, low, high], axis=1)


def agent_rates_by_rotation(outcomes: Outcomes) -> dict[str, Rate]:
    """Each agent's mean share of the win over its seats, as if all tables had as many games."""
    tables, games, copies, wins = _by_rotation(outcomes)
    rotation, place = np.nonzero(copies)
    first_game = outcomes.rotations.first_row[rotation]
    weight, table = outcomes.balance[first_game], outcomes.by_table.of_row[first_game]
    stakes, wins = games[rotation] * copies[rotation, place], wins[rotation, place]
    keys = [tables[rotation, place]]
    counts = _counts_by_place(outcomes)[rotation, place]
    found = _rates_by(outcomes, rotation, keys, counts, weight * stakes, weight * wins, table)
    return {outcomes.labels[agent]: rate for (agent,), rate in found}


def table_rates(outcomes: Outcomes) -> Iterator[tuple[list[str], str, Rate]]:
    """The same for each agent at each table."""
    tables, games, copies, wins = _by_rotation(outcomes)
    rotation, place = np.nonzero(copies)
    stakes, wins = games[rotation] * copies[rotation, place], wins[rotation, place]
    keys = [*tables[rotation].T, tables[rotation, place]]
    counts = _counts_by_place(outcomes)[rotation, place]
    for key, rate in _rates_by(outcomes, rotation, keys, counts, stakes, wins):
        *table, label = (outcomes.labels[agent] for agent in key)
        yield table, label, rate


def pair_rates_by_rotation(outcomes: Outcomes) -> Iterator[tuple[str, str, Rate]]:
    """Of the wins that two agents took when they met, the share of the first, seat for seat.

    Each pair comes once. One that never met, or never won when it did, is left out.
    """
    tables, games, copies, wins = _by_rotation(outcomes)
    has_share, rotation = _shares_by_place(outcomes) > _LEAST_SHARE, np.arange(len(games))
    meetings = []
    for one, other in itertools.combinations(range(outcomes.players), 2):
        met, places = (copies[:, one] > 0) & (copies[:, other] > 0), [one, other]
        its, theirs = has_share[:, places].T
        counts = totals(
            outcomes.rotations, np.transpose([its > theirs, its & theirs, its < theirs])
        )
        columns = tables[:, places], rotation, counts, wins[:, places], copies[:, places]
        meetings.append([column[met] for column in columns])
    agents, *rest = map(np.concatenate, zip(*meetings, strict=True))
    pair = grouped(*agents.T).of_row
    kept = np.bincount(pair, rest[2].sum(axis=1))[pair] > 0
    agents, rotation, counts, won, seats = (column[kept] for column in (agents, *rest))
    # If a pair always had the same seats, the interval is found before adjusting for them, so that
    # it gives the verdict of the win rate's interval.
    pair, firsts = grouped(*agents.T)
    is_fixed = np.bincount(pair, (seats != seats[firsts][pair]).any(axis=1)) == 0
    won = np.where(is_fixed[pair, None], won, won / seats)
    found = _rates_by(outcomes, rotation, list(agents.T), counts, won.sum(axis=1), won[:, 0])
    fixed_seats = np.where(is_fixed[:, None], seats[firsts], 1).tolist()
    for ((agent, opponent), rate), (own, others) in zip(found, fixed_seats, strict=True):
        shares = (p * others / (p * others + (1 - p) * own) for p in rate[1:4])
        share, low, high = shares if own != others else rate[1:4]
        adjusted = rate._replace(win_rate=share, low=low, high=high)
        yield outcomes.labels[agent], outcomes.labels[opponent], adjusted


def seat_rates_by_rotation(outcomes: Outcomes) -> list[Rate]:
    """Each seat's mean share of the win."""
    games = np.bincount(outcomes.rotations.of_row)
    rotation, together = np.arange(len(games)), [np.zeros_like(games)]
    wins = totals(outcomes.rotations, outcomes.shares).T
    counts = (totals(outcomes.rotations, _results(shares)) for shares in outcomes.shares.T)
    return [
        rate
        for won, counted in zip(wins, counts, strict=True)
        for _, rate in _rates_by(outcomes, rotation, together, counted, games, won)
    ]


def _results(shares: Floats) -> NDArray[np.bool_]:
    """[..., (is a win, is a tie, is a loss)]."""
    is_win, is_loss = shares > 1 - _LEAST_SHARE, shares < _LEAST_SHARE
    return np.stack([is_win, ~is_win & ~is_loss, is_loss], axis=-1)


def _shares_by_place(outcomes: Outcomes) -> Floats:
    """[game, place]: the share of the agent with all its copies."""
    own = (outcomes.agents == agent[:, None] for agent in outcomes.tables.T)
    return np.transpose([outcomes.shares.sum(axis=1, where=is_own) for is_own in own])


def _counts_by_place(outcomes: Outcomes) -> Floats:
    """[rotation, place, (wins, ties, losses)]: of the agent, in all the seats that it took."""
    results = _results(outcomes.shares)
    own = (outcomes.agents == agent[:, None] for agent in outcomes.tables.T)
    by_game = (results.sum(axis=1, where=is_own[..., None]) for is_own in own)
    return np.stack([totals(outcomes.rotations, counts) for counts in by_game], axis=1)


def _by_rotation(outcomes: Outcomes) -> tuple[Integers, Integers, Integers, Floats]:
    """Each rotation's table and games, and by place an agent's copies and their wins.

    An agent's first place at the table stands for all its copies; the others have none.
    """
    rotations = outcomes.rotations
    tables = outcomes.tables[rotations.first_row]
    order = np.argsort(outcomes.agents, axis=1)
    wins = totals(rotations, np.take_along_axis(outcomes.shares, order, axis=1))
    copies = np.ones_like(tables)
    for place in range(outcomes.players - 1, 0, -1):
        is_copy = tables[:, place] == tables[:, place - 1]
        wins[is_copy, place - 1] += wins[is_copy, place]
        copies[is_copy, place - 1] += copies[is_copy, place]
        copies[is_copy, place] = 0
    return tables, np.bincount(rotations.of_row), copies, wins.round(11)


def _rates_by(
    outcomes: Outcomes,
    rotation: Integers,
    keys: Sequence[Integers],
    counts: Floats,
    stakes: Integers | Floats,
    wins: Floats,
    table: Integers | None = None,
) -> Iterator[tuple[list[int], Rate]]:
    """For each key, from rows that each say what it won out of its stakes in a rotation."""
    group, first_rows = groups = grouped(*keys)
    games = np.bincount(outcomes.rotations.of_row)[rotation]
    # Repeated games make fewer and heavier rotations, which leaves the rate as it is.
    evidence = outcomes.evidence[outcomes.rotations.first_row[rotation]]
    figures = rates(group, stakes / evidence, wins / evidence, evidence, table)
    names = np.stack([key[first_rows] for key in keys], axis=1)
    sums = totals(groups, np.column_stack([games, counts])).astype(int).tolist()
    for name, (played, *results), row in zip(names, sums, figures.tolist(), strict=True):
        yield name.tolist(), Rate._make([played, *row, *results])


def win_rate(rotations: Rotations) -> tuple[float, float, float]:
    """The mean share of the win, and the low and high ends of its interval."""
    seats, wins, repeats = np.array([(*key, n) for key, n in sorted(rotations.items())], float).T
    rate, low, high = rates(np.zeros(len(seats), int), seats, wins, repeats)[0].tolist()
    return rate, low, high


def range_for_elo(rate: float, low: float, high: float, even: float = 0.5) -> tuple[float, float]:
    """A win rate's interval, with its outer end from Clopper and Pearson (1934).

    Wilson's interval misses too often at that end (Brown, Cai and DasGupta, 2001), where a little
    of the rate is a lot of Elo. The other end stays, and with it the verdict on who is better.
    """
    if rate < even:
        return 1 - _exact_high(1 - rate, 1 - high, 1 - low), high
    return low, high if rate == even else _exact_high(rate, low, high)


def _exact_high(rate: float, low: float, high: float) -> float:
    from scipy.special import betaincinv  # slow to import

    if rate == 1:
        return high
    size = Z95**2 * low * (1 - low) / (rate - low) ** 2  # Wilson's formula, solved for n
    return max(high, float(betaincinv(size * rate + 1, size * (1 - rate), 0.975)))


class Difference(NamedTuple):
    deals: int
    difference: float  # in win rate
    low: float
    high: float


class GauntletScores:
    """The entrant's share of the wins in each whole rotation against copies of one opponent.

    Two entrants meet the same deals, so a deal's luck cancels in the difference of their scores.
    """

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


# Intervals that are clustered by deal (Cameron and Miller, 2015). `rates` takes rotations as
# independent. But a deal that favours a seat, or suits an agent, does so at every table, and then
# more tables tell less than more deals would.


def deal_margin(
    by_deal: Floats | float, by_rotation: Floats | float, deals: Integers | int
) -> Floats:
    """What to add to a margin, in quadrature, given a variance with each of the two as its unit.

    Their difference is the covariance of a deal's tables. Few deals measure it poorly, so it takes
    Student's t, with `PSEUDO_COUNT` more degrees of freedom to stay useful for two deals.
    With one table it is 0.
    """
    from scipy.special import stdtrit  # slow to import, and a match of two agents never needs it

    freedom = np.maximum(deals - 1, 1)
    covariance = np.maximum(by_deal - by_rotation, 0).round(14) * deals / freedom
    return np.asarray(stdtrit(freedom + PSEUDO_COUNT, 0.975) * np.sqrt(covariance))


def agent_rates(outcomes: Outcomes) -> dict[str, Rate]:
    """Each agent's mean share of the win, over its seats, as if all tables had as many games."""
    found = agent_rates_by_rotation(outcomes)
    if not _has_several_tables(outcomes):
        return found
    tables, wins = _wins_by_place(outcomes)
    rotation = np.arange(len(tables)).repeat(outcomes.players)
    games = np.bincount(outcomes.rotations.of_row)[rotation]
    weight = outcomes.balance[outcomes.rotations.first_row][rotation]
    margins = _margins(outcomes, tables.ravel(), rotation, weight * games, weight * wins.ravel())
    return {label: _widened(found[label], m) for label, m in zip(found, margins, strict=True)}


def pair_rates(outcomes: Outcomes) -> Iterator[tuple[str, str, Rate]]:
    """Of the wins that two agents took when they met, the share of the first, seat for seat."""
    found = list(pair_rates_by_rotation(outcomes))
    if not found or outcomes.players == 2:  # then a pair has only one table
        yield from found
        return
    tables, wins = _wins_by_place(outcomes)
    is_first_copy = np.diff(tables, prepend=-1) != 0
    meetings = []
    for one, other in itertools.combinations(range(outcomes.players), 2):
        both = wins[:, one] + wins[:, other]
        (met,) = np.nonzero(is_first_copy[:, one] & is_first_copy[:, other] & (both > 0))
        meetings.append([tables[met, one], tables[met, other], met, both[met], wins[met, one]])
    first, second, *columns = map(np.concatenate, zip(*meetings, strict=True))
    pairs, labels = grouped(first, second), outcomes.labels
    names = ((labels[first[row]], labels[second[row]]) for row in pairs.first_row)
    margins = dict(zip(names, _margins(outcomes, pairs.of_row, *columns), strict=True))
    for agent, opponent, rate in found:
        yield agent, opponent, _widened(rate, margins.get((agent, opponent), 0))


def seat_rates(outcomes: Outcomes) -> list[Rate]:
    """Each seat's mean share of the win."""
    found = seat_rates_by_rotation(outcomes)
    if not _has_several_tables(outcomes):
        return found
    games = np.bincount(outcomes.rotations.of_row)
    rotation, together = np.arange(len(games)), np.zeros_like(games)
    return [
        _widened(rate, _margins(outcomes, together, rotation, games, wins)[0])
        for rate, wins in zip(found, totals(outcomes.rotations, outcomes.shares).T, strict=True)
    ]


def _has_several_tables(outcomes: Outcomes) -> bool:
    return bool((outcomes.tables != outcomes.tables[:1]).any())


def _wins_by_place(outcomes: Outcomes) -> tuple[Integers, Floats]:
    """[rotation, place]: the agent, and its wins. Copies of an agent share theirs evenly."""
    shares = [
        outcomes.shares.mean(axis=1, where=outcomes.agents == agent[:, None])
        for agent in outcomes.tables.T
    ]
    wins = totals(outcomes.rotations, np.transpose(shares))
    return outcomes.tables[outcomes.rotations.first_row], wins


def _margins(
    outcomes: Outcomes, group: Integers, rotation: Integers, stakes: Floats | Integers, wins: Floats
) -> Floats:
    """By group, from rows that each say what it won out of its stakes in a rotation."""
    games = outcomes.rotations.first_row
    table = outcomes.by_table.of_row[games[rotation]]
    cell = grouped(group, table).of_row
    surprises = wins - stakes * (np.bincount(cell, wins) / np.bincount(cell, stakes))[cell]
    surprises /= np.bincount(group, stakes)[group]

    def variance_and_count(unit: Integers) -> tuple[Floats, Integers]:
        units = grouped(group, unit)
        owner = group[units.first_row]
        squares = np.bincount(units.of_row, surprises) ** 2
        return np.bincount(owner, squares).astype(float), np.bincount(owner)

    by_deal, deals = variance_and_count(outcomes.deals[games][rotation])
    return deal_margin(by_deal, variance_and_count(rotation)[0], deals)


def _widened(rate: Rate, margin: float) -> Rate:
    if not margin:
        return rate
    below, above = np.hypot([rate.win_rate - rate.low, rate.high - rate.win_rate], margin).tolist()
    return rate._replace(low=max(rate.win_rate - below, 0.0), high=min(rate.win_rate + above, 1.0))
