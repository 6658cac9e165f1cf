"""Finds the options that vary among a report's rule sets or agents, and the pairs for heat maps."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from cornered.engine.registry import changed_options
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.specs import format_spec, parse_game_spec, parse_spec
from cornered.experiments.common.text import escaped, name_with
from cornered.experiments.report.names import (
    Options,
    count_kinds,
    is_number,
    natural,
    telling_options,
)
from cornered.experiments.report.sections import Section
from cornered.experiments.tournament.store import AgentSettings, Standing

_MOST_NAMED = 3

MAX_GRIDS = 24
MAX_VALUES = 100  # on a side


class SweepPoint(NamedTuple):
    value: float | str
    standing: Standing
    section: Section
    against: list[str]  # the agents that it met


@dataclass(frozen=True)
class Sweep:
    owner: str  # the game, the kind of agent, or "agents" for several kinds
    option: str
    followers: list[str]  # options that change with it
    lines: dict[str, list[SweepPoint]]  # along each, the other swept options are fixed

    @property
    def name(self) -> str:
        return f"{self.owner} {self.option}"

    @property
    def title(self) -> str:
        name = self.option if self.owner == "agents" else self.name
        return name + (f" (with {', '.join(self.followers)})" if self.followers else "")

    @property
    def plotted(self) -> dict[str, list[SweepPoint]]:
        """A gauntlet's opponents only mirror its entrants, and would stretch the axis."""
        own = {k: v for k, v in self.lines.items() if not all(p.standing.is_opponent for p in v)}
        return own or self.lines

    @property
    def caption(self) -> str:
        """Whose win rate it shows, and against whom."""
        points = [point for line in self.plotted.values() for point in line]
        met_all = (len(p.against) == len(p.section.summary.standings) - 1 for p in points)
        if len(self.plotted) > 2 and all(met_all):
            return "Win rate of each agent against all the others"
        alike = defaultdict(list)
        for line, points in self.plotted.items():
            alike[opponents_text(points)].append(line)
        if len(alike) > _MOST_NAMED:
            return "Win rate of each agent against the opponents that the table lists"
        if len(alike) == 1 and len(self.plotted) > _MOST_NAMED:
            return f"Win rate of each agent against {opponents_text(points)}"
        parts = (f"of {_few(lines)} against {them}" for them, lines in alike.items())
        return f"Win rate {'; '.join(parts)}"

    @property
    def rules(self) -> str:
        return common_rules([point.section for line in self.lines.values() for point in line])


class _Entry(NamedTuple):
    line: str
    options: Options
    standing: Standing
    section: Section
    against: list[str]


def find_sweeps(sections: Sequence[Section]) -> list[Sweep]:
    games: defaultdict[str, list[_Entry]] = defaultdict(list)
    kinds: defaultdict[tuple[str, str | None], list[_Entry]] = defaultdict(list)
    for section in sections:
        game, rules = parse_game_spec(section.summary.game)
        for row in section.summary.standings:
            against = section.met_by(row.agent)
            games[game].append(
                _Entry(row.agent + section.names.conditions, rules, row, section, against)
            )
            if found := kind_of(section.agents[row.agent]):
                kind, digest, options = found
                line = f"{kind} in {section.name}" if len(sections) > 1 else kind
                kinds[kind, digest].append(_Entry(line, options, row, section, against))
    of_games = [sweep for game, entries in games.items() for sweep in _sweeps(game, entries)]
    by_option = defaultdict(list)
    for kind, digest in sorted(kinds, key=str):
        for sweep in _sweeps(kind, kinds[kind, digest]):
            by_option[sweep.option].append(sweep)
    return of_games + [_joined(sweeps) for sweeps in by_option.values()]


def kind_of(agent: AgentSettings) -> tuple[str, str | None, Options] | None:
    """Its name, digest and options. Other code is another kind, but other weights are an option."""
    try:
        kind, options = parse_spec(agent.spec)
    except CorneredError:  # an object's options need not read back
        return None
    return kind, None if "path" in options else agent.digest, options


def opponents_text(points: Collection[SweepPoint]) -> str:
    own = {point.standing.agent for point in points}
    met = {label for point in points for label in point.against}
    return _few([*["each other"] * bool(met & own), *sorted(met - own)])


def common_rules(sections: Sequence[Section]) -> str:
    """The title of the one rule set, or the options that the rule sets have in common."""
    first, *others = different = {each.name: each for each in sections}.values()
    if not others:
        return first.title
    if len(games := {parse_spec(each.summary.game)[0] for each in different}) > 1:
        return ""  # each line names its own
    changed = [changed_options(each.summary.game) for each in different]
    common = {k: v for k, v in changed[0].items() if all(c.get(k) == v for c in changed)}
    return name_with(games.pop(), common)


def _joined(sweeps: Sequence[Sweep]) -> Sweep:
    """Kinds of agent that vary the same option share a plot, so that they can be compared."""
    if len(sweeps) == 1:
        return sweeps[0]
    lines: dict[str, list[SweepPoint]] = {}
    for sweep in sweeps:
        for line, points in sweep.lines.items():
            # Two versions of one file are named by their agents.
            lines[f"{line}, as in {points[0].standing.agent}" if line in lines else line] = points
    followers = sorted({option for sweep in sweeps for option in sweep.followers})
    return Sweep("agents", sweeps[0].option, followers, lines)


