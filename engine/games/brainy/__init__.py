"""Brainy Got 'Em!: no chance and nothing hidden."""
