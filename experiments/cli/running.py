"""The flags and the ending that the commands which write a run's folder share."""

import contextlib
import errno
import inspect
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Annotated, Any

import typer
from typer import Option

from cornered.experiments.runs.config import Config, options_of

WITHDRAWN = 3  # the exit status

GameSpec = Annotated[
    str, Option(metavar="SPEC", help="brainy, bright, trapmove:players=3, or a TOML rule file.")
]
ShowProgress = Annotated[bool, Option(help="Show a progress bar.")]

_DISK_IS_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def with_options(
    config: type[Config], *left_out: str
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Gives a command's `**options` a flag for each option of the struct that it lacks."""

    def add_flags(command: Any) -> Any:
        *own, rest = inspect.signature(command).parameters.values()
        for name, option in options_of(config).items():
            if name not in (*left_out, *(each.name for each in own)):
                kind = str if option.kind is Any else option.kind
                usual = (
                    config.default_in_words(name)
                    and f"  [default: {config.default_in_words(name)}]"
                )
                needs_no_negative = option.default is False and not usual
                names = [f"--{name.replace('_', '-')}"] if needs_no_negative else []
                names = [option.flag] if option.flag else names
                flag = Option(
                    *names, metavar=option.metavar or None, help=f"{option.meta.description}{usual}"
                )
                annotation = Annotated[kind | None, flag]  # type: ignore[valid-type]
                own.append(
                    rest.replace(
                        name=name,
                        kind=rest.KEYWORD_ONLY,
                        default=None if usual else option.default,
                        annotation=annotation,
                    )
                )
        command.__signature__ = inspect.Signature(own)
        return command

    return add_flags


def run_and_show(run: Callable[[], Any], out: object) -> None:
    from cornered.experiments.tournament.results import plots_last

    with plots_last():
        with resumable(out):
            results = run()
        print(results)
        ending = f"Saved in {out}" if out else "Nothing was saved; --out FOLDER keeps the games."
        print(ending, flush=True)
    if results.withdrawn:
        raise typer.Exit(WITHDRAWN)


@contextlib.contextmanager
def resumable(out: object) -> Iterator[None]:
    try:
        with _stopping_as_on_ctrl_c():
            yield
    except KeyboardInterrupt as stop:
        for standings in getattr(stop, "__notes__", ()):
            print(standings, flush=True)
        print("Stopped. The same command resumes." if out else "Stopped.", file=sys.stderr)
        raise
    except OSError as error:
        if out and error.errno in _DISK_IS_FULL:
            error.strerror = f"{error.strerror}; make room, and the same command resumes"
        raise


@contextlib.contextmanager
def _stopping_as_on_ctrl_c() -> Iterator[None]:
    """A job's time limit or a closed terminal then saves the run, and ends agents' processes."""
    may_handle = threading.current_thread() is threading.main_thread()
    with contextlib.ExitStack() as stack:
        for name in ("SIGTERM", "SIGHUP") if may_handle else ():
            number = getattr(signal, name, None)
            if number and signal.getsignal(number) == signal.SIG_DFL:  # `nohup` has its way
                signal.signal(number, signal.default_int_handler)
                stack.callback(signal.signal, number, signal.SIG_DFL)
        yield
