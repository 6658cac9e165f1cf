"""What has changed since an earlier benchmark."""

from rich import box
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from cornered.engine.util.printing import counted, printable
from cornered.experiments.bench.report import BenchReport, Measurement
from cornered.experiments.common.tables import plain_text

_NOISE = 0.05  # a smaller change is never called one


def changes_text(now: BenchReport, earlier: BenchReport) -> str:
    figures = (Column(heading, justify="right") for heading in ("Rate", "Ratio to peer"))
    table = Table(
        "Game", "Task", *figures, "", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False
    )
    is_comparable = (earlier.cpu, earlier.uses_pdep) == (now.cpu, now.uses_pdep)
    verdicts: dict[tuple[str, str], str] = {}
    for row in now.measurements:
        if (old := _match(row, earlier)) is not None:
            gain, relative = row.engine.median / old.engine.median, None
            if row.ratio and old.ratio and row.against == _peer(old, earlier):
                relative = row.ratio / old.ratio
            verdict = _verdict(row, old) if is_comparable else _verdict_by_ratio(relative)
            verdicts[row.game, row.task] = verdicts.get((row.game, row.task)) or verdict
            cells = (f"{each - 1:+.0%}" if each else "-" for each in (gain, relative))
            table.add_row(row.game, row.task, *cells, verdict)
    if not verdicts:
        return "The earlier benchmark has none of these tasks."
    slower = sum(verdict.isupper() for verdict in verdicts.values())
    lines = [f"{counted(slower, 'regression')} in {counted(len(verdicts), 'task')}."]
    if not is_comparable:
        lines.append(f"On another CPU or path ({printable(earlier.cpu)}), only ratios count.")
    return plain_text(Group(Text("Since the earlier benchmark"), table, *map(Text, lines)))


def _peer(row: Measurement, report: BenchReport) -> str | None:
    return row.against or report.peer


def _match(row: Measurement, earlier: BenchReport) -> Measurement | None:
    """The same task, and if possible the same peer."""
    alike = [old for old in earlier.measurements if (old.game, old.task) == (row.game, row.task)]
    return min(alike, key=lambda old: _peer(old, earlier) != row.against, default=None)


def _verdict(row: Measurement, old: Measurement) -> str:
    """A change counts only if it parts all the rounds of one run from all of the other's."""
    if row.peak_mb and old.peak_mb and row.peak_mb > old.peak_mb * (1 + 2 * _NOISE):
        return "MORE MEMORY"
    if min(len(row.engine.rounds), len(old.engine.rounds)) == 1:  # which shows no noise
        return ""
    gain = row.engine.median / old.engine.median
    if gain < 1 - _NOISE and max(row.engine.rounds) < min(old.engine.rounds):
        return "SLOWER"
    is_faster = gain > 1 + _NOISE and min(row.engine.rounds) > max(old.engine.rounds)
    return "faster" if is_faster else ""


def _verdict_by_ratio(relative: float | None) -> str:
    if relative is None or abs(relative - 1) < 4 * _NOISE:
        return ""
    return "SLOWER" if relative < 1 else "faster"
