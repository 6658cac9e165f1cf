"""PPO's steps a second, beside those of sb3-contrib's `MaskablePPO` on the same environments."""

import itertools
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from cornered.engine.envs import sb3_env
from cornered.engine.registry import load_game
from cornered.engine.util.checks import MAX_THREADS, normalise
from cornered.engine.util.errors import needing
from cornered.experiments.bench.config import TrainConfig
from cornered.experiments.bench.measuring import Timer, Workload, in_fresh_process, timed
from cornered.experiments.bench.memory import Peaks, peaks_of
from cornered.experiments.bench.report import GAMES, BenchReport, Measurement
from cornered.experiments.bench.runner import benchmark
from cornered.experiments.common.machine import usable_cores
from cornered.experiments.training.ppo.config import PpoConfig
from cornered.experiments.training.run import configured, learning

if TYPE_CHECKING:
    from cornered.experiments.training.loop import Learner

_MEMORY_UPDATES = 30
_PEER_ENVS, _PEER_STEPS = 256, 32


@benchmark(TrainConfig)
def bench_train(config: TrainConfig, report: BenchReport) -> list[Measurement]:
    threads = config.threads or min(usable_cores(), MAX_THREADS)
    device = normalise(str(config.device))
    report.settings |= {"threads": threads, "device": device}
    return [_time_game(name, device, threads, config.timer, config.seed) for name in GAMES]


def _time_game(name: str, device: str, threads: int, timer: Timer, seed: int) -> Measurement:
    with (
        _training(name, device, threads, seed) as (learner, ours, steps),
        _maskable_ppo(name, device, seed) as theirs,
    ):
        speed, peer = timer.compare([ours, theirs])
    row = Measurement(name, "ppo", steps, speed, peer)
    seconds: dict[str, float] = vars(learner)["seconds"]
    row.time_shares = {part: each / sum(seconds.values()) for part, each in seconds.items()}
    found = in_fresh_process(_memory_of, name, device, threads, seed, _MEMORY_UPDATES)
    row.early_mb, row.peak_mb = found.early_mb, found.peak_mb
    return row


@contextmanager
def _training(
    name: str, device: str, threads: int, seed: int
) -> Iterator[tuple["Learner", Workload, int]]:
    """A learner, a workload of its updates, and the steps in each."""
    game, done = load_game(name), itertools.count()
    config, start = configured(
        PpoConfig, game, {"seed": seed, "device": device, "threads": threads}
    )

    def train(updates: int) -> int:
        for _ in range(updates):
            learner.update(next(done), 0.0)
        return updates * int(config.steps_an_update)

    with learning(game, config, start) as (_, learner):
        train(1)  # which compiles
        vars(learner)["seconds"].update(environment=0, inference=0, update=0)
        yield learner, timed(train), config.steps_an_update


@contextmanager
def _maskable_ppo(name: str, device: str, seed: int) -> Iterator[Workload]:
    """Its usual network, with one pass over each rollout as ours has, against `random`."""
    with needing("train", "This benchmark"):
        from sb3_contrib import MaskablePPO
    envs: Any = sb3_env(name, _PEER_ENVS, opponent="random")
    options: dict[str, Any] = {"n_steps": _PEER_STEPS, "batch_size": 1024, "n_epochs": 1}
    model = MaskablePPO("MlpPolicy", envs, seed=seed % 2**32, device=device, **options)

    def train(updates: int) -> int:
        model.learn(steps := updates * _PEER_ENVS * _PEER_STEPS, reset_num_timesteps=False)
        return steps

    with closing(envs):
        yield timed(train)


def _memory_of(name: str, device: str, threads: int, seed: int, updates: int) -> Peaks:
    with _training(name, device, threads, seed) as (_, workload, _):
        return peaks_of(workload, updates)
