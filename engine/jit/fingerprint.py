"""A digest of all that a compiled function depends on, so that a stale cache is never used.

Numba looks only at the file of the function that it caches. This follows every name that the
function uses, through any number of files, and covers the code and the constants that it finds.
A function that reaches a value of any other kind gets no digest, and so is never cached.
"""

import dis
import enum
import functools
import hashlib
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, EllipsisType, FunctionType, GenericAlias, ModuleType, NoneType
from typing import Any

import llvmlite
import llvmlite.ir
import numba
import numpy as np
from numba.core.registry import cpu_target
from numba.core.typing.templates import builtin_registry

Description = tuple[str, list[Any]]  # a value's own content, and the values that it leads to

_LOAD_GLOBAL = dis.opmap["LOAD_GLOBAL"]
_TOOLCHAIN = {"numba", "numpy", "llvmlite"}
_PLAIN = {bool, int, float, complex, str, bytes, range, NoneType, EllipsisType}


class UnknownValueError(Exception):
    """A value in which a change might go unseen. The message is its type."""


def fingerprint(values: list[Any], bodies: Callable[[Any], list[Any] | None]) -> str:
    """`bodies` gives the Python functions behind a kernel, and None for any other value."""
    digest = hashlib.sha256(_toolchain().encode())
    overloads = _users_overloads(len(builtin_registry.functions), len(builtin_registry.attributes))
    pending = list(values)
    seen: dict[int, tuple[int, Any]] = {}  # holds the values, so that their ids are not reused
    modules = _Modules()
    while pending or (pending := modules.new_attributes()):
        modules.note(value := pending.pop())
        if callable(value) and not isinstance(value, numba.types.Type):
            if id(value) in seen:
                digest.update(f"again {seen[id(value)][0]}\0".encode())
                continue
            seen[id(value)] = len(seen), value
        parts = bodies(value)
        text, more = _describe(value) if parts is None else ("kernel", parts)
        more += [code for key, code in overloads if _may_call(value, key)]
        digest.update(f"{text} {len(more)}\0".encode())
        pending.extend(more)
    return digest.hexdigest()[:32]


class _Modules:
    """The modules that a user's code reaches. It can pass them around, so any of its names or
    strings may stand for an attribute of any of them."""

    def __init__(self) -> None:
        self._followed: dict[ModuleType, set[str]] = {}
        self._names: set[str] = set()

    def note(self, value: Any) -> None:
        if isinstance(value, ModuleType) and not _is_library(value.__name__):
            if "__getattr__" in vars(value) and not value.__name__.startswith("cornered."):
                raise UnknownValueError("module with __getattr__")
            self._followed.setdefault(value, set())
        elif isinstance(value, FunctionType) and not is_ours(value):
            self._names.update(_names(value.__code__))
        elif isinstance(value, str):
            self._names.add(value)

    def new_attributes(self) -> list[Any]:
        found: list[Any] = []
        for module, followed in self._followed.items():
            names = sorted(self._names.intersection(dir(module)) - followed)
            followed.update(names)
            found += [(name, getattr(module, name)) for name in names if not name.startswith("__")]
        return found


@functools.cache
def _toolchain() -> str:
    """The compiler, the CPU, and this package, whose lowering rules no name leads to."""
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return repr(
        (
            (sys.version, numba.__version__, llvmlite.__version__, np.__version__),
            cpu_target.target_context.codegen().magic_tuple(),
            (numba.config.BOUNDSCHECK, int(numba.config.OPT)),
            hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest(),
        )
    )


def _describe(value: Any) -> Description:
    if type(value) in _PLAIN or isinstance(value, np.dtype | llvmlite.ir.Type):
        return repr(value), []
    if isinstance(value, CodeType):
        code = value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames
        return repr(code), [*value.co_consts]
    if isinstance(value, tuple) or type(value) is list:
        return "sequence", [type(value), *value]
    if isinstance(value, dict):
        return "dict", [*value.items()]
    if isinstance(value, set | frozenset):
        return "set", sorted(value, key=repr)
    if isinstance(value, slice):
        return "slice", [value.start, value.stop, value.step]
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        return f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}", []
    if isinstance(value, enum.Enum):
        return value.name, [type(value)]
    if isinstance(value, GenericAlias):  # in the annotation of an inner function
        return repr(value), []
    if isinstance(value, ModuleType):
        return value.__name__, []  # `_Modules` finds what is used of it
    if isinstance(value, numba.types.Type) and not hasattr(value, "class_type"):  # no jitclass
        return "type", [type(value), value.key]
    if isinstance(value, type):
        return _describe_class(value)
    if callable(value):
        return _describe_function(value)
    raise UnknownValueError(type(value).__name__)


def _describe_class(kind: Any) -> Description:
    """Compiled code holds the module of a class that it returns or raises, so that counts too."""
    name = f"{kind.__module__}.{kind.__qualname__}"
    if _is_library(kind.__module__) or kind.__module__.startswith(f"{__package__}."):
        return name, []
    if issubclass(kind, enum.Enum):
        return name, [(key, member.value) for key, member in kind.__members__.items()]
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return name, [kind._fields, kind.__new__.__defaults__]
    if issubclass(kind, BaseException):
        return name, []
    raise UnknownValueError(kind.__name__)


