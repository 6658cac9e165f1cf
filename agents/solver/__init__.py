"""The exact solver, for two players and no chance."""
