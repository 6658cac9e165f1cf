"""All that a release offered to programs is still offered.

`samples/names-COMMIT.json` lists a release's names, parameters and flags. A parameter that can be
given by position is listed with its place.
"""

import ast
import functools
import importlib
import inspect
import json
import runpy
import sys

import pytest
import typer.main

from cornered.experiments.board.archive import Archive
from cornered.experiments.board.catalogue import Catalogue
from cornered.experiments.board.play_routes import play_app
from cornered.experiments.board.replay_routes import replay_app
from cornered.experiments.cli import app

from support.paths import SAMPLES

RELEASES = sorted(SAMPLES.glob("names-*.json"))
PACKAGES = [
    *("engine.kernels", "engine.custom", "engine.envs", "engine", "agents"),
    *("experiments.stats", "experiments.report", "experiments"),
]
PLAY_ROUTES = [
    *("GET /", "GET /api/catalogue", "GET /api/games", "POST /api/games"),
    *("GET /api/games/ID", "DELETE /api/games/ID", "GET /api/games/ID/record"),
    *(f"POST /api/games/ID/{each}" for each in ("play", "advance", "hand-over", "undo")),
    *(f"POST /api/games/ID/{each}" for each in ("resign", "think")),
]
REPLAY_ROUTES = [
    *("GET /", "GET /api/run", "GET /api/records"),
    *(f"GET /api/records/0{each}" for each in ("", "/chances", "/gif")),
    *(f"GET /api/records/0/1{each}" for each in ("", "/thought", "/svg")),
]
SCRIPTS = {
    "against_truth": "--positions --first-turn --seed",
    "cli": "tournament",
    "fit_evaluation": "--minutes --sims --seed",
    "rate_ladder": "--workers --out",
    "rules_study": "--scale --seed --workers --out",
    "ship_network": "--games --seed --workers --out",
    "stats.simulations": "--runs",
    "strength": "--games --seed --workers --out",
    "turn_times": "--ms --turns",
}


def has_flag(entry):
    """As in `cornered train ppo --game`."""
    _, *path, flag = entry.split()
    command = functools.reduce(lambda group, name: group.commands[name], path, commands())
    return any(flag in each.opts + each.secondary_opts for each in command.params)


@functools.cache
def commands():
    return typer.main.get_command(app)


def has_name(entry):
    """As in `engine.State`, `engine.State.apply(draw)` or `engine.perft((1, 'depth'))`."""
    path, _, parameter = entry.removesuffix(")").partition("(")
    package = next(each for each in PACKAGES if path.startswith(f"{each}."))
    names = path.removeprefix(f"{package}.").split(".")
    module = importlib.import_module(f"cornered.{package}")
    value = functools.reduce(getattr, names, module)
    if names[0] not in module.__all__ or inspect.ismodule(value):
        return False
    if not parameter:
        return True
    parameters = inspect.signature(value).parameters
    if parameter.isidentifier():
        return parameters[parameter].kind is not inspect.Parameter.POSITIONAL_ONLY
    place, name = ast.literal_eval(parameter)
    by_position = [key for key, each in parameters.items() if each.kind < each.VAR_POSITIONAL]
    return by_position[place : place + 1] == [name]


def is_offered(entry):
    try:
        return has_flag(entry) if entry.startswith("cornered ") else has_name(entry)
    except (AttributeError, KeyError):
        return False


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_names_parameters_and_flags(release):
    entries = json.loads(release.read_text())
    assert entries
    assert [entry for entry in entries if not is_offered(entry)] == []


@pytest.mark.parametrize(
    "entry",
    [
        "engine.lode_game",
        "engine.errors",
        "engine.State.undo",
        "engine.State.apply(drew)",
        "engine.perft((0, 'depth'))",
        "engine.State.apply((2, 'draw'))",
        "cornered train ppo --gaem",
        "cornered trian --help",
    ],
)
def test_what_is_missing_is_noticed(entry):
    assert not is_offered(entry)


def test_http_routes():
    replay = replay_app(Archive(str(SAMPLES / "tournament-1")))
    for server, routes in (play_app(Catalogue(None, [])), PLAY_ROUTES), (replay, REPLAY_ROUTES):
        known = server.url_map.bind("localhost")
        assert [each for each in routes if not known.test(*each.split()[::-1])] == []


@pytest.mark.filterwarnings("ignore:.* found in sys.modules")  # when another test has imported it
@pytest.mark.parametrize("script", SCRIPTS)
def test_scripts(script, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script, "--help"])
    with pytest.raises(SystemExit, match=r"^0$"):
        runpy.run_module(f"cornered.experiments.{script}", run_name="__main__")
    assert set(SCRIPTS[script].split()) <= set(capsys.readouterr().out.split())


@pytest.mark.filterwarnings("ignore:.* found in sys.modules")
def test_the_demo_starts_a_tournament(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "cornered.experiments.run_tournament", lambda game, *_, **__: sys.exit(game)
    )
    with pytest.raises(SystemExit, match="brainy"):
        runpy.run_module("cornered.experiments.demo", run_name="__main__")
