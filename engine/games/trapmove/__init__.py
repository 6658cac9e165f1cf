"""TrapMove: hidden chips that move like chess pieces."""

# Importing these registers their kernels.
from cornered.engine.games.trapmove import evaluation, observation, perft, playouts, simd, symmetry

__all__ = ["evaluation", "observation", "perft", "playouts", "simd", "symmetry"]
