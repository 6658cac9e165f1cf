"""The layouts of a run's JSON files: `settings.json`, `results.json` and `progress.json`."""

from collections.abc import Iterable
from typing import Annotated

import msgspec

from cornered.engine.util.errors import CorneredError
from cornered.engine.util.specs import format_spec, parse_spec

SETTINGS_FORMAT = 1

RESULTS_FORMAT = 1
LOW_DISTINCT_SHARE = 0.75

PROGRESS_FORMAT = 1


class AgentSettings(msgspec.Struct, frozen=True):
    spec: str
    digest: str | None = None
    digested: tuple[str, ...] = ()  # the options that name weights which the digest covers
    # More names with their digests: files that options name, and values in an object's methods.
    inputs: tuple[tuple[str, str], ...] | msgspec.UnsetType = msgspec.UNSET

    def changed_inputs(self, now: "AgentSettings") -> list[str]:
        """A file that did not exist at first is the agent's own work."""
        digests = dict(now.inputs or ())
        return [name for name, digest in self.inputs or () if digests.get(name) != digest]

    def pathless_spec(self) -> str:
        """The digest tells files apart, so where they lie and how that is spelt are no matter."""
        try:
            head, options = parse_spec(self.spec)
        except CorneredError:  # an object's options need not read back
            return self.spec
        if self.digest is None:
            return self.spec
        rest = {k: "" if k in self.digested else _without_file(v) for k, v in options.items()}
        return format_spec(str(_without_file(head)), rest)


class Hypotheses(msgspec.Struct, frozen=True, kw_only=True):
    """What a sequential test decides between, for the first agent of the table."""

    elo0: float
    elo1: float
    alpha: float
    beta: float
    model: str


class RunSettings(msgspec.Struct, frozen=True, kw_only=True):
    """`settings.json`: all that decides a run's games."""

    format: int
    version: str  # of Cornered, when the run began
    game: str
    agents: dict[str, AgentSettings]  # by label
    table: tuple[str, ...] | None  # None for a round robin
    seed: int
    opening_turns: int
    against: tuple[str, ...] = ()  # the labels of a gauntlet's opponents
    tables: int | None = None  # how many of a round robin's tables are sampled
    sample: tuple[tuple[str, ...], ...] = ()  # those tables, and any added for newcomers
    games: int = 0  # for each table: the most that were asked for, if that is known
    openings: str | None = None  # how many positions were given, and their digest
    turn_limit: float | None = None  # in seconds
    clock: str | None = None  # as in "10+0.1"
    shard: str | None = None  # as in "2/8"
    record_search: bool = False
    sprt: Hypotheses | None = None
    # Of the machine on which the run began. They are kept for the record, and never compared.
    versions: dict[str, str] = {}
    machine: dict[str, str] = {}


def _without_file(value: object) -> object:
    file, _, name = str(value).rpartition("::")
    return f"::{name.strip()}" if file.strip().lower().endswith(".py") else value


class AgentRate(msgspec.Struct, frozen=True, kw_only=True):
    agent: str
    games: int
    win_rate: float  # the mean share of the win, for each seat that the agent took
    low: float
    high: float
    forfeits: int

    def __post_init__(self) -> None:
        if not 0 <= self.low <= self.win_rate <= self.high <= 1:
            raise ValueError("a win rate must lie in its interval, and that within 0 to 1")


class Standing(AgentRate, frozen=True, kw_only=True):
    ms_per_turn: float | None
    timed_turns: int


class Matchup(AgentRate, frozen=True, kw_only=True):
    table: list[str]
    distinct_games: int | None = None  # None in a file that was written without it


class Summary(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """`results.json`: the figures of a run."""

    format: int
    game: str
    players: Annotated[int, msgspec.Meta(ge=1)]
    seed: int
    opening_turns: int
    games: Annotated[int, msgspec.Meta(ge=0)]
    distinct_games: int
    standings: list[Standing]  # best first
    matchups: list[Matchup]
    first_forfeits: dict[str, str]  # the reason, by label
    withdrawn: dict[str, str] = msgspec.field(default_factory=dict)  # the reason, by label
    against: tuple[str, ...] = ()  # the labels of a gauntlet's opponents
    losses_on_time: dict[str, int] = msgspec.field(default_factory=dict)  # by label
    agents: dict[str, AgentSettings] = msgspec.field(default_factory=dict)  # by label

    def __post_init__(self) -> None:
        if bool(self.games) != bool(self.standings):
            raise ValueError("it must have both games and standings, or neither")

    @property
    def distinct_share(self) -> float:
        return self.distinct_games / self.games if self.games else 1.0


class Time(msgspec.Struct):
    """How long an agent thought, over how many turns."""

    seconds: float = 0.0
    turns: int = 0


class RunProgress(msgspec.Struct, kw_only=True):
    """`progress.json`: what a run knows that its games do not say. It is rewritten during play."""

    format: int
    times: dict[str, Time] = {}  # by label
    withdrawn: dict[str, str] = {}  # the reason, by label


def times_in(standings: Iterable[Standing]) -> dict[str, Time]:
    """For a run that has only its results."""
    return {
        row.agent: Time((row.ms_per_turn or 0) * row.timed_turns / 1000, row.timed_turns)
        for row in standings
    }
