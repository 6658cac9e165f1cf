"""The agent `mcts`: tree search guided by the game's evaluation."""
