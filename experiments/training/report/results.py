"""The report on training runs, for the terminal and as a folder."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from rich.console import Group, RenderableType
from rich.text import Text

from cornered.engine.util.errors import CorneredError
from cornered.engine.util.files import PathLike
from cornered.experiments.common.tables import plain_text, terminal_table
from cornered.experiments.common.text import escaped
from cornered.experiments.report.names import Renaming, rule_set_names
from cornered.experiments.report.saving import MAX_PLOTTED_RULES, ReportFiles, Topic
from cornered.experiments.training.report.comparison import MOST_COMPARED, Comparison
from cornered.experiments.training.report.runs import TrainingRun, grouped, read_runs

MAX_TRAINING_RUNS = 1_000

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
