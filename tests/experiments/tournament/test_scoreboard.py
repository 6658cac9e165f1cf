"""What a run's summary says about repeats, forfeits and withdrawals."""

import msgspec
from matplotlib.figure import Figure

from cornered.engine.records import Forfeit, GameRecord, read_records
from cornered.experiments import TournamentResults, read_results
from cornered.experiments.tournament.scoreboard import Scoreboard
from cornered.experiments.tournament.store import RunSettings

from support.paths import SAMPLES

SETTINGS = RunSettings(
    format=1, version="0", game="brainy", agents={}, table=None, seed=1, opening_turns=0
)


def tally_of(plays, forfeit=None):
    """Agent "a" wins every game."""
    tally = Scoreboard(SETTINGS, 2)
    for index, play in enumerate(plays):
        step = -1 if index % 2 else 1
        tally.add(
            GameRecord(
                format=1,
                id=str(index),
                game="brainy",
                agents=["a", "b"][::step],
                actions=[play],
                draws=[],
                returns=[1.0, -1.0][::step],
                deal=index // 2,
                forfeit=forfeit if index == 0 else None,
            )
        )
    return tally


def test_a_low_share_of_distinct_games_is_warned_of():
    varied, dull = (TournamentResults(tally_of(p).summary(), []) for p in ("abcc", "abab"))
    assert (varied.distinct_share, dull.distinct_share) == (0.75, 0.5)
    assert "Warning" not in str(varied)
    assert "Warning: Only 50.0% of the games are distinct" in str(dull)


def test_forfeits_are_counted_apart():
    results = TournamentResults(tally_of("abcd", Forfeit(1, "it hung")).summary(), [])
    assert [row["forfeits"] for row in results.standings()] == [0, 1]
    assert "Forfeited games: 1 of 4" in str(results)
    assert "First forfeit of b: it hung" in str(results)


def test_every_forfeit_of_a_game_counts():
    tally = Scoreboard(SETTINGS, 4)
    tally.add(next(read_records(SAMPLES / "records-format-3.jsonl")))
    results = TournamentResults(tally.summary(), [])
    assert {row["agent"] for row in results.standings() if row["forfeits"]} == {"b", "d"}
    assert "Forfeits: 2 in 1 game" in str(results)


def test_a_run_in_which_all_were_withdrawn_is_stored_and_shown(tmp_path):
    tally = tally_of("")
    tally.add_progress({}, {"[red]": "it cannot load"})
    (tmp_path / "results.json").write_bytes(msgspec.json.encode(tally.summary()))
    results = read_results(tmp_path)
    assert (results.games, results.standings()) == (0, [])
    assert results.withdrawn == {"[red]": "it cannot load"}
    assert "Withdrawn: [red]: it cannot load" in str(results)
    assert not results.plot(Figure().subplots()).get_yticklabels()
