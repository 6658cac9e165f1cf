"""What `net` believes about hidden hands, and that its search deals by that."""

import copy
import functools
import math
import pickle
from collections import Counter, defaultdict

import gymnasium
import numpy as np
import pytest

from cornered.agents import Net, load_network, make_agent
from cornered.agents.net.belief import NOISES, PRIORS, SHARPNESS
from cornered.agents.network.model import find_logits
from cornered.engine import CorneredError, load_game
from cornered.engine import kernels as k
from cornered.experiments import run_tournament

from support.networks import Guesser, random_net
from support.searching import (
    Passing,
    play_game,
    random_game,
    seeded_agent,
    thoughts,
    to_act,
    twin_of,
)

pytestmark = pytest.mark.slow

TRAPMOVE = {"width": 4, "height": 4, "chips": (2, 2, 2, 1, 2)}
DECK = [
    ("red1", 2, ["wall red", "move 1"]),
    ("wild", 3, ["wall any", "move 2"]),
    ("breach", 2, ["remove", "move 2"]),
]
# The bags run out, and the decks are shuffled again and again.
TINY = [
    ("trapmove", TRAPMOVE),
    ("trapmove", TRAPMOVE | {"hand": 2}),
    ("trapmove", TRAPMOVE | {"hand": 1}),
    ("bright", {"deck": DECK}),
    ("bright", {"deck": DECK, "hand": 2}),
]
determinize_by_belief = Net.determinize


@k.entry
def write_logits(rules, state, seat, network, actions):
    find_logits(rules, state, seat, network, actions)


class Dealing(Net):
    """Counts the hands that its simulations deal to the next seat."""

    def settings(self, game):
        self.counts = np.zeros((128, 128, 128), np.int32)
        return {"counts": self.counts}

    @k.kernel
    def determinize(root, search, state):
        determinize_by_belief(root, search, state)
        hand = state.hands[(state.player + 1) % search.rules.players]
        search.settings.counts[hand[0], hand[1], hand[2]] += 1

    def dealt(self, game):
        counts = self.counts
        found = {
            tuple(sorted(game.items[card] for card in hand if card < 64)): counts[tuple(hand)]
            for hand in np.argwhere(counts)
        }
        return {hand: count / sum(found.values()) for hand, count in found.items()}


def card_of(game, action):
    words = game.action_name(action).split()
    return next((word for word in words[:2] if word in game.items), None)


def hand_of(state, seat):
    return tuple(state.position()["hands"][seat])


def chances_of_card(network, state, undrawn, seat, card):
    """Under each model. The network sees the position before the seat's own draw."""
    game, legal = state.game, state.legal_actions()
    write_logits(game.rules, undrawn.kernel_state(), seat, network, np.array(legal * 2, np.int16))
    weights = Counter()
    for action, logit in zip(legal, network.logits, strict=False):
        weights[card_of(game, action)] += math.exp(logit)
    by_policy = weights[card] ** SHARPNESS / sum(each**SHARPNESS for each in weights.values())
    playable = [each for each in hand_of(state, state.player) if each in weights]
    noises = np.array(NOISES)
    return (1 - noises) * by_policy + noises * playable.count(card) / len(playable)


def brute_force(network, view):
    """Plays every deal that fits the view. A world has its chance for each seat's model."""
    game, seat = view.game, view.seat
    start = game.new_state(0, draw=False)
    prior = functools.reduce(np.multiply.outer, [np.array(PRIORS)] * game.num_players)

    def with_draws(state, undrawn, drawn, chance):
        if not state.is_chance:
            yield state, undrawn or state, drawn, chance
            return
        is_own = state.player == seat
        for item, probability in state.chance_outcomes():
            if not is_own or view.draws[drawn : drawn + 1] == [item]:
                after = state.clone()
                after.draw(item)
                before = undrawn or (state if is_own else None)
                yield from with_draws(after, before, drawn + is_own, chance * probability)

    worlds = list(with_draws(start, None, 0, prior))
    for mover, action in view.history:
        merged = {}
        for state, undrawn, drawn, chance in worlds:
            if state.player != mover or action not in state.legal_actions():
                continue
            if mover != seat and (card := card_of(game, action)):
                by_model = chances_of_card(network, state, undrawn, seat, card)
                chance = np.moveaxis(np.moveaxis(chance, mover, -1) * by_model, -1, mover)
            after = state.clone()
            after.apply(action, draw=False)
            for *world, more in with_draws(after, None, drawn, chance):
                key = world[0].key(), world[1].view(seat).observation().tobytes()
                merged[key] = *world, more + (merged[key][-1] if key in merged else 0)
        worlds = list(merged.values())
    totals = defaultdict(Counter)
    for state, _, _, chance in worlds:
        if state.view(seat).position() == view.position():
            for other in range(game.num_players):
                if other != seat and hand_of(state, other):
                    totals[other][hand_of(state, other)] += chance.sum()
    return {o: {h: c / each.total() for h, c in each.items()} for o, each in totals.items()}


