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


# How a message names each setting, and its absence.
_COMPARED = {
    "seed": ("the seed", None),
    "opening_turns": ("the number of opening turns", None),
    "table": ("the table", "a round robin"),
    "tables": ("the number of tables", "all"),
    "turn_limit": ("the turn limit", "none"),
    "shard": ("the shard", "the whole schedule"),
}


def differences(stored: Settings, given: Settings) -> Iterator[str]:
    """Why a stored run cannot go on with the given settings, in words. Agents may join it."""
    (old_game, old_options), (game, options) = parse_spec(stored.game), parse_spec(given.game)
    if old_game != game:
        yield _changed("the game", old_game, game)
    else:
        for name in old_options | options:
            if old_options.get(name) != options.get(name):
                yield _changed(f"the option {name}", old_options.get(name), options.get(name))
    for name, (what, absent) in _COMPARED.items():
        was, now = getattr(stored, name), getattr(given, name)
        if was != now:
            yield _changed(what, absent if was is None else was, absent if now is None else now)
    yield from _other_opponents(stored, given)
    yield from _other_hypotheses(stored.sprt, given.sprt)
    missing = stored.agents.keys() - given.agents.keys()
    for label in stored.agents | given.agents:
        old, new, agent = stored.agents.get(label), given.agents.get(label), f"agent {shown(label)}"
        if old is None:
            if missing:  # then it may be meant in another's place
                yield f"the {agent} is new"
        elif new is None:
            yield f"the {agent} is missing"
        elif old.spec != new.spec:
            yield _changed(f"the {agent}", old.spec, new.spec)
        elif not _has_same_files(stored, old, new):
            yield f"the file or code of the {agent} has changed"


def _other_opponents(stored: Settings, given: Settings) -> Iterator[str]:
    kept = tuple(label for label in given.against if label in stored.agents)
    if kept != stored.against or bool(given.against) != bool(stored.against):
        yield _changed(
            "the list of opponents", list(stored.against) or "none", list(given.against) or "none"
        )


def _other_hypotheses(old: Hypotheses | None, new: Hypotheses | None) -> Iterator[str]:
    if old is not None and new is not None:
        for name in Hypotheses.__struct_fields__:
            if getattr(old, name) != getattr(new, name):
                yield _changed(name, getattr(old, name), getattr(new, name))
    elif old != new:
        yield "it was a sequential test" if old else "it was not a sequential test"


def _has_same_files(stored: Settings, old: AgentSettings, new: AgentSettings) -> bool:
    if stored.versions:
        return old.digest == new.digest
    # A folder without `versions` has no digests of imported modules, or of a folder's weights.
    return old.digest is None or set(old.digest.split("+")) <= set((new.digest or "").split("+"))


def _changed(what: str, old: object, new: object) -> str:
    return f"{what} was {shown(old)} and is now {shown(new)}"
