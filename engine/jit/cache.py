"""The disk cache of compiled code: one file for each function and digest.

Numba's own cache keeps a shared index for each function, which processes race to rewrite, and
which one unimportable class makes unreadable. Files that are named by their digest need no index.
"""

import contextlib
import hashlib
import logging
import os
import pickle
import tempfile
import time
from pathlib import Path
from typing import Any

import platformdirs
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

log = logging.getLogger("cornered.compile")

_KEEP_UNUSED_SECONDS = 30 * 24 * 3600
_CHECKSUM_SIZE = hashlib.sha256().digest_size


def cache_folder() -> Path:
    """Never beside the source, which may be read-only."""
    if folder := os.environ.get("CORNERED_CACHE_DIR"):
        return Path(folder)
    if folder := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(folder) / "cornered"
    return platformdirs.user_cache_path("cornered", appauthor=False)


class DiskCache(NullCache):  # type: ignore[misc]
    """What a Numba dispatcher consults before and after it compiles its one signature."""

    def __init__(self, name: str, digest: str) -> None:
        self._name = name
        self._path = cache_folder() / f"{digest}.compiled"

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The same code may have been cached from a module that this process cannot import.
        with contextlib.suppress(OSError, ImportError):
            content = self._path.read_bytes()
            checksum, payload = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
            if checksum == hashlib.sha256(payload).digest():
                with contextlib.suppress(OSError):
                    self._path.touch()
                context.refresh()
                return CompileResult._rebuild(context, *pickle.loads(payload))
        log.info("Compiling %s", self._name)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # it holds addresses from this process
            return
        payload = serialize.dumps(result._reduce())
        try:
            self._write(hashlib.sha256(payload).digest() + payload)
        except OSError as error:
            log.info("Cannot keep compiled code in %s: %s", self._path.parent, error.strerror)

    def _write(self, content: bytes) -> None:
        folder = self._path.parent
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder, suffix=".compiled", delete=False) as file:
            file.write(content)
        Path(file.name).replace(self._path)
        for path in folder.glob("*.compiled"):
            with contextlib.suppress(OSError):
                if path.stat().st_mtime < time.time() - _KEEP_UNUSED_SECONDS:
                    path.unlink()
