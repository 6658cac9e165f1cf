"""Small games, positions and plain searches for testing the agents."""

import random

from cornered.agents import make_agent
from cornered.engine import load_game
from cornered.engine.redealing import apply_number, redealt

SMALL_GAMES = [
    "brainy:size=4,max_turns=30",
    "bright:mosaic=(RYGB,B.RY,YGB.,GBRY),max_turns=30",
    "trapmove:width=5,height=4",
]
KNIGHTS = "trapmove:width=5,height=5,chips=(0,0,100,0,0)"


def seeded_agent(spec, **options):
    agent = make_agent(spec, **options)
    agent.reset(0)
    return agent


def to_act(state):
    return state.view(state.player)


def after(state, action, **options):
    child = state.clone()
    child.apply(action, **options)
    return child


def random_game(game, seed):
    """Every position of one random game in which a seat is to act."""
    rng, state, states = random.Random(seed), load_game(game).new_state(seed), []
    while not state.is_over:
        states.append(state)
        state = after(state, rng.choice(state.legal_actions()))
    return states


def positions(game, count, *, last=None):
    """Positions with a choice, each from its own game, and among its `last` if that is given."""
    for seed in range(count):
        states = [state for state in random_game(game, seed) if len(state.legal_actions()) > 1]
        if states:
            yield random.Random(seed).choice(states[-last:] if last else states)


class Passing:
    """A built-in agent inside a user's, so that it plays from Python."""

    def __init__(self, spec):
        self.agent = make_agent(spec)
        self.reset, self.act = self.agent.reset, self.agent.act


def twin_of(state, seed):
    """The same game to the seat to act, with other hidden hands and other draws to come."""
    twin, seat = state.game.new_state(seed + 1000, draw=False), state.player
    for number in redealt(state.game, state._events([seat]), seat, random.Random(seed)):
        apply_number(twin, number)
    return twin


def play_turn(agent, state):
    state, turn = state.clone(), state.turn
    while not state.is_over and state.turn == turn:
        state.apply(agent.act(to_act(state)))
    return state


def play_game(agent, game, seed, most_actions=1000):
    """The agent plays every seat."""
    state = load_game(game).new_state(seed)
    while not state.is_over and len(state.history) < most_actions:
        state.apply(agent.act(to_act(state)))
    return state


def turn_endings(state):
    """The state after each way to finish this turn."""
    for action in state.legal_actions():
        child = after(state, action)
        if child.is_over or child.turn != state.turn:
            yield child
        else:
            yield from turn_endings(child)


def exact_value(state, seat, known=None):
    """The seat's return with best play, for two players and no chance."""
    if state.is_over:
        return state.returns()[seat]
    known = {} if known is None else known
    if (key := (state.key(), seat)) not in known:
        sign, best = 1 if state.player == seat else -1, -1
        for action in state.legal_actions():
            best = max(best, sign * exact_value(after(state, action), seat, known))
            if best == 1:
                break
        known[key] = sign * best
    return known[key]


def thoughts(analysis):
    """All of a report that a counted budget fixes."""
    return analysis and (analysis.candidates, analysis.depth, analysis.nodes)
