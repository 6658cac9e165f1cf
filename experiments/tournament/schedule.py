"""Which games are played: who sits with whom, in which order, and the id of each game.

The tables are those of a round robin, of a balanced sample of one, or of a gauntlet. Labels are
sorted first, so that no game depends on the order in which the agents were named.
"""

import functools
import hashlib
import itertools
import math
import random
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple, Self

import msgspec

from cornered.engine.util.checks import check_int
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.util.seeds import derive_seed
from cornered.experiments.tournament.config import MAX_TABLES
from cornered.experiments.tournament.store import RunSettings

MAX_SHARDS = 100_000

Table = tuple[str, ...]  # labels; one that is repeated stands for independent copies

_CYCLIC_ORDERS = 6  # of four seats, and a multiple of those of two and three

_Group = frozenset[int]
_CANDIDATES = 16


class Fixture(NamedTuple):
    """A game to be played."""

    id: str
    deal: int
    labels: Table  # by seat


class Shard(NamedTuple):
    """One of several parts of a schedule. A table's deals go to the parts in turn."""

    number: int = 1
    parts: int = 1

    @classmethod
    def parse(cls, text: object) -> Self:
        found = isinstance(text, str) and re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
        if not found:
            raise CorneredError(f"a shard is written as in '2/8', not {short_repr(text)}")
        parts = check_int("the number of shards", int(found[2]), 1, MAX_SHARDS)
        return cls(check_int("the shard's own number", int(found[1]), 1, parts), parts)

    def deals(self, table: Table, count: int) -> range:
        """This part's share of a table's deals. It does not depend on the other tables."""
        return range(
            (derive_seed(self.parts, *table) + self.number) % self.parts, count, self.parts
        )

    def __str__(self) -> str:
        return f"{self.number}/{self.parts}"


def rotation(rules: str, table: Table, deal: int) -> list[Fixture]:
    """One deal at one table: the deal's cyclic order, begun at each of its places."""
    seatings = _seatings(rules, table, deal % _CYCLIC_ORDERS)
    return [Fixture(f"{deal}-{name}", deal, labels) for name, labels in seatings]


@functools.lru_cache(maxsize=16_384)
def _seatings(rules: str, table: Table, deal: int) -> list[tuple[str, Table]]:
    followers = list(itertools.permutations(table[1:]))
    order = (table[0], *followers[deal % len(followers)])
    seatings = [order[start:] + order[:start] for start in range(len(order))]
    # A B A B comes round twice in its rotation.
    return [
        (_name(rules, labels, repeat=seatings[:index].count(labels)), labels)
        for index, labels in enumerate(seatings)
    ]


def _name(rules: str, labels: Table, repeat: int) -> str:
    digest = hashlib.blake2b(msgspec.json.encode([rules, labels]), digest_size=8).hexdigest()
    return f"{digest}-{repeat + 1}" if repeat else digest


def round_robin(labels: Collection[str], seats: int, most: int | None, seed: int) -> list[Table]:
    """Every group that fills the seats. Too few agents fill them with copies, in every way."""
    if len(labels) < 2:
        raise CorneredError("a round robin needs two or more agents; a table may repeat one")
    names = sorted(labels)
    if len(names) < seats:
        extras = itertools.combinations_with_replacement(names, seats - len(names))
        tables = [tuple(sorted([*names, *extra])) for extra in extras]
        if most is not None and most < len(tables):
            raise CorneredError(
                f"{len(names)} agents in {seats} seats need all of their {len(tables)} tables"
            )
        return tables
    count = math.comb(len(names), seats)
    if most is None or most >= count:
        _check_count(count, f"{len(names)} agents in {seats} seats")
        return list(itertools.combinations(names, seats))
    _check_sample(most, math.ceil(len(names) / seats))
    rng = random.Random(derive_seed(seed, "tables"))
    rng.shuffle(names)
    groups = _levelled(_cyclic_design(len(names), seats, most, rng), len(names))
    return sorted(tuple(sorted(names[member] for member in group)) for group in groups)


def gauntlet(
    labels: Collection[str], opponents: Collection[str], seats: int, most: int | None
) -> list[Table]:
    """Each agent alone against copies of each opponent."""
    names, rivals = sorted(labels), sorted(opponents)
    if not names:
        raise CorneredError("a gauntlet needs an agent whose label is not that of an opponent")
    count = len(names) * len(rivals)
    if most is not None and most < count:
        _check_sample(most, len(names))
        count = most
    _check_count(count, f"{len(names)} agents and {len(rivals)} opponents")
    # In each lap, every agent moves on to the next opponent.
    laps = (divmod(number, len(names)) for number in range(count))
    pairs = ((names[place], rivals[(place + lap) % len(rivals)]) for lap, place in laps)
    return sorted(tuple(sorted([name, *[rival] * (seats - 1)])) for name, rival in pairs)


def _check_count(count: int, who: str) -> None:
    if count > MAX_TABLES:
        raise CorneredError(
            f"{who} make {count:,} tables; the limit is {MAX_TABLES:,}, and --tables samples fewer"
        )


def _check_sample(most: int, fewest: int) -> None:
    if most < fewest:
        raise CorneredError(f"it takes at least {fewest:,} tables to seat everyone, not {most:,}")


