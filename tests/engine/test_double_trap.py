"""The option `double_trap`. The referee and brute force check it in other files too."""

import pickle

import pytest

from cornered.agents import make_agent
from cornered.engine import CorneredError, GameRecord, PositionError, load_game, playouts
from cornered.experiments import run_experiment, run_tournament

from support.networks import random_net
from support.variety import play

RETURNS = {"draw": [0, 0], "mover_wins": [1, -1], "mover_loses": [-1, 1]}
SHUT_IN = {"player": 0, "pawns": ["a1", "b1"], "walls": ["a1n", "b1n", "b1e"]}
CARDS = {"hands": [["wild"] * 3, ["red1"] * 3], "discard": []}


@pytest.mark.parametrize("reading", RETURNS)
@pytest.mark.parametrize("mover", [0, 1])
@pytest.mark.parametrize("name", ["brainy", "bright"])
def test_the_last_wall(name, mover, reading):
    game, order = load_game(name, double_trap=reading), -1 if mover else 1
    position = SHUT_IN | {"player": mover}
    if name == "bright":
        position |= CARDS | {"hands": CARDS["hands"][::order]}
    state = play(game.from_position(position), *["card wild"] * (name == "bright"), "wall a1e")
    assert state.returns() == state.evaluate() == RETURNS[reading][::order]
    assert state.position()["pawns"] == ["out", "out"]
    assert game.from_position(state.position()).key() == state.key()
    winner = state.returns().index(max(state.returns()))
    assert str(state).endswith("draw" if reading == "draw" else f"seat {winner} wins")


@pytest.mark.parametrize(
    ("reading", "ranks"),
    [("draw", [1, 3, 1]), ("mover_wins", [2, 3, 1]), ("mover_loses", [1, 3, 2])],
)
def test_a_seat_that_went_out_earlier_stays_last(reading, ranks):
    game = load_game("brainy", players=3, double_trap=reading)
    state = game.from_position(SHUT_IN | {"player": 2, "pawns": ["a1", "out", "b1"]})
    assert play(state, "wall a1e").ranks() == ranks


@pytest.mark.parametrize("reading", RETURNS)
def test_it_changes_nothing_while_a_pawn_is_left(reading):
    game = load_game("brainy", players=3, double_trap=reading)
    state = game.from_position(SHUT_IN | {"pawns": ["a1", "b1", "g7"]})
    assert play(state, "wall a1e").ranks() == [2, 2, 1]


def test_a_position_must_name_the_winner():
    position = {"player": None, "pawns": ["out", "out"], "walls": []}
    with pytest.raises(PositionError, match="went_out must end with the winner alone"):
        load_game("brainy:double_trap=mover_wins").from_position(position)


def test_the_default_leaves_specs_and_ids_as_released():
    game = load_game("brainy", double_trap=" Draw")
    assert game.spec == "brainy:players=2,size=7,edge_counts=true,max_turns=500"
    assert game.options["double_trap"] == "draw"
    assert "double_trap" not in load_game("bright").spec
    other = load_game(game, double_trap="Mover_Wins")
    assert other.spec == f"{game.spec},double_trap=mover_wins"
    assert load_game(other.spec) == pickle.loads(pickle.dumps(other)) == other != game
    with pytest.raises(CorneredError, match="did you mean 'mover_wins'"):
        load_game("brainy:double_trap=mover_win")


def test_random_games_differ_only_in_their_draws():
    draw, wins, loses = (playouts(f"brainy:size=3,double_trap={r}", 2000, seed=1) for r in RETURNS)
    assert draw.steps == wins.steps == loses.steps
    assert wins.wins != loses.wins
    assert draw.wins[0] == (wins.wins[0] + loses.wins[0]) / 2


def test_networks_and_runs_are_tied_to_one_reading(tmp_path):
    usual, other = load_game("brainy:size=3"), load_game("brainy:size=3,double_trap=mover_wins")
    for trained, played in (usual, other), (other, usual):
        with pytest.raises(CorneredError, match="other rules: double_trap="):
            random_net(trained, tmp_path).prepare(played)
    with pytest.raises(CorneredError, match="only for the three games' default rules"):
        make_agent("net").prepare(load_game("brainy:double_trap=mover_wins"))
    options = {"games": 40, "seed": 1, "out": tmp_path / "run", "progress": False}
    for record in run_tournament(other, {"a": "random", "b": "random"}, **options).records():
        GameRecord.from_json(record.to_json()).verify()
        assert record.returns != [0, 0]
    with pytest.raises(CorneredError, match="double_trap was 'mover_wins' and is now 'draw'"):
        run_tournament(usual, {"a": "random", "b": "random"}, **options)


def test_it_can_be_swept():
    experiment = {"game": "brainy", "agents": ["random", "random:label=b"], "games": 2}
    results = run_experiment(
        experiment, sweep={"game": {"double_trap": [*RETURNS]}}, progress=False
    )
    assert [row["double_trap"] for row in results.standings()][::2] == [*RETURNS]
