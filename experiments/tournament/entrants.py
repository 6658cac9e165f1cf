"""Who takes part: each agent's label, what tells it from any other, and how to build it."""

import contextlib
import functools
import hashlib
import inspect
import math
import os
import pickle
import re
import shlex
import sys
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import cornered.agents
import cornered.engine
from cornered.agents.host.instance import AgentError, LocalInstance, borrowed_generators
from cornered.agents.program.agent import Program, words_of
from cornered.agents.search.searcher import RemembersOptions
from cornered.engine.game import Game
from cornered.engine.players.agent import Agent, Policy, PolicyAgent, is_policy
from cornered.engine.players.imports import split_reference
from cornered.engine.players.spec import PROGRAM, AgentSpec, is_ours
from cornered.engine.registry import short_spec
from cornered.engine.util.checks import normalise
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.util.files import as_path
from cornered.engine.util.specs import format_spec
from cornered.experiments.common.text import as_label, checked_label, escaped, one_of
from cornered.experiments.tournament import identity
from cornered.experiments.tournament.config import MAX_AGENTS
from cornered.experiments.tournament.identity import FileDigests, digest_of, files_named
from cornered.experiments.tournament.store import AgentSettings

BESIDE = "<its folder>/"  # begins the stored name of a file that moves with the agent's own

_NUMBER = r"(?P<number>[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)"
_PLAIN = int, float, str, os.PathLike
_FROZEN = ("random", "uct", "ladder", "RandomAgent", "Uct", "Ladder")  # as names, and as classes

PEEKS = " (peeks)"  # ends the label of an agent that sees every hand, and of no other


@dataclass(frozen=True)
class Entrant:
    label: str
    spec: AgentSpec  # for an object, its class and options
    is_built_in: bool  # whether it is Cornered's, and runs none of a user's code
    named: dict[str, list[str]]  # the files for which each name in its spec stands
    code: dict[str, str]  # the digests of those that are its code or its weights
    files: FileDigests  # all of them, and then all that it is seen to open
    home: str | None = None  # the folder of its own code
    is_from_glob: bool = False
    peeks: bool = False  # whether its views show every hand
    # If it was given as an object: that, or in another process its pickle.
    agent: Agent | None = None
    pickled: bytes | None = None
    object_digest: str | None = None
    modules: list[str] = field(default_factory=list)  # the user's, which the object needs

    @functools.cached_property
    def text(self) -> str:
        """Its spec, spelt in one way. A path need not be UTF-8."""
        spec = format_spec(self.spec.head, dict(sorted(self.spec.options.items())))
        return spec.encode(errors="backslashreplace").decode()

    @property
    def is_users_python(self) -> bool:
        return not (self.is_built_in or self.spec.is_program)

    @property
    def builder(self) -> Callable[[], Agent]:
        return self.spec.build if self.pickled is None else partial(pickle.loads, self.pickled)

    def settings(self) -> AgentSettings:
        """What a run's folder keeps, with the files seen so far."""
        names = {paths[0]: name for name, paths in self.named.items() if len(paths) == 1}
        named = [path for paths in self.named.values() for path in paths]
        others = [p for p in dict.fromkeys([*named, *sorted(self.files)]) if p not in self.code]
        inputs = [(escaped(names.get(p) or self._name_of(p)), self.files[p]) for p in others]
        may_change = self.is_built_in and self.spec.head not in _FROZEN
        options = self.spec.options.items()
        return AgentSettings(
            spec=self.text,
            digest="+".join(self.code.values()) or None,
            digested=tuple(sorted(k for k, v in options if isinstance(v, str) and v in self.named)),
            inputs=tuple(inputs),
            pickle=self.object_digest,
            release=_release_digest() if may_change else None,
            is_observed=True,
        )

    def observe_loading(self, game: Game) -> None:
        """Load a user's Python agent in this process, to learn which files that reads."""
        if self.is_users_python:
            with contextlib.closing(LocalInstance(True)) as instance, borrowed_generators():
                with contextlib.suppress(AgentError):  # playing it will say what is wrong
                    instance.load(self.builder, game, 0, math.inf)
                read = (path for path, is_written in instance.opened.items() if not is_written)
                self.files.update({path: digest_of(path) for path in filter(os.path.isfile, read)})

    def path_of(self, name: str) -> str:
        """Of a file that `settings` has named."""
        if name.startswith(BESIDE) and self.home:
            return str(Path(self.home, name.removeprefix(BESIDE)))
        return self.named[name][0] if name in self.named else os.path.abspath(name)  # noqa: PTH100

    def _name_of(self, path: str) -> str:
        for start, folder in (BESIDE, self.home), ("", Path.cwd()):
            if folder and Path(path).is_relative_to(folder):
                return start + Path(path).relative_to(folder).as_posix()
        return path

    def to_send(self, with_modules: bool = False) -> Self:
        """For another process, or with the user's modules for another machine."""
        if self.agent is None:
            return self
        pickled = identity.to_bytes(self.agent, self.modules if with_modules else ())
        return replace(self, agent=None, pickled=pickled)

    def moved_below(self, root: Path, sent: Container[str]) -> Self:
        """The same agent, built from the copies of its files that were sent to another machine.
        Relative paths need no change, since the working folder moves too."""

        def moved(path: str) -> str:
            return str(identity.below(root, path))

        def new_name(found: re.Match[str]) -> str:
            if (name := found[0]).endswith(".py"):  # a link's neighbours are those of its target
                return moved(self.named[name][0])
            return moved(str(path)) if (path := as_path(name)).is_absolute() else name

        def rewritten(value: Any) -> Any:
            if isinstance(value, tuple | list):
                return tuple(map(rewritten, value))
            if not isinstance(value, str) or not self.named:
                return value
            names = "|".join(map(re.escape, self.named))
            return re.sub(rf"(?<![^=,])({names})(?=$|,|\s*::)", new_name, value)

        options = self.spec.options.copy()
        if self.spec.is_program:
            options["command"] = words_of(options["command"])
        spec = AgentSpec(rewritten(self.spec.head), {k: rewritten(v) for k, v in options.items()})
        code = {moved(path): each for path, each in self.code.items() if path in sent}
        return replace(self, spec=spec, named={}, code=code)


