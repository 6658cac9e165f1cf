"""Who takes part: each agent's label, what tells it from any other, and how to build it."""

import inspect
import pickle
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from cornered.agents.options import RemembersOptions
from cornered.engine.agent import FILE_MODULES, Agent, is_built_in
from cornered.engine.checks import squeeze
from cornered.engine.errors import CorneredError, shown
from cornered.engine.specs import format_spec, parse_spec
from cornered.engine.textfiles import as_path
from cornered.experiments.tournament import files

MAX_AGENTS = 1_000
MAX_LABEL_LENGTH = 500

Source = str | Agent
Sources = Iterable[Source] | Mapping[str, Source]


@dataclass(frozen=True)
class Entrant:
    label: str
    spec: str  # without the label; for an object, its class and options
    head: str
    options: dict[str, Any]
    agent: Agent | None = None  # if it was given as an object
    is_from_glob: bool = False
    places: dict[str, str] = field(default_factory=dict)  # the full path of each that it names
    digests: dict[str, str] = field(default_factory=dict)  # by full path

    @property
    def digest(self) -> str | None:
        return "+".join(self.digests.values()) or None

    @property
    def is_built_in(self) -> bool:
        """Whether it runs none of a user's code."""
        if self.agent is not None:
            return type(self.agent).__module__.startswith("cornered.agents.") and not any(
                map(callable, vars(self.agent).values())
            )
        return is_built_in(self.head) and not _code_files(self.options.values())

    def moved_below(self, root: Path) -> "Entrant":
        """The same agent, built from the copies of its files that were sent to another machine."""
        places = {name: str(files.below(root, path)) for name, path in self.places.items()}

        def moved(value: Any) -> Any:
            if not isinstance(value, str) or "::" not in value:
                return value
            file, _, name = value.rpartition("::")
            return f"{places.get(file.strip(), file)}::{name}"

        options = {
            key: places.get(value, value) if key == "path" else moved(value)
            for key, value in self.options.items()
        }
        digests = {str(files.below(root, path)): each for path, each in self.digests.items()}
        return replace(self, head=moved(self.head), options=options, digests=digests)


def enrol(agents: Sources) -> dict[str, Entrant]:
    """The entrants by label."""
    pairs: list[tuple[Source, str | None]]
    if isinstance(agents, Mapping):
        pairs = [(source, _checked_label(label)) for label, source in agents.items()]
    else:
        pairs = [(source, None) for source in as_list("agents", agents)]
    entrants: dict[str, Entrant] = {}
    for source, label in pairs:
        for entrant in _entrants(source, label):
            if entrant.label in entrants:
                raise _doubled(entrant.label)
            entrants[entrant.label] = entrant
            _check_number(entrants)
    return entrants


def enrol_opponents(
    against: Source | Sources, named: dict[str, Entrant]
) -> tuple[dict[str, Entrant], tuple[str, ...]]:
    """All of a gauntlet's entrants, and its opponents' labels. They may be labels in `named`."""
    given: Any = [against] if isinstance(against, str) or hasattr(against, "act") else against
    entrants, labels = dict(named), set()
    if not isinstance(given, Mapping):
        given = as_list("against", given)
        labels = {source for source in given if isinstance(source, str) and source in named}
        given = [source for source in given if not (isinstance(source, str) and source in named)]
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
        is_label = isinstance(source, str) and source in named
        for entrant in [named[str(source)]] if is_label else _entrants(source):
            if not _are_alike(entrants.setdefault(entrant.label, entrant), entrant):
                raise _doubled(entrant.label)
            labels.append(entrant.label)
    for label in named:
        if label not in labels:
            raise CorneredError(f"the agent {shown(label)} has no seat at the table")
    return entrants, tuple(labels)


def _are_alike(one: Entrant, other: Entrant) -> bool:
    """Whether copies of one may stand for the other. Objects can differ in more than options."""
    if one.agent is None or one.agent is other.agent:
        return one.spec == other.spec
    try:
        return bool(cloudpickle.dumps(one.agent) == cloudpickle.dumps(other.agent))
    except (TypeError, pickle.PicklingError):
        return False


