"""Which games a tournament has, in which order, and the id of each."""

import hashlib
import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import msgspec

from cornered.engine.errors import CorneredError

MAX_TABLES = 100_000

Table = tuple[str, ...]  # labels; one that is repeated stands for independent copies


class Fixture(NamedTuple):
    """A game to be played."""

    id: str
    deal: int
    labels: Table  # by seat


def round_robin(labels: Collection[str], seats: int) -> list[Table]:
    """Every group that fills the seats. Too few agents fill them with copies, in every way."""
    if len(labels) < 2:
        raise CorneredError("a round robin needs two or more agents; a table may repeat one")
    # Sorted, so that the games do not depend on the order in which the agents were named.
    names = sorted(labels)
    if len(names) < seats:
        extras = itertools.combinations_with_replacement(names, seats - len(names))
        return [tuple(sorted([*names, *extra])) for extra in extras]
    if (count := math.comb(len(names), seats)) > MAX_TABLES:
        raise CorneredError(
            f"{len(names)} agents in {seats} seats make {count:,} tables; "
            f"the limit is {MAX_TABLES:,}"
        )
    return list(itertools.combinations(names, seats))


def fixtures(rules: str, tables: Sequence[Table], deals: int) -> Iterator[Fixture]:
    """Deal by deal, so that a longer run begins with the games of a shorter one."""
    for deal in range(deals):
        for table in tables:
            yield from rotation(rules, table, deal)


def rotation(rules: str, table: Table, deal: int) -> Iterator[Fixture]:
    """One deal at one table: the deal's cyclic order, begun at each of its places."""
    followers = list(itertools.permutations(table[1:]))
    order = (table[0], *followers[deal % len(followers)])
    seatings = [order[start:] + order[:start] for start in range(len(order))]
    for index, labels in enumerate(seatings):
        # A B A B comes round twice in its rotation.
        repeat = seatings[:index].count(labels)
        yield Fixture(_game_id(rules, deal, labels, repeat), deal, labels)


def _game_id(rules: str, deal: int, labels: Table, repeat: int) -> str:
    digest = hashlib.blake2b(msgspec.json.encode([rules, labels]), digest_size=8).hexdigest()
    return f"{deal}-{digest}-{repeat + 1}" if repeat else f"{deal}-{digest}"
