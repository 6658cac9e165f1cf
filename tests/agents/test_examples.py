"""The files in examples/ that users copy."""

import ast
import runpy

import numpy as np
import pytest

from cornered import agents, engine
from cornered.agents import make_agent
from cornered.engine import CorneredError, kernels, load_game
from cornered.experiments import run_tournament

from support.fresh_python import run_python
from support.paths import ROOT
from support.searching import seeded_agent
from support.variety import walk

pytestmark = pytest.mark.slow

EXAMPLES = ROOT / "examples"
KNIGHTS = "trapmove:width=5,height=5,chips=(0,0,100,0,0)"


@pytest.fixture(scope="module")
def evaluations():
    return runpy.run_path(str(EXAMPLES / "my_evaluation.py"))


def scores(evaluations, state):
    values = np.zeros(state.game.num_players)
    evaluations["moves_compiled"](state.game.rules, state.kernel_state(), values)
    return values.tolist(), evaluations["moves_in_python"](state)


def test_the_score_is_my_moves_minus_yours(evaluations):
    state = load_game(KNIGHTS).new_state(0)
    for name in ("start c3", "start a1"):
        state.apply(state.game.parse_action(name))
    assert scores(evaluations, state) == ([8 - 2, 2 - 8], [8 - 2, 2 - 8])


@pytest.mark.parametrize("spec", [KNIGHTS, f"{KNIGHTS},players=3", "trapmove:width=4,players=4"])
def test_both_evaluations_agree(evaluations, spec):
    for seed in range(5):
        for state in walk(load_game(spec).new_state(seed), seed):
            if state.legal_actions():
                compiled, plain = scores(evaluations, state)
                assert compiled == plain


def test_minimax_plays_alike_with_either():
    state = load_game(KNIGHTS).new_state(0)
    compiled, plain = (
        seeded_agent("minimax:depth=2", evaluate=f"{EXAMPLES / 'my_evaluation.py'}::{name}")
        for name in ("moves_compiled", "moves_in_python")
    )
    while not state.is_over:
        action = compiled.act(state.view(state.player))
        assert action == plain.act(state.view(state.player))
        state.apply(action)


def test_my_uct_beats_random_in_a_tournament(tmp_path):
    specs = [f"{EXAMPLES / 'my_uct.py'}::MyUct:sims=1500,label=mine", "random"]
    run_tournament(KNIGHTS, specs, games=40, seed=1, out=tmp_path / "run", progress=False)
    records = list(engine.read_records(tmp_path / "run" / "games.jsonl"))
    assert not any(record.forfeit for record in records)
    assert sum(record.returns[record.agents.index("mine")] == 1 for record in records) >= 30


def test_a_copy_runs_after_the_original_was_cached(tmp_path):
    (tmp_path / "mine.py").write_bytes((EXAMPLES / "my_uct.py").read_bytes())
    view = load_game(KNIGHTS).new_state(0).view(0)
    action = make_agent(f"{EXAMPLES / 'my_uct.py'}::MyUct").act(view)
    code = f"""
        from cornered.agents import make_agent
        from cornered.engine import load_game
        print(make_agent("mine.py::MyUct").act(load_game("{KNIGHTS}").new_state(0).view(0)))
    """
    assert run_python(code, cwd=tmp_path) == str(action)


def test_compiled_agents_from_a_script_reach_workers(tmp_path):
    script = "\n".join(path.read_text(encoding="utf-8") for path in EXAMPLES.glob("my_*.py"))
    script += f"""
from cornered.agents import make_agent
from cornered.engine import load_game
from cornered.experiments import run_tournament
game = load_game("{KNIGHTS}")
agents = [MyUct(sims=20), make_agent("minimax:depth=2", evaluate=moves_compiled)]
for agent in agents:
    agent.act(game.new_state().view(0))
run_tournament(game, agents, games=4, workers=2, out="run", progress=False)
"""
    run_python(script, cwd=tmp_path)
    records = engine.read_records(tmp_path / "run" / "games.jsonl")
    assert [record.forfeit for record in records] == [None] * 4


def test_my_uct_refuses_a_bad_budget():
    with pytest.raises(CorneredError, match="sims"):
        make_agent(f"{EXAMPLES / 'my_uct.py'}::MyUct:sims=0")


@pytest.mark.parametrize("name", ["my_uct.py", "my_evaluation.py", "implicit_minimax.py"])
def test_they_use_only_public_names(name):
    public = {"cornered.engine": [*engine.__all__, "kernels"], kernels.__name__: kernels.__all__}
    public[agents.__name__] = agents.__all__
    for node in ast.walk(ast.parse((EXAMPLES / name).read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module != "typing":
            assert {alias.name for alias in node.names} <= set(public[node.module])
        elif isinstance(node, ast.Attribute):
            assert not node.attr.startswith("_") or node.attr == "__init__"
            assert getattr(node.value, "id", "") != "k" or node.attr in kernels.__all__
