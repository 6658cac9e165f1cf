"""The disk cache of compiled code: one file for each function and digest.

Numba's own cache keeps a shared index for each function, which processes race to rewrite, and
which one unimportable class makes unreadable. Files that are named by their digest need no index.
"""

import contextlib
import functools
import hashlib
import io
import logging
import os
import pickle
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import llvmlite.binding
import platformdirs
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from cornered.engine.jit.linking import Part, restored_part
from cornered.engine.util.files import write_whole

log = logging.getLogger("cornered.compile")

_KEEP_UNUSED_SECONDS = 30 * 24 * 3600
_LONGEST_WAIT_SECONDS = 60  # the process that holds a lock may have been suspended
_CHECKSUM_SIZE = hashlib.sha256().digest_size


def cache_folder() -> Path:
    """Never beside the source, which may be read-only."""
    if folder := os.environ.get("CORNERED_CACHE_DIR"):
        return Path(folder)
    if folder := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(folder) / "cornered"
    return platformdirs.user_cache_path("cornered", appauthor=False)


def why_unwritable() -> str | None:
    """Why nothing can be added to the cache, if that is so."""
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=cache_folder()) as file:
            file.write(bytes(2**16))  # which a full disk refuses
    except OSError as error:
        return f"{cache_folder()}: {error.strerror}"
    return None


def _outside_symbols(library: Any) -> list[str]:
    module = library._final_module
    values = [*module.functions, *module.global_variables]
    return [v.name for v in values if v.is_declaration and not v.name.startswith("llvm.")]


def _provide(symbols: list[str], context: Any) -> None:
    """Setting up all of Numba takes most of a second, and cached code seldom needs it."""
    rtsys.initialize(context)
    if not all(map(llvmlite.binding.address_of_symbol, symbols)):
        context.refresh()


@contextlib.contextmanager
def _lock(path: Path, name: str) -> Iterator[None]:
    from filelock import FileLock  # slow to import, and seldom needed

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        lock.acquire(blocking=False)
    except TimeoutError:
        log.info("Waiting for another process to compile %s", name)
        lock.acquire(_LONGEST_WAIT_SECONDS)
    try:
        yield
    finally:
        lock.release()
        with contextlib.suppress(OSError):
            path.unlink()


class _Unpickler(pickle.Unpickler):
    """Imports nothing but parts of Numba."""

    def find_class(self, module: str, name: str) -> Any:
        if module not in sys.modules and not module.startswith("numba."):
            raise ImportError(module)
        return super().find_class(module, name)


class DiskCache(NullCache):  # type: ignore[misc]
    """What a Numba dispatcher consults before and after it compiles its one signature."""

    def __init__(self, name: str, digest: str) -> None:
        self._name = name
        self._path = _file_of(digest)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Let one process at a time compile this code, so that the others can load its result.

        The lock only saves work, so compiling goes ahead without one that cannot be had.
        """
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError, NotImplementedError):
                if not self._path.exists():
                    stack.enter_context(_lock(self._path.with_suffix(".lock"), self._name))
            yield

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(Exception):  # whatever went wrong, compiling puts it right
            symbols, reduced = _read(self._path)
            _provide(symbols, context)
            return CompileResult._rebuild(context, *reduced)
        log.info("Compiling %s", self._name)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # it holds addresses from this process
            return
        _write(self._path, (_outside_symbols(result.library), result._reduce()))
        _drop_unused(self._path.parent)


def cached_part(digest: str, compile_it: Callable[[], Part]) -> Part:
    """A new entry, such as a user's agent, then compiles only the kernels that are new too."""
    path = _file_of(digest)
    with contextlib.suppress(Exception):
        return restored_part(*_read(path))
    part = compile_it()
    if not part.library.has_dynamic_globals:
        _write(path, part.stored())
    return part


def _file_of(digest: str) -> Path:
    return cache_folder() / f"{digest}.compiled"


def _read(path: Path) -> Any:
    content = path.read_bytes()
    checksum, payload = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
    if checksum != hashlib.sha256(payload).digest():
        raise ValueError("the file is damaged")
    with contextlib.suppress(OSError):
        path.touch()
    return _Unpickler(io.BytesIO(payload)).load()


def _write(path: Path, code: Any) -> None:
    payload = serialize.dumps(code)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, hashlib.sha256(payload).digest() + payload, durable=False)
    except OSError as error:
        log.info("Cannot keep compiled code in %s: %s", path.parent, error.strerror)


@functools.cache  # once in a process
def _drop_unused(folder: Path) -> None:
    for path in folder.glob("*.compiled*"):
        with contextlib.suppress(OSError):
            is_ours = path.name.endswith((".compiled", ".compiled.part"))
            if is_ours and path.stat().st_mtime < time.time() - _KEEP_UNUSED_SECONDS:
                path.unlink()
