"""The manual is the contract: its Python runs, its commands parse, and its links lead somewhere."""

import functools
import os
import re
import shlex
import shutil
from collections import Counter
from itertools import takewhile
from pathlib import Path

import pytest
import typer.main

import write_manual
from cornered.engine import load_game
from cornered.experiments import run_tournament
from cornered.experiments.cli import app, main

from support.paths import ROOT

DOCS = ROOT / "docs"
PAGES = [
    "../README.md",
    "../CHANGELOG.md",
    *sorted(page.relative_to(DOCS).as_posix() for page in DOCS.rglob("*.md")),
]
# What a page's Python examples must print.
PRINTED = {
    "guides/sprt.md": "H1",
    "guides/sweeps.md": "7 uct:sims=100",
    "guides/tournament.md": "FirstLegal",
}
# An example that has one of these words trains, benchmarks, compiles or plays many games.
SLOW_WORDS = re.compile(
    r"train_ppo|train_selfplay|MaskablePPO|tianshou|torchrl|bench_|@k\.entry|read_report|\"net"
    r"|import torch|my_net|cfr"
)
# It may follow an operator or variables. `cornered 1` is a line of the programs' protocol.
COMMAND = re.compile(r"(?:^|[&|;]) *(?:\w+=\S* +)*cornered +(?=([a-z-].*))", re.MULTILINE)


def read(page):
    return (DOCS / page).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", read(page), re.DOTALL)


def python_examples():
    for page in PAGES:
        for number, code in enumerate(blocks(page, "python"), 1):
            marks = [pytest.mark.slow] if SLOW_WORDS.search(code) else []
            yield pytest.param(page, code, id=f"{page}-{number}", marks=marks)


def commands(text):
    """The arguments of each `cornered` command, and whether it is whole, as in an sh block."""
    for script in re.findall(r"```sh\n(.*?)```", text, re.DOTALL):
        for found in COMMAND.finditer(script.replace("\\\n", " ")):
            words = shlex.shlex(found[1], posix=True, punctuation_chars=True)
            words.whitespace_split = True
            yield list(takewhile(lambda word: word.strip("&|;<>"), words)), True
    for span in re.findall(r"`([^`]+)`", re.sub(r"```.*?```", "", text, flags=re.DOTALL)):
        if found := COMMAND.match(span.replace("\n", " ")):
            yield shlex.split(found[1]), False


@functools.cache
def parser():
    """The real command line, whose commands do nothing."""

    def without_callbacks(command):
        command.callback = None
        for each in getattr(command, "commands", {}).values():
            without_callbacks(each)
        return command

    return without_callbacks(typer.main.get_command(app))


def refused_commands(text, capsys):
    refused = []
    for arguments, is_whole in commands(text):
        with pytest.raises(SystemExit) as stop:
            parser().main(arguments, "cornered")
        error = capsys.readouterr().err
        if stop.value.code and (is_whole or "Error: Missing" not in error):
            refused.append((arguments, error))
    return refused


@pytest.fixture(autouse=True)
def _saved_examples(tmp_path, monkeypatch):
    """A working folder with the files that the guides tell the reader to save."""
    monkeypatch.chdir(tmp_path)
    Path("my_bot.py").write_text(blocks("guides/own-agents.md", "python")[0])
    Path("my_net.py").write_text(blocks("guides/own-network.md", "python")[0])
    Path("budget.toml").write_text(blocks("guides/sweeps.md", "toml")[0])


@pytest.mark.filterwarnings("ignore:PettingZoo in TorchRL is tested using")
@pytest.mark.parametrize(("page", "code"), list(python_examples()))
def test_python_examples(page, code, capsys):
    exec(code, {"__name__": "__main__"})
    assert PRINTED.get(page, "") in capsys.readouterr().out


def test_the_python_examples_are_found():
    guides = ["analyse", "benchmark", "compiled-agents", "environments", "training", "reports"]
    expected = {
        *("../README.md", "start/play.md", *PRINTED),
        *(f"guides/{name}.md" for name in guides),
        *(f"reference/{name}.md" for name in ("agents", "engine", "statistics")),
    }
    assert expected <= {example.values[0] for example in python_examples()}


