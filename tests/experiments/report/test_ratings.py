"""Ratings: their values, their anchors, and the games that would break a plain fit."""

import json
import math

import numpy as np
import pytest

from cornered.engine import CorneredError
from cornered.experiments.report import read_report

from support.made_up import all_drawn, by_alphabet, edit_games, write_run


def by_agent(report):
    return {row["agent"]: row for row in report.ratings()}


@pytest.mark.parametrize("seats", [2, 3, 4])
def test_known_strengths_are_found_from_an_unbalanced_schedule(tmp_path, seats):
    elos = {"a": 0, "b": 150, "c": 300}

    def winners(rng, labels):
        odds = [10 ** ((elos[label] + 100 * (s == 0)) / 400) for s, label in enumerate(labels)]
        return rng.choices(range(seats), odds)

    # "a" never meets "c", and has the first seat far too often.
    play = [tuple("abbb"[:seats]), tuple("bccc"[:seats])]
    run = write_run(
        tmp_path / "run", elos.keys(), seats=seats, play=play, deals=2000, winners=winners
    )
    edit_games(run, lambda games: [g for n, g in enumerate(games) if b'["a"' in g or n % 5 < 2])
    report = read_report(run, anchor=" A ")
    assert {label: row["elo"] for label, row in by_agent(report).items()} == pytest.approx(
        elos, abs=45
    )
    assert [row["elo"] for row in report.seats()] == pytest.approx(
        [100] + [0] * (seats - 1), abs=40
    )


def test_a_sweep_counts_half_an_imagined_win_for_each(tmp_path):
    report = read_report(write_run(tmp_path / "run", winners=by_alphabet), anchor="b")
    winner = by_agent(report)["a"]
    assert winner["elo"] == pytest.approx(400 * math.log10(24.5 / 0.5), abs=0.01)
    assert (winner["has_low"], winner["has_high"]) == (True, False)
    assert "or more" in str(report)
    assert "clean sweep" in str(report)


def test_agents_that_never_won_have_no_known_gap(tmp_path):
    run = write_run(tmp_path / "run", "abc", seats=3, winners=by_alphabet)
    row = by_agent(read_report(run, anchor="b"))["c"]
    assert (row["has_low"], row["has_high"]) == (False, False)


@pytest.mark.parametrize("tables", [["abc"], ["abb"], ["aab"], ["abcd"], ["abbb"], ["abc", "abd"]])
@pytest.mark.parametrize("deals", [3, 6, 12])
@pytest.mark.parametrize("upsets", [0, 1])
def test_a_rating_gives_the_verdict_of_the_head_to_head(tmp_path, tables, deals, upsets):
    winners = iter("b" * upsets)
    run = write_run(
        tmp_path / "run",
        "abcd",
        seats=len(tables[0]),
        play=[tuple(table) for table in tables],
        deals=deals,
        winners=lambda _, labels: [labels.index(next(winners, "a"))],
    )
    report = read_report(run, anchor="b")
    direct = next(r for r in report.head_to_head() if r["agent"] + r["opponent"] == "ab")
    assert (by_agent(report)["a"]["low"] > 0) == (direct["low"] > 0.5)
    assert (by_agent(read_report(run, anchor="a"))["b"]["high"] < 0) == (direct["low"] > 0.5)


def test_the_seats_elo_is_shown_only_if_the_games_measure_it(tmp_path):
    def seats_table(name, **options):
        run = write_run(tmp_path / name, "abc", seats=3, deals=30, **options)
        return next(line for line in str(read_report(run)).splitlines() if " Seat " in line)

    assert "Elo" in seats_table("even")
    assert "Elo" not in seats_table("sweep", winners=by_alphabet)


def test_another_anchor_shifts_the_ratings(tmp_path):
    run = write_run(tmp_path / "run", "abcde")
    ours, theirs = (by_agent(read_report(run, anchor=anchor)) for anchor in "ab")
    for label in "abcde":
        shifted = ours[label]["elo"] - ours["b"]["elo"]
        assert theirs[label]["elo"] == pytest.approx(shifted, abs=0.01)
    assert ours["b"]["low"] == pytest.approx(-theirs["a"]["high"], abs=0.01)
    assert read_report(run).ratings()[2]["elo"] == 0
    with pytest.raises(CorneredError, match="unknown anchor 'z'; choose from a, b"):
        read_report(run, anchor="z")


def test_the_default_anchor_is_one_that_gaps_were_measured_against(tmp_path):
    def two_win_all(rng, labels):
        strong = [seat for seat, label in enumerate(labels) if label in "ab"]
        return [rng.choice(strong)] if strong else by_alphabet(rng, labels)

    rows = by_agent(read_report(write_run(tmp_path / "all", "abcde", winners=two_win_all)))
    assert all(rows[label]["has_low"] and rows[label]["has_high"] for label in "ab")

    play = [("a", label) for label in "bcde"]
    gauntlet = write_run(tmp_path / "one", "abcde", play=play, against=["a"], winners=by_alphabet)
    assert {row["anchor"] for row in read_report(gauntlet).ratings()} == {"a"}


def test_unconnected_groups_have_anchors_of_their_own(tmp_path):
    run = write_run(tmp_path / "run", "abcd", play=[("a", "b"), ("c", "d")], winners=by_alphabet)
    report = read_report(run, anchor="a")
    assert [row["anchor"] for row in report.ratings()] == ["a", "a", "d", "d"]
    assert "2 groups that no game connects" in str(report)


def test_a_seat_that_always_wins_is_no_agents_strength(tmp_path):
    report = read_report(write_run(tmp_path / "run", winners=lambda rng, labels: [0]))
    assert [row["elo"] for row in report.ratings()] == [0, 0]
    assert report.seats()[0]["elo_low"] > 0
    assert "A seat never won" in str(report)


@pytest.mark.parametrize("seed", range(40))
def test_any_handful_of_games_gives_finite_figures(tmp_path, seed):
    rng = np.random.default_rng(seed)
    seats, count = 2 + seed % 3, [1, 2, 5, 1000][seed % 4]
    play = [tuple(rng.choice(list("abcdef"), seats).tolist()) for _ in range(rng.integers(1, 5))]
    styles = [all_drawn, by_alphabet, lambda r, _: r.sample(range(seats), r.randint(1, seats))]
    run = write_run(tmp_path / "run", "abcdef", seats=seats, play=play, winners=rng.choice(styles))
    report = read_report(edit_games(run, lambda games: games[:count]))
    rates = report.standings() + report.matchups() + report.head_to_head() + report.seats()
    json.dumps(rates + report.ratings(), allow_nan=False)
    assert all(0 <= row["low"] <= row["win_rate"] <= row["high"] <= 1 for row in rates)
    assert all(row["low"] < row["high"] for row in rates)
    assert all(
        r["low"] < r["elo"] < r["high"] for r in report.ratings() if r["agent"] != r["anchor"]
    )
