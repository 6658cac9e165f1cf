"""Writes the parts of the manual that come from the code: tables of options, and the API.

    python tools/write_manual.py

Each stands between the lines `<!-- generated: NAME -->` and `<!-- end -->`.
"""

import importlib
import inspect
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from cornered.experiments.runs.config import Config, options_of
from cornered.experiments.tournament.config import (
    BookConfig,
    RateConfig,
    SprtConfig,
    TournamentConfig,
    TuneConfig,
)
from cornered.experiments.training.config import TrainingConfig
from cornered.experiments.training.ppo.config import PpoConfig
from cornered.experiments.training.selfplay.config import SelfplayConfig

DOCS = Path(__file__).resolve().parents[1] / "docs"
GENERATED = re.compile(r"(<!-- generated: (.+) -->\n)(?s:.*?)(<!-- end -->)")
# The kernels have a page of their own.
PACKAGES = (
    *("engine", "engine.custom", "engine.envs", "agents"),
    *("experiments", "experiments.report", "experiments.stats"),
)


def default_of(config: type[Config], name: str) -> str:
    default = options_of(config)[name].default
    text = config.default_in_words(name) or ("" if default in (None, []) else str(default))
    return text.replace("True", "on").replace("False", "off")


def options_table(config: type[Config], base: type[Config] = Config) -> Iterator[str]:
    """The options that the struct adds to its base, or changes."""
    yield "| Option | Default | Meaning |\n|---|---|---|"
    for name, option in options_of(config).items():
        if option == options_of(base).get(name):
            continue
        if config is TrainingConfig:
            ppo, selfplay = (default_of(each, name) for each in (PpoConfig, SelfplayConfig))
            default = ppo if ppo == selfplay else f"PPO {ppo}. Self-play {selfplay}"
        else:
            default = default_of(config, name)
        flag = option.flag or f"--{name.replace('_', '-')}"
        yield f"| `{flag}` | {default} | {option.meta.description} |"


def signature_of(value: Any) -> str:
    """Empty for a class that users only receive, raise or subclass."""
    docstring = inspect.getdoc(value) or ""
    is_received = re.search(r"[Gg]et one from|^A network from", docstring)
    if is_received or value.__name__ == "Agent" or value.__name__.endswith("Error"):
        return ""
    signature = inspect.signature(value)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    text = str(signature.replace(parameters=bare, return_annotation=signature.empty))
    return re.sub(r"<\w+\.\w+: ('\w+')>", r"\1", text)  # an enum, by its value


def api() -> Iterator[str]:
    for name in PACKAGES:
        package = importlib.import_module(f"cornered.{name}")
        yield "\n" * (name != PACKAGES[0]) + f"## cornered.{name}\n"
        for public in package.__all__:
            value = getattr(package, public)
            file = Path(inspect.getfile(inspect.unwrap(value))).resolve()
            source = file.relative_to(DOCS.parent).as_posix()
            summary = " ".join((inspect.getdoc(value) or "").split("\n\n")[0].split())
            first_sentence = re.split(r"(?<=\.) (?=[A-Z])", summary)[0]
            yield f"- [`{public}{signature_of(value)}`](../../{source}): {first_sentence}"


PARTS: dict[str, Callable[[], Iterator[str]]] = {
    "tournament": lambda: options_table(TournamentConfig),
    "sprt": lambda: options_table(SprtConfig, TournamentConfig),
    "rate": lambda: options_table(RateConfig, TournamentConfig),
    "tune": lambda: options_table(TuneConfig, TournamentConfig),
    "openings": lambda: options_table(BookConfig),
    "training": lambda: options_table(TrainingConfig),
    "ppo": lambda: options_table(PpoConfig, TrainingConfig),
    "selfplay": lambda: options_table(SelfplayConfig, TrainingConfig),
    "api": api,
}


def regenerated(text: str) -> str:
    return GENERATED.sub(lambda part: "\n".join([part[1], *PARTS[part[2]](), "", part[3]]), text)


if __name__ == "__main__":
    for page in DOCS.rglob("*.md"):
        page.write_text(regenerated(page.read_text("utf-8")), "utf-8", newline="\n")
