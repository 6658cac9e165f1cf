"""Brainy Got 'Em!: no chance and nothing hidden."""

# Importing these registers their kernels.
from cornered.engine.games.brainy import evaluation, perft, playouts, simd, solving

__all__ = ["evaluation", "perft", "playouts", "simd", "solving"]
