"""Compares training runs across seeds, for the terminal and as a folder of tables and plots."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from rich.console import Group, RenderableType
from rich.text import Text

from cornered.engine.util.errors import CorneredError
from cornered.engine.util.files import PathLike
from cornered.engine.util.printing import counted
from cornered.experiments.common.plotting import (
    Curve,
    Inches,
    draw_curves,
    fit_win_rates,
    legend_size,
    set_title,
)
from cornered.experiments.common.tables import TextTable, plain_text, terminal_table
from cornered.experiments.common.text import escaped
from cornered.experiments.report.names import Renaming, rule_set_names
from cornered.experiments.report.saving import MAX_PLOTTED_RULES, ReportFiles, Topic
from cornered.experiments.stats.seeds import (
    ENOUGH_SEEDS,
    Estimate,
    interquartile_mean,
    probability_of_improvement,
)
from cornered.experiments.training.curves import RunGroup, TrainingRun, grouped, read_runs

MOST_COMPARED = 10  # groups in a plot, and in the table of pairs
MAX_TRAINING_RUNS = 1_000
_MOST_POINTS = 100
_LOPSIDED = 0.95  # a win rate beyond which an opponent no longer tells networks apart

Rows = list[dict[str, Any]]


class Comparison:
    """The groups of one rule set that were evaluated against one opponent, best first."""

    def __init__(self, rules: str, opponent: str, name: str, groups: Sequence[RunGroup]) -> None:
        """The report shows the opponent under `name`."""
        self.rules, self.opponent, self._name = rules, opponent, name
        self.title = f"{rules}, against {name}"
        finals = [(g, interquartile_mean(s)) for g in groups if (s := g.scores(opponent))]
        self._finals = sorted(finals, key=lambda each: -each[1].value)
        scored = [group for group, _ in self._finals]
        self._groups = scored + [g for g in groups if g.curves(opponent) and not g.scores(opponent)]
        self.is_timed = all(c[-1].seconds for g in self._groups for c in g.curves(opponent))
        self._best = self._groups[:MOST_COMPARED]
        self._places = {group.label: place for place, group in enumerate(groups)}
        self._pairs = [
            (a, b, probability_of_improvement(a.scores(opponent), b.scores(opponent)))
            for a, b in itertools.combinations(scored[:MOST_COMPARED], 2)
        ]
        self._rates = [rate for group in scored for rate in group.scores(opponent)]
        # The strongest opponent first, but a slow one may have no score for some stopped runs.
        self.order = -len(scored), float(np.mean(self._rates)) if scored else 0.0

    def headline(self) -> str:
        if not self._finals:
            return "No run has a final score yet."
        best, final = self._finals[0]
        rate = f"{final.value:.1%} against {self._name}"
        pairs = [(other, chance) for one, other, chance in self._pairs if one is best]
        if not pairs:
            rates = best.scores(self.opponent)
            spread = f": from {min(rates):.1%} to {max(rates):.1%}" * (len(rates) > 1)
            return f"{best.label} wins {rate}, with {counted(len(rates), 'seed')}{spread}."
        unsure = [pair for pair in pairs if (pair[1].low or 0) <= 0.5]
        rival, chance = (unsure or pairs)[0]
        lead = final.value - interquartile_mean(rival.scores(self.opponent)).value
        margin = f"wins {rate}, {100 * lead:.1f} points more than {rival.label}"
        how_surely = (
            "There are too few seeds to tell."
            if chance.low is None
            else f"A seed of it is the better with a chance of {chance.value:.0%} "
            f"(95% interval: {chance.low:.0%} to {chance.high:.0%})."
        )
        if unsure:
            return f"No settings surely lead: {best.label} {margin}. {how_surely}"
        return f"{best.label} surely leads: it {margin}. {how_surely}"

    def why_lopsided(self) -> str | None:
        """If every run ends at the same end of the scale."""
        if min(self._rates, default=0) >= _LOPSIDED:
            return f"{self.title}: every run wins at least {min(self._rates):.1%}."
        if max(self._rates, default=1) <= 1 - _LOPSIDED:
            return f"{self.title}: every run wins at most {max(self._rates):.1%}."
        return None

    def score_rows(self) -> Rows:
        rows = []
        for group, final in self._finals:
            steps, seconds, rates = np.array(group.finals(self.opponent)).T
            row = self._row(group, seeds=len(rates), **_columns("iqm", final))
            row |= {"worst": float(rates.min()), "best": float(rates.max())}
            rows.append(
                row | {"steps": int(np.median(steps)), "seconds": np.median(seconds).item()}
            )
        return rows

    def improvement_rows(self) -> Rows:
        return [self._row(a, over=b.label, **_columns("probability", p)) for a, b, p in self._pairs]

    def curve_rows(self) -> Rows:
        return [
            self._row(group, seed=run.seed, **point._asdict(), run=escaped(str(run.folder)))
            for group in self._groups
            for run in group.runs
            for point in run.curves.get(self.opponent, ())
        ]

    def score_table(self) -> TextTable:
        rows = []
        for (group, final), row in zip(self._finals, self.score_rows(), strict=True):
            length = str(row["seeds"]), f"{row['steps']:,}", f"{row['seconds'] / 60:.1f}"
            rows.append(
                [group.label, *length, f"{row['worst']:.1%}", f"{row['best']:.1%}", *_cells(final)]
            )
        return _table(["Settings", "Seeds", "Steps", "Minutes", "Worst", "Best", "IQM"], rows, 1)

    def improvement_table(self) -> TextTable:
        rows = [[a.label, b.label, *_cells(p)] for a, b, p in self._pairs]
        return _table(["Settings", "Other settings", "Chance to beat them"], rows, 2)

    def size(self) -> Inches:
        return legend_size(self._labels())

    def draw(self, ax: Axes, by_time: bool) -> None:
        curves, seeds = [], [len(group.curves(self.opponent)) for group in self._best]
        has_intervals = min(seeds) >= ENOUGH_SEEDS
        # A group keeps its colour in all plots of a rule set, if there are colours enough.
        places = self._places if len(self._places) <= MOST_COMPARED else {}
        for rank, (group, label) in enumerate(zip(self._best, self._labels(), strict=True)):
            x, win_rates = self._across_seeds(group, by_time)
            figures = np.array(list(map(interquartile_mean, win_rates.T)), float)
            if not has_intervals:
                figures[:, 1], figures[:, 2] = win_rates.min(axis=0), win_rates.max(axis=0)
            curves.append(Curve(label, x, 100 * figures, places.get(group.label, rank)))
        draw_curves(ax, curves, by_time=by_time)
        band = "95% interval" if has_intervals else "their range"
        fit_win_rates(ax, None, f"\nIQM of seeds, with {band}" * (max(seeds) > 1))
        set_title(ax, self.title)

    def _labels(self) -> list[str]:
        return [f"{g.label} ({counted(len(g.curves(self.opponent)), 'seed')})" for g in self._best]

    def _across_seeds(self, group: RunGroup, by_time: bool) -> tuple[Any, Any]:
        """Runs are evaluated at different moments, so each is interpolated to the others'."""
        curves = [np.array(curve, float).T for curve in group.curves(self.opponent)]
        runs = [(seconds / 60 if by_time else steps, rates) for steps, seconds, rates in curves]
        x = np.unique(np.concatenate([own for own, _ in runs]))
        x = x[x <= min(own.max() for own, _ in runs)]
        x = x[np.unique(np.linspace(0, len(x) - 1, _MOST_POINTS).round().astype(int))]
        return x, np.array([np.interp(x, *run) for run in runs])

    def _row(self, group: RunGroup, **columns: object) -> dict[str, Any]:
        return {"rules": self.rules, "opponent": self._name, "settings": group.label} | columns


