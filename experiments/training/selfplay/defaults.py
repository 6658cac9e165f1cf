"""The defaults of `train_selfplay`, apart from it so that `--help` can show them without Numba."""

MINUTES = 30
SIMS = 32
DECISIONS = 16_384
LEARNING_RATE = 0.003
EVALUATION_GAMES = 60
WIDTH = 128
# Left to themselves, Bright's players stop attacking early, and then forget how to defend.
MCTS_GAMES = {"bright": 0.5}
