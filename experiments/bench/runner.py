"""Runs any benchmark: checks its options, and returns and saves what it found."""

import contextlib
import inspect
import itertools
import tempfile
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.util.files import PathLike, as_path
from cornered.experiments.bench.config import BenchConfig
from cornered.experiments.bench.display import changes_text, figure_size, plot_rates, table_text
from cornered.experiments.bench.report import FORMAT, BenchReport, Measurement, new_report
from cornered.experiments.runs.folder import write_json, write_optional
from cornered.experiments.runs.migrations import read_json

if TYPE_CHECKING:
    from matplotlib.axes import Axes

C = TypeVar("C", bound=BenchConfig)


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


Measure = Callable[[C, BenchReport], list[Measurement]]


def benchmark(kind: type[C]) -> Callable[[Measure[C]], Callable[..., BenchResults]]:
    """Makes the public function from one that measures, and that may add to the report's head."""

    def decorate(measure: Measure[C]) -> Callable[..., BenchResults]:
        @wraps(measure)
        def run(**options: Any) -> BenchResults:
            config = kind.checked(**options)
            folder = None if config.out is None else _usable_folder(config.out)
            values = msgspec.structs.asdict(config)
            compare = values.get("compare")
            earlier = None if compare is None else read_json(as_path(compare), BenchReport, FORMAT)
            numbers = {name: each for name, each in values.items() if type(each) in (int, float)}
            report = new_report(kind.name, kind.unit, kind.peer, numbers, [])
            report.measurements = measure(config, report)
            return BenchResults(report, folder, earlier)

        run.__doc__ = kind.__doc__
        vars(run)["__signature__"] = inspect.signature(kind)
        return run

    return decorate


def _usable_folder(out: PathLike) -> Path:
    """It is tried before the timing starts, so that a bad one wastes no time."""
    folder = as_path(out).absolute()
    try:
        tempfile.TemporaryFile(dir=next(filter(Path.exists, [folder, *folder.parents]))).close()
    except OSError as error:
        raise CorneredError(
            f"cannot use {short_repr(str(out))} as a folder: {error.strerror}"
        ) from None
    return as_path(out)


def _save(report: BenchReport, folder: Path) -> tuple[Path, ...]:
    def plot() -> bytes:
        from cornered.experiments.common.plotting import as_png  # slow to import

        return as_png(partial(plot_rates, report), figure_size(report))

    folder.mkdir(parents=True, exist_ok=True)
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
