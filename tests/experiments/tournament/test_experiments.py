"""Experiment files and their sweeps."""

import codecs
import json

import pytest

from cornered.engine import CorneredError
from cornered.experiments import run_experiment, run_tournament

from support.paths import SAMPLES

SAMPLE = SAMPLES / "experiment-format-1.toml"
PAIR = {
    "game": "brainy",
    "agents": ["random", "random:label=b"],
    "games": 2,
    "seed": 1,
    "progress": False,
}


def games_of(results):
    return [list(run.records()) for run in results.runs]


def test_a_sweep_is_a_tournament_for_each_set_of_rules(tmp_path):
    results = run_experiment(SAMPLE, out=tmp_path, progress=False)
    names = [f"players={n},size={size}" for n in (2, 3) for size in (4, 5)]
    assert sorted(path.name for path in tmp_path.iterdir()) == names
    agents = ["uct:sims=2", "uct:sims=4"]
    same = run_tournament(
        "brainy:players=3,size=4", agents, against="random", games=2, seed=7, opening_turns=1
    )
    assert games_of(results)[2] == list(same.records())
    rows = results.standings()
    assert len(rows) == 4 * 3
    assert {(row["players"], row["size"]) for row in rows} == {(2, 4), (2, 5), (3, 4), (3, 5)}
    assert len(results.matchups()) == 4 * 4
    assert all(name in str(results) for name in names)
    settings = json.loads((tmp_path / "players=2,size=5" / "settings.json").read_text())
    assert [agent["spec"] for agent in settings["agents"].values()] == [*agents, "random"]


def test_more_values_extend_a_sweep(tmp_path):
    def run(sweep):
        return run_experiment(
            PAIR | {"agents": ["random", "UCT:label=u"]}, sweep=sweep, out=tmp_path
        )

    first = games_of(run({"game": {"size": [4]}, "agents": {"u": {"sims": [2]}}}))
    second = run({"game": {"SIZE": [5, 4]}, "agent": {"U": {"Sims": [2, 3]}}})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["size=4", "size=5"]
    assert games_of(second)[1][:2] == first[0]
    assert {row["agent"] for row in second.standings()} == {"random", "u:sims=2", "u:sims=3"}


def test_any_value_gives_a_safe_name_for_a_folder(tmp_path):
    sweep = {"game": {"mosaic": [["RYG", "B.R", "YGB"], ["RYG", "B.R", "YBG"]]}}
    results = run_experiment(PAIR, game="bright", sweep=sweep, out=tmp_path)
    assert len({path.name.lower() for path in tmp_path.iterdir()}) == len(results.runs) == 2


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.upper().encode(),
        lambda text: text.replace("_", "-").replace("\n", "  \n\t").encode(),
    ],
)
def test_the_file_reads_the_same_however_it_is_saved(save, tmp_path):
    (tmp_path / "my.toml").write_bytes(save(SAMPLE.read_text()))
    saved, clean = (run_experiment(each, progress=False) for each in (tmp_path / "my.toml", SAMPLE))
    assert games_of(saved) == games_of(clean)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gmaes = 3", "my.toml: unknown setting 'gmaes'; did you mean 'games'"),
        ("format = 2", "reads format 1 only"),
        ("seed = 1\nSeed = 2", "given twice"),
        ("agent = 'uct'", "agent or agents, not both"),
        ('out = "C:\\my runs"', "single quotes"),
        ('out = "runs\\new"', "control character; .* single quotes"),
        ('against = ["my\\bot.py::Bot"]', "control character"),
        ("table = ['uct', 'random']\n[sweep.agents.uct]\nsims = [2]", "table cannot be swept"),
        ("games = '20'", "games must be a whole number"),
        ("sweep = 3", r"goes under \[sweep.game\]"),
        ("[sweep]\nsize = [4]", "unknown sweep 'size'"),
        ("[sweep.game]\nsize = 4", "must be a list"),
        ("[sweep.game]\nsize = []", "must be a list"),
        ("[sweep.game]\nsize = [4, 4]", "has size=4 twice"),
        ("[sweep.game]\nsize = [4, 99]", "size must be from"),
        ("[sweep.game]\nsize = [4]\ngames = 5", "sweep.game.games must be a list"),
        ("[sweep.game]\nsiez = [4]", "did you mean 'size'"),
        (f"[sweep.game]\nsize = {[4] * 40}\nplayers = {[2] * 40}", "1,600 combinations"),
        ("[sweep.agents.utc]\nsims = [1]", "unknown agent to sweep 'utc'"),
        ("[sweep.agents.uct]\nsims = [1, 1]", "two agents have the label"),
        ("[sweep.agents.uct]\nsims = [1, 0]", "sims must be from"),
        ("[sweep.agents.uct]\nsims = " + "[" * 30 + "]" * 30, "nested at most"),
    ],
)
def test_a_slip_is_named_before_anything_is_written(text, message, tmp_path):
    (tmp_path / "my.toml").write_text(f"game = 'brainy'\nagents = ['random', 'uct']\n{text}")
    with pytest.raises(CorneredError, match=message):
        run_experiment(tmp_path / "my.toml", out=tmp_path / "run", progress=False)
    assert not (tmp_path / "run").exists()


