"""The two kinds of compiled function: kernels, which call each other, and entries from Python."""

import contextlib
import functools
import gc
import inspect
import re
import sys
import time
import traceback
import uuid
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any, Generic, ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError, TypingError
from numba.extending import intrinsic

from cornered.engine.jit.cache import DiskCache, cached_part, log
from cornered.engine.jit.fingerprint import UnknownValueError, fingerprint, is_ours
from cornered.engine.jit.linking import Part, PartCompiler
from cornered.engine.jit.record import Record, numba_type_of
from cornered.engine.jit.struct import Struct, StructType
from cornered.engine.util.errors import CorneredError

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])
Signature = tuple[Any, ...]

_ENTRY_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
# Without Numba's runtime a kernel cannot allocate, and counts no references.
_KERNEL_OPTIONS = {
    **_ENTRY_OPTIONS,
    "no_cpython_wrapper": True,
    "_nrt": False,
    "pipeline_class": PartCompiler,
}
# Numba's name for a record lists every field; the last is named after the class.
_SPELT_OUT_RECORD = re.compile(
    r"Record\((?:(?!Record\()\S| )*?\.(\w+)\[type=nested[^]]*\];\d+;\w+\)"
)


class Entry(Generic[P, R]):
    """A function that Python calls. It is compiled for each set of types, and cached on disk.

    Compiled code may call it too, as a routine, if it allocates nothing.
    """

    seconds = 0.0  # that this process has spent on compiling them, or on loading them

    def __init__(self, function: Callable[P, R], keeps_gil: bool = False) -> None:
        functools.update_wrapper(self, function)
        self._function: Any = function
        self._keeps_gil = keeps_gil
        self._compiled: dict[Signature, Callable[P, R]] = {}
        self._by_kinds: dict[Signature, Callable[P, R]] = {}
        self._results: dict[Callable[P, R], Any] = {}

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if kwargs:
            raise TypeError(f"{self._function.__name__} takes its arguments by position")
        return self.bind(*args)(*args, **kwargs)

    def __reduce__(self) -> str | tuple[Any, ...]:
        return _importable_name(self) or (Entry, (self._function, self._keeps_gil))

    def bind(self, *examples: Any) -> Callable[P, R]:
        """The machine code for arguments of these types. It is quick, and checks no types."""
        kinds = tuple(map(_kind, examples))
        if kinds not in self._by_kinds:
            signature = tuple(map(numba.typeof, examples))
            with global_compiler_lock:
                if signature not in self._compiled:
                    start = time.monotonic()
                    self._compiled[signature] = self._compile(signature)
                    Entry.seconds += time.monotonic() - start
            self._by_kinds[kinds] = self._compiled[signature]
        return self._by_kinds[kinds]

    def address(self, *examples: Any) -> int:
        """Of the same machine code, for `call_at`."""
        result = self._results[self.bind(*examples)]
        return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))

    def bodies(self, classes: set[str]) -> list[Any]:
        return [self._function]

    @functools.cached_property
    def _numba_type_(self) -> Any:
        self._routine = routine(self._function)
        return self._routine._numba_type_

    def _compile(self, signature: Signature) -> Callable[P, R]:
        if numba.config.DISABLE_JIT:
            raise CorneredError("Cornered's kernels run only compiled; unset NUMBA_DISABLE_JIT")
        digest = _digest(self._function, signature)
        renamed = _renamed(self._function, digest)
        dispatcher = numba.njit(renamed, nogil=not self._keeps_gil, **_ENTRY_OPTIONS)
        if digest is not None:
            dispatcher._cache = DiskCache(self._function.__qualname__, digest)
        lock = contextlib.nullcontext() if digest is None else dispatcher._cache.locked()
        with lock, _room_to_compile(), _innermost_errors(dispatcher.__name__):
            compiled = dispatcher.compile(signature)
        _alive.append(dispatcher)
        (self._results[compiled],) = dispatcher.overloads.values()
        return cast(Callable[P, R], compiled)


