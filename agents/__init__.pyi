from .factory import make_agent
from .mcts import Mcts
from .net.agent import Net
from .net.batch import BatchSearch, SearchResults
from .net.search import puct_terms
from .network.predictor import Predictor, load_network, predict
from .search.mcts_solver import unless_proven
from .search.searcher import Analysis, Candidate
from .search.tree import available, children_of
from .solver import Solution, solve
from .uct import Uct

__all__ = [
    "Analysis",
    "BatchSearch",
    "Candidate",
    "Mcts",
    "Net",
    "Predictor",
    "SearchResults",
    "Solution",
    "Uct",
    "available",
    "children_of",
    "load_network",
    "make_agent",
    "predict",
    "puct_terms",
    "solve",
    "unless_proven",
]
