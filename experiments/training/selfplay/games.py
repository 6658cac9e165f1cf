"""Plays chunks of a round. With the network `net`, a chunk is one compiled call.

With a module, the call returns whenever leaves wait, and those of several chunks go to it together.
"""

import functools
from typing import Annotated, Any

import numpy as np

from cornered.agents.mcts import Mcts, constants_for_any_players
from cornered.agents.net import callback
from cornered.agents.net.agent import Net
from cornered.agents.net.search import search_fields
from cornered.agents.network.model import Network, new_eval_cache
from cornered.agents.network.module import ModuleEvaluator
from cornered.agents.search import gumbel
from cornered.agents.search.budget import UNLIMITED
from cornered.agents.search.simulation import open_root, run_simulations, start_counting
from cornered.agents.search.tree import Search, children_of, clear_tree, new_search, root_of
from cornered.agents.search.treesearch import node_type
from cornered.engine.game import Game
from cornered.engine.inputs import FEATURES
from cornered.engine.internal import new_states, start_array
from cornered.engine.jit.compiler import entry, kernel, routine
from cornered.engine.jit.memory import assign
from cornered.engine.jit.record import Array, Bool, Int8, Int64, Record, UInt64
from cornered.engine.jit.rng import random_below, random_fraction, random_word
from cornered.engine.jit.struct import Struct
from cornered.engine.kernels.interface import apply, hide
from cornered.engine.kernels.seats import MAX_SEATS, NOBODY, BaseState, is_over, share_of
from cornered.engine.players import compiled
from cornered.engine.util.seeds import derive_seed
from cornered.experiments.training.selfplay.buffer import (
    TOP_ACTIONS,
    WHOLE,
    Decision,
    make_draws,
    next_seed,
)
from cornered.experiments.training.selfplay.config import SelfplayConfig

_NODES_A_SIMULATION = 256


class SearchValue(Record):
    """What one search expected."""

    seat: Int8
    shares: Annotated[list[float], np.float64, MAX_SEATS]
    is_cut: Bool  # if the game went on by another action than the search's, or not at all
    is_by_mcts: Bool  # which cuts only the mover's return: the others must reckon with such play


class Place(Record):
    """How far a chunk has come."""

    index: Int64  # of the decision at hand
    is_searching: Bool
    seed: UInt64  # of its draws
    # Of its game:
    first: Int64  # decision
    random_turns: Int64
    mcts_seat: Int64
    mcts_turns: Int64


class Chunk(Struct):
    search: Search
    config: Any  # a struct of the options that kernels read
    start: BaseState
    state: BaseState
    place: Place
    decisions: Array
    values: Array  # one for each decision
    mcts: compiled.CompiledAgent
    history: compiled.ActionHistory  # of one game, but with only the actions of `mcts`
    stop: Array  # one flag, which another thread sets to abandon the chunk


def play_chunks(
    game: Game,
    config: SelfplayConfig,
    player: Network | ModuleEvaluator,
    round_: int,
    numbers: range,
    stop: Array | None = None,
) -> Array:
    """Their decisions. Each chunk has a random stream of its own, whichever worker plays it."""
    stop = np.zeros(1, np.bool_) if stop is None else stop
    chunks = [_new_chunk(game, config, player, config.sims_in(round_), stop) for _ in numbers]
    for number, chunk in zip(numbers, chunks, strict=True):
        chunk.search.rng.counter = derive_seed(config.seed, "selfplay", round_, number)
    play = play_games.bind(chunks[0])
    while waiting := [(chunk.search, rows) for chunk in chunks if (rows := play(chunk))]:
        assert isinstance(player, ModuleEvaluator)
        callback.answer_together(game, player, waiting)
    return np.concatenate([chunk.decisions.view(np.uint8) for chunk in chunks]).view(Decision.dtype)


def _new_chunk(
    game: Game, config: SelfplayConfig, player: Network | ModuleEvaluator, sims: int, stop: Array
) -> Chunk:
    leaves = 1
    network: Any
    if isinstance(player, Network):
        network = player.copy()
        cache: Any = functools.partial(new_eval_cache, network)
    else:
        leaves = min(config.considered, sims)
        network = callback.new_callback(game, leaves, FEATURES, is_module=True)
        cache = functools.partial(callback.new_logit_cache, game)
    root = gumbel.new_root(game, config.considered, config.sharpness, 1, config.sims_an_action)
    fields = search_fields(network, cache, sims + 2, sims, c=config.c)
    nodes = _NODES_A_SIMULATION * (sims + 16)
    agent = None  # if it never plays, a stand-in costs no compiling
    if config.mcts_games:
        # A run does not store these constants, so one that resumes must find them unchanged.
        agent = Mcts(sims=config.mcts_sims, mb=1, reuse=False, **constants_for_any_players(game))
    mcts: Any = compiled.compile_agent(agent, game, 1)
    names = "opening_turns", "mcts_games", "mcts_turns", "td_lambda", "peek"
    search = new_search(game, node_type(Net), nodes, limit=sims, root=root, leaves=leaves, **fields)
    return Chunk(
        search=search,
        config=Struct(
            exploration=0.0 if game.has_secrets else config.exploration,
            **{name: getattr(config, name) for name in names},
        ),
        start=start_array(game)[0],
        state=new_states(game, 1)[0],
        place=Place.new(),
        decisions=Decision.array(config.chunk),
        values=SearchValue.array(config.chunk),
        mcts=mcts,
        history=compiled.ActionHistory.new(),
        stop=stop,
    )