Source = str | Agent | Policy | Entrant
Sources = Iterable[Source] | Mapping[str, Source]


def entrants_of(source: Source, label: str | None = None) -> Iterator[Entrant]:
    """One entrant, or for a glob one for each file."""
    if isinstance(source, type):
        raise CorneredError(f"give an agent, not its class: write {source.__name__}()")
    if isinstance(source, Entrant):
        yield source
    elif not isinstance(source, str):
        yield _from_object(source, label)
    elif (spec := AgentSpec.parse(source)).file and identity.is_pattern(str(spec.file)):
        for file, from_path in identity.matches(str(spec.file)):
            name = (label or spec.label or "*").replace("*", as_label(from_path))
            yield replace(_from_spec(spec.in_file(file), name), is_from_glob=True)
    elif isinstance(path := spec.options.get("path"), str) and identity.is_pattern(path):
        for file, from_path in identity.matches(path):
            own = (given := label or spec.label) and given.replace("*", as_label(from_path))
            yield _from_spec(replace(spec, options=spec.options | {"path": file}), own)
    else:
        yield _from_spec(spec, spec.label if label is None else label)


def with_values(spec: AgentSpec, values: Mapping[str, float]) -> AgentSpec:
    """With other numbers for these options. A program has them in its command."""
    if not spec.is_program:
        return replace(spec, options={**spec.options, **values})
    for name, value in values.items():
        words, place, found = number_in_command(spec, name)
        start, end = found.span("number")
        words[place] = f"{words[place][:start]}{value}{words[place][end:]}"
        spec = replace(spec, options=spec.options | {"command": shlex.join(words)})
    return spec


def number_in_command(spec: AgentSpec, name: str) -> tuple[list[str], int, re.Match[str]]:
    """Its words, and where they have `--name 1`, `--name=1` or `name=1`."""
    words = words_of(spec.options["command"])
    key = re.sub(r"\\-|_", "[-_]", re.escape(name.lstrip("-")))
    places = []
    for place, word in enumerate(words):
        follows_flag = place and re.fullmatch(rf"(?i)--?{key}", words[place - 1])
        start = "^" if follows_flag else rf"(?:^-{{0,2}}|[:,]){key}="
        places += [(place, found) for found in re.finditer(rf"(?i){start}{_NUMBER}(?=$|,)", word)]
    if len(places) != 1:
        raise CorneredError(
            f"the program's command must give {short_repr(name)} a number once, as in "
            f"--{name} 1 or {name}=1"
        )
    return words, *places[0]


