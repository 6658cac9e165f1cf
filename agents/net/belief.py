"""What the other seats hold: a Bayes filter over their hands, as in Skat (Rebstock et al., 2019).

A seat's table has a likelihood for each hand: that of the cards which the seat has played, if it
holds that hand now. The chance of a deal is in proportion to its hands' likelihoods, times its
chance under a uniform deal of the unseen cards. So a card that turns up elsewhere needs no update.

There is a table for each of two models of a seat, so its play also decides which one counts. In the
first it follows the policy, as the searching seat sees that: one evaluation gives each kind of card
a weight, and a hand plays its kinds in proportion (Luce's choice rule). In the second it plays any
card that it can, which says next to nothing about the others.
"""

import functools
import itertools
import math
from typing import Any

import numpy as np

from cornered.agents.network.features import draw_for_others
from cornered.agents.network.model import (
    Network,
    PolicyWorkspace,
    clamped,
    find_logits,
    new_policy_workspace,
)
from cornered.agents.search.simulation import follow_game
from cornered.agents.search.tree import Node, Search
from cornered.engine.game import Game
from cornered.engine.internal import (
    history_length,
    new_states,
    spent_items,
    start_array,
    state_array,
)
from cornered.engine.jit.bits import unsigned
from cornered.engine.jit.compiler import entry, kernel, routine
from cornered.engine.jit.memory import assign, local_array, local_copy
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import Rng, random_below, random_fraction
from cornered.engine.jit.struct import Struct
from cornered.engine.kernels.cards import HIDDEN, MAX_HAND, NO_CARD, CardState, hand_size, take_card
from cornered.engine.kernels.interface import (
    MAX_ACTIONS,
    MAX_ITEMS,
    apply,
    draw,
    hide,
    key,
    legal_actions,
    resample,
    resign,
)
from cornered.engine.kernels.seats import BaseRules, BaseState, is_in, is_over, seat_after
from cornered.engine.players.compiled import (
    HISTORY_LENGTH,
    ActionHistory,
    action_at,
    new_history,
    note_actions,
)
from cornered.engine.view import View

NO_ACTION = -1
_MOST_SAMPLES = 1000
# For each model: its prior probability, and its chance of playing a card at random.
# A higher prior for the policy gains little against net, and misreads other players for long.
PRIORS, NOISES = (0.5, 0.5), (0.03, 1.0)
SHARPNESS = 1.5  # the power of the weights, since a search is surer than its policy

_MODELS = len(PRIORS)
_MOST_DEALS = 16  # of all seats, until no two of them have the same card
_DEALS_OF_THIRD_SEATS = 4000  # over which `chances_of_hands` averages


# Replaying actions as one seat saw them. The game's kernels need every hand, so each step samples
# the others, and then hides them again.


@kernel
def legal_with(rules: BaseRules, state: CardState, card: int, actions: Array) -> int:
    """The actions of the seat to act, if it held only this card."""
    holding = local_copy(state)
    hand = holding.hands[unsigned(state.player)]
    hand[0], hand[1], hand[2] = card, NO_CARD, NO_CARD
    return legal_actions(rules, holding, actions)


@routine
def may_be_legal(rules: BaseRules, state: CardState, seat: int, action: int, card: int) -> bool:
    """For all that the seat knows. The action spends this card, or NO_CARD."""
    hand, actions = state.hands[unsigned(seat)], local_array(MAX_ACTIONS, np.int16)
    if is_over(state):
        return False
    if card != NO_CARD:
        is_own = hand[0] == card or hand[1] == card or hand[2] == card
        is_unseen = state.deck[card] > 0 and hand_size(state, state.player) > 0
        if not (is_own if state.player == seat else is_unseen):
            return False
    is_listed = False
    for place in range(legal_with(rules, state, 0 if card == NO_CARD else card, actions)):
        is_listed |= actions[place] == action
    return is_listed


