"""`cornered sprt`."""

from typing import Annotated, Any

import typer
from typer import Option

from cornered.experiments.cli import running
from cornered.experiments.tournament.config import NOT_IN_SPRT, TournamentConfig


@running.with_options(TournamentConfig, *NOT_IN_SPRT)
def sprt(
    game: Annotated[
        str, Option(metavar="SPEC", help="brainy, bright, trapmove:players=3, or a TOML rule file.")
    ],
    agent: Annotated[
        list[str], Option(metavar="SPEC", help="Twice: the agent to test, then its baseline.")
    ],
    against: Annotated[
        str | None, Option(metavar="SPEC", help="The baseline, in place of a second --agent.")
    ] = None,
    elo0: Annotated[float, Option(help="The first agent's lead under H0.")] = 0,
    elo1: Annotated[float, Option(help="Its lead under H1.")] = 10,
    alpha: Annotated[float, Option(help="The chance of accepting H1 when H0 is true.")] = 0.05,
    beta: Annotated[float, Option(help="The chance of accepting H0 when H1 is true.")] = 0.05,
    model: Annotated[str, Option(help="The kind of Elo: normalized or logistic.")] = "normalized",
    games: Annotated[int, Option(help="The most games to play.")] = 100_000,
    **options: Any,
) -> None:
    """Play two agents until a sequential test decides whether the first is the stronger.

    With more seats, copies of the baseline fill the table. Two-player Brainy begins from the
    included unbalanced openings, unless you give --openings or --opening-turns.
    """
    agents = agent if against is None else [*agent, against]
    if len(agents) > 2:
        raise typer.BadParameter("name two agents, as in --agent mcts --agent uct")

    from cornered.experiments import run_sprt

    test = {"elo0": elo0, "elo1": elo1, "alpha": alpha, "beta": beta, "model": model, **options}
    running.run_and_show(lambda: run_sprt(game, agents, games=games, **test), options["out"])
