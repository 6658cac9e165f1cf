"""PPO's steps a second with the network `net`, beside those with `conv`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from cornered.engine.registry import load_game
from cornered.engine.util.checks import MAX_THREADS, squeeze, whole
from cornered.engine.util.textfiles import PathLike
from cornered.experiments.bench.memory import Peaks, peaks_of
from cornered.experiments.bench.processes import in_fresh_process
from cornered.experiments.bench.report import GAMES, Measurement, new_report
from cornered.experiments.bench.results import BenchResults, prepare_folder
from cornered.experiments.bench.timing import Timer, Workload, timed
from cornered.experiments.common.machine import usable_cores
from cornered.experiments.training.ppo.run import learner_for
from cornered.experiments.training.ppo.settings import checked_settings

if TYPE_CHECKING:
    from cornered.experiments.training.ppo.trainer import Learner

_MEMORY_UPDATES = 30


def bench_train(
    *,
    threads: int | None = None,
    device: str = "cpu",
    rounds: int = 5,
    seconds: float = 2.0,
    seed: int = 1,
    out: PathLike | None = None,
) -> BenchResults:
    """Time PPO's rollouts and updates, from random weights and with each network's defaults.

    Each side works for about `seconds` in each round, by default on one thread for each core. The
    folder `out` gets new files.
    """
    timer, seed = Timer(rounds, seconds), whole("seed", seed, 0, 2**63 - 1)
    cores, device = min(usable_cores(), MAX_THREADS), squeeze(str(device))
    threads = cores if threads is None else whole("threads", threads, 1, MAX_THREADS)
    folder = prepare_folder(out)
    rows = [_time_game(name, device, threads, timer, seed) for name in GAMES]
    settings: dict[str, float | str] = {"threads": threads, "device": device}
    settings |= {"seconds": timer.seconds, "seed": seed}
    return BenchResults(new_report("train", "steps", "conv", settings, rows), folder)


def _time_game(name: str, device: str, threads: int, timer: Timer, seed: int) -> Measurement:
    with (
        _training(name, "net", device, threads, seed) as (learner, ours, steps),
        _training(name, "conv", device, threads, seed) as (_, theirs, _),
    ):
        net, conv = timer.compare([ours, theirs])
    row = Measurement(name, "ppo", steps, net, conv)
    seconds: dict[str, float] = vars(learner)["seconds"]
    row.time_shares = {part: each / sum(seconds.values()) for part, each in seconds.items()}
    found = in_fresh_process(_memory_of, name, device, threads, seed, _MEMORY_UPDATES)
    row.early_mb, row.peak_mb = found.early_mb, found.peak_mb
    return row


@contextmanager
def _training(
    name: str, network: str, device: str, threads: int, seed: int
) -> Iterator[tuple["Learner", Workload, int]]:
    """A learner, a workload of its updates, and the steps in each."""
    game = load_game(name)
    settings, start = checked_settings(game, seed, network, {})
    steps = settings.envs * settings.rollout_steps

    def train(updates: int) -> int:
        for _ in range(updates):
            learner.update(settings.learning_rate)
        return updates * steps

    with learner_for(game, settings, start, device, threads) as learner:
        learner.begin_stage(0)
        yield learner, timed(train), steps


def _memory_of(name: str, device: str, threads: int, seed: int, updates: int) -> Peaks:
    with _training(name, "net", device, threads, seed) as (_, workload, _):
        return peaks_of(workload, updates)
