"""Runs a job in a fresh process, so that the peak of memory is its own."""

import contextlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import psutil

from cornered.agents.host.processes import Connection, Spawned, die_with_parent
from cornered.engine.util.errors import CorneredError

T = TypeVar("T")


def in_fresh_process(job: Callable[..., T], *arguments: Any) -> T:
    child = Spawned(do_job)
    try:
        child.connection.send((job, arguments))
        result: T | Exception = child.connection.recv()
    except (EOFError, ConnectionError):
        result = CorneredError("its process died")
    finally:
        child.end()
    if isinstance(result, Exception):
        raise CorneredError(f"the step {arguments[0]!r} failed: {result}")
    return result


def do_job(connection: Connection) -> None:
    die_with_parent()
    job, arguments = connection.recv()
    try:
        connection.send(job(*arguments))
    except Exception as error:
        connection.send(CorneredError(repr(error)))


def peak_mb() -> float | None:
    # On Linux, `getrusage` would count the parent's peak too.
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                return int(line.split()[1]) * 1024 / 1e6
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    if sys.platform == "win32":
        return float(psutil.Process().memory_info().peak_wset / 1e6)
    return None
