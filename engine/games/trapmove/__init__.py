"""TrapMove: hidden chips that move like chess pieces."""

# Importing these registers their kernels.
from cornered.engine.games.trapmove import evaluation, symmetry

__all__ = ["evaluation", "symmetry"]
