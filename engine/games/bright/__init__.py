"""Bright Got 'Em!: hidden cards and coloured squares."""
