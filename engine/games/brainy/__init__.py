"""Brainy Got 'Em!: no chance and nothing hidden."""

# Importing these registers their kernels.
from cornered.engine.games.brainy import evaluation, packs, playouts, solving

__all__ = ["evaluation", "packs", "playouts", "solving"]
