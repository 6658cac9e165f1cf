"""Tournaments, their statistics and plots, benchmarks, and the command line."""

from typing import TYPE_CHECKING

from cornered.engine.lazy import lazy_exports

if TYPE_CHECKING:
    from cornered.experiments.bench.movegen import bench_movegen
    from cornered.experiments.bench.playouts import bench_playouts
    from cornered.experiments.bench.results import BenchResults
    from cornered.experiments.tournament.results import TournamentResults, read_results
    from cornered.experiments.tournament.run import run_tournament

__all__ = [
    "BenchResults",
    "TournamentResults",
    "bench_movegen",
    "bench_playouts",
    "read_results",
    "run_tournament",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "bench.movegen": ["bench_movegen"],
        "bench.playouts": ["bench_playouts"],
        "bench.results": ["BenchResults"],
        "tournament.results": ["TournamentResults", "read_results"],
        "tournament.run": ["run_tournament"],
    },
)
