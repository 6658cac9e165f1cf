"""Simultaneous perturbation stochastic approximation (Spall, 1992), in the unit cube.

Every coordinate is moved up or down at random, and that point plays its opposite. The score, times
each sign, estimates the gradient. Steps are divided by the scores' size, as in RMSprop, so that no
gain has to be set for a game. The result is an average of the later points (Polyak, 1990).
At equal games, it comes closer to the optimum than CMA-ES or Nevergrad's TBPSA.
"""

from typing import Annotated, Self

import msgspec
import numpy as np

from cornered.experiments.stats.outcomes import Floats

_PERTURBATION, _PERTURBATION_DECAY = 0.3, 0.101  # the decay is Spall's
_STEP, _STEP_OFFSET = 0.25, 4
_MEMORY = 32  # updates, over which the scores' size is taken


class Spsa(msgspec.Struct):
    point: list[float]
    average: list[float]
    mean_square: Annotated[float, msgspec.Meta(ge=0)] = 0.0  # of a trial's score
    updates: Annotated[int, msgspec.Meta(ge=0)] = 0

    @classmethod
    def at(cls, start: list[float]) -> Self:
        return cls(start, start)

    def opposites(self, signs: Floats) -> Floats:
        """[trial, side, coordinate], from [trial, coordinate]."""
        shift = signs * _PERTURBATION / (1 + self.updates) ** _PERTURBATION_DECAY
        sides: Floats = np.stack([self.point + shift, self.point - shift], axis=1)
        return sides.clip(0, 1)

    def update(self, signs: Floats, scores: Floats) -> None:
        """A trial's score is the lead of its first side."""
        self.updates += 1
        self.mean_square += (np.mean(scores**2).item() - self.mean_square) / min(
            self.updates, _MEMORY
        )
        gradient = scores @ signs / (np.sqrt(len(scores) * self.mean_square) or 1)
        step = _STEP / np.sqrt(self.updates + _STEP_OFFSET)
        point, average = np.clip(self.point + step * gradient, 0, 1), np.array(self.average)
        average += (point - average) * 3 / (self.updates + 2)  # weights grow as the square of time
        self.point, self.average = point.tolist(), average.tolist()