def as_list(name: str, sources: Any) -> list[Any]:
    if isinstance(sources, str | Mapping) or not isinstance(sources, Iterable):
        raise CorneredError(f"{name} must be a list like ['random', 'mcts'], not {shown(sources)}")
    return list(sources)


def _doubled(label: str) -> CorneredError:
    return CorneredError(
        f"two agents have the label {shown(label)}; give each its own, as in random:label=other "
        "(from Python, also with a dict of labels and agents)"
    )


def _check_number(entrants: Mapping[str, Entrant]) -> None:
    if len(entrants) > MAX_AGENTS:
        raise CorneredError(f"a tournament may have at most {MAX_AGENTS:,} agents")


def _entrants(source: Source, label: str | None = None) -> Iterator[Entrant]:
    """One entrant, or for a glob one for each file."""
    if isinstance(source, type):
        raise CorneredError(f"give an agent, not its class: write {source.__name__}()")
    if not isinstance(source, str):
        yield _from_object(source, label)
        return
    head, options = parse_spec(source)
    own_label = options.pop("label", None)
    label = own_label if label is None else label
    path, _, name = (part.strip() for part in head.rpartition("::"))
    if "::" not in head:
        options = {key.lower(): value for key, value in options.items()}
        yield _entrant(label, squeeze(head), options, _code_files(options.values()))
    elif files.is_pattern(path):
        for file, from_path in files.matches(path):
            code = [file, *_code_files(options.values())]
            found = _entrant(label or from_path, f"{file}::{name}", options, code)
            yield replace(found, is_from_glob=True)
    else:
        yield _entrant(label, head, options, _code_files([head, *options.values()]))


def _from_object(agent: Agent, label: str | None) -> Entrant:
    if not callable(getattr(agent, "act", None)):
        raise CorneredError(f"{shown(agent)} is not an agent: it has no method act(view)")
    kind, options = type(agent), _options_of(agent)
    code = _code_files(options.values()) if isinstance(agent, RemembersOptions) else []
    if kind.__module__.startswith(FILE_MODULES) and kind.__module__ in sys.modules:
        code.append(inspect.getfile(kind))
    label = getattr(agent, "label", None) if label is None else label
    return replace(_entrant(label, kind.__name__, options, code), agent=agent)


def _entrant(label: str | None, head: str, options: dict[str, Any], code: list[str]) -> Entrant:
    weights = [path] if isinstance(path := options.get("path"), str) and path else []
    places = {name: as_path(name).resolve() for name in [*weights, *code]}
    sources = [places[name] for name in code if places[name].is_file()]
    needed = [file for name in weights for file in files.weight_files(places[name])]
    needed += sources + [helper for file in sources for helper in files.helper_files(file)]
    return Entrant(
        label=_checked_label(format_spec(head, options) if label is None else label),
        spec=format_spec(head, dict(sorted(options.items()))),
        head=head,
        options=options,
        places={name: str(path) for name, path in places.items() if path.exists()},
        digests={str(file): files.digest_of(file) for file in needed},
    )


def _code_files(values: Iterable[object]) -> list[str]:
    """The file of each value that has the form `my_file.py::name`."""
    return [str(value).rpartition("::")[0].strip() for value in values if "::" in str(value)]


def _options_of(agent: Agent) -> dict[str, Any]:
    """The plain arguments of its constructor that it keeps as attributes, defaults aside."""
    if isinstance(agent, RemembersOptions):
        return dict(agent._given_options)
    options = {}
    for name, parameter in inspect.signature(type(agent).__init__).parameters.items():
        value = getattr(agent, name, getattr(agent, f"_{name}", None))
        is_plain = name != "label" and isinstance(value, int | float | str)
        if is_plain and repr(value) != repr(parameter.default):
            options[name] = value
    return options


def _checked_label(label: object) -> str:
    if not isinstance(label, str) or not label.strip() or not label.isprintable():
        raise CorneredError(f"a label must be printable text on one line, not {shown(label)}")
    if len(label) > MAX_LABEL_LENGTH:
        raise CorneredError(
            f"the label {shown(label)} is over {MAX_LABEL_LENGTH} characters; give a short label="
        )
    return label.strip()
