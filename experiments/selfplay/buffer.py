"""The replay buffer: the latest rounds of decisions, and the positions in which they were made."""

import numpy as np

from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import Rng
from cornered.experiments.selfplay.decisions import Decision, replay
from cornered.experiments.selfplay.settings import Settings

_FEWEST_ROUNDS = 4


class Buffer:
    """A ring, in which each round has its place."""

    def __init__(self, game: Game, settings: Settings) -> None:
        self._game, self._settings = game, settings
        self._decisions = Decision.array(settings.window * settings.decisions)
        self._states = np.zeros(len(self._decisions), game._start.dtype)
        self._size = 0  # of the part that is filled

    @property
    def decisions(self) -> Array:
        return self._decisions[: self._size]

    @property
    def states(self) -> Array:
        return self._states[: self._size]

    def recent(self, rounds: int) -> tuple[int, int]:
        """Where the decisions to learn from begin, after so many rounds, and how many there are.

        They are the later half, because a young network soon outgrows its first games.
        """
        window, size = self._settings.window, self._settings.decisions
        span = min(max(rounds // 2, _FEWEST_ROUNDS), rounds, window)
        return (rounds - span) % window * size, span * size

    def put(self, round_: int, decisions: Array) -> bool:
        """Store whole rounds from this one on. Says whether their games follow the rules."""
        first = round_ % self._settings.window * self._settings.decisions
        span, game = slice(first, first + len(decisions)), self._game
        self._decisions[span] = decisions
        self._size = max(self._size, span.stop)
        decisions, states = self._decisions[span], self._states[span]
        return replay(game._rules, game._start, decisions, states, Rng.array(1))
