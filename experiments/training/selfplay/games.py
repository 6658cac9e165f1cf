"""Plays a chunk of a round, wholly in compiled code."""

import functools
from collections.abc import Mapping
from typing import Annotated

import numpy as np

from cornered.agents.mcts import Mcts
from cornered.agents.net.agent import Net
from cornered.agents.net.search import search_fields
from cornered.agents.network.layout import layout_of
from cornered.agents.network.model import new_eval_cache, new_network
from cornered.agents.search import gumbel
from cornered.agents.search.budget import UNLIMITED
from cornered.agents.search.simulation import open_root, run_simulations, start_counting
from cornered.agents.search.tree import Search, children_of, clear_tree, new_search, root_of
from cornered.agents.search.treesearch import node_type
from cornered.engine.game import Game
from cornered.engine.internal import rules_array, start_array
from cornered.engine.jit.compiler import entry, kernel, routine
from cornered.engine.jit.memory import assign, local_array, local_copy
from cornered.engine.jit.record import Array, Bool, Int8, Record
from cornered.engine.jit.rng import random_below, random_fraction, random_word
from cornered.engine.jit.struct import Struct
from cornered.engine.kernels.interface import apply, hide
from cornered.engine.kernels.play import draw_all
from cornered.engine.kernels.seats import MAX_SEATS, NOBODY, BaseRules, BaseState, is_over, share_of
from cornered.engine.players import compiled
from cornered.engine.util.seeds import derive_seed
from cornered.experiments.training.selfplay.buffer import FAVOURITES, WHOLE, Decision
from cornered.experiments.training.selfplay.settings import CHUNK, SelfplaySettings

_NODES_A_SIMULATION = 256
_MOST_SIMS_AN_ACTION = 8  # so that a choice among few actions is quick

_layout_of = functools.lru_cache(maxsize=4)(layout_of)


class SearchValue(Record):
    """What one search expected."""

    seat: Int8
    shares: Annotated[list[float], np.float64, MAX_SEATS]
    is_cut: Bool  # if the game went on by another action than the search's, or not at all
    is_by_mcts: Bool  # which cuts only the mover's return: the others must reckon with such play


class SelfplayWorkspace(Struct):
    search: Search
    decisions: Array
    values: Array  # one for each decision
    opening_turns: int
    exploration: float
    mcts: compiled.CompiledAgent
    mcts_games: float
    mcts_turns: int
    history: Array  # of one game, but with only the actions of `mcts`
    td_lambda: float
    stop: Array  # one flag, which another thread sets to abandon the chunk


def play_chunk(
    game: Game,
    settings: SelfplaySettings,
    tensors: Mapping[str, Array],
    round_: int,
    chunk: int,
    stop: Array | None = None,
) -> Array:
    """Its decisions. Each chunk has a random stream of its own, whichever worker plays it."""
    network = new_network(_layout_of(game, settings.survey), tensors)
    sims, cache = settings.sims, functools.partial(new_eval_cache, network)
    root = gumbel.new_root(game, settings.considered, settings.sharpness, 1, _MOST_SIMS_AN_ACTION)
    fields = search_fields(network, cache, sims + 2, sims, c=settings.c)
    nodes = _NODES_A_SIMULATION * (sims + 16)
    work = SelfplayWorkspace(
        search=new_search(game, node_type(Net), nodes, limit=sims, root=root, **fields),
        decisions=Decision.array(CHUNK),
        values=SearchValue.array(CHUNK),
        opening_turns=settings.opening_turns,
        exploration=0.0 if game.has_secrets else settings.exploration,
        mcts=_mcts_for(game, settings),
        mcts_games=settings.mcts_games,
        mcts_turns=settings.mcts_turns,
        history=compiled.ActionHistory.array(1),
        td_lambda=settings.td_lambda,
        stop=np.zeros(1, np.bool_) if stop is None else stop,
    )
    work.search.rng.counter = derive_seed(settings.seed, "selfplay", round_, chunk)
    play_games(rules_array(game), start_array(game), work)
    return work.decisions


def _mcts_for(game: Game, settings: SelfplaySettings) -> compiled.CompiledAgent:
    """If it never plays, a stand-in that costs no compiling."""
    agent = Mcts(sims=settings.mcts_sims, mb=1, reuse=False)
    found = compiled.compile_agent(agent if settings.mcts_games else None, game, 1)
    assert found is not None
    return found


