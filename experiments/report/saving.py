"""Puts a report's files together: the page, the plots and the tables.

A new report replaces the files of the last one, and touches no others.
"""

import base64
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined

from cornered.engine.util.checks import check_choice
from cornered.engine.util.errors import CorneredError, join, short_repr
from cornered.engine.util.files import PathLike, as_path, write_whole
from cornered.experiments.common.plotting import Inches, images
from cornered.experiments.common.tables import TextTable, csv_bytes, latex_bytes
from cornered.experiments.common.text import escaped
from cornered.experiments.report import drawing, tables
from cornered.experiments.report.sections import overall_headline
from cornered.experiments.runs.folder import write_json
from cornered.experiments.runs.migrations import read_json

if TYPE_CHECKING:
    from cornered.experiments.report.results import Report

FORMAT = 1
PAGE, CONTENTS = "report.html", "contents.json"
IMAGE_FORMATS = ("png", "svg", "pdf")

_OwnName = Annotated[str, msgspec.Meta(pattern=r"^[\w-]+\.(html|csv|tex|png|svg|pdf)$")]

MAX_PLOTTED_RULES = 24  # beyond it only the sweeps are drawn, since nobody reads the rest


class _Contents(msgspec.Struct):
    format: int
    files: list[_OwnName]


def default_folder(runs: Sequence[PathLike]) -> Path:
    if len(runs) > 1:
        return Path("report")
    run = as_path(runs[0])
    return (run.parent if run.is_file() else run) / "report"


def checked_folder(out: PathLike) -> Path:
    folder = as_path(out)
    if out == "" or folder.suffix.lower() == ".html" or (folder.exists() and not folder.is_dir()):
        raise CorneredError(
            "out must be a folder, for the page and its plots and tables, not "
            f"{short_repr(str(out))}"
        )
    return folder


def checked_formats(formats: str | Iterable[str]) -> list[str]:
    given = formats if isinstance(formats, Iterable) and not isinstance(formats, str) else [formats]
    words = [word for each in given for word in str(each).replace(",", " ").split()]
    return sorted({check_choice("format", word.removeprefix("."), IMAGE_FORMATS) for word in words})


def replace_report(folder: Path, files: Mapping[str, bytes]) -> None:
    contents = folder / CONTENTS
    earlier = set(read_json(contents, _Contents, FORMAT).files) if contents.exists() else set()
    if foreign := [name for name in sorted(set(files) - earlier) if os.path.lexists(folder / name)]:
        raise CorneredError(
            f"{folder} already has {join(foreign)}, which no report wrote; choose another folder"
        )
    folder.mkdir(parents=True, exist_ok=True)
    # Listed before they are written, so that after a crash they are still known as ours.
    write_json(contents, _Contents(FORMAT, sorted(earlier | set(files))))
    for name, content in files.items():
        write_whole(folder / name, content)
    for name in earlier - set(files):
        (folder / name).unlink(missing_ok=True)
    write_json(contents, _Contents(FORMAT, sorted(files)))


class Topic(NamedTuple):
    """A plot, and the table that goes with it."""

    draw: Callable[..., None] | None
    size: Callable[[Any], Inches]
    table: Callable[[Any], TextTable] | None = None


class _Exhibit(NamedTuple):
    image: str | None  # as a data URL
    table: TextTable | None


_TOPICS = {
    "win_rates": Topic(drawing.win_rates, drawing.rows_size, tables.standings),
    "ratings": Topic(drawing.ratings, drawing.rows_size, tables.ratings),
    "head_to_head": Topic(drawing.head_to_head, drawing.matrix_size, tables.head_to_head),
    "seats": Topic(drawing.seats, drawing.seats_size, tables.seats),
    "lengths": Topic(drawing.lengths, drawing.lengths_size),
    "times": Topic(drawing.times, drawing.rows_size),
}
_SWEEP = Topic(drawing.sweep, drawing.sweep_size, tables.sweep)
_GRID = Topic(drawing.grid, drawing.grid_size, tables.grid)
_OPPONENTS = Topic(None, drawing.rows_size, tables.opponents)
_PAIRED = Topic(None, drawing.rows_size, tables.paired)
_CSV_TABLES = (
    *("standings", "matchups", "ratings", "head_to_head"),
    *("paired", "seats", "lengths", "sweeps"),
)


