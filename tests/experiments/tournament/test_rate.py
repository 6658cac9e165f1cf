"""`cornered rate`."""

import json
import shutil
from pathlib import Path

import pytest

from cornered.agents.ladder import levels
from cornered.agents.ladder.levels import ratings_of
from cornered.engine import CorneredError, load_game
from cornered.experiments import rate_agent
from cornered.experiments.tournament import rate

from support.paths import SAMPLES

pytestmark = pytest.mark.slow

RATINGS = ratings_of(load_game("trapmove"))
QUIET = {"seed": 1, "progress": False}


class Fails:
    def __init__(self, seats):
        self.seats = seats

    def act(self, view):
        return -1 if view.seat < self.seats else view.legal_actions()[0]


class Interrupts:
    """It plays the first legal action, until its patience runs out."""

    patience = None

    def act(self, view):
        if Interrupts.patience is not None and (Interrupts.patience.pop() == 0):
            raise KeyboardInterrupt
        return view.legal_actions()[0]


@pytest.mark.parametrize("level", [0, 2])
def test_a_level_gets_its_own_rating_from_the_levels_nearest_to_it(cornered, level):
    agent = f"ladder:level={level}" if level else "random"
    status, printed, _ = cornered(
        f"rate --game trapmove --agent {agent} --margin 60 --seed 1 --out run"
    )
    found = json.loads(Path("run/rating.json").read_text())
    assert found["elo"] == pytest.approx(RATINGS[level], abs=90)
    assert max(found["elo"] - found["low"], found["high"] - found["elo"]) <= 60.1
    near = sum(each["games"] for each in found["levels"] if abs(each["level"] - level) <= 1)
    assert near > 0.8 * found["games"]
    (line,) = printed.splitlines()
    assert (status, line.startswith(f"{agent}: {found['elo']:.0f} Elo (95% interval")) == (0, True)
    assert "scale 2 (trapmove with the default rules, 2 players" in line


def test_it_resumes_and_goes_on_and_never_gets_less_exact(tmp_path):
    whole = rate_agent("trapmove", Interrupts(), margin=120, **QUIET).summary()
    Interrupts.patience = list(range(150))
    with pytest.raises(KeyboardInterrupt):
        rate_agent("trapmove", Interrupts(), margin=120, out=tmp_path, **QUIET)
    Interrupts.patience = None
    assert (
        rate_agent("trapmove", Interrupts(), margin=120, out=tmp_path, **QUIET).summary() == whole
    )
    narrow = rate_agent("trapmove", Interrupts(), margin=80, out=tmp_path, **QUIET).summary()
    assert narrow["games"] > whole["games"]
    assert (
        rate_agent("trapmove", Interrupts(), margin=200, out=tmp_path, **QUIET).summary() == narrow
    )


def test_an_agent_off_the_scale_gets_only_a_bound(monkeypatch):
    monkeypatch.setattr(rate, "ratings_of", lambda _: RATINGS[:2])
    with monkeypatch.context() as patch:  # no built-in agent is so much weaker than random
        patch.setattr(rate, "spec_of_level", lambda level: f"ladder:level={level + 3}")
        below = rate_agent("trapmove", "random", **QUIET)
    assert (below.summary()["elo"], below.summary()["low"]) == (None, None)
    assert all(words in repr(below) for words in ("under -", "below the scale"))
    above = rate_agent("trapmove", "net:sims=64", **QUIET)
    assert (above.summary()["off_scale"], above.summary()["high"]) == ("above", None)
    assert above.summary()["low"] > RATINGS[1] + 200
    assert "It is above the scale" in repr(above)


def test_forfeits_are_losses_and_a_broken_agent_has_no_rating():
    assert "it forfeited 8 games" in repr(rate_agent("trapmove", Fails(1), games=16, **QUIET))
    with pytest.raises(CorneredError, match="withdrawn, so there is no rating"):
        rate_agent("trapmove", Fails(2), **QUIET)


def test_too_few_games_are_no_final_rating():
    results = rate_agent("trapmove", "random", games=16, **QUIET)
    assert (results.summary()["games"], "a larger --games goes on" in repr(results)) == (16, True)


def test_a_stored_rating_is_kept_and_not_mixed_with_another(tmp_path):
    folder = shutil.copytree(SAMPLES / "rating-1", tmp_path / "run")
    stored = json.loads((folder / "rating.json").read_text())
    for game, agent, options, message in [
        ("trapmove", "greedy", {}, "'greedy' is new"),
        ("trapmove", "random", {"seed": 2}, "another seed"),
        ("trapmove", "random", {"clock": "5"}, "the clock"),
        ("bright", "random", {}, "the game was 'trapmove'"),
    ]:
        with pytest.raises(CorneredError, match=message):
            rate_agent(game, agent, out=folder, **QUIET | options)
    assert (
        rate_agent("trapmove", "random", margin=999, games=2, out=folder, progress=False).summary()
        == stored
    )


def test_a_stored_rating_keeps_its_scale_when_levels_are_added(tmp_path, monkeypatch):
    folder = shutil.copytree(SAMPLES / "rating-1", tmp_path / "run")
    stored, now = json.loads((folder / "rating.json").read_text()), levels.scale()
    steps = now.steps["trapmove"] + [levels.Step(800, 150, 130, 170, now.version + 1)] * 6
    later = levels.Scale(now.version + 1, now.seed, {"trapmove": steps})
    for module in levels, rate:
        monkeypatch.setattr(module, "scale", lambda: later)
    assert len(ratings_of(load_game("trapmove"))) == len(RATINGS) + 6
    assert rate_agent("trapmove", "random", margin=999, games=2, out=folder).summary() == stored


def test_bad_input(cornered):
    for options, message in {
        "--game brainy:size=5 --agent random": "only for the three games' default rules",
        "--game brainy:players=3 --agent random": "ratings for 2 players",
        "--game brainy --agent mtcs --out run": "did you mean 'mcts'",
        "--game brainy --agent random --margin 0": "margin must be",
    }.items():
        status, _, errors = cornered(f"rate {options}")
        assert (status, message in errors) == (1, True), errors
    assert not any(Path().iterdir())
