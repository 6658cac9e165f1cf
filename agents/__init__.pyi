from .factory import make_agent
from .net.batch import BatchSearch, SearchResults
from .network.predictor import Predictor, load_network, predict
from .search.analysis import Analysis, Candidate
from .solver.solving import Solution, solve

__all__ = [
    "Analysis",
    "BatchSearch",
    "Candidate",
    "Predictor",
    "SearchResults",
    "Solution",
    "load_network",
    "make_agent",
    "predict",
    "solve",
]