def _cyclic_design(agents: int, seats: int, count: int, rng: random.Random) -> list[_Group]:
    """With the agents on a circle, turn one group all the way round it, then another, and so on.

    Each turn seats everyone equally often. The first group is of neighbours, which links them all.
    """
    groups: dict[_Group, None] = {}
    meetings: Counter[int] = Counter()  # by distance on the circle

    def distances(group: _Group) -> list[int]:
        return [(one - other) % agents for one, other in itertools.permutations(group, 2)]

    def familiarity(group: _Group) -> float:
        if group in groups:
            return math.inf
        return sum(n * (2 * meetings[gap] + n) for gap, n in Counter(distances(group)).items())

    base = frozenset(range(seats))
    while (steps := min(agents, count - len(groups))) > 0:
        if base not in groups:
            meetings.update(distances(base))
            for shift in (step * agents // steps for step in range(steps)):
                groups[frozenset((member + shift) % agents for member in base)] = None
        drawn = (frozenset(rng.sample(range(agents), seats)) for _ in range(_CANDIDATES))
        base = min(drawn, key=familiarity)
    return list(groups)


def _levelled(groups: list[_Group], agents: int) -> list[_Group]:
    """Hand seats from the busiest agent to the idlest, until they differ by one at most."""
    taken = set(groups)
    seated = Counter(itertools.chain.from_iterable(groups))
    while True:
        busiest = max(range(agents), key=seated.__getitem__)
        idlest = min(range(agents), key=seated.__getitem__)
        if seated[busiest] - seated[idlest] <= 1:
            return groups
        # The busiest has more groups than the idlest, so one of them can be swapped to a new one.
        for index in reversed(range(len(groups))):
            group = groups[index]
            if busiest in group and idlest not in group:
                swapped = group ^ {busiest, idlest}
                if swapped not in taken:
                    break
        groups[index] = swapped
        taken ^= {group, swapped}
        seated[busiest] -= 1
        seated[idlest] += 1


def grown_sample(stored: RunSettings, given: RunSettings, seats: int) -> list[Table]:
    """The old tables, a fair share for each newcomer, and more if the given number needs them."""
    rivals = given.agents.keys() & given.against
    names = given.agents.keys() - rivals
    possible = len(names) * len(rivals) if rivals else math.comb(len(names), seats)
    kept = [table for table in stored.sample if given.agents.keys() >= {*table}]
    if not rivals:  # copies filled seats only while agents were too few
        kept = [table for table in kept if len({*table}) == seats]
    if not kept or len(given.sample) >= possible:
        return list(given.sample)

    sample = _Sample(kept, names, rivals, given.seed)
    # A small sample may pass an opponent by, which does not make it new.
    newcomers = (names - sample.before.keys()) | (rivals - stored.agents.keys())
    for side in names, rivals:
        usual = [sample.before[label] for label in side if sample.before[label]]
        for newcomer in sorted(side & newcomers):
            for _ in range(sum(usual) // len(usual) - sample.seated[newcomer]):
                # Partners go by their new tables alone, or newcomers would meet only each other.
                sample.seat(newcomer, sample.idlest_first(sample.seated - sample.before))
    sample.fill_to(len(given.sample))
    return sorted(sample.tables)


class _Sample:
    def __init__(self, tables: list[Table], names: set[str], rivals: set[str], seed: int) -> None:
        self.tables, self._seats = set(tables), len(tables[0])
        self.before = Counter(label for table in tables for label in {*table})
        self.seated = self.before.copy()
        self._labels, self._rivals = sorted(names | rivals), rivals
        self._rng = random.Random(derive_seed(seed, "more tables", len(tables)))

    def idlest_first(self, load: Counter[str]) -> list[str]:
        self._rng.shuffle(self._labels)
        return sorted(self._labels, key=lambda label: (load[label], label not in self.before))

    def seat(self, label: str, order: list[str]) -> set[str]:
        """At one more table, with partners from as early in the order as can be. Returns all."""
        for table in self._tables_of(label, order):
            if table not in self.tables:
                self.tables.add(table)
                self.seated.update({*table})
                return {*table}
        return set()

    def fill_to(self, count: int) -> None:
        order, load = self.idlest_first(self.seated), self.seated.__getitem__
        while len(self.tables) < count:
            table = self.seat(next(each for each in order if each not in self._rivals), order)
            order = [label for label in order if label not in table]
            for label in sorted(table):  # each goes back anywhere among its equals
                first = bisect_left(order, load(label), key=load)
                last = bisect_right(order, load(label), key=load)
                order.insert(self._rng.randint(first, last), label)

    def _tables_of(self, label: str, order: list[str]) -> Iterator[Table]:
        copies, rivals = self._seats - 1, self._rivals
        groups: Iterable[Iterable[str]]
        if not rivals:
            others = [other for other in order if other != label]
            groups = ((label, *rest) for rest in itertools.combinations(others, copies))
        elif label in rivals:
            groups = ([name, *[label] * copies] for name in order if name not in rivals)
        else:
            groups = ([label, *[rival] * copies] for rival in order if rival in rivals)
        return (tuple(sorted(group)) for group in groups)
