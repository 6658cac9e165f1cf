"""Agents that play every game, and an exact solver."""

from typing import TYPE_CHECKING

from cornered.engine.lazy import lazy_exports

if TYPE_CHECKING:
    from cornered.agents.analysis import Analysis, Candidate
    from cornered.agents.factory import make_agent
    from cornered.agents.solver.solving import Solution, solve

__all__ = ["Analysis", "Candidate", "Solution", "make_agent", "solve"]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "analysis": ["Analysis", "Candidate"],
        "factory": ["make_agent"],
        "solver.solving": ["Solution", "solve"],
    },
)
