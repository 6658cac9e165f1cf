"""The parts of the OpenSpiel games. `cornered.engine.envs.openspiel` is the way in."""
