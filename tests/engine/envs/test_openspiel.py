"""The OpenSpiel games: the library's own checks and bots, and what each seat may know."""

import copy
import pickle
import random
from collections import Counter, defaultdict

import numpy as np
import pyspiel
import pytest
from open_spiel.python import rl_environment
from open_spiel.python.algorithms import evaluate_bots, ismcts, mcts, minimax
from open_spiel.python.observation import make_observation
from scipy.stats import chisquare

from cornered.agents import solve
from cornered.engine import CorneredError, GameRecord, IllegalActionError, load_game
from cornered.engine.envs import openspiel_game, register_openspiel

from support.fresh_python import run_python
from support.outside_game import Pile
from support.variety import GAMES, games

pytestmark = pytest.mark.slow

SMALL = {
    "brainy": "brainy:size=4",
    "bright": "bright:mosaic=(RRY,B.Y,BGG)",
    "trapmove": "trapmove:width=5,height=4",
}
KNIGHTS = "trapmove:width=4,height=3,chips=(0,0,20,0,0)"
CARDS = [("a", 3, ["move 0"]), ("b", 2, ["move 0"]), ("c", 2, ["move 0"])]
Type, Private = pyspiel.GameType, pyspiel.PrivateInfoType


def walk(game, seed):
    """Yields the one state at every node of a random game."""
    rng, state = random.Random(seed), game.new_initial_state()
    yield state
    while not state.is_terminal():
        if state.is_chance_node():
            state.apply_action(rng.choices(*zip(*state.chance_outcomes(), strict=True))[0])
        else:
            state.apply_action(rng.choice(state.legal_actions()))
        yield state


def after(game, *names):
    state = game.new_initial_state()
    for name in names:
        state.apply_action(state.string_to_action(name))
    return state


def drawing(*items):
    return [f"draw {item}" for item in items]


def sampler(seed):
    return pyspiel.UniformProbabilitySampler(seed, 0.0, 1.0)


@pytest.mark.parametrize("name", GAMES)
def test_openspiels_own_check(name):
    for game in games(name, 8):
        pyspiel.random_sim_test(openspiel_game(game), num_sims=2, serialize=True, verbose=False)


@pytest.mark.representative
@pytest.mark.parametrize("name", GAMES)
def test_it_follows_the_engine_within_its_bounds(name):
    for seed, game in enumerate(games(name, 15)):
        spiel, draws = openspiel_game(game), 0
        twin = game.new_state(0, draw=not game.has_chance)
        for state in walk(spiel, seed):
            if state.history() and twin.is_chance:
                twin.draw(game.items[state.history()[-1]])
                draws += 1
            elif state.history():
                twin.apply(state.history()[-1], draw=not game.has_chance)
            assert state.is_chance_node() == twin.is_chance
            assert [
                (game.items[i], p) for i, p in state.chance_outcomes()
            ] == twin.chance_outcomes()
            if not twin.is_chance:
                assert state.legal_actions() == twin.legal_actions()
            seat = seed % game.num_players
            assert state.observation_tensor(seat) == twin.view(seat).observation().tolist()
            assert state.observation_string(seat) == f"seen by seat {seat}\n{twin.view(seat)}"
        assert state.returns() == twin.returns()
        assert draws <= spiel.max_chance_nodes_in_history()
        assert len(state.history()) <= spiel.max_history_length()
        record = GameRecord.from_state(state.game_state(), agents=["a"] * game.num_players)
        assert record.returns == state.returns()


@pytest.mark.parametrize(
    ("text", "spec"),
    [
        ("cornered_bright", "bright"),
        ("cornered_brainy(size=5,edge_counts=false)", "brainy:size=5,edge_counts=false"),
        ("cornered_trapmove(width=4,height=3,chips=0;0;20;0;0)", KNIGHTS),
        ("cornered_trapmove(width=4,height=3,chips=[0; 0; 20; 0; 0])", KNIGHTS),
        ("cornered_trapmove(chip2=Rook,chips=Default,players=3)", "trapmove:chip2=rook,players=3"),
        (
            "cornered_bright(mosaic=ryg;b.r;ygb,deck=[dash;9;[wall any;move 3]])",
            "bright:mosaic=(RYG,B.R,YGB),deck=((dash,9,(wall any,move 3)))",
        ),
    ],
)
def test_options_are_parameters(text, spec):
    register_openspiel()
    assert pyspiel.load_game(text).game == load_game(spec)


