"""Tournaments, their statistics and plots, benchmarks, and the command line."""

from typing import TYPE_CHECKING

from cornered.engine.lazy import lazy_exports

if TYPE_CHECKING:
    from cornered.experiments.tournament.results import TournamentResults, read_results
    from cornered.experiments.tournament.run import run_tournament

__all__ = ["TournamentResults", "read_results", "run_tournament"]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "tournament.results": ["TournamentResults", "read_results"],
        "tournament.run": ["run_tournament"],
    },
)
