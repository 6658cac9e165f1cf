"""The games. Each has `rules.py`, its kernels, and `game.py`, its options and positions."""
