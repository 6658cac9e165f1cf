"""The layouts of a run's JSON files: `settings.json`, `results.json` and `progress.json`."""

from collections.abc import Collection, Iterable
from typing import Annotated

import msgspec
from msgspec.structs import replace

from cornered.engine.players.imports import split_reference
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.specs import format_spec, parse_spec
from cornered.experiments.tournament.config import StoredOptions

SETTINGS_FORMAT = 1
WRITTEN = "written"  # in place of the digest of a file that the agent writes itself

RESULTS_FORMAT = 2
RESULT_COUNTS = ("wins", "ties", "losses")
LOW_DISTINCT_SHARE = 0.75

PROGRESS_FORMAT = 1


class AgentSettings(msgspec.Struct, frozen=True):
    spec: str
    digest: str | None = None  # those of the files of its code and weights, joined by `+`
    digested: tuple[str, ...] = ()  # the options that name files whose digests are here
    inputs: tuple[tuple[str, str], ...] = ()  # each other file that it names or opens, and a digest
    pickle: str | None = None  # a digest of an agent object
    release: str | None = None  # a digest of Cornered, for a built-in agent that is not frozen
    is_observed: bool = False  # whether the files that it opens were noted; 0.1 guessed them

    def pathless_spec(self) -> str:
        """The digests tell files apart, so where they lie and how that is spelt are no matter."""
        try:
            head, options = parse_spec(self.spec)
        except CorneredError:  # an object's options need not read back
            return self.spec
        if self.digest is None and not self.inputs:
            return self.spec
        rest = {k: "" if k in self.digested else _without_file(v) for k, v in options.items()}
        return format_spec(str(_without_file(head)), rest)

    def digests(self) -> list[str]:
        """Of the files that it reads: first its code and weights, then those that options name."""
        own = self.digest.split("+") if self.digest else []
        return own + [digest for _, digest in self.inputs if digest != WRITTEN]


class Hypotheses(msgspec.Struct, frozen=True, kw_only=True):
    """What a sequential test decides between, for the first agent of the table."""

    elo0: float
    elo1: float
    alpha: float
    beta: float
    model: str


class RunSettings(StoredOptions, frozen=True, kw_only=True):
    """`settings.json`: all that decides a run's games."""

    games: int = 0  # the most that were asked for, if that is known
    seed: int
    opening_turns: int
    openings: str | None = None  # how many positions were given, their digest, and if shuffled
    clock: str | None = None
    shard: str | None = None
    format: int
    version: str  # of Cornered, when the run began
    game: str
    agents: dict[str, AgentSettings]  # by label
    table: tuple[str, ...] | None  # None for a round robin
    against: tuple[str, ...] = ()  # the labels of a gauntlet's opponents
    sample: tuple[tuple[str, ...], ...] = ()  # the sampled tables, and any added for newcomers
    sprt: Hypotheses | None = None
    rating_seed: int | None = None  # from which `seed` was derived, for a match of a rating
    # Of the machine on which the run began. They are kept for the record, and never compared.
    versions: dict[str, str] = msgspec.field(default_factory=dict)
    machine: dict[str, str] = msgspec.field(default_factory=dict)


def _without_file(value: object) -> object:
    file, name = split_reference(value) or ("", "")
    return f"::{name}" if file.lower().endswith(".py") else value


class AgentRate(msgspec.Struct, frozen=True, kw_only=True):
    agent: str
    games: int
    win_rate: float  # the mean share of the win, for each seat that the agent took
    low: float
    high: float
    forfeits: int
    # For each seat that the agent took. None in a file of format 1 that is without its games.
    wins: int | None = None
    ties: int | None = None
    losses: int | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.low <= self.win_rate <= self.high <= 1:
            raise ValueError("a win rate must lie in its interval, and that within 0 to 1")


class Standing(AgentRate, frozen=True, kw_only=True):
    ms_per_turn: float | None
    timed_turns: int
    is_opponent: bool = False  # in a gauntlet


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
    openings: str | None = None
    clock: str | None = None
    turn_limit: float | None = None
    games: Annotated[int, msgspec.Meta(ge=0)]
    distinct_games: int
    standings: list[Standing]  # as `ranked` orders them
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


def ranked(standings: Iterable[Standing], opponents: Collection[str]) -> list[Standing]:
    """Best first. A gauntlet's opponents come last, as they met other agents than the entrants."""
    rows = (replace(row, is_opponent=row.agent in opponents) for row in standings)
    return sorted(rows, key=lambda row: (row.is_opponent, -row.win_rate, row.agent))


def times_in(standings: Iterable[Standing]) -> dict[str, Time]:
    """For a run that has only its results."""
    return {
        row.agent: Time((row.ms_per_turn or 0) * row.timed_turns / 1000, row.timed_turns)
        for row in standings
    }
