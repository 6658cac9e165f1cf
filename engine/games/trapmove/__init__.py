"""TrapMove: hidden chips that move like chess pieces."""

# Importing these registers their kernels.
from cornered.engine.games.trapmove import evaluation, playouts, symmetry

__all__ = ["evaluation", "playouts", "symmetry"]
