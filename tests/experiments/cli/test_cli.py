"""The `cornered` command, the demo and the example scripts."""

import logging
import os
import runpy
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import pytest

from cornered.agents import make_agent
from cornered.experiments import demo, read_results, run_tournament

from support.paths import ROOT

EXAMPLES = sorted((ROOT / "experiments" / "examples").glob("[a-z]*.py"))
PAIR = "tournament --game brainy --agent random --agent random:label=[red] --games 4"


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("--help", 0),
        ("tournament --help", 0),
        ("tournament --game brainy", 2),
        ("sprt --help", 0),
        ("play --humans 2", 2),
        ("replay run --out a.png", 2),
        ("nonsense", 2),
    ],
)
def test_help_and_usage_errors_do_not_import_numba(command, status):
    python = [sys.executable, "-X", "importtime", "-m", "cornered.experiments.cli"]
    done = subprocess.run([*python, *command.split()], capture_output=True, text=True)
    assert done.returncode == status
    assert "Usage: cornered" in done.stdout + done.stderr
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint({"numba", "matplotlib"})


def test_the_version_is_the_same_everywhere_and_needs_no_numba():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    python = [sys.executable, "-X", "importtime", "-m", "cornered.experiments.cli"]
    done = subprocess.run([*python, "--version"], capture_output=True, text=True, check=True)
    assert (done.stdout, " numba\n" in done.stderr) == (f"cornered {version}\n", False)
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")


def test_a_tournament_prints_and_saves(cornered):
    status, out, err = cornered(f"{PAIR} --seed 5 --opening-turns 1 --out runs/first")
    assert status == 0
    assert all(text in out for text in ("[red]", "95% interval", "ms a turn", "Distinct games"))
    assert "4/4" in err
    agents = ["random", "random:label=[red]"]
    same = run_tournament("brainy", agents, games=4, seed=5, opening_turns=1)
    assert list(read_results("runs/first").records()) == list(same.records())


def test_a_label_that_the_terminal_cannot_encode_is_escaped():
    command = [sys.executable, "-m", "cornered.experiments.cli", *f"{PAIR} --agent".split()]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run([*command, "random:label=Zoë"], capture_output=True, env=environment)
    assert done.returncode == 0, done.stderr
    assert rb"Zo\xeb" in done.stdout


def test_a_table_takes_specs_and_labels(cornered):
    table = "--agent random:label=A --table A random random random"
    status, *_ = cornered(f"tournament --game brainy:players=4 {table} --games 1 --out run")
    assert status == 0
    assert [record.agents.index("A") for record in read_results("run").records()] == [0, 3, 2, 1]


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("--agent mtcs", "did you mean 'mcts'"),
        ("--agent gone.py::Bot", "gone.py"),
        ("--workers 0", "workers must be from 1"),
        ("--out file/run", "file"),
    ],
)
def test_an_error_is_one_line(cornered, extra, message):
    Path("file").touch()
    status, out, err = cornered(f"{PAIR} {extra}")
    (line,) = (line for line in err.splitlines() if not line.startswith("Compiling"))
    assert (status, out) == (1, "")
    assert line.startswith("Error: ")
    assert message in line


def test_ctrl_c_in_a_finaliser_is_not_lost(cornered, monkeypatch):
    class Litter:
        def __del__(self):
            raise KeyboardInterrupt

    def prepare(self, game):
        Litter()
        for _ in range(1000):
            time.sleep(0.01)

    monkeypatch.setattr(type(make_agent("random")), "prepare", prepare)
    status, _, err = cornered(PAIR)
    assert status == 130
    assert err.endswith("Stopped.\n")


def test_a_withdrawal_shows_in_the_exit_status(cornered):
    Path("bot.py").write_text("class Bot(:")
    status, out, _ = cornered(f"{PAIR} --agent bot.py::Bot --against random --out run")
    assert status == 3
    assert all(text in out for text in ("bot.py::Bot", "SyntaxError", "[red]", "Saved in run"))


def test_an_experiment_file_gives_the_same_as_the_flags(cornered):
    Path("my.toml").write_text(
        'game = "brainy"\nagent = ["random", "random:label=[red]"]\ngames = 2\nseed = 5\n'
        'opening-turns = 1\nout = "file"'
    )
    assert cornered("tournament my.toml --games 4")[0] == 0
    assert cornered(f"{PAIR} --seed 5 --opening-turns 1 --out flags")[0] == 0
    for name in ("games.jsonl", "settings.json"):
        assert Path("file", name).read_bytes() == Path("flags", name).read_bytes()


def test_a_sequential_test_prints_its_decision(cornered):
    match = "sprt --game brainy --agent greedy --against random --elo1 100 --seed 1"
    status, out, err = cornered(f"{match} --out run")
    assert status == 0
    assert "H1 accepted" in out
    assert "LLR" in err
    assert "Undecided" in cornered(f"{match} --games 2")[1]


def test_an_agent_without_its_flag_is_a_usage_error(cornered):
    status, _, err = cornered(f"{PAIR} mcts")
    assert status == 2
    assert "put --agent before each agent" in err


class Compiling:
    def prepare(self, game):
        for function in ("search", "expand"):
            logging.getLogger("cornered.compile").info("Compiling %s", function)

    def act(self, view):
        return view.legal_actions()[0]


@pytest.mark.parametrize(("progress", "notices"), [(True, 1), (False, 0)])
def test_compiling_is_announced_once(capsys, progress, notices):
    run_tournament("brainy", ["random", Compiling()], games=2, seed=1, progress=progress)
    assert capsys.readouterr().err.count("later runs skip it") == notices


def test_a_cache_that_cannot_be_written_is_named_once(capsys, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CORNERED_CACHE_DIR", str(tmp_path / "file" / "cache"))
    run_tournament("brainy", ["random", Compiling()], games=2, seed=1)
    errors = capsys.readouterr().err
    assert errors.count(f"cannot be written ({tmp_path / 'file' / 'cache'}: ") == 1
    assert "later runs skip it" not in errors


@pytest.mark.slow
def test_the_demo_runs_beside_an_earlier_one(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("runs/demo").mkdir(parents=True)
    demo.main(games=2)
    out = capsys.readouterr().out
    for game in ("brainy", "bright", "trapmove"):
        results = read_results(f"runs/demo-2/{game}")
        assert [(row["games"], row["forfeits"]) for row in results.standings()] == [(4, 0)] * 3
        assert str(results) in out
    assert Path("runs/demo-2/win_rates.png").stat().st_size
    assert not list(Path("runs/demo").iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("script", EXAMPLES, ids=lambda path: path.stem)
def test_example_scripts(script, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script.name, "--games=2", f"--out={tmp_path}"])
    with pytest.raises(SystemExit) as stop:
        runpy.run_path(str(script), run_name="__main__")
    assert stop.value.code == 0
    assert "%" in capsys.readouterr().out
    rows = [
        row for file in tmp_path.rglob("results.json") for row in read_results(file).standings()
    ]
    assert {row["forfeits"] for row in rows} == {0}
