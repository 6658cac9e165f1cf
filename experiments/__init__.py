"""Tournaments, their statistics and plots, benchmarks, and the command line."""

from typing import TYPE_CHECKING

from cornered.engine.lazy import lazy_exports

if TYPE_CHECKING:
    from cornered.experiments.bench.envs import bench_envs
    from cornered.experiments.bench.movegen import bench_movegen
    from cornered.experiments.bench.playouts import bench_playouts
    from cornered.experiments.bench.results import BenchResults
    from cornered.experiments.bench.scale import bench_scale
    from cornered.experiments.bench.search import bench_net
    from cornered.experiments.bench.suite import bench_all
    from cornered.experiments.bench.tournaments import bench_tournament, bench_workers
    from cornered.experiments.selfplay.results import SelfplayResults
    from cornered.experiments.selfplay.run import train_selfplay
    from cornered.experiments.tournament.experiment import ExperimentResults, run_experiment
    from cornered.experiments.tournament.results import TournamentResults, read_results
    from cornered.experiments.tournament.run import run_tournament
    from cornered.experiments.tournament.sprt import SprtResults, run_sprt
    from cornered.experiments.training.results import TrainingResults
    from cornered.experiments.training.run import train_ppo

__all__ = [
    "BenchResults",
    "ExperimentResults",
    "SelfplayResults",
    "SprtResults",
    "TournamentResults",
    "TrainingResults",
    "bench_all",
    "bench_envs",
    "bench_movegen",
    "bench_net",
    "bench_playouts",
    "bench_scale",
    "bench_tournament",
    "bench_workers",
    "read_results",
    "run_experiment",
    "run_sprt",
    "run_tournament",
    "train_ppo",
    "train_selfplay",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "bench.envs": ["bench_envs"],
        "bench.movegen": ["bench_movegen"],
        "bench.playouts": ["bench_playouts"],
        "bench.results": ["BenchResults"],
        "bench.scale": ["bench_scale"],
        "bench.search": ["bench_net"],
        "bench.suite": ["bench_all"],
        "bench.tournaments": ["bench_tournament", "bench_workers"],
        "selfplay.results": ["SelfplayResults"],
        "selfplay.run": ["train_selfplay"],
        "tournament.experiment": ["ExperimentResults", "run_experiment"],
        "tournament.results": ["TournamentResults", "read_results"],
        "tournament.run": ["run_tournament"],
        "tournament.sprt": ["SprtResults", "run_sprt"],
        "training.results": ["TrainingResults"],
        "training.run": ["train_ppo"],
    },
)