class Kernel(Generic[P, R]):
    """A function for compiled code to call. It may have versions for classes of argument."""

    def __init__(self, function: Callable[P, R], *, inline: bool = True) -> None:
        functools.update_wrapper(self, function)
        self._function: Any = function
        self._inline = inline
        self._versions: dict[str, Kernel[..., Any]] = {}  # by the name of a class
        self._built_for: set[str] = set()  # the classes whose version is in machine code
        self._compiled: dict[Signature, Part] = {}
        self._entries: dict[Kernel[..., Any], Entry[..., Any]] = {}

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        first: Any = args[0] if args else None
        is_record = isinstance(first, np.void)
        version = self._version_for(
            numba_type_of(first.dtype) if is_record else getattr(first, "_type", None)
        )
        if version not in self._entries:
            self._entries[version] = Entry(version._function)
        return cast(R, self._entries[version](*args, **kwargs))

    def __reduce__(self) -> str | tuple[Any, ...]:
        state = {"_inline": self._inline, "_versions": self._versions}
        return _importable_name(self) or (Kernel, (self._function,), state)

    def register(self, record: type[Record | Struct], *, inline: bool = True) -> Callable[[F], F]:
        """Decorate the version to use when the first argument is of this class.

        A subclass of a struct inherits it.
        """
        is_struct = issubclass(record, Struct)
        name = record._lineage[0] if is_struct else record.dtype.names[-1]  # type: ignore[union-attr, index]

        def add(function: F) -> F:
            if name in self._built_for:
                raise CorneredError(
                    f"{self._function.__name__} is already compiled for {record.__name__}; "
                    f"to change it, define {record.__name__} again first"
                )
            version = function if isinstance(function, Kernel) else Kernel(function, inline=inline)
            self._versions[name] = version
            return cast(F, version)

        return add

    def bodies(self, classes: set[str]) -> list[Any]:
        """All that a call may run, among arguments of these classes."""
        self._built_for |= classes
        versions = [(name, self._versions[name]) for name in sorted(classes & set(self._versions))]
        return [self._function, self._inline, *versions]

    def _version_for(self, first: Any) -> "Kernel[..., Any]":
        return next(filter(None, map(self._versions.get, _lineage(first))), self)

    def _part_for(self, signature: Signature) -> Part:
        if signature not in self._compiled:
            digest = _digest(self._function, signature, self._inline)
            # A user's kernel may return a class that another process cannot find by its name.
            if digest is None or not is_ours(self._function):
                part = self._compile(signature, digest)
            else:
                part = cached_part(digest, lambda: self._compile(signature, digest))
            self._compiled[signature] = part
        return self._compiled[signature]

    def _compile(self, signature: Signature, digest: str | None) -> Part:
        renamed = _renamed(self._function, digest)
        dispatcher = numba.njit(renamed, forceinline=self._inline, **_KERNEL_OPTIONS)
        with _innermost_errors(dispatcher.__name__):
            result = dispatcher._compiler.compile(signature, None)
        return Part(result.fndesc.llvm_func_name, result.signature.return_type, result.library)

    @functools.cached_property
    def _numba_type_(self) -> Any:
        """How Numba sees a kernel: as an intrinsic that calls the right version."""

        def resolve(typing_context: Any, *args: Any, **kwargs: Any) -> Any:
            if kwargs:
                raise TypingError(f"{self._function.__name__} takes its arguments by position")
            signature = tuple(map(_widened, args))
            part = (self._version_for(signature[0]) if args else self)._part_for(signature)
            return numba.core.typing.signature(part.return_type, *signature), part.call

        parameters = inspect.signature(self._function).parameters.values()
        context = inspect.Parameter("typing_context", inspect.Parameter.POSITIONAL_OR_KEYWORD)
        resolve.__signature__ = inspect.Signature([context, *parameters])  # type: ignore[attr-defined]
        resolve.__name__ = self._function.__name__
        self._intrinsic = intrinsic(resolve)
        typing_context = numba.core.registry.cpu_target.typing_context
        typing_context.refresh()
        return typing_context.resolve_value_type(self._intrinsic)


# A dispatcher unloads its machine code when it is collected.
_alive: list[Any] = []


def kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """Compile a function into its callers. It cannot allocate arrays, and checks no bounds."""
    return Kernel(function)


def routine(function: Callable[P, R]) -> Kernel[P, R]:
    """A kernel that is too large to be worth copying into each caller."""
    return Kernel(function, inline=False)


def entry(function: Callable[P, R]) -> Entry[P, R]:
    """Compile a function for Python to call, without the GIL and with a safe disk cache."""
    return Entry(function)


def quick_entry(function: Callable[P, R]) -> Entry[P, R]:
    """An entry that is over too soon for letting go of the GIL to pay."""
    return Entry(function, keeps_gil=True)


def primitive(definition: Callable[..., Any]) -> Any:
    """An operation written in LLVM's own instructions: Numba's `intrinsic`, with a type."""
    return intrinsic(definition)


