"""Agents that play every game, and an exact solver."""

from typing import TYPE_CHECKING

from cornered.engine.lazy import lazy_exports

if TYPE_CHECKING:
    from cornered.agents.analysis import Analysis, Candidate
    from cornered.agents.factory import make_agent

__all__ = ["Analysis", "Candidate", "make_agent"]

__getattr__, __dir__ = lazy_exports(
    __name__, {"analysis": ["Analysis", "Candidate"], "factory": ["make_agent"]}
)