def test_any_options_survive_openspiels_game_string():
    names = ["a,b", "(x", "y)", "k=v", "a;b", "[", "50%25", "12", "true", "it's", "é", "move", "#"]
    odd = load_game("bright", mosaic=["..."] * 3, deck=[(n, 1, ["remove"]) for n in names])
    for game in [odd, *(game for name in GAMES for game in games(name, 10))]:
        assert pyspiel.load_game(str(openspiel_game(game))).game == game
    loose = pyspiel.load_game("cornered_trapmove", {"chips": "(1, 2, 3, 4, 5)"})
    assert pyspiel.load_game(str(loose)).game == load_game("trapmove:chips=(1,2,3,4,5)")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cornered_brainy(players=5)", "players must be from 2 to 4"),
        ("cornered_trapmove(chips=1;2)", "chips must have 5 counts"),
        ("cornered_bright(deck=[a;3)", "deck must be a list like"),
    ],
)
def test_bad_parameters_are_named(text, message):
    register_openspiel()
    with pytest.raises(CorneredError, match=message):
        pyspiel.load_game(text)


def test_an_outside_game_is_refused():
    with pytest.raises(CorneredError, match="not pile"):
        openspiel_game(Pile())


def test_a_bad_action_or_draw_changes_nothing():
    state = after(openspiel_game("bright", deck=CARDS), *drawing(*"bb"))
    for number, error in ((1, IllegalActionError), (3, CorneredError), (-2, CorneredError)):
        with pytest.raises(error):
            state.apply_action(number)
    assert state.history() == [1, 1]
    assert state.information_state_string(0) == "seen by seat 0\n0 draws b\n0 draws b"
    with pytest.raises(IllegalActionError, match="'keep' is not legal"):
        openspiel_game("brainy").new_initial_state().apply_action(217)


@pytest.mark.parametrize(
    ("spec", "has_chance", "has_secrets"),
    [("brainy", 0, 0), ("bright", 1, 1), ("bright:open_hands=true", 1, 0), (KNIGHTS, 0, 0)],
)
def test_the_type_follows_the_options(spec, has_chance, has_secrets):
    kind = openspiel_game(spec).get_type()
    assert (kind.chance_mode == Type.ChanceMode.EXPLICIT_STOCHASTIC) == has_chance
    assert (kind.information == Type.Information.IMPERFECT_INFORMATION) == has_secrets


def test_information_states_are_exactly_what_a_seat_has_seen():
    """Over a whole tree with reshuffles, they sort histories as the engine's views do."""
    game = openspiel_game("bright", deck=CARDS, mosaic=["..."] * 3, max_turns=2)
    views_of, strings_of = defaultdict(set), defaultdict(set)
    stack = [(game.new_initial_state(), ((), ()))]
    while stack:
        state, memories = stack.pop()
        views = [state.game_state(0).view(seat) for seat in (0, 1)]
        memories = [
            (*m, str(v), *v.history, *v.draws) for m, v in zip(memories, views, strict=True)
        ]
        for seat, memory in enumerate(memories):
            views_of[state.information_state_string(seat)].add((seat, memory))
            strings_of[seat, memory].add(state.information_state_string(seat))
        stack += [(state.child(action), memories) for action in state.legal_actions()]
    assert len(views_of) > 1000
    assert {len(alike) for alike in [*views_of.values(), *strings_of.values()]} == {1}


def test_a_seat_that_goes_out_shows_its_hand():
    game = openspiel_game("trapmove", players=3, width=3, height=3)
    chips = [f"chip{n}" for n in (3, 2, 3, 1, 1, 5, 1, 4, 4)]
    state = after(game, "start b2", "start a1", "start c3", *drawing(*chips))
    assert state.information_state_string(2).splitlines()[4:] == [
        *["0 draws"] * 3,
        *["1 draws"] * 3,
        *(f"2 draws {chip}" for chip in chips[6:]),
        "0 shows ['chip2', 'chip3', 'chip3']",
    ]


