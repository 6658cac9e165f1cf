"""An agent object as bytes: to send to its process, and to tell whether it is still the same."""

import functools
import hashlib
import io
import random
import sys
import uuid
from collections.abc import Iterable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import numpy as np
from numba.core.dispatcher import Dispatcher

from cornered.engine.players.compiled import BuiltInAgent
from cornered.engine.players.imports import FILE_MODULES, is_users_file, pickled, pickled_by_value
from cornered.engine.util.errors import CorneredError

ADVICE = "name it by a spec such as my_file.py::MyAgent"
UNREADABLE = "unreadable"

# What a game seeds or sets up anew, or what holds no value. These go by their types alone.
_STATELESS = random.Random, np.random.Generator, np.random.RandomState, io.IOBase
_CACHED_FUNCTION: Any = type(functools.cache(print))
_NOT_CODE = "__slotnames__", "__firstlineno__"  # of a class: a cache, and its place in the file
_GIVEN = "_weights", "_file", "_evaluate"  # of a built-in agent, beside `given_options`

_before_play: dict[str, str] = {}  # by the digest that an object had after it played here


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