@routine
def skip_seat(rules: BaseRules, state: CardState, later: CardState, rng: Rng) -> bool:
    """Put out the seat to act, if it is out in the later position: it resigned, or had no move."""
    if is_over(state) or is_in(later, state.player):
        return False
    resample(rules, state, rng)
    resign(rules, state)
    hide(rules, state, later.player)
    return True


@routine
def advance(
    rules: BaseRules,
    state: CardState,
    undrawn: CardState,
    action: int,
    card: int,
    later: CardState,
    rng: Rng,
) -> bool:
    """Play the action and the draws that follow, if that can lead to the later position.

    The seat to act there is the one who sees. `undrawn` gets the position before its own draws.
    """
    seat, after = later.player, local_copy(state)
    for _ in range(_MOST_SAMPLES):
        assign(after, state)
        if card != NO_CARD and state.player != seat:
            after.hands[unsigned(state.player)][hand_size(state, state.player) - 1] = NO_CARD
            take_card(after, state.player, card)
        if action != NO_ACTION:
            resample(rules, after, rng)
            apply(rules, after, action)
        draw_for_others(rules, after, seat, rng)
        assign(undrawn, after)
        while after.draws_due:
            drawn = _lowest_new_card(after.hands[unsigned(seat)], later.hands[unsigned(seat)])
            if drawn == NO_CARD or after.deck[drawn] == 0:
                break
            draw(rules, after, drawn)
            draw_for_others(rules, after, seat, rng)
        if not after.draws_due and after.seats_in & later.seats_in == later.seats_in:
            hide(rules, after, seat)
            hide(rules, undrawn, seat)
            assign(state, after)
            return True
    return False


@kernel
def _lowest_new_card(hand: list[int], later: list[int]) -> int:
    for place in range(MAX_HAND):
        if hand[place] != later[place]:
            return int(later[place])
    return NO_CARD


class Belief(Struct):
    rules: BaseRules
    start: BaseState
    spent: Array  # (actions,) the card that each takes from the hand, or NO_CARD
    policy: PolicyWorkspace
    rng: Rng  # for samples that do not change the result
    # Every hand, by size.
    firsts: Array  # (MAX_HAND + 2,) where each size begins
    hands: Array  # (hands, MAX_HAND) as in a state
    repeats: Array  # (hands, MAX_HAND) the earlier places that have the same card
    symmetries: Array  # (hands,) the orders of its cards that look the same
    without: Array  # (hands, MAX_HAND) the hand that is left when that place is played
    # A row for each copy of the agent, as of its latest decision.
    positions: Array
    places: Array  # in the history
    likelihoods: Array  # (rows, players, hands, models)
    cumulative: Array  # (players, hands) the chances, for the search at hand

    def memory(self) -> list[Array]:
        return [self.positions, self.places, self.likelihoods]


def can_infer(game: Game) -> bool:
    """A user's game does not say what an action spends."""
    return game.has_secrets and any(spent_items(game))


def new_belief(game: Game, network: Network, rows: int = 1) -> Belief:
    hands = _all_hands(len(game.items))
    shape = game.num_players, len(hands["hands"])
    return Belief(
        rules=game.rules,
        start=start_array(game)[0],
        spent=np.array([(*items, NO_CARD)[0] for items in spent_items(game)], np.int8),
        policy=new_policy_workspace(network),
        rng=Rng.new(),
        **hands,
        positions=new_states(game, rows),
        places=np.full(rows, -HISTORY_LENGTH - 1),
        likelihoods=np.zeros((rows, *shape, _MODELS), np.float32),
        cumulative=np.zeros(shape, np.float32),
    )


@functools.cache
def _all_hands(kinds: int) -> dict[str, Array]:
    choose, places = itertools.combinations_with_replacement, range(MAX_HAND)
    hands = [hand for size in range(MAX_HAND + 1) for hand in choose(range(kinds), size)]
    numbers = {hand: number for number, hand in enumerate(hands)}
    repeats = [[h[:p].count(h[p]) if p < len(h) else 0 for p in places] for h in hands]
    return {
        "firsts": np.searchsorted([len(hand) for hand in hands], range(MAX_HAND + 2)),
        "hands": np.array([(*hand, *[NO_CARD] * MAX_HAND)[:MAX_HAND] for hand in hands], np.uint8),
        "repeats": np.array(repeats, np.uint8),
        "symmetries": np.prod(np.add(repeats, 1), axis=1, dtype=np.float32),
        "without": np.array(
            [[numbers[h[:p] + h[p + 1 :]] for p in places] for h in hands], np.uint16
        ),
    }


