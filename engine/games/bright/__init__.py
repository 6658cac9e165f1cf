"""Bright Got 'Em!: hidden cards and coloured squares."""

# Importing these registers their kernels.
from cornered.engine.games.bright import evaluation, perft, playouts, simd

__all__ = ["evaluation", "perft", "playouts", "simd"]
