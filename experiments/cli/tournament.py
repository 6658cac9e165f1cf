"""`cornered tournament`."""

from typing import Annotated, Any

import typer
from typer import Argument, Option

from cornered.experiments.cli import running
from cornered.experiments.tournament.config import TournamentConfig


@running.with_options(TournamentConfig)
def tournament(
    context: typer.Context,
    game: Annotated[
        str | None,
        Option(metavar="SPEC", help="brainy, bright, trapmove:players=3, or a TOML rule file."),
    ] = None,
    agent: Annotated[
        list[str] | None,
        Option(
            metavar="SPEC",
            help="Once for each agent: mcts:sims=1000, my_file.py::MyAgent, or a glob in quotes, "
            "such as 'class/*/agent.py::Agent'.",
        ),
    ] = None,
    against: Annotated[
        list[str] | None,
        Option(metavar="SPEC", help="A gauntlet: each agent plays only this opponent, or these."),
    ] = None,
    table: Annotated[
        bool,
        Option("--table", help="Play only the table that follows, as in --table A B B B."),
    ] = False,
    seats: Annotated[
        list[str] | None,
        Argument(
            metavar="[FILE.toml | SEAT...]",
            help="An experiment file, which flags override. With --table: a spec or an agent's "
            "label for each seat.",
        ),
    ] = None,
    **_: Any,
) -> None:
    """Play a round robin or a gauntlet with rotated seats, and print the win rates."""
    words = list(seats or ())
    file = words.pop(0) if words and words[0].strip().lower().endswith(".toml") else None
    if table and file and "=" in file:  # a seat, such as minimax:weights=mine.toml
        words, file = [file, *words], None
    if words and not table:
        raise typer.BadParameter(f"unexpected {words[0]!r}; put --agent before each agent")
    if file is None and game is None:
        raise typer.BadParameter("name the game, as in --game brainy, or an experiment file")
    if file is None and not agent and not table:
        raise typer.BadParameter("name the agents, as in --agent random --agent mcts")
    flags = _typed_flags(context) | ({"table": words} if table else {})

    from cornered.experiments.tournament.experiment import read_experiment, run_settings

    settings = read_experiment(file or {}) | read_experiment(flags)
    running.run_and_show(lambda: run_settings(settings), settings.get("out"))


def _typed_flags(context: typer.Context) -> dict[str, Any]:
    """Those that the user gave, for only they override an experiment file."""
    return {
        name: value
        for name, value in context.params.items()
        if name != "seats" and getattr(context.get_parameter_source(name), "name", "") != "DEFAULT"
    }
