"""Views lead to nothing hidden, and observations have the documented layout."""

import gc
import pickle
from types import BuiltinFunctionType, FunctionType, ModuleType

import numpy as np
import pytest

from cornered.engine import CorneredError, GameRecord, State, load_game

from support.referee import square_of
from support.variety import GAMES, games, play, walk

OPENINGS = {"bright": [], "trapmove": ["start a1", "start e5"]}


def dealt(name, seed, *hands):
    state = load_game(name).new_state(seed, draw=False)
    for action in OPENINGS[name]:
        state.apply(state.game.parse_action(action), draw=False)
    for item in (item for hand in hands for item in hand):
        state.draw(state.game.items[item])
    return state


def reachable(root):
    """All the data that a value holds, short of code and classes."""
    found, pending = {}, [root]
    while pending:
        value = pending.pop()
        is_code = isinstance(value, type | ModuleType | FunctionType | BuiltinFunctionType)
        if id(value) not in found and not is_code:
            found[id(value)] = value
            pending += gc.get_referents(value)
            pending += [value.base] if isinstance(value, np.ndarray | np.void) else []
    return list(found.values())


@pytest.mark.parametrize("name", OPENINGS)
def test_a_view_is_the_same_bytes_whatever_the_other_hand_and_the_seed(name):
    one, other = dealt(name, 1, (0, 1, 2), (0, 0, 3)), dealt(name, 2, (0, 1, 2), (4, 2, 1))
    assert pickle.dumps(one.view(0)) == pickle.dumps(other.view(0))
    assert pickle.dumps(one.view(1)) != pickle.dumps(other.view(1))


@pytest.mark.parametrize("name", OPENINGS)
def test_no_reference_leads_from_a_view_to_the_state(name):
    state = dealt(name, 1, (0, 1, 2), (4, 4, 3))
    view = state.view(0)
    view.legal_actions(), view.observation(), view.sample(1)
    held = reachable(view)
    assert not any(isinstance(value, State) for value in held)
    shared = {id(value) for value in reachable(state.game)}
    lists = [value for value in held if type(value) is list and id(value) not in shared]
    assert view.draws in lists
    assert not any(secret in value for value in lists for secret in state.view(1).draws)
    tuples = [value for value in held if type(value) is tuple and id(value) not in shared]
    assert not any(secret in value for value in tuples for secret in state.view(1).draws)
    private = [v for v in reachable(state) if isinstance(v, np.ndarray) and id(v) not in shared]
    assert len(private) >= 2  # the record and the generator
    for array in (value for value in held if isinstance(value, np.ndarray)):
        assert not any(np.shares_memory(array, secret) for secret in private)


def test_the_other_seats_legal_actions_stay_hidden():
    state = dealt("bright", 1, (0, 1, 2), (4, 4, 3))
    secret = state.legal_actions()
    assert not any(value == secret for value in reachable(state.view(1)) if type(value) is list)


def test_a_view_stays_as_it_was_when_the_state_moves_on():
    state = dealt("trapmove", 1, (0, 0, 4), (0, 1, 2))
    view = state.view(0)
    before = pickle.dumps(view), view.position()
    play(state, "chip1 a2", "chip1 e6")
    assert (pickle.dumps(view), view.position()) == before
    assert (len(view.history), view.draws) == (2, ["chip1", "chip1", "chip5"])
    assert state.view(0).draws == [*view.draws, state.draws[6]]


def memories(game, seed):
    """Each state of a random game, with what each seat has seen, noted from positions alone."""
    seen = [[f"seen by seat {seat}"] for seat in range(game.num_players)]
    before = None
    for state in walk(game.new_state(seed, draw=False), seed):
        now = state.clone()
        if before is not None:
            actor, hands = before.player, before.position().get("hands")
            if before.is_chance:
                hands[actor].append(item := now.draws[-1])
                lines = [
                    f"{actor} draws" + f" {item}" * (seat == actor or not game.has_secrets)
                    for seat in range(game.num_players)
                ]
            else:
                name = game.action_name(now.history[-1][1])
                item = name.removeprefix("card ") if name.startswith("card ") else name[:5]
                if item in game.items:
                    hands[actor].remove(item)
                lines = [f"{actor} {name}"] * game.num_players
            pawns = zip(before.position()["pawns"], now.position()["pawns"], strict=True)
            out = [seat for seat, (was, is_) in enumerate(pawns) if is_ == "out" != was]
            shows = [f"{s} shows {sorted(hands[s], key=game.items.index)}" for s in out if hands]
            for memory, line in zip(seen, lines, strict=True):
                if game.has_chance or not before.is_chance:
                    memory += [line, *shows * game.has_chance]
        yield now, ["\n".join(memory) for memory in seen]
        before = now


@pytest.mark.parametrize("name", GAMES)
def test_an_information_state_is_all_that_the_seat_has_seen(name):
    for seed, game in enumerate(games(name, 25)):
        moments = [(state.view(seed % 2), seen[seed % 2]) for state, seen in memories(game, seed)]
        for view, expected in [*moments[::9], moments[-1]]:
            assert view.information_state() == expected