@kernel
def hands_of(belief: Belief, size: int) -> range:
    return range(unsigned(belief.firsts[size]), unsigned(belief.firsts[size + 1]))


@kernel
def ways_to_deal(belief: Belief, hand: int, size: int, deck: list[int]) -> np.float32:
    """A product of binomial coefficients."""
    ways = 1
    for place in range(size):
        ways *= deck[belief.hands[hand, place]] - belief.repeats[hand, place]
    return np.float32(np.float32(ways) / belief.symmetries[hand])


@kernel
def chance_of(belief: Belief, table: Array, hand: int, size: int, deck: list[int]) -> float:
    """Up to a factor that all hands share."""
    return float((table[hand, 0] + table[hand, 1]) * ways_to_deal(belief, hand, size, deck))


# The filter's three updates.


@routine
def _weigh_cards(
    belief: Belief, state: CardState, undrawn: CardState, seat: int, weights: Array
) -> None:
    """A kind with no legal action has no weight. The network sees a leaf, as in its training."""
    rules, actions, count = belief.rules, local_array(MAX_ACTIONS, np.int16), 0
    for card in range(rules.num_items):
        weights[card] = 0
        count += legal_with(rules, state, card, actions[count:])
    find_logits(rules, undrawn, seat, belief.policy, actions[:count])
    for place in range(count):
        weights[belief.spent[actions[place]]] += math.exp(clamped(belief.policy.logits[place]))
    for card in range(rules.num_items):
        weights[card] **= SHARPNESS


@routine
def _note_play(belief: Belief, table: Array, size: int, card: int, weights: Array) -> None:
    total = 1e-30
    for hand in hands_of(belief, size):
        left, copies, playable, rivals = 0, 0, 0, 0.0
        for place in range(size):
            held = belief.hands[hand, place]
            left = belief.without[hand, place] if held == card else left
            copies += held == card
            playable += weights[held] > 0
            rivals += weights[held] * (belief.repeats[hand, place] == 0)
        for each in range(_MODELS if copies else 0):
            # Of playing one particular copy.
            chance = (1 - NOISES[each]) * weights[card] / rivals / copies + NOISES[each] / playable
            table[left, each] = table[hand, each] * chance
            total += table[left, each]
    for hand in hands_of(belief, size - 1):
        for each in range(_MODELS):
            table[hand, each] /= total


@kernel
def _note_draw(belief: Belief, table: Array, size: int) -> None:
    """Any of the hand's cards may be the new one."""
    for hand in hands_of(belief, size):
        for each in range(_MODELS):
            total = np.float32(0)
            for place in range(size):
                total += table[belief.without[hand, place], each]
            table[hand, each] = total


@kernel
def _note_shuffle(belief: Belief, table: Array, size: int, old: list[int], new: list[int]) -> None:
    """Each hand is as likely as it was, though more cards are unseen now.

    That is exact for one other seat. With more, it forgets that they share the old deck's cards.
    """
    for hand in hands_of(belief, size):
        ways = max(ways_to_deal(belief, hand, size, new), np.float32(1))
        for each in range(_MODELS):
            table[hand, each] *= ways_to_deal(belief, hand, size, old) / ways


# Following a game.


