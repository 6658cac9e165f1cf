"""The sentence that says who leads, by how much and how surely."""

import json
import re

import pytest

from cornered.experiments import run_tournament
from cornered.experiments.report import read_report

from support.made_up import all_drawn, by_alphabet, write_run


def opening(*runs):
    return str(read_report(*runs)).splitlines()[0]


def by_reverse_alphabet(rng, labels):
    return [labels.index(max(labels))]


def test_results_and_their_report_open_with_the_same_sentence(tmp_path):
    agents = {"<b>": "greedy", "dice": "random"}
    results = run_tournament("brainy", agents, games=40, seed=1, out=tmp_path, progress=False)
    best, other = results.standings()
    sentence = str(results).splitlines()[0]
    assert sentence == opening(tmp_path)
    assert sentence.startswith(f"<b> surely leads, with a win rate of {best['win_rate']:.1%}: ")
    assert f"{100 * (best['win_rate'] - other['win_rate']):.1f} points above dice" in sentence
    assert f"{100 * (2 * best['low'] - 1):+.1f} to {100 * (2 * best['high'] - 1):+.1f}" in sentence
    page = read_report(tmp_path).save(tmp_path / "report", formats=[]).read_text("utf-8")
    assert re.search("<p.*?>(.*?)</p>", page)[1] == sentence.replace("<b>", "&lt;b&gt;")
    assert results.game not in re.sub("<details>.*?</details>", "", page, flags=re.DOTALL)


@pytest.mark.parametrize(
    ("settings", "start"),
    [
        ({"winners": all_drawn}, "No agent surely leads: a, with a win rate of 50.0%, is 0.0"),
        ({"winners": by_alphabet, "deals": 1}, "No agent surely leads: a, with a win rate of 100"),
        ({"deals": 0}, "No agent leads"),
        ({"winners": by_alphabet, "against": ["a"]}, "b has a win rate of 0.0% (95% interval"),
    ],
)
def test_no_lead_is_claimed_that_the_games_do_not_show(tmp_path, settings, start):
    assert opening(write_run(tmp_path / "run", **settings)).startswith(start)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agents", "settings"),
    [
        ("ab", {}),
        ("abcd", {}),
        ("abc", {"seats": 3}),
        ("abcz", {"against": ["z"], "play": ["az", "bz", "cz"]}),
    ],
)
def test_among_equal_agents_a_lead_is_rarely_called_sure(tmp_path, agents, settings):
    runs = [write_run(tmp_path / str(n), agents, seed=n, **settings) for n in range(100)]
    assert sum(not opening(run).startswith("No agent surely") for run in runs) <= 10


def test_a_gauntlet_compares_its_entrants_on_the_same_deals(tmp_path):
    run = write_run(tmp_path / "run", "akz", against=["k"], play=["ak", "kz"], winners=by_alphabet)
    (row,) = read_report(run).paired()
    assert f"above z on the same deals (95% interval: {100 * row['low']:+.1f}" in opening(run)


def test_a_withdrawn_agent_does_not_lead(tmp_path):
    run = write_run(tmp_path / "run", "abc", winners=by_alphabet)
    (run / "progress.json").write_text(json.dumps({"format": 1, "withdrawn": {"a": "it hung"}}))
    assert opening(run).startswith("b surely leads")


def test_win_rates_against_other_opponents_show_no_lead(tmp_path):
    write_run(tmp_path / "1", "ax", against=["x"], winners=by_alphabet)
    write_run(tmp_path / "2", "bz", against=["z"], winners=all_drawn)
    assert "met other opponents than b" in opening(tmp_path)


def test_several_rule_sets_are_summed_up(tmp_path):
    for size, winners in enumerate([by_alphabet, by_alphabet, all_drawn, by_reverse_alphabet], 4):
        write_run(tmp_path / "both" / str(size), game=f"brainy:size={size}", winners=winners)
        write_run(
            tmp_path / "one" / str(size), game=f"brainy:size={size}", winners=winners, against=["b"]
        )
    assert opening(tmp_path / "both") == (
        "a is first under 2 of the 4 rule sets, by 100.0 points of win rate, and surely under 2. "
        "Elsewhere, a sure lead goes to b."
    )
    assert "At worst, a wins 0.0% in brainy:size=7" in opening(tmp_path / "one")
