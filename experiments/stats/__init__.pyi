from .pairs import PairStats, pair_stats, sprt_bounds, sprt_llr

__all__ = ["PairStats", "pair_stats", "sprt_bounds", "sprt_llr"]
