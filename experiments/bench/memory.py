"""Whether memory stays flat: the peak after a tenth of a long job, and after all of it."""

import msgspec

from cornered.engine.envs import GameVectorEnv
from cornered.engine.registry import load_game
from cornered.experiments.bench.envs import record_tape, replaying
from cornered.experiments.bench.measuring import Workload, in_fresh_process, peak_mb, speed_of
from cornered.experiments.bench.positions import mid_game_views
from cornered.experiments.bench.report import Measurement
from cornered.experiments.bench.search import searching

STEPS, SEARCHES = 10_000_000, 1000

_ENVS, _SIMS = 1024, 1000


class Peaks(msgspec.Struct):
    rate: float
    early_mb: float | None
    peak_mb: float | None


def memory_rows(name: str, seed: int) -> list[Measurement]:
    rows = []
    for job, count, unit in (("steps", STEPS, "steps"), ("searches", SEARCHES, "simulations")):
        found = in_fresh_process(_run_job, job, name, count, seed)
        row = Measurement(name, f"{count:,} {job}", count, speed_of([found.rate]), unit=unit)
        row.early_mb, row.peak_mb = found.early_mb, found.peak_mb
        rows.append(row)
    return rows


def _run_job(job: str, name: str, times: int, seed: int) -> Peaks:
    game = load_game(name)
    if job == "steps":
        envs = GameVectorEnv(game, _ENVS, opponent=None, illegal="raise")
        work, times = replaying(envs, record_tape(envs, seed), seed), times // _ENVS + 1
    else:
        work = searching("mcts", mid_game_views(game, seed), sims=_SIMS)
    return peaks_of(work, times)


def peaks_of(work: Workload, times: int) -> Peaks:
    work(times // 10 + 1)
    early = peak_mb()
    units, seconds = work(times)
    return Peaks(units / seconds, early, peak_mb())
