"""What every command says in the same way: errors, progress and the wait for the compiler."""

import _thread
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    Task,
    TextColumn,
    TimeRemainingColumn,
)
from rich.text import Text

from cornered.engine.util.errors import CorneredError

_INTERRUPTED = 130  # the shell's status for Ctrl-C


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn bad input, a failing disk or Ctrl-C into one line and a non-zero exit."""
    # Commands draw only to files, and Matplotlib cannot be imported with a backend that it lacks.
    if "matplotlib" not in sys.modules:
        os.environ.pop("MPLBACKEND", None)
    try:
        with _insistent_interrupts():
            yield
    except (CorneredError, OSError) as error:
        notes = getattr(error, "__notes__", ())
        print(f"Error: {_one_line(error)}", *notes, sep="\n", file=sys.stderr)
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        raise SystemExit(_INTERRUPTED) from None


@contextmanager
def _insistent_interrupts() -> Iterator[None]:
    """Python drops a Ctrl-C that lands in a finaliser or an LLVM callback: deliver it again."""
    previous = sys.unraisablehook

    def hook(dropped: "sys.UnraisableHookArgs") -> None:
        if issubclass(dropped.exc_type, KeyboardInterrupt):
            timer = threading.Timer(0.05, _thread.interrupt_main)
            timer.daemon = True
            timer.start()
        else:
            previous(dropped)

    sys.unraisablehook = hook
    try:
        yield
    finally:
        sys.unraisablehook = previous


def _one_line(error: Exception) -> str:
    message = str(error)
    if isinstance(error, OSError) and error.strerror:
        message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return " ".join(message.splitlines())


class _CompileNotice(logging.Handler):
    has_spoken = False

    def emit(self, record: logging.LogRecord) -> None:
        if not self.has_spoken:
            from cornered.engine.jit.cache import why_unwritable  # which imports Numba

            self.has_spoken, later = True, "and later runs skip it"
            if why := why_unwritable():
                later = (
                    f"in every run, because the compile cache cannot be written ({why}). "
                    "Set CORNERED_CACHE_DIR to a folder that can"
                )
            notice = f"Compiling to machine code. This can take a minute, {later}."
            print(notice, file=sys.stderr, flush=True)


@contextmanager
def compile_notice() -> Iterator[None]:
    """Say once that kernels are being compiled, if any are. Nested uses share the one notice."""
    logger = logging.getLogger("cornered.compile")
    if any(isinstance(handler, _CompileNotice) for handler in logger.handlers):
        yield
        return
    notice, level = _CompileNotice(), logger.level
    logger.addHandler(notice)
    logger.setLevel(min(logger.getEffectiveLevel(), logging.INFO))
    try:
        yield
    finally:
        logger.removeHandler(notice)
        logger.setLevel(level)


class _Status(ProgressColumn):
    def __init__(self, words: Callable[[], str]) -> None:
        super().__init__()
        self._words = words

    def render(self, task: Task) -> Text:
        return Text(self._words())


@contextmanager
def progress_bar(
    name: str,
    total: int,
    done: int = 0,
    *,
    is_shown: bool = True,
    status: Callable[[], str] = str,
) -> Iterator[Callable[[], None]]:
    """Gives a function that counts one step. In a log or a notebook only the end is shown."""
    if not is_shown:
        yield lambda: None
        return
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        _Status(status),
        console=Console(stderr=True, force_terminal=sys.stderr.isatty(), force_jupyter=False),
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task(name, total=total, completed=done)
        bar.advance(task, 0)  # which notices a task that is complete already
        yield lambda: bar.advance(task)