def _from_spec(spec: AgentSpec, label: str | None) -> Entrant:
    if spec.file is None:
        spec.entry_point()  # which refuses a misspelt name
        spec = replace(spec, options={key.lower(): value for key, value in spec.options.items()})
    elif not as_path(spec.file).is_file():
        raise CorneredError(f"there is no file {short_repr(spec.file)}")
    if not spec.is_program:
        is_plugin = spec.module and not spec.module.startswith("cornered.")
        own = [_file_of(str(spec.module))] if is_plugin else []
        return _entrant(label, spec, spec.is_built_in, own)
    spec.build()  # which refuses a slip, and starts nothing
    names = identity.names_in_command(words_of(spec.options["command"]))
    named = files_named([*names, *_texts_in([spec.options.get("files")])])
    digests = FileDigests((path, digest_of(path)) for paths in named.values() for path in paths)
    return Entrant(_label(label, spec), spec, False, named, dict([*digests.items()][:1]), digests)


def _from_object(agent: Any, label: str | None) -> Entrant:
    agent = PolicyAgent(agent) if is_policy(agent) else agent
    if not callable(getattr(agent, "act", None)):
        raise CorneredError(f"{short_repr(agent)} is not an agent: it has no method act(view)")
    if type(agent) is Program:
        return _from_spec(AgentSpec(PROGRAM, agent.options), label)
    own = agent.policy if isinstance(agent, PolicyAgent) else agent
    kind = own.func if isinstance(own, partial) else own
    kind = kind.__func__ if inspect.ismethod(kind) else kind
    kind = kind if inspect.isfunction(kind) else type(kind)
    arguments = _arguments_of(own)
    options = {k: v for k, v in arguments.items() if not isinstance(v, os.PathLike)}
    digest, modules = identity.digest_and_modules(agent)
    for name in modules:
        identity.check_imported_as_saved(sys.modules[name])
    found = _entrant(
        getattr(own, "label", None) if label is None else label,
        AgentSpec(kind.__name__, options),
        is_ours(agent) and not any(map(callable, vars(agent).values())),
        [str(sys.modules[name].__file__) for name in modules],
        [os.fsdecode(each) for each in arguments.values() if isinstance(each, os.PathLike)],
    )
    return replace(found, agent=agent, object_digest=digest, modules=modules)


def _entrant(
    label: str | None, spec: AgentSpec, is_built_in: bool, own: list[str], more: Iterable[str] = ()
) -> Entrant:
    """`own` has files of its code, and `more` further names, that the spec does not show."""
    options = [spec.options[key] for key in sorted(spec.options)]
    sources = [parts[0] for each in (spec.head, *options) if (parts := split_reference(each))]
    weights = [*_texts_in([spec.options.get("path")])]
    named = files_named([*weights, *sources, *_texts_in(options), *more])
    code = [path for name in (*weights, *sources) for path in named.get(name, ())]
    code += [path for paths in files_named(own).values() for path in paths]
    paths = dict.fromkeys([*code, *(path for paths in named.values() for path in paths)])
    home = next((str(Path(named[name][0]).parent) for name in sources if name in named), None)
    digests = FileDigests((path, digest_of(path)) for path in paths)
    own_digests = {path: digests[path] for path in code}
    return Entrant(_label(label, spec), spec, is_built_in, named, own_digests, digests, home)


def _label(given: str | None, spec: AgentSpec) -> str:
    return checked_label(as_label(str(spec)) if given is None else given)


def _texts_in(values: Iterable[object]) -> Iterator[str]:
    for value in values:
        if isinstance(value, str):
            yield value
        elif isinstance(value, tuple):
            yield from _texts_in(value)


def _arguments_of(agent: object) -> dict[str, Any]:
    """The plain arguments of its constructor that it keeps as attributes, defaults aside."""
    if isinstance(agent, RemembersOptions):
        return dict(agent.given_options)
    if isinstance(agent, partial):
        return {k: v for k, v in agent.keywords.items() if isinstance(v, _PLAIN)}
    arguments = {}
    for name, parameter in inspect.signature(type(agent).__init__).parameters.items():
        value = getattr(agent, name, getattr(agent, f"_{name}", None))
        if name != "label" and isinstance(value, _PLAIN) and repr(value) != repr(parameter.default):
            arguments[name] = value
    return arguments


def _file_of(module: str) -> str:
    """Not even its packages are imported."""
    package, *inner = module.split(".")
    spec = find_spec(package)
    for part in inner:
        spec = spec and PathFinder.find_spec(part, spec.submodule_search_locations or [])
    return str(spec and spec.origin)


@functools.cache
def _release_digest() -> str:
    """Of all that decides how a built-in agent plays. A network's JSON file has its digest."""
    folders = [Path(str(package.__file__)).parent for package in (cornered.engine, cornered.agents)]
    kinds = ".py", ".json", ".toml"
    paths = [p for folder in folders for p in sorted(folder.rglob("*")) if p.suffix in kinds]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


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
