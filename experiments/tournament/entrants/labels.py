"""Gathers a run's entrants by label, and refuses a label that two of them have."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from cornered.engine.game import Game
from cornered.engine.players.spec import AgentSpec
from cornered.engine.registry import short_spec
from cornered.engine.util.checks import normalise
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.experiments.common.text import checked_label, one_of
from cornered.experiments.tournament.config import MAX_AGENTS
from cornered.experiments.tournament.entrants.entrant import (
    Entrant,
    Source,
    Sources,
    entrants_of,
)

PEEKS = " (peeks)"  # ends the label of an agent that sees every hand, and of no other


def enrol(agents: Sources) -> dict[str, Entrant]:
    """The entrants by label."""
    pairs: list[tuple[Source, str | None]]
    if isinstance(agents, Mapping):
        pairs = [(source, checked_label(label)) for label, source in agents.items()]
    else:
        pairs = [(source, None) for source in as_list("agents", agents)]
    entrants: dict[str, Entrant] = {}
    for source, label in pairs:
        for entrant in entrants_of(source, label):
            if entrant.label in entrants:
                raise _doubled(entrant.label)
            entrants[entrant.label] = entrant
            _check_number(entrants)
    return entrants


def only_entrant(agent: Source, job: str, label: str | None = None) -> Entrant:
    first, *others = entrants_of(agent, label)
    if others:
        raise CorneredError(
            f"{job} is of one agent, and {short_repr(agent)} names {1 + len(others)}"
        )
    return first


def enrol_opponents(
    against: Source | Sources, named: dict[str, Entrant]
) -> tuple[dict[str, Entrant], tuple[str, ...]]:
    """All of a gauntlet's entrants, and its opponents' labels. They may be labels in `named`."""
    is_one = isinstance(against, str) or hasattr(against, "act") or callable(against)
    given: Any = [against] if is_one else against
    entrants, labels = dict(named), set()
    if not isinstance(given, Mapping):
        meant = [(source, _label_meant(source, named)) for source in as_list("against", given)]
        labels = {label for _, label in meant if label}
        given = [source for source, label in meant if not label]
    for label, entrant in enrol(given).items():
        if not _are_alike(entrants.setdefault(label, entrant), entrant):
            raise _doubled(label)
        labels.add(label)
    if not labels:
        raise CorneredError("a gauntlet needs an opponent, as in against='uct'")
    _check_number(entrants)
    return entrants, tuple(sorted(labels))


def enrol_table(
    table: Iterable[Source], named: dict[str, Entrant]
) -> tuple[dict[str, Entrant], tuple[str, ...]]:
    """The entrants of one table and their labels by seat. A seat may give a label in `named`."""
    entrants, labels = dict(named), []
    for source in as_list("table", table):
        meant = _label_meant(source, named)
        for entrant in [named[meant]] if meant else entrants_of(source):
            if not _are_alike(entrants.setdefault(entrant.label, entrant), entrant):
                raise _doubled(entrant.label)
            labels.append(entrant.label)
    for label in named:
        if label not in labels:
            raise CorneredError(f"the agent {short_repr(label)} has no seat at the table")
    return entrants, tuple(labels)


def with_peeking(entrants: dict[str, Entrant], peek: Any, game: Game) -> dict[str, Entrant]:
    """By their labels so far. Those that `peek` names get new ones."""
    given = [peek] if isinstance(peek, str) else as_list("peek", peek or ())
    if given and not game.has_secrets:
        raise CorneredError(f"{short_spec(game)} hides nothing, so there is nothing to peek at")
    for label in entrants:
        if label.endswith(PEEKS):
            raise CorneredError(f"the label {short_repr(label)} may not end so; --peek adds that")
    return entrants | {
        label: replace(entrants[label], label=label + PEEKS, peeks=True)
        for label in (one_of("agent", each, list(entrants)) for each in given)
    }


def _label_meant(source: Source, named: Mapping[str, Entrant]) -> str | None:
    """None for an agent of its own. A label in other letter case never stands in for a spec."""
    if not isinstance(source, str):
        return None
    if source in named:
        if named[source].is_from_glob and AgentSpec.parse(source.partition(":")[0]).module:
            raise CorneredError(
                f"{short_repr(source)} is both an installed agent and the label of "
                f"{short_repr(named[source].spec.head)}; rename that file, or write "
                f"{source.partition(':')[0]}:label=other for the installed one"
            )
        return source
    alike = [label for label in named if normalise(label) == normalise(source)]
    if len(alike) != 1 or (spec := AgentSpec.parse(source)).file or spec.module:
        return None
    return alike[0]


def _are_alike(one: Entrant, other: Entrant) -> bool:
    """Whether copies of one may stand for the other. Objects can differ in more than options."""
    is_same_object = one.agent is not None and one.agent is other.agent
    return is_same_object or (one.text, one.object_digest) == (other.text, other.object_digest)


def as_list(name: str, sources: Any) -> list[Any]:
    if isinstance(sources, str | Mapping) or not isinstance(sources, Iterable):
        raise CorneredError(
            f"{name} must be a list like ['random', 'mcts'], not {short_repr(sources)}"
        )
    return list(sources)


def _doubled(label: str) -> CorneredError:
    return CorneredError(
        f"two agents have the label {short_repr(label)}; give each its own, as in "
        "random:label=other (from Python, also with a dict of labels and agents)"
    )


def _check_number(entrants: Mapping[str, Entrant]) -> None:
    if len(entrants) > MAX_AGENTS:
        raise CorneredError(f"a tournament may have at most {MAX_AGENTS:,} agents")
