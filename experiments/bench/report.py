"""What a benchmark found, and on what: the layout of its JSON file."""

import platform
from collections.abc import Iterable, Mapping
from importlib.metadata import version

import msgspec

from cornered.engine.jit.bits import USES_AVX2, USES_PDEP
from cornered.engine.util.checks import check_choice
from cornered.experiments.bench.measuring import Speed
from cornered.experiments.common.machine import cpu_name

FORMAT = 1
GAMES = ("brainy", "bright", "trapmove")
ROUND_TRIP = "round trip to a program"  # a task
HOSTED = "your agent in its own process"  # a task
OWN_PEER = "your generator"
NOT_INSTALLED = "not installed"  # in the settings, for a peer's version


class Measurement(msgspec.Struct):
    game: str
    task: str
    found: float  # actions or traps in a mean position, or steps in a mean game or an update
    engine: Speed
    peer: Speed | None = None
    ratio: float | None = None  # of the medians
    peak_mb: float | msgspec.UnsetType | None = msgspec.UNSET  # of the engine's side
    early_mb: float | msgspec.UnsetType | None = msgspec.UNSET  # after a tenth of the work
    time_shares: dict[str, float] | msgspec.UnsetType = msgspec.UNSET  # of the engine's side
    # For a report whose rows differ in these.
    unit: str | msgspec.UnsetType = msgspec.UNSET
    against: str | msgspec.UnsetType = msgspec.UNSET

    def __post_init__(self) -> None:
        self.ratio = self.engine.median / self.peer.median if self.peer else None


class BenchReport(msgspec.Struct):
    format: int
    benchmark: str
    unit: str  # rates are so many of these a second
    peer: str | None
    cpu: str
    uses_pdep: bool
    versions: dict[str, str]
    settings: dict[str, int | float | str]
    measurements: list[Measurement]
    uses_avx2: bool = False


def game_names(games: str | Iterable[str] | None, *, any_rules: bool = False) -> list[str]:
    """With none, all of them."""
    names = [games] if isinstance(games, str) else list(games or GAMES)
    return (
        names if any_rules else list(dict.fromkeys(check_choice("game", n, GAMES) for n in names))
    )


def new_report(
    benchmark: str,
    unit: str,
    peer: str | None,
    settings: Mapping[str, float | str],
    measurements: list[Measurement],
) -> BenchReport:
    versions = {name: version(name) for name in ("cornered", "numba")}
    versions["python"] = platform.python_version()
    return BenchReport(
        FORMAT,
        benchmark,
        unit,
        peer,
        cpu_name(),
        USES_PDEP,
        versions,
        dict(settings),
        measurements,
        USES_AVX2,
    )
