"""Resuming, extending and guarding a run's folder."""

import hashlib
import json
import platform
import shutil

import pytest

from cornered.engine import CorneredError
from cornered.experiments import read_results, run_tournament

from support.paths import SAMPLES

SAMPLE = SAMPLES / "tournament-1"
AGENTS = ["random", "random:label=Zoë"]


class Counting:
    def __init__(self, pick=0, path=None):
        self.pick, self.path, self.games = pick, path, 0

    def reset(self, seed):
        self.games += 1

    def act(self, view):
        return view.legal_actions()[self.pick]


def play(out, game="brainy:size=4", agents=AGENTS, **options):
    return run_tournament(
        game, agents, **{"games": 6, "seed": 1, "progress": False, "out": out, **options}
    )


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


def scores(results):
    return [(row["agent"], row["win_rate"], row["low"], row["high"]) for row in results.standings()]


def test_a_second_run_plays_only_what_is_new(tmp_path):
    agent = Counting()
    first = play(tmp_path / "run", agents=["random", agent])
    again = play(tmp_path / "run", agents=[agent, "random"], games=2)
    assert (agent.games, again.games) == (6, 6)
    assert again.standings()[0] == pytest.approx(first.standings()[0])
    longer = play(tmp_path / "run", agents=["random", agent], games=10)
    assert agent.games == 10
    assert scores(longer) == scores(play(tmp_path / "whole", agents=["random", agent], games=10))
    assert contents(tmp_path / "run")["games.jsonl"] == contents(tmp_path / "whole")["games.jsonl"]


@pytest.mark.parametrize("options", [{}, {"against": "random"}, {"shard": "2/3"}])
def test_one_more_agent_extends_a_run(tmp_path, options):
    before = list(play(tmp_path, **options).records())
    agents = ["random:label=Ann", *AGENTS]
    after = list(play(tmp_path, agents=agents, **options).records())
    assert after[: len(before)] == before
    whole = play(None, agents=agents, **options).records()
    assert sorted(map(str, after)) == sorted(map(str, whole))
    with pytest.raises(CorneredError, match="'Ann' is missing"):
        play(tmp_path, **options)


def test_tables_that_a_new_agent_outdates_keep_their_games(tmp_path):
    assert play(tmp_path, "brainy:players=3").games == 12
    for _ in range(2):
        assert play(tmp_path, "brainy:players=3", [*AGENTS, "random:label=Ann"]).games == 18


def test_a_withdrawn_opponent_may_be_mended_or_left_out(tmp_path):
    class Unready(Counting):
        def prepare(self, game):
            raise OSError

    against = {"sound": "random", "mended": Unready(), "gone": Unready(), "bad": Counting(999)}
    assert play(tmp_path, against=against).withdrawn.keys() == {"mended", "gone", "bad"}
    for _ in range(2):
        results = play(tmp_path, against={"sound": "random", "mended": Counting()})
        assert (results.games, list(results.withdrawn)) == (4 * 6 + 10, ["bad"])
    with pytest.raises(CorneredError, match="'sound' is missing"):
        play(tmp_path, against={"mended": Counting()})


def test_the_folder_records_where_and_with_what_it_ran(tmp_path):
    weights = tmp_path / "training"
    weights.mkdir()
    (weights / "policy.safetensors").write_bytes(b"one")
    agent = Counting()
    agent.path = str(weights)
    play(tmp_path / "run", agents=["random", agent])
    settings = json.loads((tmp_path / "run" / "settings.json").read_bytes())
    assert settings["agents"]["random"]["spec"] == "random"
    (digest,) = (each["digest"] for each in settings["agents"].values() if each["digest"])
    assert hashlib.sha256(b"one").hexdigest() in digest.split("+")
    assert settings["versions"]["python"] == platform.python_version()
    assert settings["machine"]["system"] == platform.platform()
    (weights / "log.txt").write_text("does not count")
    play(tmp_path / "run", agents=["random", agent])
    (weights / "policy.safetensors").write_bytes(b"two")
    with pytest.raises(CorneredError, match="has changed"):
        play(tmp_path / "run", agents=["random", agent])


def test_a_file_cut_anywhere_resumes_to_the_same_bytes(tmp_path):
    expected, file = scores(play(tmp_path)), tmp_path / "games.jsonl"
    whole = file.read_bytes()
    line_end, mid_character = whole.index(b"\n"), whole.rindex("ë".encode()) + 1
    cuts = [whole[:size] for size in (0, 3, line_end - 1, line_end, line_end + 1, mid_character)]
    for cut in [*cuts, whole[: line_end + 1] + bytes(40)]:
        file.write_bytes(cut)
        (tmp_path / "results.json").unlink()
        assert scores(play(tmp_path)) == expected
        assert file.read_bytes() == whole