def _sweeps(owner: str, entries: Sequence[_Entry]) -> Iterator[Sweep]:
    by_text = {repr(entry.options): entry.options for entry in entries}
    variants = [by_text[text] for text in sorted(by_text)]
    swept = telling_options(variants)
    for option in swept:
        lines = defaultdict(list)
        for line, options, standing, section, against in entries:
            if option in options:
                fixed = [
                    option_text(key, options[key])
                    for key in swept
                    if key != option and key in options
                ]
                point = SweepPoint(shown_value(options[option]), standing, section, against)
                lines[escaped(", ".join([line, *fixed]))].append(point)
        kept = {
            line: sorted(points, key=lambda point: natural(point.value))
            for line, points in lines.items()
            if len({point.value for point in points}) > 1
        }
        if kept:
            followers = _followers(option, [each for each in variants if option in each])
            yield Sweep(escaped(owner), option, followers, kept)


def _followers(option: str, variants: Sequence[Options]) -> list[str]:
    others = sorted({key for options in variants for key in options} - {option})
    values = count_kinds(variants, [option])
    varying = (key for key in others if count_kinds(variants, [key]) > 1)
    return [key for key in varying if count_kinds(variants, [option, key]) == values]


def _few(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def option_text(key: str, value: Any) -> str:
    return format_spec("", {key: value}).removeprefix(":")


def shown_value(value: Any) -> Any:
    if is_number(value):
        return value
    return escaped(value if isinstance(value, str) else option_text("", value).removeprefix("="))


class Option(NamedTuple):
    owner: str  # the game, or the kind of agent
    name: str

    def __str__(self) -> str:
        return escaped(f"{self.owner} {self.name}")


@dataclass(frozen=True)
class Grid:
    agent: str  # with the swept options that are fixed here
    down: Option
    across: Option
    cells: dict[tuple[Any, Any], SweepPoint]  # by the values of the row and the column
    is_main: bool  # the maps of other pairs of options have the same results, cut another way
    span: tuple[float, float]  # of the intervals in all maps of this agent, which share a scale

    @property
    def name(self) -> str:
        return f"{self.agent} by {self.down.name} and {self.across.name}"

    @property
    def rows(self) -> list[Any]:
        return sorted({row for row, _ in self.cells}, key=natural)

    @property
    def columns(self) -> list[Any]:
        return sorted({column for _, column in self.cells}, key=natural)

    @property
    def caption(self) -> str:
        return f"Win rate of {self.agent} against {opponents_text(self.cells.values())}"

    @property
    def rules(self) -> str:
        return common_rules([point.section for point in self.cells.values()])


_Entries = list[tuple[dict[Option, Any], SweepPoint]]


def find_grids(sections: Sequence[Section]) -> list[Grid]:
    families: defaultdict[tuple[str, str, str, str | None], _Entries] = defaultdict(list)
    for section in sections:
        game, rules = parse_game_spec(section.summary.game)
        for row in section.summary.standings:
            found = kind_of(section.agents[row.agent])
            # A gauntlet's opponent meets other agents than its entrants do.
            if found and (row.agent in section.entrants or not section.opponents):
                kind, digest, options = found
                values = {Option(game, key): value for key, value in rules.items()}
                values |= {Option(kind, key): value for key, value in options.items()}
                point = SweepPoint("", row, section, section.met_by(row.agent))
                families[game, kind, section.names.conditions, digest].append((values, point))
    grids = (g for key in sorted(families, key=str) for g in _grids(*key[1:3], families[key]))
    return sorted(grids, key=lambda grid: not grid.is_main)[:MAX_GRIDS]


def _grids(kind: str, conditions: str, entries: _Entries) -> Iterator[Grid]:
    swept = telling_options([values for values, _ in entries])
    labels = {point.standing.agent for _, point in entries}
    agent = (labels.pop() if len(labels) == 1 else kind) + conditions
    sizes = {key: count_kinds([values for values, _ in entries], [key]) for key in swept}
    rows = [point.standing for _, point in entries]
    main, span = None, (100 * min(r.low for r in rows), 100 * max(r.high for r in rows))
    for down, across in sorted(
        itertools.combinations(swept, 2), key=lambda pair: -sizes[pair[0]] * sizes[pair[1]]
    ):
        by_rest: defaultdict[str, dict[tuple[Any, Any], SweepPoint]] = defaultdict(dict)
        for values, point in entries:
            if down in values and across in values:
                rest = (key for key in swept if key not in (down, across) and key in values)
                name = ", ".join([agent, *(option_text(key.name, values[key]) for key in rest)])
                place = shown_value(values[down]), shown_value(values[across])
                by_rest[escaped(name)].setdefault(place, point)
        for name in sorted(by_rest):
            grid = Grid(name, down, across, by_rest[name], main in (None, (down, across)), span)
            sides = len(grid.rows), len(grid.columns)
            # A row and a column that only cross each other are two sweeps, and no grid.
            if len(grid.cells) >= sum(sides) and max(sides) <= MAX_VALUES:
                main = main or (down, across)
                yield grid
