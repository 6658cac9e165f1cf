"""Bright Got 'Em!: hidden cards and coloured squares."""

# Importing these registers their kernels.
from cornered.engine.games.bright import features, perft, playouts, simd

__all__ = ["features", "perft", "playouts", "simd"]
