"""A report's folder. A new report replaces the files of the last one, and touches no others."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated

import msgspec

from cornered.engine.util.atomic import write_whole
from cornered.engine.util.checks import choice
from cornered.engine.util.errors import CorneredError, join, short_repr
from cornered.engine.util.textfiles import PathLike, as_path
from cornered.experiments.runs.folder import write_json
from cornered.experiments.runs.migrations import read_json

FORMAT = 1
PAGE, CONTENTS = "report.html", "contents.json"
IMAGE_FORMATS = ("png", "svg", "pdf")

_OwnName = Annotated[str, msgspec.Meta(pattern=r"^[\w-]+\.(html|csv|tex|png|svg|pdf)$")]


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
    return sorted({choice("format", word.removeprefix("."), IMAGE_FORMATS) for word in words})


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
