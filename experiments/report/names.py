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
from cornered.engine.util.checks import squeeze
from cornered.engine.util.errors import CorneredError, listed, shown, unknown
from cornered.engine.util.specs import format_spec, parse_game_spec
from cornered.experiments.common.rule_names import name_with
from cornered.experiments.common.text import checked_label, counted, escaped
from cornered.experiments.tournament.store.reader import Run
from cornered.experiments.tournament.store.schema import WRITTEN, AgentSettings, RunSettings

Options = Mapping[str, Any]
Key = TypeVar("Key")


class AgentNames:
    """A label that stands for several specs or digests gets a tag for each."""

    def __init__(self, runs: Iterable[Run], assume_same: bool) -> None:
        self._assume_same = assume_same
        self._bearers: defaultdict[str, dict[AgentSettings, Run]] = defaultdict(dict)
        for run in runs:
            for label, agent in run.settings.agents.items():
                self._bearers[escaped(label)].setdefault(_essence(agent, assume_same), run)
        self._new_names: dict[str, str] = {}
        self._old_names = sorted(
            self.name(label, agent) for label in self._bearers for agent in self._bearers[label]
        )

    def name(self, label: str, agent: AgentSettings) -> str:
        label, agent = escaped(label), _essence(agent, self._assume_same)
        name = label if len(self._bearers[label]) == 1 else _tagged(label, agent)
        return self._new_names.get(name, name)

    def rename(self, names: Mapping[str, str] | Iterable[str]) -> None:
        """From a mapping, or from texts such as `OLD=NEW`."""
        if not isinstance(names, Iterable):
            raise CorneredError(f"rename must be a dict of labels and names, not {shown(names)}")
        texts = [names] if isinstance(names, str) else names
        for old, new in names.items() if isinstance(names, Mapping) else map(self._split, texts):
            if (label := one_of("agent", old, self._old_names)) in self._new_names:
                raise CorneredError(f"{shown(label)} is renamed twice")
            self._new_names[label] = checked_label(new)
        counts = Counter(self._new_names.get(name, name) for name in self._old_names)
        if doubled := listed(shown(name) for name, count in counts.items() if count > 1):
            raise CorneredError(f"different agents would share the name {doubled}")

    def meant(self, what: str, given: str) -> str:
        """The name in the report of an agent that is given by its new name or its old one."""
        names = {old: self._new_names.get(old, old) for old in self._old_names}
        names |= {new: new for new in self._new_names.values()}
        return names[one_of(what, given, list(names))]

    def _split(self, text: str) -> tuple[str, str]:
        """Both may have `=` in them, so the label is the longest start that is one."""
        known = set(map(squeeze, self._old_names))
        places = [place for place, letter in enumerate(str(text)) if letter == "="]
        if not places:
            raise CorneredError(f"expected LABEL=NAME, not {shown(text)}")
        place = next((at for at in places[::-1] if squeeze(text[:at]) in known), places[-1])
        return text[:place].strip(), text[place + 1 :]

    def warnings(self) -> Iterator[str]:
        for label, bearers in sorted(self._bearers.items()):
            if len(bearers) > 1:
                each = (f"{_tagged(label, agent)} in {run.name}" for agent, run in bearers.items())
                yield (
                    f"The label {shown(label)} stands for agents that differ in "
                    f"{_differences(bearers)}, so they are kept apart: {'; '.join(each)}. "
                    "If they are the same, --assume-same merges those that have the same options."
                )


def one_of(what: str, given: str, names: Sequence[str]) -> str:
    """In any letter case and spacing, unless that makes it ambiguous."""
    if given in names:
        return given
    alike = [n for n in names if isinstance(given, str) and squeeze(n) == squeeze(given)]
    if len(alike) > 1:
        raise CorneredError(f"the {what} {shown(given)} could be any of {listed(alike)}")
    if not alike:
        raise CorneredError(unknown(what, given, names))
    return alike[0]


@functools.lru_cache(maxsize=4096)
def _essence(agent: AgentSettings, assume_same: bool) -> AgentSettings:
    if assume_same:
        return AgentSettings(agent.pathless_spec())
    read = tuple(each for each in agent.inputs if each[1] != WRITTEN)
    return replace(agent, spec=agent.pathless_spec(), digested=(), inputs=read, is_observed=False)


def _differences(agents: Collection[AgentSettings]) -> str:
    words = {"spec": "options", "digest": "code or weights", "inputs": "other files"}
    words |= {"pickle": "the object's data or code", "release": "the release of Cornered"}
    return listed(w for name, w in words.items() if len({getattr(a, name) for a in agents}) > 1)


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
    return {
        (game, "clock"): f"clock {run.clock}" if run.clock else "no clock",
        (game, "turn limit"): f"turn limit {limit:.15g} s" if limit else "no turn limit",
        (run.game, "openings"): f"openings #{run.openings[-8:]}" if run.openings else "no openings",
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
