"""Wins, ties and losses, a gauntlet's opponents, and results that cover the folder's games."""

import csv
import json
import shutil
from collections import Counter

import pytest

from cornered.engine.records import read_records
from cornered.experiments import read_results, run_tournament
from cornered.experiments.report import read_report

from support.made_up import all_drawn, write_run
from support.paths import SAMPLES


def counts(row):
    return [row["wins"], row["ties"], row["losses"]]


def counted(records, is_own):
    found = Counter(
        0 if value == 1 else 1 if value == max(record.returns) else 2
        for record in records
        for seat, value in enumerate(record.returns)
        if is_own(record, seat)
    )
    return [found[kind] for kind in range(3)]


def some_tied(rng, labels):
    return rng.sample(range(len(labels)), rng.randint(1, len(labels)))


@pytest.mark.parametrize("tables", [["ab", "ac"], ["abc", "abb"], ["abcc", "aabb"]])
def test_counts_are_those_of_the_games(tmp_path, tables):
    play = [tuple(table) for table in tables]
    run = write_run(tmp_path / "run", "abc", seats=len(play[0]), play=play, winners=some_tied)
    report, games = read_report(run), list(read_records(run / "games.jsonl"))
    for row in report.standings() + report.matchups():
        own = [g for g in games if "table" not in row or sorted(g.agents) == row["table"]]
        assert counts(row) == counted(own, lambda g, s, row=row: g.agents[s] == row["agent"])
    for row in report.seats():
        assert counts(row) == counted(games, lambda _, seat, row=row: seat == row["seat"])
    for row in report.head_to_head():
        pair = row["agent"], row["opponent"]
        winners = (
            {a for a, value in zip(g.agents, g.returns, strict=True) if value == max(g.returns)}
            for g in games
            if {*pair} <= {*g.agents}
        )
        found = Counter(tuple(label in each for label in pair) for each in winners)
        assert counts(row) == [found[True, False], found[True, True], found[False, True]]
    assert ("has a win, tie or loss for each" in str(report)) == (len(play[0]) > 2)


def test_every_file_of_a_report_shows_ties(tmp_path):
    agents = {spec: {"spec": spec} for spec in ("uct:sims=1", "uct:sims=2")}
    run = write_run(tmp_path / "run", agents, winners=all_drawn)
    page = read_report(run).save(tmp_path / "out")

    def text(name):
        return page.with_name(name).read_text(encoding="utf-8-sig")

    for name in "standings", "matchups", "head_to_head", "seats", "sweeps":
        rows = csv.DictReader(text(f"{name}.csv").splitlines())
        assert [counts(row) for row in rows] == [["0", "24", "0"]] * 2
    for name in "win_rates", "seats", "sweep-uct-sims":
        assert "& 24 & 0 & 24 & 0 &" in text(f"{name}.tex")
    assert "0/24/0" in text("head_to_head.tex")
    assert text(page.name).count(">Ties</th>") == 3


def test_a_gauntlet_lists_its_opponent_apart(tmp_path):
    entrants = {"ann": "random", "bob": "random"}
    results = run_tournament(
        "brainy", entrants, against="greedy", games=10, seed=1, out=tmp_path, progress=False
    )
    for shown in results, read_results(tmp_path), read_report(tmp_path):
        *others, last = rows = shown.standings()
        assert last["agent"] == "greedy"
        assert last["win_rate"] > others[0]["win_rate"]
        assert [row["is_opponent"] for row in rows] == [False, False, True]
        assert str(shown).index(" bob ") < str(shown).index(" Opponent ")
        assert str(shown).index(" Opponent ") < str(shown).index(" greedy ")
    page = read_report(tmp_path).save(tmp_path / "report")
    assert "greedy &" not in page.with_name("win_rates.tex").read_text()
    assert "greedy & 20" in page.with_name("opponents.tex").read_text()


def test_an_opponent_that_is_an_entrant_elsewhere_is_ranked(tmp_path):
    write_run(tmp_path / "1", "ab", against=["b"])
    write_run(tmp_path / "2", "bc", against=["c"])
    rows = read_report(tmp_path).standings()
    assert [row["agent"] for row in rows if row["is_opponent"]] == ["c"]


@pytest.mark.parametrize("tail", [b"", b'{"format":1,"id":'])
def test_results_cover_the_games_of_a_stopped_extension(tmp_path, tail):
    def play(labels, games):
        agents = dict.fromkeys(labels, "random")
        return run_tournament("brainy", agents, games=games, seed=1, out=tmp_path, progress=False)

    short = play("ab", 4)
    stale = (tmp_path / "results.json").read_bytes()
    long = play("abc", 6)
    (tmp_path / "results.json").write_bytes(stale)
    with (tmp_path / "games.jsonl").open("ab") as file:
        file.write(tail)
    found = read_results(tmp_path)
    assert (found.standings(), found.matchups()) == (long.standings(), long.matchups())
    assert (found.games, len(list(found.records()))) == (18, 18)
    assert (short.games, len(list(short.records()))) == (4, 4)


def test_results_of_format_1_get_their_counts_from_the_games(tmp_path):
    run = SAMPLES / "tournament-1"
    assert [counts(row) for row in read_results(run).standings()] == [[3, 0, 1], [1, 0, 3]]
    shutil.copy(run / "results.json", tmp_path)
    alone = read_results(tmp_path)
    assert [counts(row) for row in alone.standings()] == [[None] * 3] * 2
    assert "75.0%" in str(alone)


def test_results_of_format_2_open_whole():
    file = SAMPLES / "results-format-2.json"
    stored, results = json.loads(file.read_text(encoding="utf-8")), read_results(file)
    assert (results.standings(), results.matchups()) == (stored["standings"], stored["matchups"])


def test_no_label_is_a_formula_where_a_spreadsheet_splits_at_semicolons(tmp_path):
    labels = ["a;=1+1;", "b; +1", 'c;"@x', "-d;-1", "e;f"]
    page = read_report(write_run(tmp_path / "run", labels, deals=1)).save(tmp_path / "out")
    for file in page.parent.glob("*.csv"):
        rows = csv.reader(file.read_text(encoding="utf-8-sig").splitlines(), delimiter=";")
        starts = {cell.lstrip(' "')[:2] for row in rows for cell in row}
        assert starts.isdisjoint({"=1", "+1", "@x", "-d"})
    assert "e;f" in page.with_name("standings.csv").read_text(encoding="utf-8")
