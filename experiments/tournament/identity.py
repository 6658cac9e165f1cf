"""What tells one agent from another: the files behind it, and the pickle of an object."""

import ast
import contextlib
import functools
import glob
import hashlib
import io
import os
import random
import re
import sys
import time
import uuid
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import numpy as np
import psutil
from numba.core.dispatcher import Dispatcher

from cornered.engine.players.compiled import BuiltInAgent
from cornered.engine.players.imports import (
    FILE_MODULES,
    NEVER_LOCAL_MODULES,
    is_users_file,
    pickled,
    pickled_by_value,
)
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.util.files import as_path
from cornered.experiments.tournament.store import WRITTEN

OWN_FILES = "a file that an agent writes must not exist when the run begins"
MAX_FILES = 10_000  # that a run keeps track of, for each agent

_WILDCARD = re.compile(r"[*?]|\[.+\]")
_SUFFIX = re.compile(r"\.(py|safetensors)$")
_JOINTS = re.compile(r"=|,|::")  # a path may be part of a word, as in `--weights=best.bin`
_LONGEST_SCANNED = 10_000_000  # bytes of source

ADVICE = "name it by a spec such as my_file.py::MyAgent"
UNREADABLE = "unreadable"

# What a game seeds or sets up anew, or what holds no value. These go by their types alone.
_STATELESS = random.Random, np.random.Generator, np.random.RandomState, io.IOBase
_CACHED_FUNCTION: Any = type(functools.cache(print))
_NOT_CODE = "__slotnames__", "__firstlineno__"  # of a class: a cache, and its place in the file
_GIVEN = "_weights", "_file", "_evaluate"  # of a built-in agent, beside `given_options`

_before_play: dict[str, str] = {}  # by the digest that an object had after it played here


# The files that a glob, a spec or a command names, and their digests.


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


# An agent object as bytes: to send to its process, and to tell whether it is still the same.


def to_bytes(agent: object, modules: Iterable[str]) -> bytes:
    try:
        return pickled(agent, modules)
    except Exception as error:  # pickling runs the object's own code
        raise CorneredError(
            f"cannot send an agent to its process ({error}); {ADVICE}, or use one worker"
        ) from error


def digest_and_modules(agent: object) -> tuple[str, list[str]]:
    """Of its pickle. That has its data and, for a class or a function that cannot be imported, its
    code with the globals and closures that this uses. The modules are those of the user's."""
    digester = _Digester()
    with pickled_by_value():
        try:
            digest = digester.digest(agent)
        except Exception:  # pickling runs the object's own code
            digest = f"{UNREADABLE} {uuid.uuid4().hex}"
    return _before_play.get(digest, digest), sorted(filter(_is_users, digester.modules))


def check_imported_as_saved(module: ModuleType) -> None:
    """Another process would import the file as it is now, and so play another agent."""
    if type(loader := module.__loader__) is not SourceFileLoader or not Path(loader.path).is_file():
        return
    try:
        saved = [loader.source_to_code(Path(loader.path).read_bytes(), loader.path)]
    except SyntaxError:
        saved = []
    for code in saved:
        saved += [each for each in code.co_consts if isinstance(each, CodeType)]
    classes = [each for each in vars(module).values() if isinstance(each, type)]
    for owner in module, *classes:
        for code in (f.__code__ for f in vars(owner).values() if isinstance(f, FunctionType)):
            if code.co_filename == loader.path and code not in saved:
                raise CorneredError(
                    f"{loader.path} has changed since it was imported; reload it and make the "
                    f"agent again, or {ADVICE}"
                )


def note_played(agent: object, digest: str) -> None:
    """What an object has counted or cached while it played here does not make it another agent."""
    _before_play[digest_and_modules(agent)[0]] = digest


def modules_of_code(code: object) -> list[str]:
    """The user's modules that a class or a function uses, however indirectly."""
    modules: list[str] = []
    while True:
        with pickled_by_value(modules):
            if not (new := set(digest_and_modules(code)[1]) - set(modules)):
                return modules
        modules += new


def code_digest(code: object) -> str:
    """Of a class or a function, with all the user's code that it uses, but no other line."""
    with pickled_by_value(modules_of_code(code)):
        return digest_and_modules(code)[0]


def note_code_ran(code: object, digest: str) -> None:
    _before_play[code_digest(code)] = digest


def _is_users(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None)
    is_importable = module != "__main__" and not str(module).startswith(FILE_MODULES)
    return bool(file and is_importable and is_users_file(file))


class _Digester(cloudpickle.Pickler):  # type: ignore[misc]
    """Leaves out of the pickle what differs from one process to the next: the order of sets, line
    numbers, addresses and random ids. The result is only hashed, and could not be loaded."""

    def __init__(self) -> None:
        self._hash, self.modules = hashlib.sha256(), set[str]()
        super().__init__(SimpleNamespace(write=self._hash.update), protocol=4)

    def digest(self, value: object) -> str:
        self.dump(value)
        return self._hash.hexdigest()

    def persistent_id(self, value: Any) -> Any:
        if type(value) is str:  # equal strings are one object, or not, by chance
            value = FILE_MODULES if value.startswith(FILE_MODULES) else value  # a file may move
            return value.encode(errors="backslashreplace").hex().encode()
        if type(value) in (set, frozenset):
            return sorted(_Digester().digest(member) for member in value)
        return None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType):
            self.modules.add(value.__module__)
            if (reduced := super().reducer_override(value)) is NotImplemented or len(reduced) < 3:
                return reduced
            members = {name: each for name, each in reduced[2][0].items() if name not in _NOT_CODE}
            own = value.__bases__ if isinstance(value, type) else value.__code__
            return str, (), (own, members, reduced[2][1:])
        parts = self._parts_of(value)
        return NotImplemented if parts is None else (str, (), parts)

    def _parts_of(self, value: Any) -> object:
        torch = sys.modules.get("torch")
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names, value.co_varnames
        if isinstance(value, _STATELESS) or type(value).__module__ == "_thread":
            return type(value).__name__
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            if sys.modules.get(value.__name__) is not value:  # as `make_agent` leaves its helpers
                return {name: each for name, each in vars(value).items() if name[:2] != "__"}
        if isinstance(value, BuiltInAgent):  # whose other members are its memory of play
            members = vars(value).items()
            return type(value), {k: v for k, v in members if k[0] != "_" or k in _GIVEN}
        if isinstance(value, Dispatcher | _CACHED_FUNCTION):
            return vars(value)["__wrapped__"]
        if torch and isinstance(value, torch.Tensor):
            content = value.detach().cpu().contiguous().flatten().view(torch.uint8).numpy()
            return str(value.dtype), tuple(value.shape), content
        return None
