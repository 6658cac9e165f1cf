"""Fits a plan to the run that its folder holds, or says how they differ. Nothing is written.

Whether an agent is the one that played the stored games is observed, and not guessed.
Its spec, the pickle of an object, and the files that it names or was seen to open are compared
first. Then it is loaded, and plays some of its stored games again. A false refusal is safe.
"""

import contextlib
import dataclasses
import itertools
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from importlib.metadata import version
from pathlib import Path

from msgspec.structs import replace

from cornered.engine.records import GameRecord, read_records
from cornered.engine.util.errors import CorneredError, RecordError, join, short_repr
from cornered.engine.util.specs import parse_game_spec
from cornered.experiments.runs.config import options_of
from cornered.experiments.tournament.config import StoredOptions
from cornered.experiments.tournament.entrants import Entrant
from cornered.experiments.tournament.executor import Executor
from cornered.experiments.tournament.identity import OWN_FILES, UNREADABLE, digest_of
from cornered.experiments.tournament.plan import Plan
from cornered.experiments.tournament.referee import Referee
from cornered.experiments.tournament.schedule import grown_sample
from cornered.experiments.tournament.store import (
    GAMES,
    WRITTEN,
    AgentSettings,
    Hypotheses,
    RunProgress,
    RunSettings,
    TournamentFolder,
    stored_progress,
)

_MOST_REPLAYED = 20  # games, for each agent
_VOUCH = "if you know that it is the same agent, add --assume-same"

_MAY_GROW = ("games", "tables")


def other_agent(old: AgentSettings, entrant: Entrant, assume_same: bool) -> str | None:
    """How it differs, as far as that shows without running it. It takes over the stored files."""
    new, who = entrant.settings(), f"the agent {short_repr(entrant.label)}"
    was, now = old.digests(), new.digests()
    if old.spec != new.spec:  # which it may be if its files have only moved
        named = len({*entrant.code, *itertools.chain(*entrant.named.values())})
        if old.pathless_spec() != new.pathless_spec() or was[:named] != now[:named]:
            return f"{who} was {short_repr(old.spec)} and is now {short_repr(new.spec)}"
    changed = [*_recalled(old, entrant, is_moved=old.spec != new.spec)]
    unknown = [path for path, digest in entrant.code.items() if digest not in was]
    is_gone = not {*_own_digests(old, entrant)} <= {*now}
    if changed or (is_gone and unknown) or (old.is_observed and (is_gone or unknown)):
        return _changed_files(who, [*changed, *unknown])
    if not old.is_observed or old.pickle == new.pickle or assume_same:
        return None
    if UNREADABLE in f"{old.pickle}{new.pickle}":
        return f"{who} cannot be pickled, and so cannot be compared ({_VOUCH})"
    return f"the data or code of {who} has changed ({_VOUCH})"


def other_play(
    stored: RunSettings,
    plan: Plan,
    games: Path,
    executor: Executor,
    opened: Mapping[str, Iterable[str]],
    loaded: Iterable[str],
) -> Iterator[str]:
    """How the loaded agents depart from their stored games. `opened` fills up as they play."""
    labels = [label for label in loaded if _may_differ(stored, plan, label)]
    orders = [order for order in _games_to_replay(games, labels).items() if order[1]]
    for (label, _), departure in zip(orders, executor.each(Referee.replay, orders), strict=True):
        old, entrant, who = (
            stored.agents[label],
            plan.entrants[label],
            f"the agent {short_repr(label)}",
        )
        known = {WRITTEN, *old.digests()}
        unknown = [path for path in opened[label] if entrant.files.get(path, WRITTEN) not in known]
        is_gone = not {*_own_digests(old, entrant)} <= {*entrant.files.values()}
        if unknown and (old.is_observed or is_gone):
            yield f"{_changed_files(who, unknown)} ({_VOUCH})"
        elif departure:
            cause = "another release" if entrant.is_built_in else "chance that ignores the seed"
            yield f"{who} {departure} (the cause may be a clock, or {cause}; {_VOUCH})"


def _own_digests(old: AgentSettings, entrant: Entrant) -> list[str]:
    """Of its code and weights. In 0.1, an object had a digest of its bytecode in their place."""
    is_comparable = old.digest and (old.is_observed or entrant.object_digest is None)
    return str(old.digest).split("+") if is_comparable else []


def _recalled(old: AgentSettings, entrant: Entrant, is_moved: bool) -> Iterator[str]:
    """Adds the stored files to the entrant's, and gives those that have changed."""
    now, was = {*entrant.files.values()}, old.digests()
    paths = {entrant.path_of(name): digest for name, digest in old.inputs}
    for path, digest in paths.items():
        exists = os.path.isfile(path)  # noqa: PTH113 (Path refuses some text)
        if is_moved and digest in now:
            continue
        if exists and digest in (WRITTEN, entrant.files.get(path) or digest_of(path)):
            entrant.files[path] = digest
        elif digest != WRITTEN and (exists or old.is_observed):
            yield path
    for named in entrant.named.values() if old.is_observed else ():
        for path in named:  # one that did not exist at first is its own work
            if path not in {*paths, *entrant.code} and entrant.files[path] not in was:
                entrant.files[path] = WRITTEN


def _changed_files(who: str, paths: list[str]) -> str:
    names = (p.removeprefix(f"{Path.cwd()}{os.sep}") for p in dict.fromkeys(paths))
    where = f" (see {join(map(repr, names))}; {OWN_FILES})" if paths else ""
    return f"the file or code of {who} has changed{where}"


def _may_differ(stored: RunSettings, plan: Plan, label: str) -> bool:
    """A built-in agent with the same spec and files cannot, if it is frozen or of this release."""
    if label not in stored.agents or not plan.entrants[label].is_built_in:
        return label in stored.agents
    was, now = stored.agents[label].release, plan.settings.agents[label].release
    return now is not None and (was, stored.version) != (now, version("cornered"))


def _games_to_replay(games: Path, labels: list[str]) -> dict[str, list[GameRecord]]:
    """An agent's first game in each seat of each deal. Those that it finished come first."""
    found: dict[str, dict[object, GameRecord]] = {label: {} for label in labels}
    wanted = set(labels)
    with contextlib.suppress(RecordError):  # a torn last line is no game
        for record in read_records(games) if wanted and games.exists() else ():
            for label in wanted.intersection(record.agents):
                found[label].setdefault((record.deal, record.agents.index(label)), record)
                wanted -= {label} if len(found[label]) == _MOST_REPLAYED else set()
            if not wanted:
                break
    return {
        label: sorted(records.values(), key=lambda record: record.forfeit is not None)
        for label, records in found.items()
    }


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
