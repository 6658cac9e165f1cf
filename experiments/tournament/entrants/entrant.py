"""Who takes part: each agent's label, what tells it from any other, and how to build it."""

import inspect
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from cornered.agents.program.agent import NAME as PROGRAM
from cornered.agents.program.agent import Program
from cornered.agents.search.options import RemembersOptions
from cornered.agents.weights import Header
from cornered.engine.game import Game
from cornered.engine.players.loader import FILE_MODULES, Agent, installed_module, is_built_in_name
from cornered.engine.players.policy import Policy, PolicyAgent, is_policy
from cornered.engine.util.checks import squeeze
from cornered.engine.util.errors import CorneredError, shown
from cornered.engine.util.specs import format_spec, parse_spec
from cornered.engine.util.textfiles import as_path
from cornered.experiments.common.text import as_label, checked_label, escaped
from cornered.experiments.tournament.entrants import commands, files
from cornered.experiments.tournament.entrants.digests import (
    UNREADABLE,
    class_digests,
    module_digest,
    modules_and_weights,
)

INCLUDED_NETWORK = "the included network"  # among the inputs

_VALUES = "the constants and default arguments of its methods"
_UNREADABLE = "a default argument that cannot be compared, and so counts as changed"

Source = str | Agent | Policy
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
    digests: dict[str, str] = field(default_factory=dict)  # of the files that it needs, by path
    guessed: frozenset[str] = frozenset()  # those paths that only look like its weights
    file: str | None = None  # the full path of its own code
    code_digest: str | None = None  # of an object's class, or of an installed agent's module
    option_files: dict[str, str] = field(default_factory=dict)  # other files that it is given
    inputs: tuple[tuple[str, str], ...] = ()  # as in `AgentSettings`

    @property
    def digest(self) -> str | None:
        return "+".join(filter(None, [*self.digests.values(), self.code_digest])) or None

    @property
    def digested(self) -> tuple[str, ...]:
        """The options that name weights which the digest covers."""
        named = (key for key, value in self.options.items() if _names_weights(key, value))
        return tuple(sorted(key for key in named if self.options[key] in self.places))

    @property
    def is_program(self) -> bool:
        return self.head == PROGRAM if self.agent is None else type(self.agent) is Program

    @property
    def is_own_code(self) -> bool:
        """Whether it is Cornered's, and runs none of a user's code."""
        if self.is_program:
            return False
        if self.agent is not None:
            return type(self.agent).__module__.startswith("cornered.agents.") and not any(
                map(callable, vars(self.agent).values())
            )
        return is_built_in_name(self.head) and not _code_files(self.options.values())

    def included_network(self, game: Game) -> Header | None:
        """If it plays with one that comes with Cornered, and so may change with an upgrade."""
        if self.agent is None:
            has_own = self.options.get("path") or self.options.get("evaluate")
            is_used = self.head == "net" and not has_own
        else:
            is_used = getattr(self.agent, "has_own_network", None) is False
        if not is_used:
            return None
        from cornered.agents.net.file import has_trained_weights, trained_weights

        return trained_weights(game, True).header if has_trained_weights(game, True) else None

    def inputs_in(self, game: Game) -> tuple[tuple[str, str], ...]:
        network = self.included_network(game)
        return (*self.inputs, (INCLUDED_NETWORK, str(network.sha256))) if network else self.inputs

    def moved_below(self, root: Path) -> "Entrant":
        """The same agent, built from the copies of its files that were sent to another machine."""
        places = {name: str(files.below(root, path)) for name, path in self.places.items()}

        def moved(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(moved, value))
            if not isinstance(value, str):
                return value
            if value in self.option_files and as_path(value).is_absolute():
                return str(files.below(root, self.option_files[value]))
            if "::" not in value:
                return value
            file, _, name = value.rpartition("::")
            return f"{places.get(file.strip(), file)}::{name}"

        options = {
            key: places.get(value, value) if _names_weights(key, value) else moved(value)
            for key, value in self.options.items()
        }
        digests = {str(files.below(root, path)): each for path, each in self.digests.items()}
        file = self.file and str(files.below(root, self.file))
        if self.is_program:
            options["command"] = commands.moved_below(
                self.options["command"], self.option_files, root
            )
            return replace(self, agent=None, options=options, digests=digests)
        return replace(self, head=moved(self.head), options=options, digests=digests, file=file)


def entrants_of(source: Source, label: str | None = None) -> Iterator[Entrant]:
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
        if squeeze(head) == PROGRAM:
            yield _program(label, options)
            return
        found = _entrant(label, squeeze(head), options, _code_files(options.values()))
        module = None if is_built_in_name(found.head) else installed_module(head)
        yield replace(found, code_digest=module and module_digest(module))
    elif files.is_pattern(path):
        for file, from_path in files.matches(path):
            code = [file, *_code_files(options.values())]
            full_label = (label or "*").replace("*", as_label(from_path))
            found = _entrant(full_label, f"{file}::{name}", options, code)
            yield replace(found, is_from_glob=True)
    else:
        yield _entrant(label, head, options, _code_files([head, *options.values()]))


