"""Whether an agent is the one that played a run's stored games. It is observed, and not guessed.

Its spec, the pickle of an object, and the files that it names or was seen to open are compared
first. Then it is loaded, and plays some of its stored games again. A false refusal is safe.
"""

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version
from pathlib import Path

from cornered.engine.records import GameRecord, read_records
from cornered.engine.util.errors import RecordError, join, short_repr
from cornered.experiments.tournament.entrants.entrant import Entrant
from cornered.experiments.tournament.entrants.files import OWN_FILES, digest_of
from cornered.experiments.tournament.entrants.objects import UNREADABLE
from cornered.experiments.tournament.match.referee import Referee
from cornered.experiments.tournament.plan import Plan
from cornered.experiments.tournament.store.schema import WRITTEN, AgentSettings, RunSettings
from cornered.experiments.tournament.workers.executor import Executor

_MOST_REPLAYED = 20  # games, for each agent
_VOUCH = "if you know that it is the same agent, add --assume-same"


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
