"""The flags and the ending that the commands `tournament`, `sprt` and `rate` share."""

import contextlib
import errno
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Annotated, Any

import typer
from typer import Option

WITHDRAWN = 3  # the exit status

Seed = Annotated[int, Option(help="Fixes the draws, openings and agents' seeds.")]
Workers = Annotated[int, Option(help="Processes that play; the games stay the same.")]
OpeningTurns = Annotated[
    int | None,
    Option(help="Random turns that begin each deal.  [default: 2 without chance, else 0]"),
]
TurnLimit = Annotated[
    float | None, Option(metavar="SECONDS", help="An agent whose turn takes longer forfeits.")
]
Openings = Annotated[
    str | None, Option(metavar="FILE", help="Begin the deals from these positions, in turn.")
]
Clock = Annotated[
    str | None,
    Option(
        metavar="BANK+INCREMENT",
        help="Each seat's seconds for a game, and more after each of its turns, as in 10+0.1.",
    ),
]
LoadLimit = Annotated[
    float | None,
    Option(
        metavar="SECONDS",
        help="An agent that takes longer to load is withdrawn.  [default: 300 in timed games]",
    ),
]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="Play on the workers of this Dask scheduler.")
]
Out = Annotated[
    str | None,
    Option(metavar="FOLDER", help="Where to save the run. The same command again resumes."),
]
ShowProgress = Annotated[bool, Option(help="Show a progress bar.")]

_DISK_IS_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def run_and_show(run: Callable[[], Any], out: object) -> None:
    from cornered.experiments.tournament.results.outputs import plots_last

    with plots_last():
        results = resumably(run, out)
        print(results)
        ending = f"Saved in {out}" if out else "Nothing was saved; --out FOLDER keeps the games."
        print(ending, flush=True)
    if results.withdrawn:
        raise typer.Exit(WITHDRAWN)


def resumably(run: Callable[[], Any], out: object) -> Any:
    try:
        with _stopping_as_on_ctrl_c():
            return run()
    except KeyboardInterrupt:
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