def _from_object(agent: Any, label: str | None) -> Entrant:
    agent = PolicyAgent(agent) if is_policy(agent) else agent
    if not callable(getattr(agent, "act", None)):
        raise CorneredError(f"{shown(agent)} is not an agent: it has no method act(view)")
    if type(agent) is Program:
        return replace(_program(label, agent.options), agent=agent)
    own, kind = own_part_of(agent), code_of(agent)
    options = _options_of(own)
    code = _code_files(options.values()) if isinstance(agent, RemembersOptions) else []
    is_from_file = kind.__module__.startswith(FILE_MODULES) and kind.__module__ in sys.modules
    if is_from_file:
        code.insert(0, inspect.getfile(kind))
    label = getattr(own, "label", None) if label is None else label
    found = _entrant(label, kind.__name__, options, code)
    code_digest, of_values = (None, None) if is_from_file else class_digests(kind)
    paths = [each for each in _stored_arguments(own).values() if isinstance(each, os.PathLike)]
    inputs = (*found.inputs, *_inputs(_existing(map(os.fsdecode, paths))))
    if of_values:
        inputs += ((_UNREADABLE if of_values.startswith(UNREADABLE) else _VALUES, of_values),)
    return replace(found, agent=agent, code_digest=code_digest, inputs=inputs)


def own_part_of(agent: Any) -> Any:
    """The object that the user gave."""
    return agent.policy if isinstance(agent, PolicyAgent) else agent


def code_of(agent: Any) -> Any:
    """An object's class, or a policy's function."""
    own = own_part_of(agent)
    own = own.func if isinstance(own, partial) else own
    own = own.__func__ if inspect.ismethod(own) else own
    return own if inspect.isfunction(own) else type(own)


def _entrant(label: str | None, head: str, options: dict[str, Any], code: list[str]) -> Entrant:
    weights = [options[key] for key in sorted(options) if _names_weights(key, options[key])]
    places = {name: as_path(name).resolve() for name in [*weights, *code]}
    sources = [places[name] for name in code if places[name].is_file()]
    needed = [file for name in weights for file in files.weight_files(places[name])]
    held = {*needed, *(file.parent for file in needed), *sources}
    certain = {*places.values(), *(file for file in needed if file.suffix == ".safetensors")}
    needed += sources
    for modules, mentioned in map(modules_and_weights, sources):
        needed += modules + mentioned
        certain.update(modules)
    spec = format_spec(head, dict(sorted(options.items())))
    others = () if is_built_in_name(head) else _texts_in(options.values())
    option_files = _existing(sorted(set(others) - places.keys()))
    return Entrant(
        label=checked_label(as_label(format_spec(head, options)) if label is None else label),
        spec=spec.encode(errors="backslashreplace").decode(),  # a path need not be UTF-8
        head=head,
        options=options,
        places={name: str(path) for name, path in places.items() if path in held},
        digests={str(file): files.digest_of(file) for file in dict.fromkeys(needed)},
        guessed=frozenset(str(file) for file in needed if file not in certain),
        file=str(sources[0]) if sources else None,
        option_files=option_files,
        inputs=_inputs(option_files),
    )


def _program(label: str | None, options: dict[str, Any]) -> Entrant:
    """The first file that its command names is the program. It may write to the others."""
    if "command" not in options:
        raise CorneredError("program needs the option 'command', as in program:command=./bot")
    named = commands.files_named(options["command"]) | _existing(_texts_in([options.get("files")]))
    first = list(named.values())[:1]
    return replace(
        _entrant(label, PROGRAM, options, []),
        places={},
        digests={path: files.digest_of(Path(path)) for path in first},
        option_files=named,
        inputs=_inputs(named),
    )


def _names_weights(option: str, value: object) -> bool:
    if not isinstance(value, str) or not value:
        return False
    return option == "path" or files.is_weights_name(value)


def _existing(names: Iterable[str]) -> dict[str, str]:
    """The full path of each name that is a file. Any text may come, and `Path` refuses some."""
    paths = {name: os.path.abspath(os.path.expanduser(name)) for name in names}  # noqa: PTH100, PTH111
    return {name: path for name, path in paths.items() if os.path.isfile(path)}  # noqa: PTH113


def _inputs(paths: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    return tuple((escaped(name), files.digest_of(Path(path))) for name, path in paths.items())


def _texts_in(values: Iterable[object]) -> Iterator[str]:
    for value in values:
        if isinstance(value, str):
            yield value
        elif isinstance(value, tuple):
            yield from _texts_in(value)


def _code_files(values: Iterable[object]) -> list[str]:
    """The file of each value that has the form `my_file.py::name`."""
    return [str(value).rpartition("::")[0].strip() for value in values if "::" in str(value)]


def _options_of(agent: object) -> dict[str, Any]:
    """The plain arguments of its constructor that it keeps as attributes, defaults aside."""
    if isinstance(agent, RemembersOptions):
        return dict(agent.given_options)
    return {k: v for k, v in _stored_arguments(agent).items() if isinstance(v, int | float | str)}


def _stored_arguments(agent: object) -> dict[str, Any]:
    if isinstance(agent, partial):
        return dict(agent.keywords)
    arguments = {}
    for name, parameter in inspect.signature(type(agent).__init__).parameters.items():
        value = getattr(agent, name, getattr(agent, f"_{name}", None))
        is_plain = name != "label" and isinstance(value, int | float | str | os.PathLike)
        if is_plain and repr(value) != repr(parameter.default):
            arguments[name] = value
    return arguments
