"""TrapMove: hidden chips that move like chess pieces."""

# Importing these registers their kernels.
from cornered.engine.games.trapmove import evaluation, perft, playouts, simd, solving

__all__ = ["evaluation", "perft", "playouts", "simd", "solving"]