@primitive
def call_at(typing_context: Any, address: Any, arguments: Any) -> Any:
    """`call_at(entry.address(...), arguments)` calls an entry that returns an int.

    Its caller is compiled once, whichever entry it is. No types are checked. A struct may be
    given by its `_address`.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, kinds = context.call_conv, tuple(arguments)
        kind = convention.get_function_type(types.int64, kinds).as_pointer()
        given = cgutils.unpack_tuple(builder, values[1])
        status, result = convention.call_function(
            builder, builder.inttoptr(values[0], kind), types.int64, kinds, given
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return types.int64(types.int64, arguments), emit


def _importable_name(compiled: Any) -> str | None:
    """How a pickle can refer to it. One from a script or a notebook goes as its source function."""
    name: str = compiled.__qualname__
    is_global = getattr(sys.modules.get(compiled.__module__), name, None) is compiled
    return name if is_global and compiled.__module__ != "__main__" else None


@contextlib.contextmanager
def _room_to_compile() -> Iterator[None]:
    """Numba makes many small objects as it compiles, and the usual collections add a sixth. It also
    takes some 35 frames for each level of calls."""
    before, frames = gc.get_threshold(), sys.getrecursionlimit()
    sys.setrecursionlimit(frames + 1000)
    gc.set_threshold(before[0] and max(before[0], 100_000))
    try:
        yield
    finally:
        gc.set_threshold(*before)
        sys.setrecursionlimit(frames)


@contextlib.contextmanager
def _innermost_errors(name: str) -> Iterator[None]:
    """Report only the innermost failure to compile: Numba would repeat it for every caller."""
    try:
        yield
        return
    except NumbaError as error:
        problem, changes = re.sub(r"\x1b\[\d+m", "", str(error)), 1  # without Numba's colours
        while changes:  # from the innermost record outward
            problem, changes = _SPELT_OUT_RECORD.subn(r"\1", problem)
        if "NRT required" in problem:
            problem = "a kernel cannot make an array; use local_array"
    except KeyError as error:  # which is how Numba reports a field that a record lacks
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_name != "typeof":
            raise
        fields = ", ".join(frame.f_locals["self"].fields)
        problem = f"the record has no field {error}; it has {fields}"
    raise CorneredError(f"cannot compile {name}: {problem}") from None


def _kind(value: Any) -> Any:
    """A key that settles a value's Numba type, and is much quicker to find."""
    if isinstance(value, Struct):
        return Struct, value._type._code  # Numba's number for the type, whose hash is slow
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    if isinstance(value, np.generic):
        return value.dtype
    if isinstance(value, tuple):
        return type(value), *map(_kind, value)
    if type(value) is int and -(2**63) <= value < 2**63:
        return "int64"
    return type(value).__name__ if type(value) in (bool, float) else numba.typeof(value)


def _widened(argument: Any) -> Any:
    """Narrow integers pass as int64, so that a kernel is compiled once for all of them."""
    argument = types.unliteral(argument)
    is_narrow = isinstance(argument, types.Integer) and argument.bitwidth < 64
    return types.int64 if is_narrow else argument


def _lineage(argument: Any) -> tuple[str, ...]:
    if isinstance(argument, types.Record):
        return ([*argument.fields][-1],)  # the padding, which is named after the class
    return argument.lineage if isinstance(argument, StructType) else ()


@functools.cache
def _classes_in(argument: Any) -> set[str]:
    """The names of all classes of record and struct in it, with their bases."""
    members: Any = [argument.dtype] if hasattr(argument, "dtype") else []
    if isinstance(argument, types.Record):
        members = [field.type for field in argument.fields.values()]
    elif isinstance(argument, StructType):
        members = [kind for _, kind in argument.members]
    elif isinstance(argument, types.BaseTuple):
        members = argument
    return set(_lineage(argument)).union(*map(_classes_in, members))


def _digest(function: Any, signature: Signature, *options: Any) -> str | None:
    classes = set[str]().union(*map(_classes_in, signature))
    try:
        return fingerprint(
            [function, signature, *options],
            lambda value: value.bodies(classes) if isinstance(value, Kernel | Entry) else None,
        )
    except UnknownValueError as kind:
        name = f"{function.__module__}.{function.__qualname__}"
        log.info("Compiling %s, which cannot be cached: it uses a %s", name, kind)
        return None


def _renamed(function: Any, digest: str | None) -> Any:
    """A copy whose symbol no other code has.

    Numba tells record types apart in symbols by a counter, so two processes can cache different
    code under one symbol, and a third that loads both would run only one of them.
    """
    copy = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    copy.__qualname__ = f"{function.__qualname__}_{(digest or uuid.uuid4().hex)[:12]}"
    return copy
