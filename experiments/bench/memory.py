"""Whether memory stays flat: the peak after a tenth of a long job, and after all of it.

Each job has a fresh process, so that the peak is its own.
"""

import contextlib
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import msgspec

from cornered.engine.envs import GameVectorEnv
from cornered.engine.errors import CorneredError
from cornered.engine.registry import load_game
from cornered.experiments.bench.envs import record_tape, replaying
from cornered.experiments.bench.positions import mid_game_views
from cornered.experiments.bench.report import Measurement
from cornered.experiments.bench.search import searching
from cornered.experiments.bench.timing import rate_of

T = TypeVar("T")

STEPS, SEARCHES = 10_000_000, 1000

_ENVS, _SIMS = 1024, 1000


class _Peaks(msgspec.Struct):
    rate: float
    early_mb: float | None
    peak_mb: float | None


def memory_rows(name: str, seed: int) -> list[Measurement]:
    rows = []
    for job, count, unit in (("steps", STEPS, "steps"), ("searches", SEARCHES, "simulations")):
        found = in_fresh_process(_Peaks, _run_job, job, name, count, seed)
        row = Measurement(name, f"{count:,} {job}", count, rate_of([found.rate]), unit=unit)
        row.early_mb, row.peak_mb = found.early_mb, found.peak_mb
        rows.append(row)
    return rows


def _run_job(job: str, name: str, count: str, seed: str) -> _Peaks:
    game, times = load_game(name), int(count)
    if job == "steps":
        envs = GameVectorEnv(game, _ENVS, opponent=None, illegal="raise")
        work, times = replaying(envs, record_tape(envs, int(seed)), int(seed)), times // _ENVS + 1
    else:
        work = searching("mcts", _SIMS, mid_game_views(game, int(seed)))
    work(times // 10 + 1)
    early = peak_mb()
    units, seconds = work(times)
    return _Peaks(units / seconds, early, peak_mb())


def in_fresh_process(kind: type[T], job: Callable[..., T], *arguments: object) -> T:
    """The result of a module's function, which gets its arguments as text."""
    code = (
        f"import sys, msgspec; from {job.__module__} import {job.__name__} as job; "
        "print(msgspec.json.encode(job(*sys.argv[1:])).decode())"
    )
    command = [sys.executable, "-P", "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        why = done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}"
        raise CorneredError(f"the step {arguments[0]!r} failed: {why}")
    return msgspec.json.decode(done.stdout, type=kind)


def peak_mb() -> float | None:
    # On Linux, `getrusage` would count the parent's peak too.
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                return int(line.split()[1]) * 1024 / 1e6
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return None
