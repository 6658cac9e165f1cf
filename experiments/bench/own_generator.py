"""A user's own move generator: checked against the engine, position by position."""

import inspect
import json
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

from cornered.engine.game import Game
from cornered.engine.kernels import MAX_ACTIONS
from cornered.engine.players.agent import can_take
from cornered.engine.players.imports import function_named
from cornered.engine.registry import short_spec
from cornered.engine.state import State
from cornered.engine.util.checks import check_int
from cornered.engine.util.errors import CorneredError, join, short_repr
from cornered.engine.util.seeds import derive_seed
from cornered.experiments.common.position_files import FORMAT

Generator = str | Callable[..., Any]


class OwnGenerator:
    """It has `read` and `legal_actions`, as the plain Python peer does."""

    read: Callable[[Any], Any]
    legal_actions: Callable[[Any], Iterable[Any]]

    def __init__(self, game: Game, given: Generator) -> None:
        self._game, found = game, function_named("mine", given)
        if not inspect.isclass(found):
            if not can_take(found, 2):
                raise CorneredError("a move generator is a function of (game, position)")
            self.read, self.legal_actions = dict, partial(found, game)
            return
        if not (hasattr(found, "read") and hasattr(found, "legal_actions") and can_take(found, 1)):
            raise CorneredError(
                "a move generator's class takes (game), and has the methods read(position) and "
                "legal_actions(what_read_returned)"
            )
        make: Callable[[Game], Any] = found
        with self.reporting():
            generator = make(game)
        self.read, self.legal_actions = generator.read, generator.legal_actions

    def check(self, states: Iterable[State]) -> None:
        """Raise an error at the first state in which it differs from the engine."""
        for state in states:
            with self.reporting(state):
                answer = self.legal_actions(self.read(state.position()))
                if isinstance(answer, str) or not isinstance(answer, Iterable):
                    raise CorneredError(
                        f"it must return a list of actions, not {short_repr(answer)}"
                    )
                theirs = Counter(map(self._number, islice(answer, 2 * MAX_ACTIONS)))
                legal = set(state.legal_actions())
                faults = {
                    "leaves out": legal - set(theirs),
                    "adds": set(theirs) - legal,
                    "repeats": {action for action in theirs if theirs[action] > 1},
                }
                if words := [
                    f"{fault} {join(map(self._game.action_name, sorted(actions)))}"
                    for fault, actions in faults.items()
                    if actions
                ]:
                    raise CorneredError(f"it {'; it '.join(words)}")

    @contextmanager
    def reporting(self, state: State | None = None) -> Iterator[None]:
        """Whatever goes wrong becomes a plain error, with the position in its notes."""
        try:
            yield
        except Exception as error:
            is_ours = isinstance(error, CorneredError)
            cause = (
                error if is_ours else f"it raised {type(error).__name__}: {short_repr(str(error))}"
            )
            failure = CorneredError(f"your generator fails in {short_spec(self._game)}: {cause}")
            if state is not None:
                file = {
                    "format": FORMAT,
                    "game": short_spec(self._game),
                    "position": state.position(),
                }
                failure.add_note(f"\n{state}\n\nAs a position file:\n{json.dumps(file)}")
            raise failure from (None if is_ours else error)

    def _number(self, action: object) -> int:
        if isinstance(action, str):
            return self._game.parse_action(action)
        return check_int("an action", action, 0, self._game.num_actions - 1)


def states_of_random_games(game: Game, count: int, seed: int) -> Iterator[State]:
    """Every position in turn, so that the first fault is found in a simple one."""
    rng = random.Random(derive_seed(seed, "whole games"))
    state = game.new_state(rng.getrandbits(64))
    for _ in range(count):
        yield state
        state.apply(rng.choice(state.legal_actions()))
        if state.is_over:
            state = game.new_state(rng.getrandbits(64))