@pytest.mark.parametrize("spec", ["bright:players=3,max_turns=40", "trapmove:players=4,hand=2"])
def test_information_states_do_not_depend_on_how_the_game_was_reached(spec):
    *_, (last, seen) = memories(game := load_game(spec), 3)
    state, views = game.new_state(3), []
    for _, action in last.history:
        views.append(state.view(1))
        state.apply(action)
    assert state.view(1).information_state() == seen[1]
    replayed = GameRecord.from_state(state, agents=["a"] * game.num_players).states()
    for view, other in zip(views, list(replayed), strict=False):
        assert other.view(1).information_state() == view.information_state()
        assert pickle.loads(pickle.dumps(view)).information_state() == view.information_state()


def test_a_game_that_began_from_a_position_has_no_information_state():
    state = load_game("bright").new_state(1)
    for other in state.game.from_position(state.position()), state.view(0).sample(1).clone():
        with pytest.raises(CorneredError, match="began from a position"):
            other.view(0).information_state()
        assert other.draws == []


def test_time_left():
    state = load_game("brainy").new_state()
    assert state.view(0).time_left() is None
    assert state.view(0, time_limit=0).time_left() == 0
    assert 0 < state.view(0, time_limit=1000).time_left() <= 1000


def plane(game, squares):
    options = game.options
    side = options.get("size") or len(options.get("mosaic", ()))
    grid = np.zeros((options.get("height", side), options.get("width", side)), int)
    for x, y in squares:
        grid[y, x] = 1
    return grid


def wall_planes(game, walls):
    side = len(plane(game, []))
    north, east = (
        plane(game, [square_of(wall[:-1]) for wall in walls if wall[-1] == way]) for way in "ne"
    )
    north[side - 1, :] = east[:, side - 1] = 1
    return [north, east, np.roll(north, 1, axis=0), np.roll(east, 1, axis=1)]


def card_counts(game, position, seats, state):
    hands = [position["hands"][seat] for seat in seats]
    piles = [*(hands[:1] if game.has_secrets else hands), position["discard"]]
    counts = [pile.count(item) for pile in piles for item in game.items]
    return [*counts, *map(len, hands), min(state.kernel_state().deck_size, 255)]


def instruction_bytes(instructions):
    kinds = ["wall any", "wall red", "wall yellow", "wall green", "wall blue"]
    kinds += ["move", "ghost", "remove"]
    for text in instructions + [""] * (4 - len(instructions)):
        yield from (text.startswith(kind) for kind in kinds)
        yield int(text.split()[1]) if text[-1:].isdigit() else 0


def documented_observation(state, seat):
    """The planes and the counts, as docs/reference/engine.md lays them out."""
    game, position = state.game, state.view(seat).position()
    seats = [(seat + places) % game.num_players for places in range(game.num_players)]
    names = [position["pawns"][other] for other in seats]
    pawns = [plane(game, [] if name in (None, "out") else [square_of(name)]) for name in names]
    counts = [position["player"] == other for other in seats]
    if game.name == "trapmove":
        free = 1 - plane(game, map(square_of, position["blocked"])) - sum(pawns)
        return [free, *pawns], counts + card_counts(game, position, seats, state)
    planes = wall_planes(game, position["walls"]) + pawns
    counts += [min(game.options["max_turns"] - position["turn"], 255), position["bonus"]]
    if game.name == "brainy":
        return planes, counts + [step in position["instructions"] for step in ("wall any", "move")]
    rows = np.array([list(row) for row in reversed(game.options["mosaic"])])
    planes += [rows == letter for letter in "RYGB"]
    counts += card_counts(game, position, seats, state)
    counts += [item == position["playing"] for item in game.items]
    return planes, counts + list(instruction_bytes(position["instructions"]))


@pytest.mark.parametrize("name", GAMES)
def test_observations_have_the_documented_layout(name):
    for seed, game in enumerate(games(name, 20)):
        for step, state in enumerate(walk(game.new_state(seed, draw=False), seed)):
            seat = (step // 2) % game.num_players
            planes, counts = documented_observation(state, seat)
            observation = state.view(seat).observation()
            assert observation.tolist() == [*np.ravel(planes), *counts]
        filled = [np.full_like(planes[0], count) for count in counts]
        assert np.array_equal(game.planes(observation), planes + filled)
        assert np.array_equal(game.planes([observation] * 2), [planes + filled] * 2)


def test_planes_refuses_another_games_observation():
    with pytest.raises(CorneredError, match="has 300 values"):
        load_game("brainy").planes(np.zeros(5))


def test_printing_draws_the_board():
    state = play(load_game("brainy:size=3").new_state(), "wall a3e")
    assert str(state).splitlines() == [
        "  +---+---+---+",
        "3 |(0)|       |",
        "  +   +   +   +",
        "2 |           |",
        "  +   +   +   +",
        "1 |        (1)|",
        "  +---+---+---+",
        "    a   b   c",
        "",
        "seat 0: a3",
        "seat 1: c1",
        "turn 1, seat 0 to play: move",
    ]
    game = load_game("trapmove:width=4,height=3,chips=(9,0,0,0,0)")
    assert str(play(game.new_state(), "start a1", "start d3", "chip1 b2")).splitlines()[:4] == [
        " 3  .  .  . (1)",
        " 2  . (0) .  .",
        " 1  #  .  .  .",
        "    a  b  c  d",
    ]
