"""The folder of any kind of run. It holds one run, has one writer, and has only whole files."""

import errno
import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
from filelock import FileLock, Timeout

from cornered.engine.util.errors import CorneredError, join, short_repr
from cornered.engine.util.files import move, write_whole
from cornered.engine.util.printing import one_line
from cornered.experiments.runs.migrations import read_json

S = TypeVar("S", bound=msgspec.Struct)

LOCK = ".lock"

_CLUTTER = "Thumbs.db", "desktop.ini", "Icon\r", "lost+found"  # and names that begin with a dot
_NO_LOCKS = errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP

_log = logging.getLogger("cornered.files")


class RunFolder(Generic[S]):
    """`marker` is the file, or a glob, that shows that a run of this kind is there. If it holds the
    run's settings, `layout` gives their struct and format, and `stored` has them."""

    def __init__(
        self, path: Path, kind: str, marker: str, layout: tuple[type[S], int] | None = None
    ) -> None:
        self.path, self.kind, self.marker, self._layout = path, kind, marker, layout
        self.stored = self._read()

    def holds_a_run(self) -> bool:
        """False if the folder is new or empty. One that holds anything else is refused."""
        if self.path.exists() and not self.path.is_dir():
            raise CorneredError(f"{self.path} is a file, not a folder")
        if any(self.path.glob(self.marker)):
            return True
        if names := sorted(_contents(self.path)):
            raise CorneredError(
                f"{self.path} is not {self.kind}'s folder: it has no {self.marker}, and holds "
                f"{join(map(short_repr, names))}; choose a new or empty folder"
            )
        return False

    def check_free(self) -> None:
        if (self.path / LOCK).exists():
            with self._locked(self.path):
                pass

    @contextmanager
    def claimed(self, settings: S | None = None) -> Iterator[None]:
        """Create or reopen it, and keep other processes out. A new run stores the settings."""
        self.holds_a_run()
        with self._occupied(self.path):
            if self._read() != self.stored:
                raise CorneredError(
                    f"another process has just run {self.kind} in {self.path}; try again"
                )
            if settings is not None and self.stored is None:
                write_json(self.path / self.marker, settings)
            yield

    @contextmanager
    def drafted(self, parts: str) -> Iterator[Path]:
        """A hidden place for a run that cannot resume. The marker and the files that match `parts`
        appear only when all are written. The draft's name is fixed, so the next run removes it."""
        path = self.path.resolve()
        home = path / ".draft.part" if path.is_dir() else path.with_name(f".{path.name}.part")
        draft = home / "files"

        def discard() -> None:
            if home.parent == path and (draft / self.marker).exists():  # some may have been moved
                for file in path.glob(parts):
                    file.unlink()
            shutil.rmtree(draft, ignore_errors=True)

        with self._occupied(home):
            try:
                discard()
                if self.holds_a_run():
                    raise CorneredError(f"{self.path} exists already; choose a new or empty folder")
                draft.mkdir()
                yield draft
                if home.parent != path:
                    move(draft, path)
                else:  # it may hold hidden files, or be a mount point
                    for file in [*draft.glob(parts), draft / self.marker]:
                        move(file, path / file.name)
            finally:
                discard()

    def _read(self) -> S | None:
        if self._layout and self.holds_a_run():
            return read_json(self.path / self.marker, *self._layout)
        return None

    @contextmanager
    def _occupied(self, folder: Path) -> Iterator[None]:
        """Made and locked. If nothing is written there, no trace stays."""
        ours = [each for each in (folder, *folder.parents) if not each.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        try:
            with self._locked(folder):
                try:
                    yield
                finally:
                    with suppress(OSError):  # Windows deletes the lock when it is released
                        if not any(_contents(folder)):
                            (folder / LOCK).unlink()
        finally:
            for each in ours if folder == self.path else [folder, *ours]:  # a draft's always is
                with suppress(OSError):
                    each.rmdir()

    def _locked(self, folder: Path) -> AbstractContextManager[object]:
        path = folder / LOCK
        try:
            return FileLock(path).acquire(blocking=False)
        except Timeout:
            raise CorneredError(
                f"another process is running {self.kind} in {self.path}; if none is, as after a "
                f"job was killed on another machine, delete {path}"
            ) from None
        except (OSError, NotImplementedError) as error:
            if getattr(error, "errno", errno.ENOSYS) not in _NO_LOCKS:
                raise
            raise CorneredError(
                f"cannot lock {path}, because its file system has no file locks; choose a folder "
                "on another one, or have it mounted with locks"
            ) from None


def _contents(folder: Path) -> Iterator[str]:
    """The names in it, without what is hidden, and without folders that have nothing else."""
    for path in folder.iterdir() if folder.exists() else ():
        if path.name.startswith(".") or path.name in _CLUTTER:
            continue
        if path.is_symlink() or not path.is_dir() or any(_contents(path)):
            yield path.name


def write_json(path: Path, value: msgspec.Struct) -> None:
    write_whole(path, msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def write_new(path: Path, content: bytes) -> None:
    """`write_whole` for a file that must not exist yet."""
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        raise CorneredError(f"{path} exists already; choose another name") from None
    try:
        write_whole(path, content)
    except BaseException:
        path.unlink()
        raise


def write_optional(path: Path, content: Callable[[], bytes]) -> None:
    """For a plot or a table that follows from other files. Its failure must not end a run."""
    try:
        write_whole(path, content())
    except Exception as error:  # a spreadsheet may hold the file, or Matplotlib be set up wrongly
        why = one_line(getattr(error, "strerror", None) or f"{type(error).__name__}: {error}")
        _log.warning("Warning: cannot write %s (%s). The same command tries again.", path, why)
