"""The turns of a recorded game in which a seat gave up value."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from cornered.engine.state import State
from cornered.experiments.analysis.reviewers import ActionReview, Reviewer


@dataclass
class Turn:
    number: int  # from 1, as diagrams count
    seat: int
    is_random: bool  # part of a tournament's random opening
    actions: list[int] = field(default_factory=list)
    worst: ActionReview | None = None  # of the action that gave up the most
    worst_action: int = 0
    is_judged: bool = True  # whether every choice in it got a verdict

    @property
    def loss(self) -> float:
        return 0.0 if self.worst is None else self.worst.best_value - self.worst.played_value


def review(
    steps: Iterable[tuple[State, int]],
    opening: int,
    review_action: Reviewer,
    count_step: Callable[[], None] = lambda: None,
) -> list[Turn]:
    """Each action is compared with the best, as its seat saw them, so luck plays no part.

    The steps are the actions, with the state before each. The first `opening` were random.
    """
    turns: list[Turn] = []
    for place, (state, action) in enumerate(steps):
        assert state.player is not None
        if not turns or turns[-1].number != state.turn + 1:
            turns.append(Turn(state.turn + 1, state.player, place < opening))
        turn = turns[-1]
        turn.actions.append(action)
        if len(state.legal_actions()) > 1:
            reviewed = review_action(state, action)
            if reviewed is None:
                turn.is_judged = False
            elif reviewed.best_value - reviewed.played_value > turn.loss:
                turn.worst, turn.worst_action = reviewed, action
        count_step()
    return turns
