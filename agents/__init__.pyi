from .factory import make_agent
from .net.batch import BatchSearch, SearchResults
from .search.analysis import Analysis, Candidate
from .solver.solving import Solution, solve

__all__ = [
    "Analysis",
    "BatchSearch",
    "Candidate",
    "SearchResults",
    "Solution",
    "make_agent",
    "solve",
]
