"""The agent `random`: every legal action is equally likely."""

import random

from cornered.engine.errors import CorneredError
from cornered.engine.seeds import derive_seed
from cornered.engine.view import View


class RandomAgent:
    def __init__(self) -> None:
        self.reset(0)

    def reset(self, seed: int | None) -> None:
        self._rng = random.Random(derive_seed(seed))

    def act(self, view: View) -> int:
        if not view.legal_actions():
            raise CorneredError("this seat has no action to choose")
        return self._rng.choice(view.legal_actions())
