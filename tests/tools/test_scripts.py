"""The scripts behind the evaluations' weights and the published figures."""

import random
import re
import tomllib
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit

import fit_evaluation
import rules_study
import strength
import turn_times
from cornered.agents import make_agent
from cornered.engine import load_game
from cornered.engine.games.brainy import features as evaluation

from support.paths import ROOT

pytestmark = pytest.mark.slow


def test_the_fit_finds_the_weights_behind_its_labels():
    rng = np.random.default_rng(1)
    truth = np.array([[1.0, -2.0], [0.5, 0.25]])
    examples = []
    for features in rng.normal(size=(300, 4, 2)):
        share = expit(truth[0] @ features[0] - truth[1] @ features[1])
        examples.append(fit_evaluation.Example(np.array([0, 1, -1, -1]), features, share))
    weights, _ = fit_evaluation.fit(examples, np.zeros((2, 2)))
    assert weights == pytest.approx(truth, abs=0.02)


def test_the_fitted_features_are_those_that_the_engine_weighs():
    state = load_game("brainy").new_state()
    state.apply(state.game.parse_action("wall c5n"))
    rows, features = fit_evaluation.describe(state, 0, evaluation)
    mine, theirs = (evaluation.WEIGHTS[rows[seat]] @ features[seat] for seat in range(2))
    assert state.evaluate()[0] == pytest.approx(2 * expit(mine - theirs) - 1, abs=0.005)


def test_self_play_labels_are_shares_of_the_win():
    game, agent = load_game("brainy", size=4), make_agent("mcts:sims=20,mb=1")
    examples = fit_evaluation.self_play(game, agent, evaluation, random.Random(1))
    assert len(examples) > 4
    assert all(0 <= example.share <= 1 for example in examples)


def test_written_weights_keep_their_comment(tmp_path):
    path = tmp_path / "weights.toml"
    path.write_text("# roles\nold = [0]\n")
    module = SimpleNamespace(__file__=tmp_path / "evaluation.py", FEATURES=("a", "bb"))
    fit_evaluation.write_weights(module, np.array([[1, 2], [-3, 4.004]]))
    assert path.read_text().startswith("# roles\n")
    assert tomllib.loads(path.read_text()) == {"a": [1, -3], "bb": [2, 4]}


def test_a_strength_match_prints_its_row(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    strength.main(["isolation"], games=2, out=tmp_path)
    assert "minimax:ms=20 against minimax:depth=5" in capsys.readouterr().out
    assert len(next(tmp_path.glob("*/games.jsonl")).read_text().splitlines()) == 2


def test_turn_times_has_an_entry_for_each_whole_turn():
    assert len(turn_times.turn_times("brainy:max_turns=3", "greedy", 4)) == 6


def test_the_study_saves_a_plot_for_each_question(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(rules_study, "GAMES", {"brainy": "Brainy"})
    monkeypatch.setattr(rules_study, "LADDER", (2, 4))
    monkeypatch.setattr(rules_study, "RULINGS", {"TrapMove, small": "trapmove:width=4"})
    for name in ("PEERS", "OTHER_PEERS"):
        monkeypatch.setattr(rules_study, name, [f"random:label={name}{n}" for n in range(4)])
    monkeypatch.setattr(rules_study, "STARTERS", ["random", "random"])
    for name in ("TRAP_PEERS", "TRAP_LADDER"):
        monkeypatch.setattr(rules_study, name, ["uct:sims=2", "uct:sims=1"])
    rules_study.main(scale=0.01, out=tmp_path)
    names = {path.stem for path in tmp_path.glob("*.png")}
    assert names == {f"study-{question}" for question in rules_study.QUESTIONS}
    output = capsys.readouterr().out
    for figure in (
        "seat 3",
        "4 to 8",
        "ring of a1",
        "colour-ghost",
        "chip5",
        "TrapMove, small",
        "mover_wins",
    ):
        assert re.search(rf"{figure} +-?\d+\.\d \+- ", output)
