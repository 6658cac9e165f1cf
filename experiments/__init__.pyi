from .bench.envs import bench_envs
from .bench.movegen import bench_movegen
from .bench.playouts import bench_playouts
from .bench.runner import BenchResults
from .bench.search import bench_net, bench_search
from .bench.suite import bench_all
from .bench.tournaments import bench_class, bench_scale, bench_tournament, bench_workers
from .bench.train import bench_train
from .tournament.book import make_openings
from .tournament.experiment import ExperimentResults, run_experiment
from .tournament.rate import RatingResults, rate_agent
from .tournament.results import TournamentResults, read_results
from .tournament.runner import run_tournament
from .tournament.sprt import SprtResults, run_sprt
from .tournament.tune import TuneResults, tune_agent
from .training.dataset import write_dataset
from .training.exploit import ExploitResults, train_exploiter
from .training.loss import Batch
from .training.modules import NetModule
from .training.results import SelfplayResults, TrainingResults
from .training.run import train_ppo, train_selfplay

__all__ = [
    "Batch",
    "BenchResults",
    "ExperimentResults",
    "ExploitResults",
    "NetModule",
    "RatingResults",
    "SelfplayResults",
    "SprtResults",
    "TournamentResults",
    "TrainingResults",
    "TuneResults",
    "bench_all",
    "bench_class",
    "bench_envs",
    "bench_movegen",
    "bench_net",
    "bench_playouts",
    "bench_scale",
    "bench_search",
    "bench_tournament",
    "bench_train",
    "bench_workers",
    "make_openings",
    "rate_agent",
    "read_results",
    "run_experiment",
    "run_sprt",
    "run_tournament",
    "train_exploiter",
    "train_ppo",
    "train_selfplay",
    "tune_agent",
    "write_dataset",
]
