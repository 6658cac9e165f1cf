"""The statistics of matches: Elo from pairs of games, and the sequential test."""

from typing import TYPE_CHECKING

from cornered.engine.lazy import lazy_exports

if TYPE_CHECKING:
    from cornered.experiments.stats.pairs import PairStats, pair_stats
    from cornered.experiments.stats.sequential import sprt_bounds, sprt_llr

__all__ = ["PairStats", "pair_stats", "sprt_bounds", "sprt_llr"]

__getattr__, __dir__ = lazy_exports(
    __name__, {"pairs": ["PairStats", "pair_stats"], "sequential": ["sprt_bounds", "sprt_llr"]}
)
