"""The one tree search, and the budgets and reports that it shares with `minimax`."""