@routine
def decide(
    rules: BaseRules, state: BaseState, work: SelfplayWorkspace, index: int, is_random: bool
) -> None:
    """Search from the view of the seat to act, and write down the decision and its value."""
    search, decision, value = work.search, work.decisions[index], work.values[index]
    assign(search.seen, state)
    hide(rules, search.seen, state.player)
    clear_tree(search)
    start_counting(search)
    open_root(root_of(search), search)
    run_simulations(search, UNLIMITED)  # until the halving ends
    children, best = search.nodes[children_of(root_of(search))], gumbel.best_child(search)

    value.seat, value.is_cut, value.is_by_mcts = state.player, is_random, False
    for seat in range(rules.players):
        value.shares[seat] = gumbel.mean_share(search, best, seat)
    played = random_below(search.rng, len(children)) if is_random else best
    decision.action = children[played].action

    gumbel.improve_policy(search)
    order, policy = search.root.order[0], search.root.policy
    listed = min(FAVOURITES, len(children))
    gumbel.bring_forward(order, policy, len(children), listed)
    for place in range(listed):
        decision.favourites[place] = children[order[place]].action
        decision.odds[place] = WHOLE * policy[order[place]]


@routine
def let_mcts_play(state: BaseState, work: SelfplayWorkspace, index: int) -> None:
    """Its action replaces the search's, whose policy is still the target."""
    decision, history = work.decisions[index], work.history[0]
    compiled.reset(work.mcts, 0, state, history, random_word(work.search.rng))
    compiled.decide(work.mcts, 0, state, history)
    action = compiled.action_at(history, history.length - 1)
    work.values[index].is_by_mcts, decision.action = action != decision.action, action


@kernel
def assign_targets(
    rules: BaseRules, work: SelfplayWorkspace, first: int, end: int, result: Array
) -> None:
    """Give a game's decisions their values: TD(λ) returns (Sutton, 1988) over the searches' values.

    Where hands are hidden, an observer uses only its own searches, since the others ignore its
    hand. At a cut it must make do with the mover's.
    """
    for observer in range(rules.players):
        for seat in range(rules.players):
            share = result[seat]
            for index in range(end - 1, first - 1, -1):
                value = work.values[index]
                if value.is_cut or (value.is_by_mcts and value.seat == observer):
                    share = value.shares[seat]
                elif value.seat == observer or not rules.has_secrets:
                    share += (1 - work.td_lambda) * (value.shares[seat] - share)
                work.decisions[index].shares[observer, seat] = WHOLE * min(share, 1.0)


@entry
def play_games(rules_cell: Array, start: Array, work: SelfplayWorkspace) -> None:
    rules, rng = rules_cell[0], work.search.rng
    state, draw_rng, result = (
        local_copy(start[0]),
        local_copy(rng),
        local_array(MAX_SEATS, np.float64),
    )
    index = 0
    while index < len(work.decisions):
        first, random_turns = index, random_below(rng, work.opening_turns + 1)
        mcts_seat, mcts_turns = NOBODY, 0
        if work.mcts_games and random_fraction(rng) < work.mcts_games:
            mcts_seat = random_below(rng, rules.players)
            mcts_turns = random_below(rng, work.mcts_turns + 1)
        assign(state, start[0])
        while index < len(work.decisions):
            if work.stop[0]:
                return
            luck = draw_rng.counter = random_word(rng)
            draw_all(rules, state, draw_rng)
            if is_over(state):
                break
            is_random = state.turn < random_turns or random_fraction(rng) < work.exploration
            decide(rules, state, work, index, is_random)
            decision = work.decisions[index]
            decision.luck, decision.begins_game = luck, index == first
            if state.player == mcts_seat and state.turn < mcts_turns and not is_random:
                let_mcts_play(state, work, index)
            apply(rules, state, decision.action)
            index += 1
        for seat in range(rules.players):
            result[seat] = share_of(state, seat) if is_over(state) else 0.0
        if not is_over(state):
            work.values[index - 1].is_cut = True
        assign_targets(rules, work, first, index, result)
