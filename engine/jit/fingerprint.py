"""A digest of all that a compiled function depends on, so that a stale cache is never used.

Numba looks only at the file of the function that it caches. This follows every name that the
function uses, through any number of files, and covers the code and the constants that it finds.
"""

import enum
import functools
import hashlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.registry import cpu_target

_LIBRARIES = {"numba", "numpy", "llvmlite", *sys.stdlib_module_names}


def fingerprint(function: Any, signature: str, bodies: Callable[[Any], list[Any] | None]) -> str:
    """`bodies` gives the Python functions behind a kernel, and None for any other value."""
    digest = hashlib.sha256(f"{_toolchain()}{signature}".encode())
    pending = [function]
    seen: dict[int, tuple[int, Any]] = {}  # holds the values, so that their ids are not reused
    while pending:
        value = pending.pop()
        if callable(value):
            if id(value) in seen:
                digest.update(f"again {seen[id(value)][0]}\0".encode())
                continue
            seen[id(value)] = len(seen), value
        parts = bodies(value)
        text, more = _describe(value) if parts is None else ("kernel", parts)
        digest.update(f"{text}\0".encode())
        pending.extend(more)
    return digest.hexdigest()[:32]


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


def _describe(value: Any) -> tuple[str, list[Any]]:
    """The value's own content, and the values that it leads to."""
    if isinstance(value, FunctionType) and not _is_library(value.__module__):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        used = _globals_used(value.__globals__, _names(value.__code__))
        return value.__qualname__, [value.__code__, value.__defaults__, *cells, *used]
    if isinstance(value, CodeType):
        return f"{value.co_code.hex()}{value.co_names}", [*value.co_consts]
    if isinstance(value, enum.Enum):
        return value.name, [type(value)]
    if isinstance(value, enum.EnumType):
        members: Any = value.__members__
        return f"{value.__name__}{list(members)}", [member.value for member in members.values()]
    if isinstance(value, tuple | list):
        return f"{type(value).__name__}{len(value)}", [*value]
    if isinstance(value, np.ndarray | np.generic):
        return f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}", []
    if isinstance(value, frozenset):
        return repr(sorted(map(repr, value))), []
    if isinstance(value, int | float | complex | str | bytes | np.dtype | None):
        return repr(value), []
    if hasattr(value, "py_func"):  # a function under `numba.njit`
        return repr(sorted(map(str, value.targetoptions.items()))), [value.py_func]
    if hasattr(value, "_dispatcher"):  # a function under `numba.vectorize`
        return "ufunc", [value._dispatcher]
    if hasattr(value, "_defn"):  # a function under `numba.extending.intrinsic`
        return "intrinsic", [value._defn]
    name = getattr(value, "__name__", type(value).__name__)
    return f"{name}{getattr(value, '_fields', '')}", []


def _names(code: CodeType) -> list[str]:
    inner = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return sorted(set(code.co_names).union(*inner))


def _globals_used(
    namespace: dict[str, Any], names: list[str], within: tuple[ModuleType, ...] = ()
) -> Iterator[Any]:
    """The values of those names, in the namespace and in the modules that they reach."""
    for value in (namespace[name] for name in names if name in namespace):
        yield value
        is_new_module = isinstance(value, ModuleType) and value not in within
        if is_new_module and not _is_library(value.__name__):
            yield from _globals_used(vars(value), names, (*within, value))


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES
