"""What has changed since an earlier benchmark."""

from rich import box
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from cornered.experiments.bench.report import Measurement, Report
from cornered.experiments.tournament.display import counted, plain_text, printable

_NOISE = 0.05  # a smaller change is never called one


def changes_text(now: Report, earlier: Report) -> str:
    figures = (Column(heading, justify="right") for heading in ("Rate", "Ratio to peer"))
    table = Table(
        "Game", "Task", *figures, "", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False
    )
    verdicts = []
    for row in now.measurements:
        if (old := _match(row, earlier)) is not None:
            gain, relative = row.engine.median / old.engine.median, "-"
            if row.ratio and old.ratio and row.against == _peer(old, earlier):
                relative = f"{row.ratio / old.ratio - 1:+.0%}"
            verdicts.append(_verdict(row, old))
            table.add_row(row.game, row.task, f"{gain - 1:+.0%}", relative, verdicts[-1])
    if not verdicts:
        return "The earlier benchmark has none of these tasks."
    slower = sum(verdict.isupper() for verdict in verdicts)
    lines = [f"{counted(slower, 'regression')} in {counted(len(verdicts), 'task')}."]
    if (earlier.cpu, earlier.uses_pdep) != (now.cpu, now.uses_pdep):
        lines.append(
            f"It ran on another CPU or path ({printable(earlier.cpu)}): trust only ratios."
        )
    return plain_text(Group(Text("Since the earlier benchmark"), table, *map(Text, lines)))


def _peer(row: Measurement, report: Report) -> str | None:
    return row.against or report.peer


def _match(row: Measurement, earlier: Report) -> Measurement | None:
    """The same task, and if possible the same peer."""
    alike = [old for old in earlier.measurements if (old.game, old.task) == (row.game, row.task)]
    return min(alike, key=lambda old: _peer(old, earlier) != row.against, default=None)


def _verdict(row: Measurement, old: Measurement) -> str:
    """A change counts only if it parts all the rounds of one run from all of the other's."""
    if row.peak_mb and old.peak_mb:  # a job that was timed once
        return "MORE MEMORY" if row.peak_mb > old.peak_mb * (1 + 2 * _NOISE) else ""
    gain = row.engine.median / old.engine.median
    if gain < 1 - _NOISE and max(row.engine.rounds) < min(old.engine.rounds):
        return "SLOWER"
    is_faster = gain > 1 + _NOISE and min(row.engine.rounds) > max(old.engine.rounds)
    return "faster" if is_faster else ""
