"""`settings.json`: all that decides a run's games."""

import msgspec

from cornered.engine.errors import CorneredError
from cornered.engine.specs import format_spec, parse_spec

FORMAT = 1


class AgentSettings(msgspec.Struct, frozen=True):
    spec: str
    digest: str | None = None
    digested: tuple[str, ...] = ()  # the options that name weights which the digest covers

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


class Settings(msgspec.Struct, frozen=True, kw_only=True):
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
    turn_limit: float | None = None  # in seconds
    shard: str | None = None  # as in "2/8"
    sprt: Hypotheses | None = None
    # Of the machine on which the run began. They are kept for the record, and never compared.
    versions: dict[str, str] = {}
    machine: dict[str, str] = {}


def _without_file(value: object) -> object:
    file, _, name = str(value).rpartition("::")
    return f"::{name.strip()}" if file.strip().lower().endswith(".py") else value
