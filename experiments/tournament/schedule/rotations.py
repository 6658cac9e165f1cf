"""Which games a tournament has, in which order, and the id of each."""

import functools
import hashlib
import itertools
import re
from typing import NamedTuple, Self

import msgspec

from cornered.engine.util.checks import check_int
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.util.seeds import derive_seed

MAX_SHARDS = 100_000

Table = tuple[str, ...]  # labels; one that is repeated stands for independent copies

_CYCLIC_ORDERS = 6  # of four seats, and a multiple of those of two and three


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
