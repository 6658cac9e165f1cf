"""How a plan is carried out: by how many workers, where, and into which folder."""

import os
from pathlib import Path
from typing import NamedTuple, Self

from cornered.engine.checks import flag, whole
from cornered.engine.errors import CorneredError, shown
from cornered.engine.textfiles import PathLike, as_path

MAX_WORKERS = 256


class Means(NamedTuple):
    """None of this changes a game."""

    workers: int
    cluster: str | None
    folder: Path | None
    shows_progress: bool

    @classmethod
    def checked(
        cls, workers: int, cluster: str | None, out: PathLike | None, progress: bool
    ) -> Self:
        if out is not None and (not isinstance(out, str | os.PathLike) or out == ""):
            raise CorneredError(f"out must be the path of a folder, not {shown(out)}")
        if cluster is not None and (not isinstance(cluster, str) or not cluster.strip()):
            raise CorneredError(
                f"cluster must be an address such as tcp://host:8786, not {shown(cluster)}"
            )
        return cls(
            whole("workers", workers, 1, MAX_WORKERS),
            None if cluster is None else cluster.strip(),
            None if out is None else as_path(out).absolute(),
            flag("progress", progress),
        )