@pytest.mark.parametrize("recall", [False, True])
@pytest.mark.parametrize("public", [False, True])
@pytest.mark.parametrize(
    ("private", "visible"),
    [
        (Private.NONE, []),
        (Private.SINGLE_PLAYER, ["wild"]),
        (Private.ALL_PLAYERS, ["red1", "wild"]),
    ],
)
def test_each_kind_of_observer_shows_only_its_hands(recall, public, private, visible):
    game = openspiel_game("bright")
    state = after(game, *drawing(*["red1"] * 3, *["wild"] * 3))
    kind = pyspiel.IIGObservationType(
        perfect_recall=recall, public_info=public, private_info=private
    )
    observer = make_observation(game, kind)
    observer.set_from(state, 1)
    assert [card for card in game.game.items if card in observer.string_from(state, 1)] == visible
    assert (observer.tensor is not None) == (public and not recall and visible == ["wild"])


@pytest.mark.parametrize("name", ["bright", "trapmove"])
def test_a_resampled_state_looks_the_same_and_owes_nothing_to_the_truth(name):
    differing = 0
    for seed, game in enumerate(games(name, 30)):
        rng = random.Random(seed)
        for state in walk(openspiel_game(game), seed):
            if state.is_terminal() or rng.random() < 0.05:
                seat = rng.randrange(game.num_players)
                other = state.resample_from_infostate(seat, sampler(1))
                assert other.information_state_string(seat) == state.information_state_string(seat)
                assert other.observation_tensor(seat) == state.observation_tensor(seat)
                again = [s.resample_from_infostate(seat, sampler(2)) for s in (state, other)]
                assert again[0].history() == again[1].history()
                differing += str(other) != str(state)
    assert differing > 20


def test_resampling_deals_the_unseen_cards_uniformly():
    deck = [(name, 2, ["move 0"]) for name in "abcde"]
    game = openspiel_game("bright", deck=deck)
    state = after(game, *drawing(*"abc", *"ddc"), "card a", "move c5", "draw e")
    draw = sampler(1)
    hands = Counter(
        "".join(state.resample_from_infostate(1, draw).game_state(0).position()["hands"][0])
        for _ in range(1000)
    )
    # Seat 1 has not seen a, b, b, c, e and e: 20 hands, of which these many are alike.
    ways = {"abb": 1, "abc": 2, "abe": 4, "ace": 2, "aee": 1, "bbc": 1, "bbe": 2, "bce": 4}
    ways |= {"bee": 2, "cee": 1}
    assert hands.keys() == ways.keys()
    assert chisquare([hands[hand] for hand in ways], [50 * n for n in ways.values()]).pvalue > 1e-3


def test_resampling_copes_with_hundreds_of_reshuffles():
    deck = [(f"k{n}", 1, ["move 0"]) for n in range(14)]
    *_, state = walk(openspiel_game("bright", deck=deck, players=4), 1)
    other = state.resample_from_infostate(0, sampler(1))
    assert other.information_state_string(0) == state.information_state_string(0)


def python_mcts(game, seed):
    rng = np.random.RandomState(seed)
    return mcts.MCTSBot(game, 2, 30, mcts.RandomRolloutEvaluator(1, rng), random_state=rng)


def native_mcts(game, seed):
    return pyspiel.MCTSBot(
        game, pyspiel.RandomRolloutEvaluator(1, seed), 2, 30, 10, True, seed, False
    )


def python_ismcts(game, seed):
    rng, draw = np.random.RandomState(seed), sampler(seed)
    bot = ismcts.ISMCTSBot(game, mcts.RandomRolloutEvaluator(1, rng), 2, 30, random_state=rng)
    bot.set_resampler(lambda state, seat: state.resample_from_infostate(seat, draw))
    return bot