@pytest.mark.parametrize("line_end", [b"\r\n\r\n", b"\r"])
def test_files_saved_by_an_editor_resume(tmp_path, line_end):
    play(tmp_path, games=4)
    for path in tmp_path.glob("*.json*"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().strip().replace(b"\n", line_end))
    assert list(play(tmp_path).records()) == list(play(None).records())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": 2}, "the seed was 1 and is now 2"),
        ({"game": "bright"}, "the game was 'brainy' and is now 'bright'"),
        ({"game": "brainy:size=5"}, "the option size was 4 and is now 5"),
        ({"opening_turns": 0}, "opening turns was 2 and is now 0"),
        ({"agents": ["random", "uct"]}, "'Zoë' is missing, the agent 'uct' is new"),
        ({"agents": ["random", "uct:label=Zoë"]}, "'Zoë' was 'random' and is now 'uct'"),
        ({"table": ["random", "Zoë"]}, "the table was 'a round robin'"),
        ({"against": "random"}, r"opponents was 'none' and is now \['random'\]"),
        ({"tables": 1}, "the number of tables was 'all' and is now 1"),
        ({"turn_limit": 2}, "the turn limit was 'none' and is now 2.0"),
        ({"shard": "1/2"}, "the shard was 'the whole schedule' and is now '1/2'"),
    ],
)
def test_a_different_set_up_is_refused(tmp_path, options, message):
    play(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(CorneredError, match=message):
        play(tmp_path, **options)
    assert contents(tmp_path) == before


def test_an_object_with_other_options_is_refused(tmp_path):
    play(tmp_path, agents={"a": "random", "b": Counting()})
    with pytest.raises(CorneredError, match="was 'Counting' and is now 'Counting:pick=-1'"):
        play(tmp_path, agents={"a": "random", "b": Counting(-1)})


def test_an_edited_agent_file_is_refused_and_reading_never_runs_it(tmp_path):
    file = tmp_path / "bot.py"
    file.write_text("class Bot:\n    def act(self, view): return view.legal_actions()[0]\n")
    play(tmp_path / "run", agents=["random", f"{file}::Bot"])
    file.write_text("raise AssertionError")
    with pytest.raises(CorneredError, match=r"the file or code of the agent .* has changed"):
        play(tmp_path / "run", agents=["random", f"{file}::Bot"])
    assert read_results(tmp_path / "run").games == 6


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text + text, "twice"),
        (lambda text: text.replace("size=4", "size=5", 1), "not one of this tournament's"),
        (lambda text: text.replace("Zoë", "Ann", 1), "not one of this tournament's"),
        (lambda text: text.replace('"returns":[', '"returns":[0,', 1), "not one of this"),
        (lambda text: text[1:], "line 1: not a game record"),
        (lambda text: text + "a note\n", "line 7: not a game record"),
    ],
)
def test_spoilt_games_are_reported_and_kept(tmp_path, spoil, message):
    play(tmp_path)
    file = tmp_path / "games.jsonl"
    file.write_text(spoil(file.read_text("utf-8")), "utf-8")
    before = contents(tmp_path)
    with pytest.raises(CorneredError, match=message):
        play(tmp_path, games=8)
    assert contents(tmp_path) == before


def test_the_stored_sample_opens_and_extends(tmp_path):
    results = read_results(SAMPLE / "results.json")
    assert (results.games, results.distinct_share, len(results.matchups())) == (4, 1, 2)
    assert {row["agent"] for row in results.standings()} == {"random", "Zoë"}
    shutil.copytree(SAMPLE, tmp_path / "run")
    longer = list(play(tmp_path / "run", "trapmove").records())
    assert longer[:4] == list(results.records())
    assert [each.id for each in longer] == [each.id for each in play(None, "trapmove").records()]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 3', "has format 3"),
        ('"games": 4', '"games": 0', "damaged"),
        ('"low": 0', '"low": 7', "must lie in its interval"),
    ],
)
def test_unreadable_results_name_the_cause(tmp_path, old, new, message):
    text = (SAMPLE / "results.json").read_text("utf-8")
    (tmp_path / "results.json").write_text(text.replace(old, new, 1), "utf-8")
    with pytest.raises(CorneredError, match=message):
        read_results(tmp_path)
