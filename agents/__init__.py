"""Agents that play every game, and an exact solver."""

from cornered.engine.agent import make_agent

__all__ = ["make_agent"]
