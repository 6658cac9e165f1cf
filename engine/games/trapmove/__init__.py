"""TrapMove: hidden chips that move like chess pieces."""

# Importing these registers their kernels.
from cornered.engine.games.trapmove import features, perft, playouts, simd, solving

__all__ = ["features", "perft", "playouts", "simd", "solving"]
