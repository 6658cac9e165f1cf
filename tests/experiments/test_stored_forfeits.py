"""In 0.1.0, a forfeit ended the game for all seats. The runs that it stored keep their results."""

import pytest

from cornered.experiments import read_results
from cornered.experiments.report import read_report

from support.paths import SAMPLES

SAMPLE = SAMPLES / "forfeits-1"
CRASHER = "crasher.py::Crasher"


def test_the_records_replay_to_their_stored_returns():
    records = list(read_results(SAMPLE).records())
    for record in records:
        record.verify()
    forfeited = [record for record in records if record.forfeit]
    assert (len(records), [record.forfeit.seat for record in forfeited]) == (6, [0, 2, 1, 0, 1])
    for record in forfeited:
        assert record.returns == [-0.5 if agent == CRASHER else 0.25 for agent in record.agents]
        assert record.forfeit.reason == "act raised RuntimeError: a crash on purpose"
        assert "line 6, in act" in record.forfeit.traceback


@pytest.mark.parametrize("read", [read_results, read_report])
def test_the_standings_are_those_that_were_stored(read):
    rows = read(SAMPLE).standings()
    assert [(row["agent"], row["games"], row["forfeits"]) for row in rows] == [
        ("uct:sims=20", 6, 0),
        ("random", 6, 0),
        (CRASHER, 6, 5),
    ]
    assert [row["win_rate"] for row in rows] == pytest.approx([3.5 / 6, 2.5 / 6, 0])


def test_a_forfeited_game_is_exported(cornered, tmp_path):
    assert cornered(f"replay {SAMPLE} --id 0-f639dc686d01edac --out end.svg")[0] == 0
    assert "<svg" in (tmp_path / "end.svg").read_text("utf-8")
