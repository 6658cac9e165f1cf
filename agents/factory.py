"""`make_agent`, which lives in the engine so that environments can find opponents too."""

from cornered.engine.players.spec import make_agent

__all__ = ["make_agent"]
