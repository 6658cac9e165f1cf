"""What a report calls its agents and rule sets, so that different ones never share a name."""

import functools
import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from cornered.engine.registry import changed_options
from cornered.engine.util.checks import normalise
from cornered.engine.util.errors import CorneredError, join, short_repr
from cornered.engine.util.printing import counted
from cornered.engine.util.specs import format_spec, parse_game_spec
from cornered.experiments.common.text import checked_label, escaped, name_with, one_of
from cornered.experiments.tournament.store import WRITTEN, AgentSettings, Run, RunSettings

Options = Mapping[str, Any]
Key = TypeVar("Key")


class Renaming:
    """The names that a report shows in place of labels: a mapping, or texts such as `OLD=NEW`."""

    def __init__(self, labels: Iterable[str], names: Mapping[str, str] | Iterable[str]) -> None:
        if not isinstance(names, Iterable):
            raise CorneredError(
                f"rename must be a dict of labels and names, not {short_repr(names)}"
            )
        self._labels = sorted(set(labels))
        self._names: dict[str, str] = {}
        texts = [names] if isinstance(names, str) else names
        for old, new in names.items() if isinstance(names, Mapping) else map(self._split, texts):
            if (label := one_of("agent", old, self._labels)) in self._names:
                raise CorneredError(f"{short_repr(label)} is renamed twice")
            self._names[label] = checked_label(new)
        counts = Counter(self[label] for label in self._labels)
        if doubled := join(short_repr(name) for name, count in counts.items() if count > 1):
            raise CorneredError(f"different agents would share the name {doubled}")

    def __getitem__(self, label: str) -> str:
        return self._names.get(label, label)

    def meant(self, what: str, given: str) -> str:
        """The name in the report of an agent that is given by its new name or its old one."""
        names = {label: self[label] for label in self._labels}
        names |= {new: new for new in self._names.values()}
        return names[one_of(what, given, list(names))]

    def _split(self, text: str) -> tuple[str, str]:
        """Both may have `=` in them, so the label is the longest start that is one."""
        known = set(map(normalise, self._labels))
        places = [place for place, letter in enumerate(str(text)) if letter == "="]
        if not places:
            raise CorneredError(f"expected LABEL=NAME, not {short_repr(text)}")
        place = next((at for at in places[::-1] if normalise(text[:at]) in known), places[-1])
        return text[:place].strip(), text[place + 1 :]


class AgentNames:
    """A label that stands for several specs or digests gets a tag for each."""

    def __init__(
        self, runs: Sequence[Run], assume_same: bool, rename: Mapping[str, str] | Iterable[str]
    ) -> None:
        agents = {key: _essence(agent, assume_same) for key, agent in _across_shards(runs).items()}
        self._bearers: defaultdict[str, dict[AgentSettings, Run]] = defaultdict(dict)
        for (run, label), agent in agents.items():
            self._bearers[escaped(label)].setdefault(agent, run)
        self._labels = {key: self._label(escaped(key[1]), agent) for key, agent in agents.items()}
        self.renaming = Renaming(self._labels.values(), rename)

    def name(self, run: Run, label: str) -> str:
        return self.renaming[self._labels[run, label]]

    def _label(self, label: str, agent: AgentSettings) -> str:
        return label if len(self._bearers[label]) == 1 else _tagged(label, agent)

    def warnings(self) -> Iterator[str]:
        for label, bearers in sorted(self._bearers.items()):
            if len(bearers) > 1:
                each = (f"{_tagged(label, agent)} in {run.name}" for agent, run in bearers.items())
                yield (
                    f"The label {short_repr(label)} stands for agents that differ in "
                    f"{_differences(bearers)}, so they are kept apart: {'; '.join(each)}. "
                    "If they are the same, --assume-same merges those that have the same options."
                )


def _across_shards(runs: Sequence[Run]) -> dict[tuple[Run, str], AgentSettings]:
    """Each run's agents. A file may be needed in only a few games, so the shards of one run pool
    the files that an agent read, unless they disagree on one."""
    pools: defaultdict[object, list[dict[str, str]]] = defaultdict(list)
    files = {}
    for run in runs:
        settings = run.settings
        for label, agent in settings.agents.items():
            whole_run = (settings.game, settings.seed) if settings.shard else run
            pool = pools[whole_run, label, _essence(replace(agent, inputs=()), False)]
            read = {name: digest for name, digest in agent.inputs if digest != WRITTEN}
            agreeing = (p for p in pool if all(p.get(name, d) == d for name, d in read.items()))
            if (shared := next(agreeing, None)) is None:
                pool.append(shared := {})
            shared |= read
            files[run, label] = shared
    return {
        (run, label): replace(run.settings.agents[label], inputs=tuple(sorted(read.items())))
        for (run, label), read in files.items()
    }


