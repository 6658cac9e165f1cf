"""A policy is an agent wherever one is taken, and `make_agent` sees to `prepare`."""

import copy
import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from cornered.agents import make_agent
from cornered.engine import CorneredError, load_game
from cornered.engine.envs import GameVectorEnv
from cornered.experiments import run_sprt, run_tournament

from support.episodes import by_checksum, first_legal

FILE = """
def last(observations, masks, back=0):
    print(len(masks))
    return (masks.cumsum(axis=1) >= masks.sum(axis=1, keepdims=True) - back).argmax(axis=1)

class Module:
    def forward(self, observations, masks): return last(observations, masks)
    def __call__(self, *arguments): return self.forward(*arguments)

module = Module()

def trained(path=None): return last

class Prepared:
    games = ()
    def prepare(self, game): self.games += (game.name,)
    def act(self, view): return len(self.games)

def build(first, second): return Prepared()
"""


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(FILE)


@pytest.fixture
def view():
    return load_game("brainy").new_state().view(0)


def test_a_views_mask_is_the_environments():
    envs = GameVectorEnv("bright", 3, opponent=None)
    masks = envs.reset(seed=1)[1]["action_mask"]
    for state, mask in zip(envs.get_attr("state"), masks, strict=True):
        assert state.view(0).action_mask().dtype == mask.dtype
        assert np.array_equal(state.view(0).action_mask(), mask)
        assert not state.view(1).action_mask().any()


@pytest.mark.parametrize("name", ["last", "module", "Module", "trained"])
def test_a_file_may_hold_a_policy_or_make_one(name, view):
    assert make_agent(f"mine.py::{name}").act(view) == view.legal_actions()[-1]


def test_options_are_further_arguments(view):
    assert make_agent("mine.py::last:back=2").act(view) == view.legal_actions()[-3]
    with pytest.raises(CorneredError, match="did you mean 'back'"):
        make_agent("mine.py::last:bak=2")
    assert make_agent("mine.py::build:first=1,second=2").act(view) == 1


def test_a_batch_asks_a_policy_from_a_file_about_all_games_at_once(capsys):
    GameVectorEnv("brainy", 9, opponent="mine.py::last", seat=1).reset(seed=1)
    assert capsys.readouterr().out.split() == ["9", "9"]


def test_a_wrong_answer_is_named(view):
    with pytest.raises(CorneredError, match="the policy must return 1 whole numbers"):
        make_agent(lambda observations, masks: 3).act(view)


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_policies_play_tournaments(workers):
    def nth(observations, masks, n):
        return np.array([np.flatnonzero(masks[0])[n]])

    agents = [by_checksum, "mine.py::last", partial(nth, n=-1), lambda observations, masks: [999]]
    options = {"games": 3, "workers": workers, "seed": 1, "progress": False, "out": "run"}
    results = run_tournament("bright:players=3", agents, against=first_legal, **options)
    forfeits = {row["agent"]: row["forfeits"] for row in results.standings()}
    labels = ["by_checksum", "mine.py::last", "nth:n=-1", "first_legal"]
    assert forfeits == dict.fromkeys(labels, 0) | {"<lambda>": 3}
    agents[-1] = lambda observations, masks: [998]
    with pytest.raises(CorneredError, match="code of the agent '<lambda>' has changed"):
        run_tournament("bright:players=3", agents, against=first_legal, **options)


def test_a_policy_plays_a_sequential_test_and_fills_a_table():
    results = run_sprt(
        "brainy", [make_agent(by_checksum), "random"], games=4, seed=1, progress=False
    )
    assert results.figures()["agent"] == "by_checksum"
    assert (
        run_tournament("brainy", table=[first_legal] * 2, games=2, seed=1, progress=False).games
        == 2
    )


@pytest.mark.parametrize(
    "copied", [lambda a: a, copy.deepcopy, lambda a: pickle.loads(pickle.dumps(a))]
)
def test_prepare_is_called_once_before_the_first_act(view, copied):
    lazy, eager = (copied(make_agent("mine.py::Prepared")) for _ in range(2))
    act = lazy.act
    eager.prepare(view.game)
    assert [act(view), act(view), lazy.act(view), eager.act(view)] == [1, 1, 1, 1]
    assert (type(lazy).__name__, vars(lazy)) == ("Prepared", {"games": ("brainy",)})
