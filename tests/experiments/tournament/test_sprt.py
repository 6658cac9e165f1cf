"""`run_sprt`: when it stops, what it counts, and how it resumes."""

import json
import shutil

import pytest

from cornered.engine import CorneredError
from cornered.experiments import run_sprt, run_tournament
from cornered.experiments.stats import sprt_bounds, sprt_llr

from support.paths import SAMPLES

SAMPLE = SAMPLES / "sprt-1"
AGENTS = ["uct:sims=8", "random"]


def play(agents=AGENTS, game="brainy:size=4", **options):
    return run_sprt(game, agents, **{"elo1": 50, "seed": 1, "progress": False, **options})


@pytest.mark.parametrize(("agents", "decision"), [(AGENTS, "H1"), (AGENTS[::-1], "H0")])
@pytest.mark.parametrize("model", ["normalized", "logistic"])
def test_it_stops_at_the_first_pair_that_decides(agents, decision, model):
    results = play(agents, model=model)
    records, counts, ratios = list(results.records()), [0] * 5, []
    for deal, pair in enumerate(zip(records[::2], records[1::2], strict=True)):
        assert [record.deal for record in pair] == [deal, deal]
        counts[int(sum(r.returns[r.agents.index(agents[0])] + 1 for r in pair))] += 1
        ratios.append(sprt_llr(counts, 0, 50, model))
    lower, upper = sprt_bounds()
    assert [lower < ratio < upper for ratio in ratios] == [True] * (len(ratios) - 1) + [False]
    assert (results.decision, results.figures()["pentanomial"]) == (decision, counts)
    assert (results.figures()["elo"] > 0) == (decision == "H1")


@pytest.mark.slow
@pytest.mark.parametrize("players", [3, 4])
@pytest.mark.parametrize(("agents", "decision"), [(AGENTS, "H1"), (AGENTS[::-1], "H0")])
def test_one_agent_among_copies_is_tested_by_rotations(players, agents, decision, tmp_path):
    game = f"brainy:size=4,players={players}"
    results = play(agents, game)
    figures, records = results.figures(), list(results.records())
    assert (results.decision, players * figures["rotations"]) == (decision, len(records))
    assert all(record.agents.count(agents[0]) == 1 for record in records)
    rate = next(row["win_rate"] for row in results.standings() if row["agent"] == agents[0])
    assert 1 / (1 + (players - 1) * 10 ** (-figures["elo"] / 400)) == pytest.approx(rate)
    assert f"among copies of {agents[1]}" in str(results)
    assert play(agents, game, games=len(records) - players, out=tmp_path).decision is None
    assert play(agents, game, workers=2, out=tmp_path).figures() == figures


def test_workers_and_breaks_change_nothing(tmp_path):
    whole = play(out=tmp_path / "whole")
    file = tmp_path / "broken" / "games.jsonl"
    assert play(games=10, out=file.parent).decision is None
    file.write_bytes(file.read_bytes()[:-20])  # which leaves half a pair
    for workers in (2, 1):
        assert play(workers=workers, out=file.parent).figures() == whole.figures()
        assert file.read_bytes() == (tmp_path / "whole" / "games.jsonl").read_bytes()
    assert json.loads((file.parent / "sprt.json").read_text()) == {"format": 1} | whole.figures()


def test_the_stored_sample_resumes_with_its_counts(tmp_path):
    shutil.copytree(SAMPLE, tmp_path / "run")
    stored = json.loads((SAMPLE / "sprt.json").read_text())
    assert play(games=2, out=tmp_path / "run").figures()["pentanomial"] == stored["pentanomial"]
    assert play(out=tmp_path / "run").figures() == play().figures()


def test_a_withdrawal_leaves_it_undecided():
    class Raising:
        def act(self, view):
            raise ValueError

    results = play([Raising(), "random"])
    assert (results.games, results.decision, list(results.withdrawn)) == (10, None, ["Raising"])
    assert "an agent was withdrawn" in str(results)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"elo1": 60}, "elo1 was 50.0 and is now 60.0"),
        ({"agents": AGENTS[::-1]}, "the table was"),
        ({"agents": ["random"]}, "of two agents, not 1"),
        ({"game": "brainy:players=3"}, "players was 2 and is now 3"),
        ({"elo0": 50}, "elo0 must be below elo1"),
        ({"alpha": 0}, "alpha must be"),
        ({"model": "bayes"}, "unknown model"),
    ],
)
def test_another_test_or_a_bad_one_is_refused(options, message, tmp_path):
    shutil.copytree(SAMPLE, tmp_path / "run")
    with pytest.raises(CorneredError, match=message):
        play(out=tmp_path / "run", **options)


def test_a_tournament_cannot_carry_on_a_test(tmp_path):
    shutil.copytree(SAMPLE, tmp_path / "run")
    with pytest.raises(CorneredError, match="it was a sequential test"):
        run_tournament("brainy:size=4", seed=1, table=AGENTS, out=tmp_path / "run")
