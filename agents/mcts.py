"""The agent `mcts`: tree search guided by the game's evaluation.

The evaluation gives each new child a prior and `bias` virtual visits (prior knowledge, as in Gelly
and Silver, 2007). Selection is by PUCT, whose formula is in `net/search.py`.
"""

import math
from typing import Any

import numpy as np

from cornered.agents.search.budget import UNLIMITED
from cornered.agents.search.mcts_solver import proven_share, winners_of
from cornered.agents.search.reuse import GAME, NEVER
from cornered.agents.search.searcher import AUTO, is_auto
from cornered.agents.search.simulation import back_up_average
from cornered.agents.search.tree import (
    UNPROVEN,
    Node,
    Search,
    available,
    children_of,
    find_available,
)
from cornered.agents.search.treesearch import TreeSearcher
from cornered.engine.game import Game
from cornered.engine.jit.compiler import kernel
from cornered.engine.jit.memory import assign, clear, local_array, local_copy
from cornered.engine.jit.record import Float32, Int32
from cornered.engine.kernels.interface import apply, play_informed
from cornered.engine.kernels.play import draw_all, win_shares
from cornered.engine.kernels.seats import MAX_SEATS, BaseState, is_over
from cornered.engine.util.checks import check_float, check_int, flag

# Random walls say little about Got 'Em!, so there a leaf is evaluated at once. TrapMove is a race
# to last longest, which playouts evaluate well; they also suit a game that has no evaluation.
_PLAYOUTS = {"c": 1.3, "bias": 3, "temperature": 0.3, "cutoff": None, "blend": 0.5}
_BY_GAME: dict[str, dict[str, Any]] = {
    "brainy": {"c": 0.22, "bias": 3, "temperature": 0.1, "cutoff": 0, "blend": 0},
    "bright": {"c": 0.35, "bias": 3, "temperature": 0.1, "cutoff": 0, "blend": 0},
}
_FOR_TWO = {"bright": {"c": 1.26, "bias": 18, "temperature": 0.03}}  # no better for more players
_ONE = np.float32(1)


def constants_for_any_players(game: Game) -> dict[str, Any]:
    return _BY_GAME.get(game.name, _PLAYOUTS).copy()


class MctsNode(Node):
    amaf_visits: Int32  # simulations in which the seat played this action here or later
    amaf_average: Float32


@kernel
def expand_by_evaluation(node: MctsNode, search: Search, state: BaseState) -> int:
    """Evaluate the position after each action that is new here."""
    rules, settings, after = search.rules, search.settings, local_copy(state)
    count, seed = find_available(search, state, node), search.rng.counter
    for place in range(count):
        child = available(search, place)
        child.availability += 1
        if child.availability > 1:
            continue
        child.prior_value, child.prior = 0.5, 1.0
        if settings.bias > 0:
            assign(after, state)
            search.rng.counter = seed  # the same draws make a fair comparison
            apply(rules, after, child.action)
            draw_all(rules, after, search.rng)
            win_shares(rules, after, search.shares)
            child.prior_value = search.shares[child.seat]
            child.prior = math.exp((child.prior_value - _ONE) / settings.temperature)
            if search.solver and not rules.has_chance and is_over(after):
                child.winners = winners_of(after)
    return count


@kernel
def select_with_bias(node: MctsNode, search: Search, state: BaseState, count: int) -> int:
    """The available child with the highest value plus exploration bonus."""
    settings, total_prior = search.settings, np.float32(0)
    for place in range(count):
        total_prior += available(search, place).prior
    c_puct, weight, rave = settings.c / total_prior, settings.bias + np.float32(1e-6), settings.rave
    best, highest = 0, np.float32(-2)
    for place in range(count):
        child = available(search, place)
        visits = np.float32(child.visits)
        value = (child.average * visits + child.prior_value * weight) / (visits + weight)
        if rave > 0:
            amaf_visits = np.float32(child.amaf_visits)
            amaf_weight = amaf_visits * rave / (amaf_visits + rave)
            value += (child.amaf_average - value) * amaf_weight / (amaf_weight + visits + weight)
        exploration = math.sqrt(np.float32(child.availability)) / (_ONE + visits)
        score = value + c_puct * child.prior * exploration
        if child.winners != UNPROVEN:
            share = np.float32(proven_share(child.winners, child.seat))
            # Equals take turns, since they may differ in who else wins.
            score = np.float32(1e-3) / (_ONE + visits) + (share if share > 0 else -_ONE)
            score = np.float32(math.inf) if share == _ONE else score
        if score > highest:
            best, highest = place, score
    return best


