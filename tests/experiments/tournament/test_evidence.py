"""Figures say no more than the games do, and titles say what was played."""

import csv
import json
import math
import re
from collections import Counter

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.stats import binomtest

from cornered.engine import load_game
from cornered.experiments import read_results, run_sprt, run_tournament
from cornered.experiments.report import plot_sweep, plot_win_rates, read_report
from cornered.experiments.stats import pair_stats

from support.made_up import by_alphabet, write_run


class Pick:
    def __init__(self, part):
        self.part = part

    def act(self, view):
        legal = view.legal_actions()
        return legal[int(len(legal) * self.part)]


def play(agents, game="brainy:size=5", **options):
    return run_tournament(game, agents, progress=False, **{"seed": 1} | options)


def by_agent(rows):
    return {row["agent"]: row for row in rows}


def axes():
    return Figure().subplots()


@pytest.mark.parametrize("players", [2, 3])
def test_tables_weigh_equally_after_an_extension_with_fewer_games(tmp_path, players):
    def run(labels, games):
        return play(
            dict.fromkeys(labels, "random"), f"brainy:players={players}", games=games, out=tmp_path
        )

    run("abc", 120)
    results = run("abcd", 12)
    assert len({row["games"] for row in results.matchups()}) == 2
    for source in results, read_report(tmp_path):
        for label, row in by_agent(source.standings()).items():
            rates = [each["win_rate"] for each in results.matchups() if each["agent"] == label]
            assert row["win_rate"] == pytest.approx(np.mean(rates))


def test_repeated_games_add_no_evidence():
    def run(games):
        agents = {"A": Pick(0), "B": Pick(0.5), "r": "random", "s": "random"}
        results = play(agents, games=games, opening_turns=0)
        return results, next(row for row in results.matchups() if row["table"] == ["A", "B"])

    (_, few), (results, often) = run(2), run(200)
    assert (often["games"], often["distinct_games"]) == (200, 2)
    assert (often["low"], often["high"]) == pytest.approx((few["low"], few["high"]))
    assert results.distinct_share > 0.75
    assert re.search(
        "distinct at A v B, and repeats.*--opening-turns", str(results).replace("\n", " ")
    )
    report = read_report(results)
    pair = next(row for row in report.head_to_head() if row["agent"] + row["opponent"] == "AB")
    assert (pair["low"], pair["high"]) == pytest.approx((few["low"], few["high"]))
    assert any("A v B" in warning for warning in report.warnings)


def test_repeated_games_leave_ratings_as_they_were():
    def ratings(games):
        agents = {"A": Pick(0), "B": Pick(0.5), "C": Pick(0.9)}
        report = read_report(play(agents, games=games, opening_turns=0), anchor="A")
        return [[row[key] for key in ("elo", "low", "high")] for row in report.ratings()]

    few, often = np.array(ratings(10)), np.array(ratings(100))
    assert often[:, 0] == pytest.approx(few[:, 0], abs=0.01)
    assert (np.ptp(often, axis=1) >= 0.9 * np.ptp(few, axis=1)).all()


def test_a_sequential_test_takes_no_evidence_from_repeats():
    results = run_sprt(
        "brainy:size=5", [Pick(0.5), Pick(0)], opening_turns=0, seed=1, progress=False
    )
    figures, row = results.figures(), by_agent(results.standings())["Pick:part=0.5"]
    assert (results.decision, results.games) == (None, 202)
    assert "only repeat their games" in str(results)
    assert figures["elo_low"] < 0 < figures["elo_high"]
    assert row["low"] < 0.5 < row["high"]


def test_the_warning_blames_forfeits_where_they_are_the_cause():
    text = str(play({"A": Pick(0), "B": Pick(2)}, games=10, opening_turns=0))
    assert "Forfeits ended them" in text.replace("\n", " ")
    assert "opening-turns" not in text


@pytest.mark.parametrize(
    ("pairs", "chance"), [(4, 0.5), (10, 0.9), (20, 0.95), (50, 0.97), (99, 0.8)]
)
def test_the_elo_interval_covers_lopsided_matches(pairs, chance):
    """A pair is won whole with that chance, or else split."""
    truth, covered = 400 * math.log10((1 + chance) / (1 - chance)), 0
    for won in range(pairs + 1):
        stats, mirrored = (
            pair_stats([0, 0, pairs - won, 0, won]),
            pair_stats([won, 0, pairs - won, 0, 0]),
        )
        assert (stats.elo_low, stats.elo_high) == pytest.approx(
            (-mirrored.elo_high, -mirrored.elo_low)
        )
        if stats.elo_low <= truth <= stats.elo_high:
            covered += math.comb(pairs, won) * chance**won * (1 - chance) ** (pairs - won)
    assert covered >= 0.93


