"""A tournament, from its schedule to its results. `run.py` puts the parts together."""
