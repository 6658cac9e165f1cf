"""`settings.json`: all that decides a run's games, apart from how many there are."""

from collections.abc import Iterator

import msgspec

from cornered.engine.errors import shown
from cornered.engine.specs import parse_spec

FORMAT = 1


class AgentSettings(msgspec.Struct, frozen=True):
    spec: str
    digest: str | None = None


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
    turn_limit: float | None = None  # in seconds
    shard: str | None = None  # as in "2/8"
    sprt: Hypotheses | None = None
    # Of the machine on which the run began. They are kept for the record, and never compared.
    versions: dict[str, str] = {}
    machine: dict[str, str] = {}


def differences(stored: Settings, given: Settings) -> Iterator[str]:
    """Why a stored run cannot go on with the given settings, in words."""
    (old_game, old_options), (game, options) = parse_spec(stored.game), parse_spec(given.game)
    if old_game != game:
        yield _changed("the game", old_game, game)
    else:
        for name in old_options | options:
            if old_options.get(name) != options.get(name):
                yield _changed(f"the option {name}", old_options.get(name), options.get(name))
    if stored.seed != given.seed:
        yield _changed("the seed", stored.seed, given.seed)
    if stored.opening_turns != given.opening_turns:
        yield _changed("the number of opening turns", stored.opening_turns, given.opening_turns)
    if stored.table != given.table:
        yield _changed("the table", stored.table or "a round robin", given.table or "a round robin")
    for label in stored.agents | given.agents:
        old, new, agent = stored.agents.get(label), given.agents.get(label), f"agent {shown(label)}"
        if old is None:
            yield f"the {agent} is new"
        elif new is None:
            yield f"the {agent} is missing"
        elif old.spec != new.spec:
            yield _changed(f"the {agent}", old.spec, new.spec)
        elif old.digest != new.digest:
            yield f"the file of the {agent} has changed"


def _changed(what: str, old: object, new: object) -> str:
    return f"{what} was {shown(old)} and is now {shown(new)}"
