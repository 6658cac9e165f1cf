"""The examples in the README and the manual run, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

from cornered.engine import load_game
from cornered.experiments import run_tournament

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    text = (DOCS / page).read_text(encoding="utf-8")
    found = re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    assert found
    return found


@pytest.mark.parametrize(
    "page",
    [
        "../README.md",
        "engine.md",
        "agents.md",
        "solver.md",
        "benchmarks.md",
        "environments.md",
        "training.md",
        "selfplay.md",
        "symmetries.md",
        "reports.md",
        "statistics.md",
        "pettingzoo.md",
        "openspiel.md",
    ],
)
def test_python_examples(page):
    for code in blocks(page, "python"):
        exec(code, {})


def test_the_rule_file_example(tmp_path):
    (tmp_path / "my.toml").write_text(blocks("engine.md", "toml")[0])
    spec = "bright:mosaic=(RYG,B.R,YGB),deck=((dash,9,(wall any,move 3)))"
    assert load_game(tmp_path / "my.toml") == load_game(spec)


@pytest.mark.parametrize(
    "page", [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda page: page.name
)
def test_links(page):
    links = re.findall(r'(?:\]\(|src=")(?!http)([^)#"]+)', page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_first_agent_beats_random():
    names = {}
    exec(blocks("writing-agents.md", "python")[0], names)
    results = run_tournament("trapmove", [names["OneStep"](), "random"], games=20, progress=False)
    assert results.standings()[0]["agent"] == "OneStep"