def views_of(game, seed, seat, most=99, player="random"):
    """One seat's, whenever it is to act."""
    state, agent = game.new_state(seed), make_agent(player)
    agent.reset(seed)
    while not state.is_over and state.turn < most:
        if state.player == seat:
            yield to_act(state)
        state.apply(agent.act(to_act(state)))


def by_card(hands):
    """The mean number of each."""
    return sum(
        (Counter({c: p * hand.count(c) for c in hand}) for hand, p in hands.items()), Counter()
    )


def distance(found, expected):
    return sum(abs(found.get(hand, 0) - expected.get(hand, 0)) for hand in {*found, *expected}) / 2


@pytest.mark.parametrize(("name", "options"), TINY)
def test_beliefs_agree_with_brute_force(name, options, tmp_path):
    game = load_game(name, **options)
    agent, network, most_hands = random_net(game, tmp_path), load_network(game, path=tmp_path), 0
    for seed in range(4):
        for view in list(views_of(game, seed, seed % 2, most=11))[::2]:
            found, expected = agent.beliefs(view), brute_force(network, view)
            assert found.keys() == expected.keys()
            for seat, hands in found.items():
                assert hands.keys() == expected[seat].keys()
                assert distance(hands, expected[seat]) < 1e-4
                assert list(hands.values()) == sorted(hands.values(), reverse=True)
                most_hands = max(most_hands, len(hands))
    assert most_hands > 2


def test_with_three_seats_they_agree_too(tmp_path):
    game = load_game("trapmove", players=3, width=5, height=5, chips=(4, 0, 5, 0, 6), hand=2)
    agent, network = random_net(game, tmp_path), load_network(game, path=tmp_path)
    views = [view for seed in range(3) for view in views_of(game, seed, seed, most=11)]
    assert sum(bool(agent.beliefs(view)) for view in views) >= 6
    for view in views:
        found, expected = agent.beliefs(view), brute_force(network, view)
        assert found.keys() == expected.keys()
        assert all(distance(found[seat], expected[seat]) < 0.02 for seat in found)


def views_that_tell(game, seed):
    """Seat 1's, if its last belief is so far from uniform that a uniform deal would be noticed."""
    views = list(views_of(game, seed, 1, most=6 * game.num_players, player="net:sims=0,mb=1"))
    while len(views[-1].legal_actions()) == 1:
        views.pop()
    seat = 2 % game.num_players
    believed = Net(sims=1, mb=1).beliefs(views[-1]).get(seat)
    uniform = Counter(hand_of(views[-1].sample(deal), seat) for deal in range(3000))
    uniform = {hand: count / 3000 for hand, count in uniform.items()}
    return views if believed and distance(by_card(uniform), by_card(believed)) > 0.1 else None


@pytest.mark.parametrize("spec", ["bright", "trapmove", "bright:players=3", "trapmove:players=4"])
def test_the_search_deals_by_the_beliefs_whether_it_plays_or_analyses(spec):
    game = load_game(spec)
    player, analyst = Dealing(sims=20_000, mb=64), Dealing(sims=20_000, mb=64)
    player.reset(1)
    analyst.reset(1)
    views = next(filter(None, (views_that_tell(game, seed) for seed in range(20))))
    for view in views:
        player.prepare(game)
        player.counts[:] = 0
        player.act(view)
    analyst.analyse(view)
    expected = analyst.beliefs(view)[2 % game.num_players]
    assert distance(by_card(player.dealt(game)), by_card(expected)) < 0.04
    assert distance(by_card(analyst.dealt(game)), by_card(expected)) < 0.04


def log_likelihood_gain(game, player, games, resign_at=None):
    """Of the true hands, over that of a uniform deal, in nats a hand."""
    agent, gains = Net(sims=1, mb=1), []
    for seed in range(games):
        state, players = game.new_state(seed), [make_agent(player) for _ in range(game.num_players)]
        for each in players:
            each.reset(seed)
        turn = -1
        while not state.is_over:
            view = to_act(state)
            if state.turn == resign_at:
                state.resign()
                continue
            if state.turn != turn and state.turn % 5 == 0 and state.turn > (resign_at or 0):
                told = game.from_position(state.position()).view(view.seat)  # with no history
                for seat, hands in agent.beliefs(view).items():
                    hand = hand_of(state, seat)
                    gains.append(math.log(hands[hand] / agent.beliefs(told)[seat][hand]))
            turn = state.turn
            state.apply(players[state.player].act(view))
    return np.mean(gains)


@pytest.mark.parametrize(("name", "least"), [("bright", 0.6), ("trapmove", 0.15)])
def test_it_reads_a_player_like_itself_and_is_not_misled_by_one_that_is_not(name, least):
    assert log_likelihood_gain(load_game(name), "net:sims=8,mb=1", 12) > least
    assert log_likelihood_gain(load_game(name), "random", 60) > -0.1
    assert log_likelihood_gain(load_game(name), "mcts:sims=30,mb=1", 40) > -0.1