@kernel
def evaluate_by_cut_playout(leaf: MctsNode, search: Search, state: BaseState) -> None:
    """A playout as far as the cut-off, blended with the evaluation of the leaf."""
    rules, settings, at_leaf = search.rules, search.settings, local_array(MAX_SEATS, np.float64)
    if settings.blend > 0:
        win_shares(rules, state, at_leaf)
    steps = 0
    while steps < settings.cutoff and not is_over(state):
        seat = state.player
        settings.was_played[seat, play_informed(rules, state, search.rng, settings.samples)] = True
        draw_all(rules, state, search.rng)
        steps += 1
    win_shares(rules, state, search.shares)
    if settings.blend > 0:
        for seat in range(rules.players):
            search.shares[seat] += settings.blend * (at_leaf[seat] - search.shares[seat])


@kernel
def back_up_with_amaf(node: MctsNode, parent: MctsNode, search: Search) -> None:
    """RAVE's all-moves-as-first statistics (Gelly and Silver, 2007) credit the action, and its
    siblings that the same seat played later."""
    back_up_average(node, parent, search)
    was_played = search.settings.was_played
    if search.settings.rave > 0:
        was_played[node.seat, node.action] = True
        for child in search.nodes[children_of(parent)]:
            if was_played[child.seat, child.action]:
                child.amaf_visits += 1
                change = search.shares[child.seat] - child.amaf_average
                child.amaf_average += change / child.amaf_visits
        if parent.first_child <= search.path[0] < parent.first_child + parent.children:  # the root
            clear(was_played)


class Mcts(TreeSearcher):
    """The agent `mcts`. A subclass may replace its kernels: see docs/guides/own-search.md."""

    Node = MctsNode
    select, evaluate, back_up = select_with_bias, evaluate_by_cut_playout, back_up_with_amaf
    _expand = expand_by_evaluation

    def __init__(
        self,
        *,
        sims: int | None = None,
        ms: float | None = None,
        mb: float = 256,
        threads: int = 1,
        c: float | str = AUTO,
        bias: float | str = AUTO,
        temperature: float | str = AUTO,
        rave: float = 0,
        cutoff: int | str | None = AUTO,
        samples: int = 4,
        blend: float | str = AUTO,
        solver: bool = True,
        reuse: bool = True,
        sample: float = 0,
    ) -> None:
        super().__init__(sims, ms, mb, sample, threads)
        self._reuse = GAME if flag("reuse", reuse) else NEVER
        self._solver = flag("solver", solver)
        self._tuning = {"c": c, "temperature": temperature, "cutoff": cutoff, "blend": blend}
        self._tuning |= {"bias": bias, "rave": rave, "samples": samples}
        self._settings_for(_PLAYOUTS)  # so that a bad value is refused now

    def auto_options(self, game: Game) -> dict[str, Any]:
        """What `auto` stands for in this game."""
        for_two = _FOR_TWO.get(game.name, {}) if game.num_players == 2 else {}
        return constants_for_any_players(game) | for_two

    def _fields(self, game: Game, size: int) -> dict[str, Any]:
        settings = self._settings_for(self.auto_options(game))
        settings["was_played"] = np.zeros((game.num_players, game.num_actions), np.bool_)
        own = {"settings": settings, "solver": self._solver, "stream": 0}
        return super()._fields(game, size) | own

    def _settings_for(self, defaults: dict[str, Any]) -> dict[str, Any]:
        """The given options, checked, with each AUTO filled in."""
        given = self._tuning
        options = given | {name: value for name, value in defaults.items() if is_auto(given[name])}
        ranges = {"c": (0, 100), "temperature": (0.02, 100), "blend": (0, 1)}
        ranges |= {"bias": (0, 10**6), "rave": (0, 10**6)}
        cutoff = options["cutoff"]
        return {
            **{
                name: np.float32(check_float(name, options[name], *ends))
                for name, ends in ranges.items()
            },
            "cutoff": UNLIMITED if cutoff is None else check_int("cutoff", cutoff, 0, 10**6),
            "samples": check_int("samples", options["samples"], 1, 1000),
        }