def test_a_sweep_and_a_single_run_do_not_share_a_folder(tmp_path):
    sweep = {"game": {"size": [4]}}
    run_experiment(PAIR, out=tmp_path / "single")
    run_experiment(PAIR, sweep=sweep, out=tmp_path / "sweep")
    with pytest.raises(CorneredError, match="not a sweep"):
        run_experiment(PAIR, sweep=sweep, out=tmp_path / "single")
    with pytest.raises(CorneredError, match="not a tournament's folder"):
        run_experiment(PAIR, out=tmp_path / "sweep")


def test_agents_in_a_table_of_labels_can_be_swept():
    experiment = {"game": "brainy:size=4", "agents": {"base": "random", "new": "uct:c=1"}}
    sweep = {"agents": {"new": {"sims": [2, 4]}}}
    results = run_experiment(experiment, sweep=sweep, games=2, progress=False)
    assert {row["agent"] for row in results.standings()} == {"base", "new:sims=2", "new:sims=4"}


def test_a_glob_is_swept_against_a_label_in_other_letter_case(tmp_path):
    bot = "class Bot:\n    def __init__(self, k): self.act = lambda view: view.legal_actions()[k]"
    for name in "ann", "bob":
        (tmp_path / f"{name}.py").write_text(bot)
    glob = f"{tmp_path}/*.py::Bot"
    sweep = {"agents": {glob: {"k": [0, -1]}}}
    results = run_experiment(PAIR, agents=[glob, "random:label=Base"], against="base", sweep=sweep)
    games = {row["agent"]: row["games"] for row in results.standings()}
    assert games == {"Base": 8, "ann:k=0": 2, "ann:k=-1": 2, "bob:k=0": 2, "bob:k=-1": 2}


def test_weights_for_one_set_of_rules_do_not_stop_a_sweep(capsys):
    agents = {"ppo": f"ppo:path='{SAMPLE.with_name('training-1')}'", "random": "random"}
    experiment = PAIR | {"game": "trapmove:height=4", "agents": agents}
    results = run_experiment(experiment, sweep={"game": {"width": [5, 4]}})
    assert [(run.games, list(run.withdrawn)) for run in results.runs] == [(0, ["ppo"]), (2, [])]
    assert "Withdrawn: ppo" in str(results)
    with pytest.raises(CorneredError, match="no table can play"):
        run_experiment(experiment, sweep={"game": {"width": [5, 6]}})
    run_experiment(experiment, agents=agents | {"other": "random"})
    errors = capsys.readouterr().err
    assert "cannot prepare the agent 'ppo'" in errors
    assert "Traceback" not in errors