def test_a_sweep_has_one_open_end(tmp_path):
    stats = pair_stats([0, 0, 0, 0, 8])
    wilson = binomtest(8, 8).proportion_ci(method="wilson").low
    assert (round(stats.elo), stats.elo_high) == (720, math.inf)
    assert stats.elo_low == pytest.approx(400 * math.log10(wilson / (1 - wilson)))
    results = run_sprt("brainy", ["random", Pick(2)], games=8, out=tmp_path, seed=1, progress=False)
    assert "(95% interval: +7.0 or more)" in str(results)
    assert results.figures()["elo_high"] == math.inf
    assert json.loads((tmp_path / "sprt.json").read_text())["elo_high"] is None
    assert "+7 or more" in str(read_report(tmp_path, anchor="Pick:part=2"))


@pytest.mark.parametrize("seats", [2, 3])
def test_a_matchs_win_rate_and_rating_agree_on_who_is_better(tmp_path, seats):
    def mostly_a(rng, labels):
        return by_alphabet(rng, labels) if rng.random() < 0.7 else [rng.randrange(seats)]

    verdicts, tables = Counter(), [("a", *"b" * (seats - 1))]
    for seed in range(40):
        options = {"seats": seats, "deals": 1 + seed % 10, "seed": seed, "winners": mostly_a}
        report = read_report(write_run(tmp_path / str(seed), play=tables, **options), anchor="b")
        rate, rating = by_agent(report.standings())["a"], by_agent(report.ratings())["a"]
        verdicts[rate["low"] > 1 / seats, rating["low"] > 0] += 1
    assert verdicts.keys() == {(True, True), (False, False)}


def test_a_report_says_when_opponents_explain_a_win_rate(tmp_path):
    tables = [("a", "b"), ("a", "c"), ("c", "d"), ("c", "e"), ("c", "f"), ("b", "c")]
    report = read_report(
        write_run(tmp_path / "run", "abcdef", play=tables, deals=200, winners=by_alphabet)
    )
    assert any("'c' wins more often than 'b'" in warning for warning in report.warnings)


def test_titles_and_rows_name_the_options_that_are_not_the_defaults(tmp_path):
    name = "brainy:size=4,double_trap=mover_wins"
    play(["random"], f"{name},players=3", against="random:label=b", games=3, out=tmp_path)
    results, report = read_results(tmp_path), read_report(tmp_path)
    rules = "brainy:players=3,size=4,double_trap=mover_wins"
    title = f"{name}, 3 players, 3 games"
    assert str(results).splitlines()[2] == str(report).splitlines()[2] == title
    for ax in results.plot(axes()), plot_win_rates(report, axes(), rules=rules):
        assert ax.get_title().split() == title.split()
    assert report.rules == {rules: results.game}
    report.save(tmp_path / "report", formats=[])
    files = list(tmp_path.rglob("*.csv"))
    assert len(files) == 7
    for file in files:
        rows = csv.DictReader(file.read_text("utf-8-sig").splitlines())
        assert {row["rules"] for row in rows} == {name.replace(":", ":players=3,")}


def test_a_long_option_goes_by_a_digest():
    def title(copies):
        deck = [(f"card number {n}", copies, ["wall any", "move 1"]) for n in range(3)]
        game = load_game("bright", deck=deck)
        return str(play(["random", "random:label=b"], game, games=2)).splitlines()[2]

    assert re.fullmatch(r"bright:deck=#\w{8}, 2 players, 2 games", title(5))
    assert title(5) != title(6)


def test_a_sweeps_plot_says_whose_win_rate_it_shows(tmp_path):
    agents = {"mine": {"spec": "random"}} | {f"u{n}": {"spec": f"uct:sims={n}"} for n in (1, 2)}
    game = load_game("brainy:size=4").spec
    write_run(tmp_path / "run", agents, game=game, play=[("mine", "u1"), ("mine", "u2")])
    report = read_report(tmp_path / "run")
    assert plot_sweep(report, axes()).get_title().splitlines() == [
        "Win rate of uct against mine",
        "brainy:size=4, 2 players, 48 games",
    ]
    assert [row["against"] for row in report.sweeps()] == [["mine"]] * 2
    page = report.save(tmp_path / "report", formats=[]).read_text()
    assert "Win rate of uct against mine, by uct sims" in page
