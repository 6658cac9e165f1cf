"""Books of unbalanced openings: `cornered openings`, and the included one."""

import functools
import json
import shutil
from pathlib import Path

import pytest

from cornered.agents import Analysis, Candidate
from cornered.engine import CorneredError, load_game
from cornered.engine.internal import symmetries_of
from cornered.experiments import make_openings, run_sprt, run_tournament
from cornered.experiments.tournament.openings import checked_openings

QUIET = {"seed": 1, "progress": False}
AGENTS = ["random", "random:label=b"]


class Judge:
    """It values a position by its turn."""

    def __init__(self, by_turn):
        self.by_turn = by_turn

    def act(self, view):
        return view.legal_actions()[0]

    def analyse(self, view):
        assert "null" not in json.dumps(view.position().get("hands", []))
        value = self.by_turn.get(view.turn, 0)
        best = Candidate(action=self.act(view), value=value, visits=1, line=(), proven=False)
        return Analysis(candidates=(best,), depth=1, nodes=1, seconds=0)


@functools.cache
def symmetries(game):
    return [symmetry.places for symmetry, _ in symmetries_of(game)]


def images(game, position):
    """Whichever seat is to act."""
    pawns = position["pawns"][position["player"] :] + position["pawns"][: position["player"]]
    return frozenset(
        (tuple(map(places.get, pawns)), frozenset(map(places.get, position["walls"])))
        for places in symmetries(game)
    )


@pytest.mark.parametrize("game", ["brainy", "bright:players=3", "trapmove:players=4"])
def test_an_opening_is_the_first_position_with_a_lead_in_the_range(game):
    book = make_openings(game, count=5, agent=Judge({1: 0.4, 5: 0.3, 6: 0.4, 7: 0.4}), **QUIET)
    assert [position["turn"] for position in book] == [6] * 5
    records = run_tournament(game, AGENTS, openings=book, games=20, **QUIET).records()
    assert {json.dumps(r.start_position) for r in records} == set(map(json.dumps, book))


def test_a_small_board_runs_out_of_openings_that_are_no_mirror_images(tmp_path):
    game, options = load_game("brainy:size=3"), {"agent": Judge({1: -0.4}), "turns": 1, **QUIET}
    with pytest.raises(CorneredError, match=r"found only (\d+) such") as error:
        make_openings(game, count=500, out=tmp_path / "book", **options)
    book = make_openings(game, count=int(str(error.value).split()[2]), **options)
    assert len({images(game, position) for position in book}) == len(book) > 10
    assert list(checked_openings(game, tmp_path / "book")) == book


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"agent": Judge({2: 0.9, 3: 0.4})}, "found only 0"),
        ({"agent": "random"}, "no method analyse"),
        ({"low": 0.7}, "low must be below high"),
        ({"count": 0}, "count must be"),
        ({"out": __file__}, "exists already"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(CorneredError, match=message):
        make_openings("brainy:size=3", **QUIET | options)


def test_the_command_writes_a_file_that_the_seed_fixes(cornered):
    command = "openings --game brainy:size=4 --count 6 --out"
    status, printed, _ = cornered(f"{command} books/a.jsonl")
    assert status == cornered(f"{command} b.jsonl --seed {printed.split()[-1]}")[0] == 0
    assert Path("books/a.jsonl").read_text() == Path("b.jsonl").read_text()
    played = run_tournament("brainy:size=4", AGENTS, openings="b.jsonl", games=12, **QUIET)
    assert len({json.dumps(record.start_position) for record in played.records()}) == 6


def test_the_included_book_has_2000_different_openings_and_never_changes(tmp_path):
    game = load_game("brainy")
    assert len({images(game, each) for each in checked_openings(game, "unbalanced")}) == 2000
    run_tournament(game, AGENTS, openings=" Unbalanced", games=2, out=tmp_path, **QUIET)
    assert "e43f87ba487f05fb" in json.loads((tmp_path / "settings.json").read_text())["openings"]


def test_a_second_pass_through_the_included_book_has_mirror_images():
    game = load_game("brainy")
    results = run_tournament(game, AGENTS, openings="unbalanced", games=8000, **QUIET)
    starts = {record.deal: record.start_position for record in results.records()}
    assert len({json.dumps(each) for each in starts.values()}) > 3990
    assert all(images(game, starts[n]) == images(game, starts[n + 2000]) for n in range(50))
    list(results.records())[-1].verify()


def test_the_included_book_is_for_the_default_rules():
    with pytest.raises(CorneredError, match="cornered openings makes"):
        run_tournament("brainy:size=6", AGENTS, openings="unbalanced", **QUIET)


@pytest.mark.parametrize(
    ("game", "options", "has_book"),
    [
        ("brainy", {}, True),
        ("brainy", {"opening_turns": 2}, False),
        ("brainy:players=3", {}, False),
        ("brainy:size=6", {}, False),
        ("bright", {}, False),
    ],
)
def test_a_sequential_test_uses_it_by_default_and_says_so(game, options, has_book):
    results = run_sprt(game, AGENTS, games=6, **QUIET | options)
    assert {bool(record.start_position) for record in results.records()} == {has_book}
    assert ("the included unbalanced ones" in str(results)) == has_book


@pytest.mark.parametrize("options", [{}, {"opening_turns": 2}])
def test_a_stored_test_resumes_with_its_own_openings(options, tmp_path):
    run_sprt("brainy", AGENTS, games=4, out=tmp_path / "a", **QUIET | options)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    resumed = run_sprt("brainy", AGENTS, games=8, out=tmp_path / "b", **QUIET)
    whole = run_sprt("brainy", AGENTS, games=8, **QUIET | options)
    assert list(resumed.records()) == list(whole.records())
