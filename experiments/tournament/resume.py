"""Fits a plan to the run that its folder holds, or says how they differ. Nothing is written."""

import contextlib
import dataclasses
from collections import deque
from collections.abc import Collection, Iterator
from pathlib import Path

from msgspec.structs import replace

from cornered.engine.records import read_records
from cornered.engine.util.errors import CorneredError, RecordError, listed, shown
from cornered.engine.util.specs import parse_game_spec
from cornered.experiments.tournament.entrants.entrant import INCLUDED_NETWORK, Entrant
from cornered.experiments.tournament.plan import Plan
from cornered.experiments.tournament.schedule.growth import grown_sample
from cornered.experiments.tournament.store.folder import GAMES, stored_progress, stored_settings
from cornered.experiments.tournament.store.schema import (
    Hypotheses,
    RunProgress,
    RunSettings,
)

# How a message names each setting, and its absence.
_COMPARED = {
    "seed": ("the seed", None),
    "opening_turns": ("the number of opening turns", None),
    "table": ("the table", "a round robin"),
    "turn_limit": ("the turn limit", "none"),
    "clock": ("the clock", "none"),
    "openings": ("the list of openings", "none"),
    "shard": ("the shard", "the whole schedule"),
    "record_search": ("record_search", None),
}
# How the digests begin of the included networks of those releases whose runs did not record one.
_FIRST_NETWORKS = (
    *("70ff02ff", "c19fb568", "38fdbbc9"),
    *("b2620926", "31ae274f", "f2937e1d"),
    *("822e79e0", "ae9fff55", "78d9cafa"),
)
_OWN_FILES = "; a file that the agent writes must not exist when the run begins"


def resumed_plan(plan: Plan, folder: Path) -> Plan:
    """The plan with the settings that the folder is to have, and with the tables that it had."""
    if (found := stored_settings(folder)) is None:
        return plan
    stored, given, withdrawn = found, plan.settings, dict[str, str]()
    if any(differences(stored, plan)) and (last := stored_progress(folder)):
        stored, withdrawn = _without_non_starters(stored, last, folder / GAMES), last.withdrawn
    if changes := listed(differences(stored, plan, withdrawn)):
        raise CorneredError(
            f"{folder} holds a different tournament: {changes}; choose another folder"
        )
    left_out = {label: withdrawn[label] for label in stored.agents if label not in given.agents}
    seats = plan.config.game.num_players
    tables = grown_sample(found, given, seats) if given.sample else plan.tables
    settings = replace(
        stored,
        agents=given.agents | stored.agents,
        against=tuple(sorted({*given.against, *(left_out.keys() & stored.against)})),
        tables=given.tables,
        sample=tuple(tables) if given.sample else (),
        games=max(given.games, stored.games),
    )
    return dataclasses.replace(plan, tables=tables, settings=settings, left_out=left_out)


def _without_non_starters(stored: RunSettings, last: RunProgress, games: Path) -> RunSettings:
    """An agent that was withdrawn before it played a game leaves no trace, and may be mended."""
    if idle := last.withdrawn.keys() - last.times.keys():
        with contextlib.suppress(RecordError):  # a torn last line is no game
            for record in read_records(games):
                idle.difference_update(record.agents)
    agents = {label: agent for label, agent in stored.agents.items() if label not in idle}
    return replace(stored, agents=agents)


def differences(stored: RunSettings, plan: Plan, withdrawn: Collection[str] = ()) -> Iterator[str]:
    """Agents and tables may join a run, and agents that were withdrawn may leave it."""
    given = plan.settings
    yield from _other_rules(stored.game, given.game)
    for name, (what, absent) in _COMPARED.items():
        was, now = getattr(stored, name), getattr(given, name)
        if was != now:
            yield _changed(what, absent if was is None else was, absent if now is None else now)
    if given.tables is not None and (stored.tables is None or given.tables < stored.tables):
        yield _changed("the number of tables", stored.tables or "all", given.tables)
    left_out = set(withdrawn) - given.agents.keys()
    yield from _other_opponents(stored, given, left_out)
    yield from _other_hypotheses(stored.sprt, given.sprt)
    missing = stored.agents.keys() - given.agents.keys() - left_out
    for label in stored.agents | given.agents:
        if label in missing:
            yield f"the agent {shown(label)} is missing"
        elif label not in stored.agents:
            if missing:  # then it may be meant in another's place
                yield f"the agent {shown(label)} is new"
        elif label not in left_out and (change := _other_agent(stored, plan, label)):
            yield change + (_way_back(plan.entrants[label]) if label in withdrawn else "")


def _other_rules(stored: str, given: str) -> Iterator[str]:
    (old_game, old_options), (game, options) = parse_game_spec(stored), parse_game_spec(given)
    if old_game != game:
        yield _changed("the game", old_game, game)
        return
    for name in old_options | options:
        if old_options.get(name) != options.get(name):
            yield _changed(f"the option {name}", old_options.get(name), options.get(name))


def _other_opponents(stored: RunSettings, given: RunSettings, left_out: set[str]) -> Iterator[str]:
    staying = stored.agents.keys() - left_out
    is_other_kind = bool(given.against) != bool(stored.against)
    if is_other_kind or staying & {*stored.against} != staying & {*given.against}:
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


def _other_agent(stored: RunSettings, plan: Plan, label: str) -> str | None:
    old, new, entrant = stored.agents[label], plan.settings.agents[label], plan.entrants[label]
    if old.spec != new.spec and old.pathless_spec() != new.pathless_spec():
        return _changed(f"the agent {shown(label)}", old.spec, new.spec)
    if network := entrant.included_network(plan.config.game):
        assumed = network.sha256 if str(network.sha256).startswith(_FIRST_NETWORKS) else None
        if dict(old.inputs or ()).get(INCLUDED_NETWORK, assumed) != network.sha256:
            return f"the agent {shown(label)} played with another release's included network"
    if changed := old.changed_inputs(new):
        what = listed(map(shown, changed))
        return f"the file or code of the agent {shown(label)} has changed (see {what}){_OWN_FILES}"
    was, now = (each.digest.split("+") if each.digest else [] for each in (old, new))
    # A folder without `versions` has no digests of imported modules, or of a folder's weights.
    if _has_same_files(was, now, entrant) if stored.versions else set(was) <= set(now):
        return None
    unknown = [path for path, digest in entrant.digests.items() if digest not in was]
    files = [path for path in unknown if path not in entrant.guessed] or unknown
    where = f" (see {listed(map(repr, files))})" if files else ""
    return f"the file or code of the agent {shown(label)} has changed{where}"


def _has_same_files(was: list[str], now: list[str], entrant: Entrant) -> bool:
    """A file that only looks like weights, and is new since the start, is the agent's own work."""
    awaited, guessed = deque(was), {entrant.digests[path] for path in entrant.guessed}
    for digest in now:
        if awaited and digest == awaited[0]:
            awaited.popleft()
        elif digest not in guessed:
            return False
    return not awaited


def _way_back(entrant: Entrant) -> str:
    how = "by renaming its folder or file" if entrant.is_from_glob else "with label="
    return f" (it was withdrawn, so you may leave it out, or enter it under a new label {how})"


def _changed(what: str, old: object, new: object) -> str:
    return f"{what} was {shown(old)} and is now {shown(new)}"
