"""Playing and judging any game, through its kernels."""

from cornered.engine.jit.compiler import kernel, routine
from cornered.engine.jit.memory import assign, local_copy
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import Rng
from cornered.engine.kernels.interface import draw, play_random, random_item, score
from cornered.engine.kernels.seats import BaseRules, BaseState, is_over, returns, scores_to_returns


@kernel
def draw_all(rules: BaseRules, state: BaseState, rng: Rng) -> None:
    """Make every draw that is due, at random."""
    while state.draws_due:
        draw(rules, state, random_item(rules, state, rng))


@routine
def playout(rules: BaseRules, state: BaseState, rng: Rng) -> int:
    """Finish the game with uniformly random actions, and return how many it took."""
    # Copies on the stack can live in registers.
    game, dice = local_copy(state), local_copy(rng)
    steps = 0
    while not is_over(game):
        if rules.num_items and game.draws_due:
            draw(rules, game, random_item(rules, game, dice))
        else:
            play_random(rules, game, dice)
            steps += 1
    assign(state, game)
    assign(rng, dice)
    return steps


@routine
def evaluate(rules: BaseRules, state: BaseState, values: Array) -> None:
    """Write each seat's return if the game is over, and otherwise the game's guess at it."""
    if is_over(state):
        returns(rules, state, values)
    else:
        score(rules, state, values)
        scores_to_returns(rules, state, values)
