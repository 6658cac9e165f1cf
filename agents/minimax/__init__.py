"""The agents `minimax` and `greedy`: depth-first search to a horizon."""