def _describe_function(value: Any) -> Description:
    if hasattr(value, "py_func"):  # under `numba.njit`
        given = [] if value._can_compile else value.nopython_signatures
        signatures = [(each.return_type, *each.args) for each in given]
        return "njit", [value.py_func, value.targetoptions, value.locals, signatures]
    if hasattr(value, "_dispatcher"):  # under `numba.vectorize`
        inner = value._dispatcher
        return "ufunc", [inner.py_func, inner.targetoptions, value._frozen and value.types]
    if hasattr(value, "_defn"):  # under `numba.extending.intrinsic`
        return "intrinsic", [value._defn]
    if isinstance(value, FunctionType) and not _is_library(value.__globals__.get("__name__")):
        return _describe_source(value)
    name = getattr(value, "__name__", "")
    if getattr(np, name, None) is value:
        return f"numpy.{name}", []
    # The functions of `random` and `numpy.random` are methods of one hidden object.
    module = getattr(value, "__module__", None) or type(getattr(value, "__self__", 0)).__module__
    if _is_library(module) and getattr(sys.modules.get(module), name, None) == value:
        return f"{module}.{name}", []
    raise UnknownValueError(type(value).__name__)


def _describe_source(function: FunctionType) -> Description:
    code, namespace = function.__code__, function.__globals__
    module = namespace.get("__name__", "")
    if module not in sys.modules:  # to load the code, Numba would import one of that name
        raise UnknownValueError("module that is not imported")
    # Most names are attributes, and the module may have anything under the same name.
    used = [namespace.get(name, name) for name in _global_names(code)]
    if is_ours(function):
        used = list(_with_attributes(used, _names(code)))
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    defaults = function.__defaults__, function.__kwdefaults__
    return (
        f"{module}.{function.__qualname__}",
        [code, defaults, *cells, *used],
    )


@functools.lru_cache(maxsize=4096)
def _names(code: CodeType) -> list[str]:
    inner = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return sorted(set(code.co_names).union(*inner))


@functools.lru_cache(maxsize=4096)
def _global_names(code: CodeType) -> list[str]:
    """`dis.get_instructions` would add a tenth to the start of every process."""
    names, high_bytes = set(), 0
    for operation, low_byte in zip(code.co_code[::2], code.co_code[1::2], strict=True):
        argument = high_bytes << 8 | low_byte
        high_bytes = argument if operation == dis.EXTENDED_ARG else 0
        if operation == _LOAD_GLOBAL:
            names.add(code.co_names[argument >> 1])
    inner = (_global_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return sorted(names.union(*inner))


def _with_attributes(
    values: list[Any], names: list[str], within: tuple[ModuleType, ...] = ()
) -> Iterator[Any]:
    """In place of a module of ours, its name and what it has under these names."""
    for value in values:
        yield value.__name__ if isinstance(value, ModuleType) else value
        is_new_module = isinstance(value, ModuleType) and value not in within
        if is_new_module and not _is_library(value.__name__):
            members = [vars(value)[name] for name in names if name in vars(value)]
            yield from _with_attributes(members, names, (*within, value))


@functools.lru_cache(maxsize=1)
def _users_overloads(*_counts: int) -> list[tuple[Any, Any]]:
    """Each function or attribute that a user has taught Numba, with the code that does it."""
    templates = *builtin_registry.functions, *builtin_registry.attributes
    return [*filter(None, map(_users_overload, templates))]


@functools.cache
def _users_overload(template: Any) -> tuple[Any, Any] | None:
    key = getattr(template, "_attr", None) or getattr(template, "key", None)
    code = getattr(template, "_overload_func", None)
    source = key if code is None else code
    # Numba makes some of its own from text, and those have no module.
    is_foreign = isinstance(source, FunctionType) and not _is_library(source.__module__ or "numba")
    return (
        (key, code or template)
        if is_foreign and not (is_ours(key) or is_ours(code or template))
        else None
    )


def _may_call(value: Any, key: Any) -> bool:
    if value is key:
        return True
    if not isinstance(value, FunctionType) or is_ours(value) or _is_library(value.__module__):
        return False
    if isinstance(key, FunctionType) and not _is_library(key.__module__):
        return False  # it is met as a value, if it is used
    is_operator = getattr(key, "__module__", None) == "_operator"
    return is_operator or getattr(key, "__name__", key) in _names(value.__code__)


def is_ours(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith("cornered.")


@functools.cache
def _is_library(module: str | None) -> bool:
    """Whether `_toolchain` covers it. A user's file may have the name of a standard module."""
    package = (module or "").partition(".")[0]
    if package not in sys.stdlib_module_names:
        return package in _TOOLCHAIN
    file = getattr(sys.modules.get(package), "__file__", None)
    homes = Path(os.__file__).parent, Path(sys.base_exec_prefix, "DLLs")
    return file is None or any(map(Path(file).is_relative_to, homes))