@functools.lru_cache(maxsize=4096)
def _essence(agent: AgentSettings, assume_same: bool) -> AgentSettings:
    if assume_same:
        return AgentSettings(agent.pathless_spec())
    return replace(agent, spec=agent.pathless_spec(), digested=(), is_observed=False)


def _differences(agents: Collection[AgentSettings]) -> str:
    words = {"spec": "options", "digest": "code or weights", "inputs": "other files"}
    words |= {"pickle": "the object's data or code", "release": "the release of Cornered"}
    return join(w for name, w in words.items() if len({getattr(a, name) for a in agents}) > 1)


def _tagged(label: str, agent: AgentSettings) -> str:
    more = filter(None, [agent.pickle, agent.release])
    parts = msgspec.json.encode([agent.spec, agent.digest, *agent.inputs, *more])
    return f"{label} #{hashlib.sha256(parts).hexdigest()[:8]}"


class RulesNames(NamedTuple):
    full: str  # with the options that differ from the defaults, or among the report's rule sets
    title: str  # the same, without `players` unless that tells rule sets apart
    brief: str  # with only the options that tell them apart; it names files
    conditions: str = ""  # the clock and the like, if runs differ in them; all three end with it


def group_runs(runs: Sequence[Run]) -> dict[RulesNames, list[Run]]:
    """Those with the same rules, clock, turn limit and openings, in a natural order."""
    values = defaultdict(set)
    for run in runs:
        for topic, value in _conditions(run.settings).items():
            values[topic].add(value)
    groups: defaultdict[str, dict[str, list[Run]]] = defaultdict(dict)
    for run in runs:
        own = _conditions(run.settings).items()
        named = "".join(f", {text}" for topic, text in own if len(values[topic]) > 1)
        groups[run.settings.game].setdefault(escaped(named), []).append(run)
    return {
        RulesNames(full + named, title + named, brief + named, named): groups[spec][named]
        for spec, (full, title, brief, _) in rule_set_names(groups).items()
        for named in sorted(groups[spec], key=_with_numbers)
    }


def _conditions(run: RunSettings) -> dict[tuple[str, str], str]:
    """Each by the runs that it is compared among. Openings suit one rule set, and time a game."""
    game, limit = parse_game_spec(run.game)[0], run.turn_limit
    book = (run.openings or "").removesuffix(", shuffled")  # which leaves its digest last
    return {
        (game, "clock"): f"clock {run.clock}" if run.clock else "no clock",
        (game, "turn limit"): f"turn limit {limit:.15g} s" if limit else "no turn limit",
        (run.game, "openings"): f"openings #{book[-8:]}" if book else "no openings",
        (run.game, "opening turns"): counted(run.opening_turns, "opening turn"),
    }


def _with_numbers(text: str) -> list[float | str]:
    """Sorts 5 before 10."""
    parts = enumerate(re.split(r"(\d+(?:\.\d+)?)", text))
    return [float(part) if place % 2 else part for place, part in parts]


def rule_set_names(specs: Iterable[str]) -> dict[str, RulesNames]:
    """By spec, in a natural order."""
    families: defaultdict[str, dict[str, Options]] = defaultdict(dict)
    for spec in sorted(specs):
        head, options = parse_game_spec(spec)
        families[head][spec] = options
    names: dict[str, RulesNames] = {}
    taken: set[str] = set()
    for head, family in families.items():
        keys = telling_options(list(family.values()))
        for spec in sorted(family, key=lambda s: [natural(family[s].get(key)) for key in keys]):
            telling = {key: family[spec].get(key) for key in keys}
            named = telling | changed_options(spec)
            titled = {key: v for key, v in named.items() if key != "players" or key in keys}
            brief = escaped(format_spec(head, telling))
            found = RulesNames(name_with(head, named), name_with(head, titled), brief)
            names[spec] = RulesNames(*[escaped(spec)] * 3) if brief in taken else found
            taken.add(brief)
    return names


def telling_options(variants: Sequence[Mapping[Key, Any]]) -> list[Key]:
    """Few options that still tell the variants apart. Others follow from them, or never vary."""
    keys = list(dict.fromkeys(key for options in variants for key in options))
    kinds = count_kinds(variants, keys)

    def wordiness(key: Key) -> tuple[bool, int]:
        return any(isinstance(options.get(key), tuple) for options in variants), keys.index(key)

    for key in sorted(keys, key=wordiness, reverse=True):
        if count_kinds(variants, [other for other in keys if other != key]) == kinds:
            keys.remove(key)
    return keys


def count_kinds(variants: Sequence[Mapping[Key, Any]], keys: Sequence[Key]) -> int:
    return len({tuple(repr(options.get(key)) for key in keys) for options in variants})


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e100


def natural(value: Any) -> tuple[bool, Any]:
    """Sorts numbers by size, and then all else as text."""
    return (False, value) if is_number(value) else (True, str(value))
