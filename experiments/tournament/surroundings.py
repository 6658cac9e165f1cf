"""What the agents in one process share, and so could spoil for each other or for the caller."""

import contextlib
import random
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np


@contextlib.contextmanager
def put_back_afterwards() -> Iterator[None]:
    """The working folder and the output streams."""
    with (
        contextlib.chdir(Path.cwd()),
        contextlib.redirect_stdout(sys.stdout),
        contextlib.redirect_stderr(sys.stderr),
    ):
        yield


def seed_generators(seed: int) -> None:
    """Many agents use the global generators of `random` and NumPy, and never seed them."""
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