class ReportFiles:
    """Gathers the files of any report, and then writes them all."""

    def __init__(self, out: PathLike, formats: str | Iterable[str]) -> None:
        self._folder, self._kinds = checked_folder(out), checked_formats(formats)
        self._contents: dict[str, bytes] = {}
        self._stems: set[str] = set()

    def exhibit(self, name: str, topic: Topic, data: object, is_drawn: bool = True) -> _Exhibit:
        stem, table = _new_stem(name, self._stems), topic.table(data) if topic.table else None
        if table:
            self._contents[f"{stem}.tex"] = latex_bytes(table)
        if not is_drawn or topic.draw is None:
            return _Exhibit(None, table)
        drawn = images(partial(topic.draw, data), topic.size(data), {"svg", *self._kinds})
        self._contents.update({f"{stem}.{kind}": drawn[kind] for kind in self._kinds})
        image = base64.b64encode(drawn["svg"]).decode()
        return _Exhibit(f"data:image/svg+xml;base64,{image}", table)

    def add_csv(self, name: str, rows: Sequence[Mapping[str, object]]) -> None:
        if rows:
            self._contents[f"{name}.csv"] = csv_bytes(rows)

    def save(self, template: str, **content: object) -> Path:
        replace_report(self._folder, self._contents | {PAGE: _page(template, content)})
        return self._folder / PAGE


def save_report(
    report: "Report", out: PathLike, formats: str | Iterable[str], is_brief: bool
) -> Path:
    files = ReportFiles(out, formats)
    sections, warnings = [], list(report._warnings)
    is_drawn = len(report._sections) <= MAX_PLOTTED_RULES
    if not is_drawn and not is_brief:
        warnings.append(
            f"With over {MAX_PLOTTED_RULES} rule sets, only the swept options are plotted. "
            "A report on fewer folders has all plots."
        )
    for section in report._sections:
        prefix = f"{section.names.brief[:80]} " if len(report._sections) > 1 else ""
        topics = dict(_TOPICS) if section.summary.games else {}
        topics |= {"opponents": _OPPONENTS} if tables.opponents(section).rows else {}
        topics |= {"paired": _PAIRED} if section.paired else {}
        exhibits = {
            name: _Exhibit(None, topic.table(section) if topic.table else None)
            if is_brief
            else files.exhibit(prefix + name, topic, section, is_drawn)
            for name, topic in topics.items()
        }
        sections.append((section, exhibits))
    sweeps = [(s, files.exhibit(f"sweep {s.name[-80:]}", _SWEEP, s)) for s in report._sweeps]
    maps = (grid for grid in report._grids if grid.is_main or not is_brief)
    grids = [(g, files.exhibit(f"heat map {g.name[-80:]}", _GRID, g)) for g in maps]
    for name in _CSV_TABLES:
        files.add_csv(name, getattr(report, name)())
    return files.save(
        "page.html.jinja",
        headline=overall_headline(report._sections),
        is_brief=is_brief,
        sections=sections,
        sweeps=sweeps,
        grids=grids,
        warnings=warnings,
    )


def _new_stem(name: str, taken: set[str]) -> str:
    """A file name that any system accepts, whatever the labels and options hold."""
    stem = plain = "-".join(re.findall(r"[a-z0-9_]+", name.lower()))
    number = 1
    while stem in taken:
        number += 1
        stem = f"{plain}-{number}"
    taken.add(stem)
    return stem


def _page(template: str, content: Mapping[str, object]) -> bytes:
    environment = Environment(
        loader=PackageLoader("cornered.experiments.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: escaped(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template(template)
    return page.render(content, version=version("cornered")).encode()
