"""Who takes part: each agent's label, what tells it from any other, and how to build it."""

import hashlib
import inspect
import pickle
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from cornered.agents.options import RemembersOptions
from cornered.engine.agent import Agent
from cornered.engine.checks import squeeze
from cornered.engine.errors import CorneredError, shown
from cornered.engine.specs import format_spec, parse_spec

MAX_AGENTS = 1_000
MAX_LABEL_LENGTH = 500

Source = str | Agent
Sources = Iterable[Source] | Mapping[str, Source]


@dataclass(frozen=True)
class Entrant:
    label: str
    source: Source  # a spec, or the agent itself
    spec: str  # without the label; for an object, its class and options
    digest: str | None = None  # of the files that the spec names


def enrol(agents: Sources) -> dict[str, Entrant]:
    """The entrants by label."""
    pairs: list[tuple[Source, str | None]]
    if isinstance(agents, Mapping):
        pairs = [(source, _checked_label(label)) for label, source in agents.items()]
    else:
        pairs = [(source, None) for source in _as_list("agents", agents)]
    if len(pairs) > MAX_AGENTS:
        raise CorneredError(f"a tournament may have at most {MAX_AGENTS:,} agents")
    entrants: dict[str, Entrant] = {}
    for source, label in pairs:
        entrant = _entrant(source, label)
        if entrant.label in entrants:
            raise _doubled(entrant.label)
        entrants[entrant.label] = entrant
    return entrants


def enrol_table(
    table: Iterable[Source], named: dict[str, Entrant]
) -> tuple[dict[str, Entrant], tuple[str, ...]]:
    """The entrants of one table and their labels by seat. A seat may give a label in `named`."""
    entrants, labels = dict(named), []
    for source in _as_list("table", table):
        entrant = named[source] if isinstance(source, str) and source in named else _entrant(source)
        first = entrants.setdefault(entrant.label, entrant)
        if not _are_alike(first, entrant):
            raise _doubled(entrant.label)
        labels.append(entrant.label)
    for label in named:
        if label not in labels:
            raise CorneredError(f"the agent {shown(label)} has no seat at the table")
    return entrants, tuple(labels)


def _are_alike(one: Entrant, other: Entrant) -> bool:
    """Whether copies of one may stand for the other. Objects can differ in more than options."""
    if isinstance(one.source, str) or one.source is other.source:
        return one.spec == other.spec
    try:
        return bool(cloudpickle.dumps(one.source) == cloudpickle.dumps(other.source))
    except (TypeError, pickle.PicklingError):
        return False


def _as_list(name: str, sources: Any) -> list[Any]:
    if isinstance(sources, str | Mapping) or not isinstance(sources, Iterable):
        raise CorneredError(f"{name} must be a list like ['random', 'mcts'], not {shown(sources)}")
    return list(sources)


def _doubled(label: str) -> CorneredError:
    return CorneredError(
        f"two agents have the label {shown(label)}; give each its own, as in random:label=other "
        "(from Python, also with a dict of labels and agents)"
    )


def _entrant(source: Source, label: str | None = None) -> Entrant:
    if isinstance(source, str):
        head, options = parse_spec(source)
        own_label = options.pop("label", None)
        files = [options.get("path"), *_code_files([head, *options.values()])]
        if "::" not in head:
            head = squeeze(head)
            options = {key.lower(): value for key, value in options.items()}
    elif isinstance(source, type):
        raise CorneredError(f"give an agent, not its class: write {source.__name__}()")
    elif callable(getattr(source, "act", None)):
        head, options = type(source).__name__, _options_of(source)
        files = [*_code_files(options.values())] if isinstance(source, RemembersOptions) else []
        own_label = getattr(source, "label", None)
    else:
        raise CorneredError(f"{shown(source)} is not an agent: it has no method act(view)")
    if label is None:
        label = _checked_label(format_spec(head, options) if own_label is None else own_label)
    return Entrant(label, source, format_spec(head, dict(sorted(options.items()))), _digest(files))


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


def _digest(names: Iterable[str | None]) -> str | None:
    digests = []
    for path in (Path(name).expanduser() for name in names if name):
        if path.is_file():
            with path.open("rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return "+".join(digests) or None
