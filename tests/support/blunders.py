"""Games with a planted blunder, which is found without the review's searches."""

import random
from statistics import fmean

from cornered.agents import make_agent
from cornered.engine import load_game
from cornered.engine.records import RESIGNED, Forfeit, unchecked_record
from cornered.experiments.stats.outcomes import shares_in

DEALS = 20


def finish_turn(state, choose):
    turn, actions = state.turn, []
    while state.turn == turn and not state.is_over:
        actions.append(choose(state))
        state.apply(actions[-1])
    return actions


def can_put_out(state, seat):
    """Whether the seat to act has a turn after which `seat` is out, and it is not."""
    mover = state.player
    for action in state.legal_actions():
        name = state.game.action_name(action)
        (after := state.clone()).apply(action)
        if after.ranks()[seat] > 1:
            return after.ranks()[mover] == 1
        if name.startswith("card") and after.turn == state.turn and can_put_out(after, seat):
            return True
    return False


def is_lost(state, seat, rng):
    """In TrapMove, whether it has no move when its turn comes, after random turns."""
    while state.game.name == "trapmove" and state.player not in (seat, None):
        state.apply(rng.choice(state.legal_actions()))
    if state.ranks()[seat] > 1 or state.player in (seat, None):
        return state.ranks()[seat] > 1
    return can_put_out(state, seat)


def is_blunder(start, actions, rng):
    """Whether it loses at once in nine deals of ten."""
    view, escapes = start.view(start.player), 0
    for deal in range(DEALS if start.game.has_chance else 1):
        state = view.sample(deal)
        for action in actions:
            state.apply(action)
        escapes += not is_lost(state, view.seat, rng)
        if escapes > DEALS // 10 * start.game.has_chance:
            return False
    return True


def has_fair_chances(start, agent):
    """Whether the seat to act wins at least 60% of an equal share, when the agent plays on.

    Most blunders are found in hopeless positions, and some of those pass a first sample by luck.
    """
    view = start.view(start.player)

    def share(deal):
        state = view.sample(deal)
        while not state.is_over:
            state.apply(agent.act(state.view(state.player)))
        return shares_in(state.returns())[view.seat]

    samples = range(DEALS), range(DEALS, 8 * DEALS)
    return all(fmean(map(share, deals)) >= 0.6 / start.game.num_players for deals in samples)


def planted(spec, seed):
    """A record whose first turn is a blunder, in a position from a game between networks."""
    game, rng, agent = load_game(spec), random.Random(seed), make_agent("net:sims=0,sample=0.5")
    agent.reset(seed)
    while True:
        state, earliest = game.new_state(rng.getrandbits(32)), rng.randrange(4, 24)
        while state.ranks().count(1) == game.num_players and not state.is_over:
            for _ in range(5 * (state.turn >= earliest)):
                actions = finish_turn(state.clone(), lambda s: rng.choice(s.legal_actions()))
                if is_blunder(state, actions, rng) and has_fair_chances(state, agent):
                    return record_of(game, state.position(), actions)
            finish_turn(state, lambda s: agent.act(s.view(s.player)))


def record_of(game, position, actions):
    """After these actions, the seats resign."""
    state = game.from_position(position, 0)
    for action in actions:
        state.apply(action)
    while not state.is_over:
        state.resign()
    forfeits = [Forfeit(seat, RESIGNED) for seat, _ in state.resignations]
    labels = list("abcd"[: game.num_players])
    return unchecked_record(state, "planted", labels, forfeits, start_position=position)