@pytest.mark.parametrize(("name", "least"), [("bright", 0.2), ("trapmove", 0.1)])
def test_it_remembers_what_it_knew_when_a_seat_goes_out(name, least):
    game = load_game(name, players=3)
    assert log_likelihood_gain(game, "net:sims=8,mb=1", 16, resign_at=13) > least


@pytest.mark.parametrize("spec", ["bright", "trapmove", "bright:players=4", "trapmove:players=3"])
def test_no_peeking_by_an_agent_that_follows_the_whole_game(spec):
    agent, differing = Net(sims=20, mb=2), 0
    for seed in range(3):
        state, results = play_game(seeded_agent("greedy"), spec, seed, 20 + 8 * seed), []
        twin = twin_of(state, seed)
        differing += twin.position() != state.position()
        for scenario in (state, twin):
            agent.reset(seed)
            replay, draws, found = state.game.new_state(0, draw=False), iter(scenario.draws), []
            for seat, action in scenario.history:
                while replay.is_chance:
                    replay.draw(next(draws))
                if seat == state.player:
                    found.append((agent.act(to_act(replay)), thoughts(agent.analysis)))
                replay.apply(action, draw=False)
            view = to_act(scenario)
            results.append((found, agent.beliefs(view), thoughts(agent.analyse(view))))
        assert results[0] == results[1]
    assert differing


@pytest.mark.parametrize(
    ("game", "opening_turns"), [("bright", 0), ("bright:players=3", 4), ("trapmove:players=4", 0)]
)
def test_compiled_games_follow_the_hands_as_act_does(game, opening_turns):
    def actions(agent):
        agents, options = {"a": agent, "b": "greedy"}, {"games": 4, "seed": 1, "progress": False}
        results = run_tournament(game, agents, opening_turns=opening_turns, **options)
        return [each.actions for each in results.records()]

    spec = "net:sims=20,mb=2"
    assert actions(spec) == actions(Passing(spec)) != actions(f"{spec},belief=false")


@pytest.mark.parametrize("options", [{}, {"threads": 2}])
def test_a_copy_in_the_middle_of_a_game_keeps_its_beliefs(options):
    agent = seeded_agent("net", sims=30, mb=2, **options)
    *earlier, view = views_of(load_game("trapmove"), 1, 0, most=20, player="greedy")
    for each in earlier:
        agent.act(each)
    copies = agent, copy.deepcopy(agent), pickle.loads(pickle.dumps(copy.deepcopy(agent)))
    assert len({(each.act(view), thoughts(each.analysis)) for each in copies}) == 1


def test_so_does_the_opponent_in_a_pickled_environment():
    env = gymnasium.make("cornered.engine.envs:TrapMove-v0", opponent="net:sims=30,mb=2").unwrapped

    def play(env, steps):
        seen, is_over = [], False
        while len(seen) < steps and not is_over:
            observation, _, is_over, *_ = env.step(env.action_masks().argmax())
            seen.append(observation.tobytes())
        return seen

    for seed in range(4):
        env.reset(seed=seed)
        play(env, 4)
        assert play(pickle.loads(pickle.dumps(env)), 50) == play(env, 50)


def test_one_agent_for_both_seats_takes_nothing_from_one_to_the_other():
    game = load_game("trapmove", **TRAPMOVE)
    for seed in range(6):
        *_, view = views_of(game, seed, 0, most=3)
        state, shared, fresh = view.sample(seed), *(Dealing(transfer=True, mb=2) for _ in "ab")
        state.apply(shared.act(to_act(state)))
        if not state.is_over and len(state.legal_actions()) > 1:
            shared.counts[:] = 0
            shared.act(to_act(state))
            assert shared.dealt(game).keys() <= fresh.beliefs(to_act(state))[0].keys()


def test_a_true_hand_is_never_ruled_out_when_seats_go_out_between_shuffles(tmp_path):
    deck = [*DECK, *((f"{c}1", 2, [f"wall {c}", "move 1"]) for c in ("blue", "green", "yellow"))]
    game = load_game(
        "bright:mosaic=(RYGB,YGBR,GBRY,BRYG)", players=4, deck=[*deck, ("w", 2, ["wall any"])]
    )
    agent, checked = random_net(game, tmp_path), 0
    for seed in range(30):
        for state in random_game(game, seed)[::3]:
            if state.ranks().count(1) < 4 and not state.is_over:
                for seat, hands in agent.beliefs(to_act(state)).items():
                    assert hand_of(state, seat) in hands
                    checked += 1
    assert checked > 100


def test_without_hidden_hands_there_are_no_beliefs_and_a_users_network_has_none():
    assert Net(mb=1).beliefs(to_act(load_game("brainy").new_state(1))) == {}
    game = load_game("bright")
    with pytest.raises(CorneredError, match="only for Cornered's own network"):
        Net(evaluate=Guesser(game), mb=1).beliefs(to_act(game.new_state(1)))
    with pytest.raises(CorneredError, match="seat 0 is to act"):
        Net(mb=1).beliefs(game.new_state(1).view(1))