@follow_game.register(Belief, inline=False)
def update(belief: Belief, copy: int, is_new: bool, shown: Any, history: ActionHistory) -> None:
    """Take in the actions since the copy's latest decision, or else those since the game began.

    If neither leads to the position that it is shown, all hands are equally likely.
    """
    row, seen = copy % len(belief.places), local_copy(shown)
    hide(belief.rules, seen, seen.player)  # in case it peeks
    goes_on = not is_new and belief.positions[row].player == seen.player
    if not (goes_on and _follow(belief, row, seen, history)):
        _forget(belief, row, belief.start, 0)
        if not _follow(belief, row, seen, history):
            _forget(belief, row, seen, history.length)
            _accumulate(belief, row, seen)
    assign(belief.positions[row], seen)
    belief.places[row] = history.length


@routine
def _forget(belief: Belief, row: int, position: BaseState, place: int) -> None:
    for each in range(_MODELS):
        belief.likelihoods[row, :, :, each].fill(PRIORS[each])
    assign(belief.positions[row], position)
    belief.places[row] = place


@kernel
def _follow(belief: Belief, row: int, seen: CardState, history: ActionHistory) -> bool:
    return _replay(belief, row, seen, history) and _accumulate(belief, row, seen)


@routine
def _replay(belief: Belief, row: int, seen: CardState, history: ActionHistory) -> bool:
    rules, rng, first = belief.rules, belief.rng, belief.places[row]
    state, undrawn = local_copy(belief.positions[row]), local_copy(belief.positions[row])
    has_lost_seats, rng.counter = state.seats_in != seen.seats_in, unsigned(first)
    if not 0 <= history.length - first <= HISTORY_LENGTH:
        return False
    if state.draws_due and not advance(rules, state, undrawn, NO_ACTION, NO_CARD, seen, rng):
        return False
    for place in range(first, history.length):
        action = action_at(history, place)
        if not 0 <= action < rules.num_actions:  # as for a resignation in an environment
            continue
        while not may_be_legal(rules, state, seen.player, action, belief.spent[action]):
            if not skip_seat(rules, state, seen, rng):
                return False
            assign(undrawn, state)
        if not _take_in(belief, row, state, undrawn, action, seen):
            return False
    while state.player != seen.player:
        if not skip_seat(rules, state, seen, rng):
            return False
    if has_lost_seats:  # which showed their hands, and the replay has only sampled those
        return bool(state.seats_in == seen.seats_in)
    return key(rules, state) == key(rules, seen)


@kernel
def _take_in(
    belief: Belief, row: int, state: CardState, undrawn: CardState, action: int, seen: Any
) -> bool:
    """Play one action, and update the tables."""
    before, weights = local_copy(state), local_array(MAX_ITEMS, np.float64)
    tables = belief.likelihoods[row]
    mover, card, size = state.player, belief.spent[action], hand_size(state, state.player)
    if mover != seen.player and card != NO_CARD:
        _weigh_cards(belief, state, undrawn, seen.player, weights)
        _note_play(belief, tables[mover], size, card, weights)
        before.deck[card] -= 1
    if not advance(belief.rules, state, undrawn, action, card, seen, belief.rng):
        return False
    size -= card != NO_CARD
    # If a seat has gone out, the replay has sampled its hand, and so which cards were unseen.
    if undrawn.deck_size > before.deck_size and state.seats_in == belief.positions[row].seats_in:
        for seat in range(belief.rules.players):
            held = size if seat == mover else hand_size(before, seat)
            _note_shuffle(belief, tables[seat], held, before.deck, undrawn.deck)
    if mover != seen.player and hand_size(state, mover) == size + 1:
        _note_draw(belief, tables[mover], size + 1)
    return True


@routine
def _accumulate(belief: Belief, row: int, seen: CardState) -> bool:
    """Says whether each seat can have some hand."""
    for seat in range(belief.rules.players):
        table, size, total = belief.likelihoods[row, seat], hand_size(seen, seat), 0.0
        if seen.hands[seat][0] == HIDDEN:
            for hand in hands_of(belief, size):
                total += chance_of(belief, table, hand, size, seen.deck)
                belief.cumulative[seat, hand] = total
            if not total > 1e-30:
                return False
    return True


@entry
def update_from_python(belief: Belief, is_new: bool, cell: Array, history: Array) -> None:
    update(belief, 0, is_new, cell[0], history[0])


