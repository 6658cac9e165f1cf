"""`settings.json`: all that decides a run's games, apart from how many there are."""

from collections.abc import Iterator

import msgspec

from cornered.engine.errors import shown
from cornered.engine.specs import parse_spec

FORMAT = 1


class AgentSettings(msgspec.Struct, frozen=True):
    spec: str
    digest: str | None = None


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    format: int
    version: str  # of Cornered, when the run began
    game: str
    agents: dict[str, AgentSettings]  # by label
    table: tuple[str, ...] | None  # None for a round robin
    seed: int
    opening_turns: int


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
