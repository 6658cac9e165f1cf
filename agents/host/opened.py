"""Notes the files that an agent opens, through Python's audit events."""

import contextlib
import functools
import os
import sys
from importlib.util import source_from_cache
from typing import Any

from cornered.engine.players.imports import is_users_file

Opened = dict[str, bool]  # by full path, whether the agent wrote the file

_WRITING = os.O_WRONLY | os.O_TRUNC | os.O_APPEND | os.O_EXCL

_opened: Opened | None = None


def note_opened_in(opened: Opened | None) -> None:
    """From now on; None stops it."""
    global _opened
    _listen()
    _opened = opened


def note_safetensors_too() -> None:
    """That library opens files in compiled code, which raises no event."""
    import safetensors

    original = safetensors.safe_open

    def safe_open(filename: Any, *args: Any, **kwargs: Any) -> Any:
        _note(filename, is_written=False)
        return original(filename, *args, **kwargs)

    for name in "safetensors", "safetensors.numpy":
        if name in sys.modules:
            vars(sys.modules[name])["safe_open"] = safe_open


@functools.cache
def _listen() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if _opened is None:
        return
    if event == "open":
        caller = sys._getframe().f_back  # noqa: SLF001
        if not caller or caller.f_globals.get("__name__") != "tokenize":  # a line for a warning
            _note(arguments[0], bool(arguments[2] & _WRITING))
    elif event == "os.rename":
        _note(arguments[1], is_written=True)
    elif event in ("ctypes.dlopen", "import"):  # a compiled library, or an extension module
        _note(arguments[event == "import"], is_written=False)


def _note(name: object, is_written: bool) -> None:
    if _opened is not None and isinstance(name, str | bytes | os.PathLike):
        path = os.path.abspath(os.fsdecode(name))  # noqa: PTH100 (a link keeps its own name)
        with contextlib.suppress(ValueError):  # a module may be read from its cache alone
            path = path if is_written or not path.endswith(".pyc") else source_from_cache(path)
        if is_users_file(path):
            _opened[path] = is_written or _opened.get(path, False)