@pytest.mark.parametrize("players", [2, 3])
@pytest.mark.parametrize(
    ("name", "make_bot"),
    [
        *((name, make_bot) for name in GAMES for make_bot in (python_mcts, native_mcts)),
        *((name, python_ismcts) for name in GAMES[1:]),
    ],
)
def test_openspiels_bots_play_whole_games(name, make_bot, players):
    game = openspiel_game(SMALL[name], players=players)
    state, bots = game.new_initial_state(), [make_bot(game, seat) for seat in range(players)]
    rng = np.random.RandomState(1)
    while not state.is_terminal():
        if state.is_chance_node():
            items, odds = zip(*state.chance_outcomes(), strict=True)
            state.apply_action(rng.choice(items, p=odds))
        else:
            # The C++ bot's `step` drops the GIL, which crashes with any game written in Python.
            state.apply_action(bots[state.current_player()].step_with_policy(state)[1])
    record = GameRecord.from_state(state.game_state(), agents=["bot"] * players)
    assert record.returns == state.returns()


def test_mcts_beats_random_play():
    game, rng = openspiel_game(SMALL["brainy"]), np.random.RandomState(1)
    bots = [python_mcts(game, 1), pyspiel.make_uniform_random_bot(1, 1)]
    returns = [evaluate_bots.evaluate_bots(game.new_initial_state(), bots, rng) for _ in range(12)]
    assert sum(first for first, _ in returns) >= 8


def test_ismcts_finds_the_resampler_by_itself():
    game = openspiel_game(SMALL["trapmove"])
    state = after(game, "start a1", "start c3", *drawing(*["chip1"] * 6))
    bot = ismcts.ISMCTSBot(game, mcts.RandomRolloutEvaluator(), 2, 10)
    assert bot.step(state) in state.legal_actions()


def test_alpha_beta_agrees_with_the_solver():
    game = openspiel_game(KNIGHTS)
    states = [game.new_initial_state().child(start).child(11) for start in range(11)]
    states = [state.child(state.legal_actions()[0]) for state in states]
    values = [minimax.alpha_beta_search(game, state)[0] for state in states]
    assert values == [solve(state.game_state()).value for state in states]
    assert set(values) == {-1, 1}


def test_the_learning_environment_runs():
    env = rl_environment.Environment(openspiel_game(SMALL["bright"]))
    env.seed(1)
    step = env.reset()
    while not step.last():
        seat = step.current_player()
        assert len(step.observations["info_state"][seat]) == env.game.game.observation_size
        step = env.step([step.observations["legal_actions"][seat][0]])
    assert step.rewards == env.get_state.returns()


def test_copies_are_independent():
    game = openspiel_game("bright", players=3)
    state = next(state for state in walk(game, 1) if len(state.history()) == 30)
    before = state.information_state_string(1), str(state)
    stored = game.deserialize_state(state.serialize())
    for twin in (state.clone(), copy.deepcopy(state), pickle.loads(pickle.dumps(state)), stored):
        assert (twin.information_state_string(1), str(twin)) == before
        twin.apply_action(twin.legal_actions()[0])
        assert twin.history()[:-1] == state.history()
        assert (state.information_state_string(1), str(state)) == before


def test_a_pickle_opens_in_a_process_that_has_registered_nothing(tmp_path):
    *_, state = walk(openspiel_game("trapmove", chips=(1, 2, 3, 4, 5)), 1)
    (tmp_path / "state").write_bytes(pickle.dumps(state))
    code = "import pathlib, pickle; print(pickle.loads(pathlib.Path('state').read_bytes()))"
    assert run_python(code, cwd=tmp_path) == str(state).strip()


def test_there_is_no_empty_information_state_tensor():
    game = openspiel_game("trapmove", width=3, height=3)
    state = game.new_initial_state()
    for ask in (
        state.information_state_tensor,
        lambda: state.child(0).information_state_tensor(0),
        game.information_state_tensor_shape,
        game.information_state_tensor_size,
    ):
        with pytest.raises(CorneredError, match="use observation_tensor"):
            ask()


def test_double_trap_is_a_parameter_that_the_default_leaves_unsaid():
    assert "double_trap" not in str(openspiel_game("brainy"))
    game = pyspiel.load_game(str(openspiel_game("brainy", double_trap="mover_wins")))
    assert game.game.options["double_trap"] == "mover_wins"
