"""Finds the pairs of options that were swept together, for heat maps."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from cornered.engine.util.specs import parse_game_spec
from cornered.experiments.common.text import escaped
from cornered.experiments.report.names import count_kinds, natural, telling_options
from cornered.experiments.report.sections import Section
from cornered.experiments.report.sweeps import (
    SweepPoint,
    common_rules,
    kind_of,
    opponents_text,
    option_text,
    shown_value,
)

MAX_GRIDS = 24
MAX_VALUES = 100  # on a side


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
