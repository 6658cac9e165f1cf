"""The examples on the tournaments' pages work as a reader would follow them."""

import shlex
from pathlib import Path

import pytest
from test_manual import blocks

from cornered.experiments.cli import main


@pytest.fixture(autouse=True)
def _saved_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my_bot.py").write_text(blocks("own-agents.md", "python")[0])
    Path("budget.toml").write_text(blocks("experiments.md", "toml")[0])


@pytest.mark.parametrize(
    ("page", "printed"),
    [("tournaments.md", "FirstLegal"), ("experiments.md", "7 uct:sims=100"), ("sprt.md", "H1")],
)
def test_python_examples(page, printed, capsys):
    (code,) = blocks(page, "python")
    exec(code, {"__name__": "example"})
    assert printed in capsys.readouterr().out


@pytest.mark.parametrize("page", ["own-agents.md", "sprt.md"])
def test_first_commands(page, capsys):
    with pytest.raises(SystemExit, match=r"^0$"):
        main(shlex.split(blocks(page, "sh")[0])[1:])
    printed = capsys.readouterr().out
    assert "forfeit of" not in printed
    assert (blocks(page, "text")[0] if page == "sprt.md" else "MyBot:among=2") in printed
