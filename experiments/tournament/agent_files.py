"""The files behind an agent: those that a glob, a spec or a command names, and their digests."""

import ast
import contextlib
import glob
import hashlib
import os
import re
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePath

import psutil

from cornered.engine.players.imports import NEVER_LOCAL_MODULES, is_users_file
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.util.files import as_path
from cornered.experiments.tournament.store import WRITTEN

OWN_FILES = "a file that an agent writes must not exist when the run begins"
MAX_FILES = 10_000  # that a run keeps track of, for each agent

_WILDCARD = re.compile(r"[*?]|\[.+\]")
_SUFFIX = re.compile(r"\.(py|safetensors)$")
_JOINTS = re.compile(r"=|,|::")  # a path may be part of a word, as in `--weights=best.bin`
_LONGEST_SCANNED = 10_000_000  # bytes of source


def is_pattern(name: str) -> bool:
    return bool(_WILDCARD.search(name)) and not as_path(name).exists()


def matches(pattern: str) -> Iterator[tuple[str, str]]:
    """The path and the label of each file that a glob names.

    The label is the part of the path that the wildcards span, so no other file can change it.
    """
    parts = as_path(pattern).parts
    wild = [index for index, part in enumerate(parts) if _WILDCARD.search(part)] or [0]
    found = glob.iglob(str(as_path(pattern)), recursive=True)  # noqa: PTH207 (it may be absolute)
    files = sorted({PurePath(name) for name in found if Path(name).is_file()})
    if not files:
        raise CorneredError(f"no file matches {short_repr(pattern)}")
    for file in files:
        spanned = file.parts[wild[0] : len(file.parts) - (len(parts) - 1 - wild[-1])]
        yield file.as_posix(), _SUFFIX.sub("", "/".join(spanned) or file.name)


def digest_of(path: str | Path) -> str:
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return "unreadable"


def changed_in_run(label: str, path: str) -> CorneredError:
    return CorneredError(
        f"{path}, of the agent {short_repr(label)}, has changed since the run began; "
        f"put it back as it was to resume ({OWN_FILES})"
    )


class FileDigests(dict[str, str]):
    """What an agent has read or written in a run, by full path. One label must stay one agent.

    Not every write can be seen. So a file that only grows counts as the agent's log, and a new one
    as its own work, unless the agent `is_loaded_from` that.
    """

    def __init__(self, digests: Mapping[str, str] | Iterable[tuple[str, str]] = ()) -> None:
        super().__init__(digests)
        self._started = time.time()
        self._sizes = {path: _stat(path).st_size for path in self}

    def add(self, label: str, path: str, digest: str, is_loaded_from: bool) -> None:
        known, stat = self.get(path), _stat(path)
        if known in (digest, WRITTEN) or (known is None and len(self) >= MAX_FILES):
            return
        if digest != WRITTEN and (known or stat.st_ctime > self._started):
            if not self._has_grown(path) if known else is_loaded_from:
                raise changed_in_run(label, path)
            digest = WRITTEN
        self[path], self._sizes[path] = digest, stat.st_size

    def _has_grown(self, path: str) -> bool:
        with contextlib.suppress(OSError, KeyError), Path(path).open("rb") as file:
            return hashlib.sha256(file.read(self._sizes[path])).hexdigest() == self[path]
        return False


def _stat(path: str) -> os.stat_result:
    """All zeros for a file that only another machine has."""
    with contextlib.suppress(OSError):
        return Path(path).stat()
    return os.stat_result([0] * 10)


def files_named(names: Iterable[str], folder: str = "") -> dict[str, list[str]]:
    """The full paths that each name stands for, if any: a file, a Python file with the modules that
    it imports from beside it, or the weights in a training run's folder."""
    found: dict[str, list[str]] = {}
    for name in filter(None, names):
        # Any text may come, and `Path` refuses some.
        full = os.path.abspath(os.path.join(folder, os.path.expanduser(name)))  # noqa: PTH100, PTH111, PTH118
        if os.path.isfile(full):  # noqa: PTH113
            paths = _with_modules(Path(full).resolve()) if full.endswith(".py") else [Path(full)]
        else:
            paths = sorted(Path(full).glob("*.safetensors")) if os.path.isdir(full) else []  # noqa: PTH112
        found |= {name: list(map(str, paths))} if paths else {}
    return found


def names_in_command(words: Sequence[str]) -> list[str]:
    """Without an installed program, such as an interpreter, which is no part of the agent."""
    program, *arguments = words
    folder = Path(program).absolute().parent
    is_installed = any((folder.parent / sign).exists() for sign in ("pyvenv.cfg", "conda-meta"))
    is_installed |= Path(program).is_absolute() and str(folder) in os.get_exec_path()
    names = [program] if "/" in program and not is_installed else []
    return names + [part for word in arguments for part in (word, *_JOINTS.split(word))]


def opened_by_program(pid: int) -> dict[str, bool]:
    """What it and its children run or hold open now, each with whether they write it."""
    opened: dict[str, bool] = {}
    with contextlib.suppress(psutil.Error):
        for process in (leader := psutil.Process(pid)), *leader.children(recursive=True):
            with contextlib.suppress(psutil.Error):
                words, folder = process.cmdline() or [""], process.cwd()
                program = str(Path(folder, words[0])) if "/" in words[0] else words[0]
                names = names_in_command([program, *words[1:]])
                if "-m" in words[:-1]:
                    module = words[words.index("-m") + 1].split(".")
                    names += map(str, _files_of([*module, "__main__"], Path(folder)))
                for paths in files_named(names, folder).values():
                    opened |= dict.fromkeys(paths, False)
                opened |= {f.path: getattr(f, "mode", "r") != "r" for f in process.open_files()}
    return {path: is_written for path, is_written in opened.items() if is_users_file(path)}


def below(root: Path, path: str) -> Path:
    """Where the copy of another machine's file lies. Neighbours stay neighbours."""
    return root.joinpath(*(part for part in re.split(r"[/\\:]", path) if part != ".."))


def _with_modules(file: Path) -> list[Path]:
    """It may import them at any time, or in a program, where that cannot be seen."""
    sources = [file]
    for source in sources:
        for name in sorted(_imported_names(source, source.relative_to(file.parent).parts)):
            sources += [each for each in _files_of(name, file.parent) if each not in sources]
    return sources


def _imported_names(file: Path, importer: tuple[str, ...]) -> Iterator[list[str]]:
    """In full, and cut at the dots. What follows `import` in `from a import b` may be a module."""
    try:
        with file.open("rb") as source, warnings.catch_warnings(action="ignore"):
            nodes = ast.walk(ast.parse(source.read(_LONGEST_SCANNED)))
    except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        return  # loading it will say what is wrong
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = [*importer[: -node.level], *(node.module.split(".") if node.module else [])]
            yield from ([*start, alias.name] for alias in node.names)


def _files_of(name: list[str], folder: Path) -> list[Path]:
    """A module, or all of a package. Of a folder without `__init__.py`, only the part named."""
    for part in [] if name[0] in NEVER_LOCAL_MODULES else name:
        module, folder = folder / f"{part}.py", folder / part
        if (folder / "__init__.py").is_file():
            return sorted(filter(Path.is_file, folder.rglob("*.py")))
        if module.is_file():
            return [module]
    return []
