"""Turns users' seeds into the 64-bit words that start generators."""

import hashlib
import secrets

from cornered.engine.util.checks import integer

AGENT_SEEDS = 2**32  # an agent's seed is below this, which is all that numpy.random.seed accepts


def fresh_seed() -> int:
    """For a run. JSON readers and spreadsheets keep a number of this size exact."""
    return secrets.randbelow(10**15)


def derive_seed(seed: int | None, *purpose: str | int) -> int:
    """A one-way hash of the seed and a purpose, so that related seeds give unrelated streams.

    With no seed the result is random.
    """
    if seed is None:
        return secrets.randbits(64)
    text = "/".join([hex(integer("seed", seed)), *map(str, purpose)])
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little")
