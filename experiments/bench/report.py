"""What a benchmark found, and on what: the layout of its JSON file."""

import contextlib
import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

import msgspec

from cornered.engine.jit.bits import USES_PDEP
from cornered.experiments.bench.timing import Rate

FORMAT = 1
GAMES = ("brainy", "bright", "trapmove")


class Measurement(msgspec.Struct):
    game: str
    task: str
    found: float  # actions or traps in a mean position, or steps in a mean game
    engine: Rate
    peer: Rate | None = None
    ratio: float | None = None  # of the medians

    def __post_init__(self) -> None:
        self.ratio = self.engine.median / self.peer.median if self.peer else None


class Report(msgspec.Struct):
    format: int
    benchmark: str
    unit: str  # rates are so many of these a second
    peer: str | None
    cpu: str
    uses_pdep: bool
    versions: dict[str, str]
    settings: dict[str, int | float | str]
    measurements: list[Measurement]


def new_report(
    benchmark: str,
    unit: str,
    peer: str | None,
    settings: Mapping[str, float | str],
    measurements: list[Measurement],
) -> Report:
    versions = {name: version(name) for name in ("cornered", "numba")}
    versions["python"] = platform.python_version()
    return Report(
        FORMAT, benchmark, unit, peer, _cpu(), USES_PDEP, versions, dict(settings), measurements
    )


def _cpu() -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