@entry
def play_games(chunk: Chunk) -> int:
    """Until the chunk is full, or until leaves wait for a module. Returns how many do."""
    search, place = chunk.search, chunk.place
    while place.index < len(chunk.decisions) and not chunk.stop[0]:
        if not place.is_searching:
            _begin_decision(chunk)
        if search.progress.waiting or not run_simulations(search, UNLIMITED):
            return int(search.progress.waiting)
        _end_decision(chunk)
    return 0


@kernel
def _begin_game(chunk: Chunk) -> None:
    rules, rng, place, config = chunk.search.rules, chunk.search.rng, chunk.place, chunk.config
    place.random_turns, place.mcts_seat = random_below(rng, config.opening_turns + 1), NOBODY
    if random_fraction(rng) < config.mcts_games:
        place.mcts_seat = random_below(rng, rules.players)
        place.mcts_turns = random_below(rng, config.mcts_turns + 1)
    while not chunk.stop[0]:
        assign(chunk.state, chunk.start)
        place.seed = random_word(rng)
        make_draws(rules, chunk.state, rng, place.seed)
        if not is_over(chunk.state):
            return


@routine
def _begin_decision(chunk: Chunk) -> None:
    """Begin a search from the view of the seat to act."""
    search, place = chunk.search, chunk.place
    if place.index == place.first:
        _begin_game(chunk)
    place.is_searching = True
    assign(search.seen, chunk.state)
    if not chunk.config.peek:
        hide(search.rules, search.seen, chunk.state.player)
    clear_tree(search)
    start_counting(search)
    open_root(root_of(search), search)


@routine
def _end_decision(chunk: Chunk) -> None:
    """Write down the search's policy and value, and play an action."""
    search, place, state = chunk.search, chunk.place, chunk.state
    rules, rng = search.rules, search.rng
    decision, value = chunk.decisions[place.index], chunk.values[place.index]
    children, best = search.nodes[children_of(root_of(search))], gumbel.best_child(search)
    value.seat = state.player
    for seat in range(rules.players):
        value.shares[seat] = gumbel.mean_share(search, best, seat)

    gumbel.improve_policy(search)
    order, policy = search.root.order[0], search.root.policy
    listed = min(TOP_ACTIONS, len(children))
    gumbel.bring_forward(order, policy, len(children), listed)
    for rank in range(listed):
        decision.top_actions[rank] = children[order[rank]].action
        decision.probabilities[rank] = WHOLE * policy[order[rank]]

    value.is_cut = (
        state.turn < place.random_turns or random_fraction(rng) < chunk.config.exploration
    )
    decision.action = children[random_below(rng, len(children)) if value.is_cut else best].action
    decision.seed, decision.begins_game = place.seed, place.index == place.first
    if state.player == place.mcts_seat and state.turn < place.mcts_turns and not value.is_cut:
        # Its action replaces the search's, whose policy is still the target.
        compiled.reset(chunk.mcts, 0, state, chunk.history, random_word(rng))
        compiled.decide(chunk.mcts, 0, state, chunk.history)
        action = compiled.action_at(chunk.history, chunk.history.length - 1)
        value.is_by_mcts, decision.action = action != decision.action, action

    apply(rules, state, decision.action)
    place.index, place.is_searching, place.seed = place.index + 1, False, next_seed(decision)
    make_draws(rules, state, rng, place.seed)
    if is_over(state) or place.index == len(chunk.decisions):
        value.is_cut |= not is_over(state)
        _assign_targets(chunk)
        place.first = place.index


@kernel
def _assign_targets(chunk: Chunk) -> None:
    """Give a game's decisions their values: TD(λ) returns (Sutton, 1988) over the searches' values.

    Where hands are hidden, an observer uses only its own searches, since the others ignore its
    hand. At a cut it must make do with the mover's.
    """
    rules, state = chunk.search.rules, chunk.state
    for observer in range(rules.players):
        for seat in range(rules.players):
            share = share_of(state, seat) if is_over(state) else 0.0
            for index in range(chunk.place.index - 1, chunk.place.first - 1, -1):
                value = chunk.values[index]
                if value.is_cut or (value.is_by_mcts and value.seat == observer):
                    share = value.shares[seat]
                elif value.seat == observer or not rules.has_secrets:
                    share += (1 - chunk.config.td_lambda) * (value.shares[seat] - share)
                chunk.decisions[index].shares[observer, seat] = WHOLE * min(share, 1.0)
