"""docs/guides/new-game.md: the example game, and one with chance, a secret and an evaluation."""

import importlib
import tomllib
from typing import Annotated

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from cornered.agents import solve
from cornered.engine import CorneredError, PositionError, custom, kernels, load_game, playouts
from cornered.engine.envs import GameEnv, GameVectorEnv

from support.fresh_python import run_python
from support.paths import ROOT
from support.searching import seeded_agent
from support.variety import walk

EXAMPLE = ROOT / "examples" / "snails"


@pytest.fixture
def snails(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    return importlib.import_module("snails").Snails


def wins_by_force(state):
    """Whether the seat to act does, by trying everything."""
    for action in state.legal_actions():
        after = state.clone()
        after.apply(action)
        if not after.is_over and not wins_by_force(after):
            return True
    return False


def test_searches_agree_with_brute_force(snails):
    for seed in range(4):
        for state in walk(snails(size=3).new_state(), seed):
            if not state.is_over:
                value = 1 if wins_by_force(state) else -1
                assert solve(state, mb=1).value == value
                assert seeded_agent("mcts:mb=1").analyse(state.view(state.player)).value == value


def test_the_others_play_on_after_a_resignation(snails):
    state = snails(players=3).new_state()
    state.resign()
    assert {moment.player for moment in walk(state, 1)} == {1, 2, None}
    assert state.ranks()[0] == 3


def test_its_features_are_its_observation(snails):
    view = snails(players=3).new_state(1).view(1)
    assert view.features().tolist() == view.observation().tolist()


def test_its_rules_text_is_its_docstring_and_its_options(snails):
    text = snails(size=4).rules_text()
    assert snails.__doc__.splitlines()[0] in text
    assert "size=4" in text


def test_it_has_environments(snails):
    check_env(GameEnv(snails(players=3)), skip_render_check=True)
    batch = GameVectorEnv("snails", 8)
    _, info = batch.reset(seed=1)
    results = []
    for _ in range(40):
        _, rewards, ended, _, info = batch.step(info["action_mask"].argmax(axis=1))
        results += rewards[ended].tolist()
    assert set(results) == {-1, 1}


def test_once_installed_the_command_plays_its_tournament(tmp_path):
    points = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"]
    package = tmp_path / "snails-1.0.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: snails\nVersion: 1.0\n")
    target = points["cornered.games"]["snails"]
    (package / "entry_points.txt").write_text(f"[cornered.games]\nsnails = {target}\n")
    code = """
        from cornered.experiments.cli import main
        agents = "--agent mcts:sims=200 --agent random"
        main(f"tournament --game snails {agents} --games 20 --seed 1".split())
    """
    lines = run_python(code, cwd=tmp_path, PYTHONPATH=EXAMPLE).splitlines()
    best = next(
        line.split()
        for line in lines
        if "%" in line and line.startswith(" ") and "Agent" not in line
    )
    assert best[0] == "mcts:sims=200"
    assert float(best[5].rstrip("%")) >= 75


def test_positions_make_the_round_trip_and_are_checked(snails):
    game = snails(players=3, size=4)
    for state in walk(game.new_state(), 1):
        assert game.from_position(state.position()).key() == state.key()
    start = game.new_state().position()
    for change, message in (
        ({"snails": [0, 44, 41, 0]}, "no game of snails can go on"),
        ({"snails": [300, 44, 41, 0]}, "from -128 to 127"),
        ({"snails": [11]}, "needs 4 entries"),
        ({"free": [0.5] * 100}, "must be a whole number"),
        ({"draws_due": 1}, "from 0 to 0"),
    ):
        with pytest.raises(PositionError, match=message):
            game.from_position(start | change)


class CoinRules(custom.BaseRules):
    pass


class CoinState(custom.BaseState):
    coin: Annotated[int, np.int8]  # -1 if it is unknown


class Coin(custom.CustomGame):
    """Seat 0 tosses a bent coin in secret. Seat 1 wins by calling it, and otherwise they draw."""

    name, state_type = "coin", CoinState

    def __init__(self, *, players=2):
        sides, rules = ["heads", "tails"], CoinRules.new(has_secrets=True)
        super().__init__({"players": players}, rules, actions=sides, items=sides, planes=(1, 1, 1))

    def set_up(self, state):
        state.coin, state.draws_due = -1, 1

    def is_valid(self, state):
        return -1 <= state.coin <= 1

    def diagram(self, state):
        return ["HT?"[state.coin]]


@kernels.item_count.register(CoinRules)
def item_count(rules, state, item):
    return 3 if item == 0 else 1


@kernels.draw.register(CoinRules)
def draw(rules, state, item):
    state.coin, state.draws_due = item, 0
    custom.end_turn(state)


@kernels.legal_actions.register(CoinRules)
def legal_actions(rules, state, actions):
    actions[0], actions[1] = 0, 1
    return 2


@kernels.apply.register(CoinRules)
def apply(rules, state, action):
    if action == state.coin:
        custom.eliminate(state, 0)
    custom.end_game(state)


@custom.hide.register(CoinRules)
def hide(rules, state, seat):
    if seat == 1:
        state.coin = -1


@kernels.resample.register(CoinRules)
def resample(rules, state, rng):
    if state.coin == -1:
        state.coin = kernels.random_below(rng, 4) == 3


@custom.score.register(CoinRules)
def score(rules, state, scores):
    scores[0], scores[1] = 0.0, np.log(3.0)


def test_chance_secrets_and_an_evaluation():
    game = Coin()
    assert game.new_state(draw=False).chance_outcomes() == [("heads", 0.75), ("tails", 0.25)]
    assert playouts(game, 4000, seed=1).wins[1] == pytest.approx(3000, abs=100)
    state = game.new_state(1)
    assert state.view(1).position()["coin"] == -1 != state.view(0).position()["coin"]
    assert {state.view(1).sample(seed).position()["coin"] for seed in range(40)} == {0, 1}
    assert state.evaluate()[1] == pytest.approx(0.5, abs=0.01)


def test_a_secret_is_never_solved_as_if_it_were_known():
    class Unseen(Coin):
        def __init__(self):
            rules, options = CoinRules.new(has_secrets=True), {"players": 2}
            custom.CustomGame.__init__(self, options, rules, actions=["a", "b"], planes=(1, 1, 1))

    assert Unseen().has_chance


def test_slips_in_a_definition():
    class Clashing(custom.BaseState):
        pawns: Annotated[int, np.int8]

    with pytest.raises(CorneredError, match="already use the key 'pawns'"):
        type("Bad", (Coin,), {"state_type": Clashing})
    with pytest.raises(TypeError, match=r"make seen np\.uint8"):
        type("Bad", (CoinState,), {"__annotations__": {"seen": Annotated[list, np.bool_, 4]}})
    with pytest.raises(CorneredError, match="players must be from 2 to 4"):
        load_game(Coin(), players=5)
