"""The global generators of `random` and NumPy, which many agents use without seeding them."""

import contextlib
import random
from collections.abc import Iterator

import numpy as np


def seed_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)


@contextlib.contextmanager
def borrowed_generators() -> Iterator[None]:
    """Hands them back to the caller as they were."""
    pythons, numpys = random.getstate(), np.random.get_state(legacy=False)
    try:
        yield
    finally:
        random.setstate(pythons)
        np.random.set_state(numpys)