def _columns(name: str, estimate: Estimate) -> dict[str, float | None]:
    return dict(zip((name, "low", "high"), estimate, strict=True))


def _table(headings: list[str], rows: list[list[str]], text_columns: int) -> TextTable:
    """Each row ends with an interval. That column is left out if it would be empty."""
    if any(row[-1] for row in rows):
        return TextTable([*headings, "95% interval"], rows, text_columns=text_columns)
    return TextTable(headings, [row[:-1] for row in rows], text_columns=text_columns)


def _cells(estimate: Estimate) -> tuple[str, str]:
    value, low, high = estimate
    return f"{value:.1%}", "" if low is None else f"{low:.1%} to {high:.1%}"


_TOPICS = {
    "scores": Topic(None, Comparison.size, Comparison.score_table),
    "improvement": Topic(None, Comparison.size, Comparison.improvement_table),
    "steps": Topic(partial(Comparison.draw, by_time=False), Comparison.size),
    "time": Topic(partial(Comparison.draw, by_time=True), Comparison.size),
}
_CSV_TABLES = {
    "scores": Comparison.score_rows,
    "improvement": Comparison.improvement_rows,
    "curves": Comparison.curve_rows,
}


class TrainingReport:
    def __init__(
        self, folders: Sequence[Path], rename: Iterable[str] = (), *, full: bool = False
    ) -> None:
        if len(folders) > MAX_TRAINING_RUNS:
            raise CorneredError(f"a report may have at most {MAX_TRAINING_RUNS:,} training runs")
        runs, warnings = read_runs(folders)
        by_rules: defaultdict[str, list[TrainingRun]] = defaultdict(list)
        for run in runs:
            by_rules[run.game].append(run)
        groups_of = {spec: grouped(own) for spec, own in by_rules.items()}
        labels = [group.label for groups in groups_of.values() for group in groups]
        labels += [escaped(opponent) for run in runs for opponent in run.curves]
        renamed = Renaming(labels, rename)
        self._comparisons: list[Comparison] = []
        self._shown: list[Comparison] = []
        self._groups, self._headlines, self._notes = [], [], []
        for spec, names in rule_set_names(by_rules).items():
            groups = [replace(group, label=renamed[group.label]) for group in groups_of[spec]]
            self._groups += [(names.full, group) for group in groups]
            opponents = sorted({opponent for run in by_rules[spec] for opponent in run.curves})
            own = [Comparison(names.full, x, renamed[escaped(x)], groups) for x in opponents]
            self._comparisons += own
            own.sort(key=lambda each: each.order)
            telling = [each for each in own if not each.why_lopsided()] or own[:1]
            self._headlines.append(f"{names.full}: " * (len(by_rules) > 1) + telling[0].headline())
            self._shown += own if full else telling
            self._notes += [
                f"{each.why_lopsided()} --full shows it."
                for each in own
                if each not in telling and not full
            ]
            if len(groups) > MOST_COMPARED:
                warnings.append(
                    f"{names.full}: Plots and pairs have only the best {MOST_COMPARED} settings."
                )
        self._is_drawn = len(self._shown) <= 2 * MAX_PLOTTED_RULES
        if not self._is_drawn:
            warnings.append("There are too many plots to draw. Report on fewer folders for them.")
        self._warnings = [escaped(warning) for warning in warnings]

    @property
    def labels(self) -> list[str]:
        return [group.label for _, group in self._groups] + [c.title for c in self._comparisons]

    def save(self, out: PathLike, formats: str | Iterable[str] = "png") -> Path:
        files, sections = ReportFiles(out, formats), []
        for each in self._shown:
            exhibits = {
                name: files.exhibit(f"{each.title[:100]} {name}", topic, each, self._is_drawn)
                for name, topic in _TOPICS.items()
                if (topic.table is None or topic.table(each).rows)
                and (name != "time" or each.is_timed)
            }
            sections.append((each.title, exhibits))
        for name, rows in _CSV_TABLES.items():
            files.add_csv(name, [row for each in self._comparisons for row in rows(each)])
        return files.save(
            "training.html.jinja",
            headlines=self._headlines,
            notes=self._notes,
            sections=sections,
            groups=self._groups,
            warnings=self._warnings,
        )

    def __repr__(self) -> str:
        parts: list[RenderableType] = []
        for each in self._shown:
            parts += [Text(each.title)] if each.score_rows() else []
            for table in each.score_table(), each.improvement_table():
                parts += [terminal_table(table), ""] if table.rows else []
        warnings = [f"Warning: {warning}" for warning in self._warnings]
        return "\n".join(
            [*self._headlines, "", plain_text(Group(*parts)), *self._notes, *warnings]
        ).rstrip()
