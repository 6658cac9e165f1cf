"""Who sits with whom: the tables of a round robin, of a balanced sample of one, or of a gauntlet.

Labels are sorted first, so that no game depends on the order in which the agents were named.
"""

import itertools
import math
import random
from collections import Counter
from collections.abc import Collection

from cornered.engine.util.errors import CorneredError
from cornered.engine.util.seeds import derive_seed
from cornered.experiments.tournament.config import MAX_TABLES
from cornered.experiments.tournament.schedule.rotations import Table

_Group = frozenset[int]
_CANDIDATES = 16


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
