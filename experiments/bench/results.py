"""What a benchmark returns, and the files that it saves."""

import contextlib
import itertools
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from cornered.engine.util.errors import CorneredError, shown
from cornered.engine.util.textfiles import PathLike, as_path
from cornered.experiments.bench.changes import changes_text
from cornered.experiments.bench.display import figure_size, plot_rates, table_text
from cornered.experiments.bench.report import BenchReport
from cornered.experiments.runs.folder import write_json, write_optional

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class BenchResults:
    """Get one from a function such as `bench_movegen`. Printing it shows the table."""

    def __init__(
        self, report: BenchReport, folder: Path | None, earlier: BenchReport | None = None
    ) -> None:
        self._report, self._earlier = report, earlier
        self.files: tuple[Path, ...] = () if folder is None else _save(report, folder)

    def measurements(self) -> list[dict[str, Any]]:
        """A row for each game and task, as in the JSON file."""
        rows: list[dict[str, Any]] = msgspec.to_builtins(self._report.measurements)
        return rows

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the rates and ratios, by default in a new pyplot figure."""
        from cornered.experiments.common.plotting import new_axes  # slow to import

        if ax is None:
            ax = new_axes(figure_size(self._report))
        plot_rates(self._report, ax)
        return ax

    def __repr__(self) -> str:
        changes = [changes_text(self._report, self._earlier)] if self._earlier else []
        return "\n\n".join([table_text(self._report), *changes])


def prepare_folder(out: PathLike | None) -> Path | None:
    """Make the folder before the timing starts, so that a bad one wastes no time."""
    if out is None:
        return None
    folder = as_path(out)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CorneredError(f"cannot use {shown(str(out))} as a folder: {error.strerror}") from None
    return folder


def _save(report: BenchReport, folder: Path) -> tuple[Path, ...]:
    def plot() -> bytes:
        from cornered.experiments.common.plotting import as_png  # slow to import

        return as_png(partial(plot_rates, report), figure_size(report))

    figures = _claim_name(folder, report.benchmark)
    write_json(figures, report)
    write_optional(figures.with_suffix(".png"), plot)
    return tuple(filter(Path.exists, (figures, figures.with_suffix(".png"))))


def _claim_name(folder: Path, stem: str) -> Path:
    """The first of `stem.json`, `stem-2.json` and so on that no earlier run has used."""
    for number in itertools.count(1):
        path = folder / (f"{stem}.json" if number == 1 else f"{stem}-{number}.json")
        with contextlib.suppress(FileExistsError):
            if not path.with_suffix(".png").exists():
                path.touch(exist_ok=False)
                break
    return path
