"""The examples in the engine's manual run."""

import re
from pathlib import Path

import pytest

from cornered.engine import load_game

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    text = (DOCS / page).read_text(encoding="utf-8")
    found = re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    assert found
    return found


@pytest.mark.parametrize("page", ["engine.md", "benchmarks.md"])
def test_python_examples(page):
    for code in blocks(page, "python"):
        exec(code, {})


def test_the_rule_file_example(tmp_path):
    (tmp_path / "my.toml").write_text(blocks("engine.md", "toml")[0])
    spec = "bright:mosaic=(RYG,B.R,YGB),deck=((dash,9,(wall any,move 3)))"
    assert load_game(tmp_path / "my.toml") == load_game(spec)