def catch_up(belief: Belief, views: list[View]) -> None:
    """Begin again, with one seat's views at each of its decisions in a game."""
    history, played, noted = new_history(), views[-1].history, 0
    record = history.view(ActionHistory.dtype)
    run = update_from_python.bind(belief, True, state_array(views[0]), record)
    for view in views:
        note_actions(history, played, noted, noted := history_length(view))
        run(belief, view is views[0], state_array(view), record)


# Dealing.


@kernel
def _deal_hand(belief: Belief, seen: CardState, state: CardState, seat: int, rng: Rng) -> bool:
    """By the seat's own table, unless one of the very cards has gone to another seat."""
    size, cumulative = hand_size(seen, seat), belief.cumulative[unsigned(seat)]
    hand, span = belief.firsts[size], belief.firsts[size + 1] - belief.firsts[size]
    pick = random_fraction(rng) * cumulative[unsigned(hand + span - 1)]
    while span > 1:
        half = span >> 1
        hand, span = hand + half * (cumulative[unsigned(hand + half - 1)] < pick), span - half
    cards, repeats = belief.hands[unsigned(hand)], belief.repeats[unsigned(hand)]
    for place in range(size):
        copy = repeats[place] + random_below(rng, seen.deck[cards[place]] - repeats[place])
        if copy >= state.deck[cards[place]]:
            return False
    for place in range(size):
        state.hands[unsigned(seat)][place] = cards[place]
        state.deck[cards[place]] -= 1
    state.deck_size -= size
    return True


@kernel
def deal(belief: Any, seen: Any, state: Any, rng: Rng) -> None:
    """With no `Belief`, none is compiled."""


@deal.register(Belief, inline=False)
def _deal(belief: Belief, seen: CardState, state: CardState, rng: Rng) -> None:
    """By rejection sampling. If that takes too long, the seats that act last stay hidden."""
    for _ in range(_MOST_DEALS):
        assign(state, seen)
        for place in range(1, belief.rules.players):
            seat = seat_after(belief.rules, seen.player, place)
            if seen.hands[seat][0] == HIDDEN and not _deal_hand(belief, seen, state, seat, rng):
                break
        else:
            return


@kernel
def determinize_by_belief(root: Node, search: Search, state: BaseState) -> None:
    deal(search.belief, search.seen, state, search.rng)
    if search.rules.has_secrets:
        resample(search.rules, state, search.rng)


@entry
def add_chances(belief: Belief, seat: int, deals: int, chances: Array) -> None:
    """Those of the seat's hands, given each of so many deals to the third seats."""
    rules, seen, table = belief.rules, belief.positions[0], belief.likelihoods[0, seat]
    state, size = local_copy(seen), hand_size(seen, seat)
    for _ in range(deals):
        deal(belief, seen, state, belief.rng)
        resample(rules, state, belief.rng)
        for place in range(size):
            state.deck[state.hands[seat][place]] += 1
        total = 0.0
        for hand in hands_of(belief, size):
            total += chance_of(belief, table, hand, size, state.deck)
        for hand in hands_of(belief, size * (total > 0)):
            chances[hand] += chance_of(belief, table, hand, size, state.deck) / max(total, 1e-300)


def chances_of_hands(belief: Belief, game: Game) -> dict[int, dict[tuple[str, ...], float]]:
    """For each seat whose hand is hidden, with the likeliest first."""
    hidden = np.flatnonzero(belief.positions["hands"][0, :, 0] == HIDDEN).tolist()
    found = {}
    for seat in hidden:
        chances = np.zeros(len(belief.hands))
        add_chances(belief, seat, 1 if len(hidden) == 1 else _DEALS_OF_THIRD_SEATS, chances)
        chances /= chances.sum()
        found[seat] = {
            tuple(
                sorted(game.items[card] for card in belief.hands[hand] if card != NO_CARD)
            ): chance
            for hand in np.argsort(-chances, kind="stable")
            if (chance := float(chances[hand]))
        }
    return found
