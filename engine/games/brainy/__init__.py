"""Brainy Got 'Em!: no chance and nothing hidden."""

# Importing these registers their kernels.
from cornered.engine.games.brainy import features, perft, playouts, simd, solving

__all__ = ["features", "perft", "playouts", "simd", "solving"]
