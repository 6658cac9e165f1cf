"""Fits a plan to the run that its folder holds, or says how they differ. Nothing is written."""

import contextlib
import dataclasses
from collections.abc import Collection, Iterator
from pathlib import Path

from msgspec.structs import replace

from cornered.engine.records import read_records
from cornered.engine.util.errors import CorneredError, RecordError, join, short_repr
from cornered.engine.util.specs import parse_game_spec
from cornered.experiments.runs.config import options_of
from cornered.experiments.tournament.config import StoredOptions
from cornered.experiments.tournament.entrants.entrant import Entrant
from cornered.experiments.tournament.identity import other_agent
from cornered.experiments.tournament.plan import Plan
from cornered.experiments.tournament.schedule.growth import grown_sample
from cornered.experiments.tournament.store.folder import GAMES, TournamentFolder, stored_progress
from cornered.experiments.tournament.store.schema import Hypotheses, RunProgress, RunSettings

_MAY_GROW = ("games", "tables")


def resumed_plan(plan: Plan) -> tuple[Plan, RunSettings | None]:
    """The plan with the settings that its folder is to have, and with the tables that it had.
    Then the stored settings, with those agents that must still be shown to play as they did."""
    run = TournamentFolder(plan.options.folder) if plan.options.folder else None
    if run is None or (found := run.stored) is None:
        return plan, None
    stored, given, withdrawn = found, plan.settings, dict[str, str]()
    if last := stored_progress(run.path):
        stored, withdrawn = _without_non_starters(stored, last, run.path / GAMES), last.withdrawn
    if changes := join(differences(stored, plan, withdrawn)):
        raise refusal(run.path, changes)
    run.check_free()
    left_out = {label: withdrawn[label] for label in stored.agents if label not in given.agents}
    seats = plan.config.game.num_players
    tables = grown_sample(found, given, seats) if given.sample else plan.tables
    settings = replace(
        stored,
        agents=stored.agents | {label: each.settings() for label, each in plan.entrants.items()},
        against=tuple(sorted({*given.against, *(left_out.keys() & stored.against)})),
        tables=given.tables,
        sample=tuple(tables) if given.sample else (),
        games=max(given.games, stored.games),
    )
    return dataclasses.replace(plan, tables=tables, settings=settings, left_out=left_out), stored


def refusal(folder: Path, changes: str) -> CorneredError:
    return CorneredError(f"{folder} holds a different tournament: {changes}; choose another folder")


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
    for name, option in options_of(StoredOptions).items():
        was, now = (getattr(each, name) for each in (stored, given))
        if was != now and name not in _MAY_GROW:
            yield _changed(option.title, *(option.usual if v is None else v for v in (was, now)))
    if stored.table != given.table:
        yield _changed("the table", stored.table or "a round robin", given.table or "a round robin")
    if given.tables is not None and (stored.tables is None or given.tables < stored.tables):
        yield _changed("the number of tables", stored.tables or "all", given.tables)
    left_out = set(withdrawn) - given.agents.keys()
    yield from _other_opponents(stored, given, left_out)
    yield from _other_hypotheses(stored.sprt, given.sprt)
    missing = stored.agents.keys() - given.agents.keys() - left_out
    for label in stored.agents | given.agents:
        if label in missing:
            yield f"the agent {short_repr(label)} is missing"
        elif label not in stored.agents:
            if missing:  # then it may be meant in another's place
                yield f"the agent {short_repr(label)} is new"
        elif label not in left_out:
            entrant = plan.entrants[label]
            if change := other_agent(stored.agents[label], entrant, plan.options.assume_same):
                yield change + (_way_back(entrant) if label in withdrawn else "")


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


def _way_back(entrant: Entrant) -> str:
    how = "by renaming its folder or file" if entrant.is_from_glob else "with label="
    return f" (it was withdrawn, so you may leave it out, or enter it under a new label {how})"


def _changed(what: object, old: object, new: object) -> str:
    return f"{what} was {short_repr(old)} and is now {short_repr(new)}"
