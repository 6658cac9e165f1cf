"""The network's value with no search."""

import numpy as np

from cornered.agents.network.model import EvalCache, Network, evaluate, new_eval_cache
from cornered.engine.internal import rules_array, state_array
from cornered.engine.jit.compiler import entry
from cornered.engine.jit.record import Array
from cornered.engine.state import State


@entry
def evaluate_view(rules: Array, seen: Array, seat: int, network: Network, cache: EvalCache) -> None:
    evaluate(rules[0], seen[0], seat, network, cache, 0)


def expected_shares(network: Network, state: State) -> list[float]:
    """Each seat's share of the win in an unfinished game, averaged over the seats' views."""
    game, cache, shares = state.game, new_eval_cache(network, 1), []
    for seat, rank in enumerate(state.ranks()):
        # Without chance, the network has learnt only from the view of the seat to act.
        if rank == 1 and (game.has_chance or seat == state.player):
            evaluate_view(rules_array(game), state_array(state.view(seat)), seat, network, cache)
            shares.append(cache.shares[0, : game.num_players].copy())
    mean: list[float] = np.mean(shares, axis=0).tolist()
    return mean
