"""The agent `random`: every legal action is equally likely. It never changes between releases."""

from cornered.agents.searcher import choices_in
from cornered.engine.game import Game
from cornered.engine.jit.compiler import entry
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import random_below, rng_cell
from cornered.engine.view import View


@entry
def pick_among(rng: Array, count: int) -> int:
    return random_below(rng[0], count)


class RandomAgent:
    def __init__(self) -> None:
        self.reset(0)

    def reset(self, seed: int | None = None) -> None:
        self._rng = rng_cell(seed)

    def prepare(self, game: Game) -> None:
        pick_among.bind(self._rng, 1)

    def act(self, view: View) -> int:
        legal = choices_in(view)
        return legal[pick_among(self._rng, len(legal))]