@pytest.mark.parametrize("page", PAGES)
def test_no_block_escapes_by_the_name_of_its_language(page):
    languages = re.findall(r"^ *```(.*)\n(?s:.*?)```", read(page), re.MULTILINE)
    assert set(languages) <= {"python", "sh", "text", "toml", "json", "c", "js"}


@pytest.mark.parametrize("page", PAGES)
def test_commands_parse(page, capsys):
    assert refused_commands(read(page), capsys) == []


def test_no_two_pages_write_to_one_folder():
    """A reader who follows both would be told that it holds a different run."""
    written = [set(re.findall(r'(?:--out |out ?= ?)"?(runs/[\w-]+)', read(page))) for page in PAGES]
    pages_of = Counter(folder for folders in written for folder in folders)
    assert [folder for folder, pages in pages_of.items() if pages > 1] == []
    assert len(pages_of) > 10


@pytest.mark.parametrize(
    "text",
    [
        "Run `cornered trian ppo`.",
        "Run `cornered train ppo\n--gaem brainy`.",
        "```sh\ncornered train ppo --game brainy\n```",
        "```sh\nA=1 cornered perft --game brainy \\\n    --depth deep\n```",
        "```sh\ncornered play > log && cornered bench playouts --fast  # a comment\n```",
    ],
)
def test_a_wrong_command_is_noticed(text, capsys):
    assert len(refused_commands(text, capsys)) == 1


@pytest.mark.parametrize(
    "page", ["guides/own-agents.md", pytest.param("guides/sprt.md", marks=pytest.mark.slow)]
)
def test_first_commands(page, capsys):
    with pytest.raises(SystemExit, match=r"^0$"):
        main(shlex.split(blocks(page, "sh")[0])[1:])
    printed = capsys.readouterr().out
    assert "forfeit of" not in printed
    assert (blocks(page, "text")[0] if page == "guides/sprt.md" else "MyBot:samples=4") in printed


def test_the_move_generator_is_right_for_two_players_only(cornered):
    shutil.copytree(ROOT / "examples", "examples")
    (command,) = (each for each in blocks("guides/benchmark.md", "sh") if "--mine" in each)
    command = command.removeprefix("cornered")
    assert cornered(f"{command} --positions 200 --rounds 1 --seconds 0.001")[0] == 0
    assert "your generator fails" in cornered(f"{command} --game brainy:players=3")[2]


def test_the_generated_parts_are_up_to_date():
    found = [part[2] for page in PAGES for part in write_manual.GENERATED.finditer(read(page))]
    assert sorted(found) == sorted(write_manual.PARTS)
    stale = [page for page in PAGES if write_manual.regenerated(read(page)) != read(page)]
    assert stale == [], "run python tools/write_manual.py"


def test_the_rule_file_example():
    Path("my.toml").write_text(blocks("reference/engine.md", "toml")[0])
    spec = "bright:mosaic=(RYG,B.R,YGB),deck=((dash,9,(wall any,move 3)))"
    assert load_game(Path("my.toml")) == load_game(spec)


def test_the_first_agent_beats_random():
    names = {}
    exec(blocks("guides/own-agents.md", "python")[0], names)
    results = run_tournament(
        "trapmove", [names["MyBot"](), "random"], games=20, seed=1, progress=False
    )
    assert results.standings()[0]["agent"] == "MyBot"


@pytest.mark.parametrize("page", PAGES)
def test_links(page):
    links = re.findall(r'(?:\]\(|src=")(?!http)([^)#"]+)', read(page))
    assert [link for link in links if not ((DOCS / page).parent / link).exists()] == []


def test_the_index_lists_every_page():
    index = read("README.md")
    pages = [page for page in PAGES if not page.endswith("README.md")]
    assert [page for page in pages if f"]({page})" not in index] == []


@pytest.mark.skipif(os.name != "posix", reason="programs need POSIX")
def test_the_program_in_shell(cornered):
    Path("bot").write_text(blocks("guides/programs.md", "sh")[0])
    Path("bot").chmod(0o755)
    status, printed, _ = cornered("check --game bright ./bot")
    assert (status, "note" in printed) == (0, False)
