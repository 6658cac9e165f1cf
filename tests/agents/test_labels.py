"""A searching agent remembers how it was built."""

import pickle

import pytest

from cornered.agents import make_agent
from cornered.engine import CorneredError, read_records
from cornered.experiments import run_tournament


def nothing(state):
    return [0, 0]


@pytest.mark.parametrize(
    "spec", ["Greedy", "Minimax", "Minimax:ms=5,mb=2", "Uct:ms=3", "Mcts:sims=9,rave=12.5"]
)
def test_repr_is_the_spec(spec):
    assert repr(make_agent(spec)) == repr(pickle.loads(pickle.dumps(make_agent(spec)))) == spec


def test_functions_and_subclasses():
    class Mine(type(make_agent("minimax"))):
        def __init__(self, turns, style="calm", **options):
            super().__init__(depth=turns, **options)

    assert repr(Mine(2, "calm", evaluate=nothing)) == "Mine:turns=2,evaluate=nothing"


def test_tournaments_tell_objects_apart(tmp_path):
    def run(*specs):
        agents = {"fixed": make_agent(specs[0]), "other": "random"}
        run_tournament(
            "brainy:size=3", agents, games=2, out=tmp_path / "named", seed=1, progress=False
        )

    agents = [make_agent("minimax:nodes=9,mb=1"), make_agent("minimax:nodes=9,mb=2")]
    run_tournament("brainy:size=3", agents, games=2, out=tmp_path / "plain", seed=1, progress=False)
    labels = next(read_records(tmp_path / "plain" / "games.jsonl")).agents
    assert sorted(labels) == ["Minimax:nodes=9,mb=1", "Minimax:nodes=9,mb=2"]
    run("minimax:nodes=9,mb=1")
    run("minimax:mb=1,nodes=9")
    with pytest.raises(CorneredError, match="mb=2"):
        run("minimax:nodes=9,mb=2")
