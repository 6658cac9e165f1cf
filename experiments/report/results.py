"""What a report gives: plain tables, warnings, and a folder with its page and plots."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict

from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.util.files import PathLike
from cornered.engine.util.specs import parse_game_spec
from cornered.experiments.common.text import escaped
from cornered.experiments.report.names import AgentNames, group_runs
from cornered.experiments.report.runs import Source, find_runs
from cornered.experiments.report.sections import Section, merge
from cornered.experiments.report.sweeps import find_grids, find_sweeps
from cornered.experiments.report.tables import terminal_text
from cornered.experiments.stats.rates import Difference
from cornered.experiments.tournament.store import RESULT_COUNTS

if TYPE_CHECKING:
    from cornered.experiments.tournament.experiment import ExperimentResults

Rows = list[dict[str, Any]]


class Report:
    """Get one from `read_report`. Each table is a list of dicts, with the rule set in `rules`."""

    def __init__(self, sections: Sequence[Section], names: AgentNames) -> None:
        self._sections, self._renaming = sections, names.renaming
        self._warnings = [escaped(warning) for warning in names.warnings()]
        self._sweeps, self._grids = find_sweeps(sections), find_grids(sections)
        games = {parse_game_spec(section.summary.game)[0] for section in sections}
        is_of_rules = any(sweep.owner in games for sweep in self._sweeps)
        self._is_sweep = bool(self._grids) or is_of_rules

    @property
    def rules(self) -> dict[str, str]:
        """The spec of each rule set, by its short name."""
        return {section.name: section.summary.game for section in self._sections}

    @property
    def warnings(self) -> list[str]:
        """What to know before trusting the figures."""
        own = (f"{s.name}: {warning}" for s in self._sections for warning in s.warnings)
        return [*self._warnings, *own]

    @property
    def withdrawn(self) -> dict[str, str]:
        """Why each agent that was taken out of a run was, by label."""
        return {k: why for s in self._sections for k, why in s.summary.withdrawn.items()}

    def standings(self) -> Rows:
        """A row for each agent: its win rate, forfeits and time a turn."""
        return [{"rules": s.name} | asdict(r) for s in self._sections for r in s.summary.standings]

    def matchups(self) -> Rows:
        """A row for each agent at each table."""
        return [{"rules": s.name} | asdict(r) for s in self._sections for r in s.summary.matchups]

    def ratings(self) -> Rows:
        """A row for each agent: its Elo above its anchor."""
        return [{"rules": s.name} | r._asdict() for s in self._sections for r in s.ratings.agents]

    def head_to_head(self) -> Rows:
        """A row for each agent and opponent: the agent's share of the wins that the two took."""
        return [
            {"rules": section.name, "agent": agent, "opponent": opponent} | rate._asdict()
            for section in self._sections
            for agent, opponent in sorted([*section.pairs, *(p[::-1] for p in section.pairs)])
            if (rate := section.against(agent, opponent))
        ]

    def paired(self) -> Rows:
        """A row for each entrant of a gauntlet: its lead in win rate over the next one down."""
        return [_paired_row(s, *found) for s in self._sections for found in s.paired]

    def compare(self, agent: str, other: str) -> Rows:
        """The same for these two entrants, with a row for each rule set."""
        pair = self._renaming.meant("agent", agent), self._renaming.meant("agent", other)
        rows = [
            _paired_row(s, *pair, found) for s in self._sections if (found := s.difference(*pair))
        ]
        if not rows:
            raise CorneredError(
                f"{short_repr(pair[0])} and {short_repr(pair[1])} share no deal as entrants of a "
                "gauntlet; play both --against one opponent, with one seed"
            )
        return rows

    def seats(self) -> Rows:
        """A row for each seat: its win rate, and its Elo above the last seat."""
        return [
            {"rules": section.name, "seat": seat}
            | rate._asdict()
            | {"elo": elo.elo, "elo_low": elo.low, "elo_high": elo.high}
            for section in self._sections
            for seat, (rate, elo) in enumerate(
                zip(section.seats, section.ratings.seats, strict=True)
            )
        ]

    def lengths(self) -> Rows:
        """How many games took each number of actions, forfeits aside."""
        return [
            {"rules": section.name, "actions": actions, "games": games}
            for section in self._sections
            for actions, games in sorted(section.lengths.items())
        ]

    def sweeps(self) -> Rows:
        """A row for each agent at each value of an option that varies."""
        return [
            {"rules": section.name, "option": sweep.name, "value": value, "line": line}
            | {key: getattr(standing, key) for key in ("agent", "games", "win_rate", "low", "high")}
            | {"against": against}
            | {key: getattr(standing, key) for key in RESULT_COUNTS}
            for sweep in self._sweeps
            for line, points in sweep.lines.items()
            for value, standing, section, against in points
        ]

    def save(
        self, out: PathLike, *, formats: str | Iterable[str] = "png", full: bool = False
    ) -> Path:
        """Write the page, the tables and the plots into a folder. Returns the page's path.

        Args:
            formats: Those of the plots: any of "png", "svg" and "pdf".
            full: Whether a sweep also gets each rule set's plots, and all its heat maps.
        """
        from cornered.experiments.report.saving import save_report  # Matplotlib is slow to import

        return save_report(self, out, formats, self._is_sweep and not full)

    def __repr__(self) -> str:
        return terminal_text(self._sections, self._warnings, self._is_sweep)


def read_report(
    *runs: "Source | ExperimentResults | Iterable[Source]",
    anchor: str | None = None,
    rename: Mapping[str, str] | Iterable[str] = (),
    assume_same: bool = False,
) -> Report:
    """Merge tournaments, finished or not. No agent is loaded.

    Args:
        runs: Folders, which are searched with their sub-folders, or what `run_tournament` or
            `run_experiment` returned.
        anchor: The label of the agent that is rated 0; by default a gauntlet's opponent, or
            else one of middling strength.
        rename: The names to show in place of labels, as a dict or as texts such as "old=new".
        assume_same: Whether to merge agents with one label and the same options, even if their
            files, their pickles or their releases of Cornered differ.
    """
    found = find_runs([source for given in runs for source in _one_or_many(given)])
    names = AgentNames(found, assume_same, rename)
    anchor = None if anchor is None else names.renaming.meant("anchor", anchor)
    sections = [merge(rules, runs, names, anchor) for rules, runs in group_runs(found).items()]
    return Report(sections, names)


def _paired_row(section: Section, agent: str, other: str, found: Difference) -> dict[str, Any]:
    return {"rules": section.name, "agent": agent, "other": other} | found._asdict()


def _one_or_many(given: Any) -> list[Source]:
    if isinstance(getattr(given, "runs", None), list):  # an experiment's results
        return list(given.runs)
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
