"""`cornered sprt`."""

import functools
from typing import Annotated

import typer
from typer import Option

from cornered.experiments.cli import running


def sprt(
    game: Annotated[str, Option(metavar="SPEC", help="A game for two players.")],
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
    seed: running.Seed = 1,
    workers: running.Workers = 1,
    opening_turns: running.OpeningTurns = None,
    openings: running.Openings = None,
    turn_limit: running.TurnLimit = None,
    clock: running.Clock = None,
    load_limit: running.LoadLimit = None,
    cluster: running.Cluster = None,
    out: running.Out = None,
    progress: running.ShowProgress = True,
) -> None:
    """Play two agents until a sequential test decides whether the first is the stronger."""
    agents = agent if against is None else [*agent, against]
    if len(agents) > 2:
        raise typer.BadParameter("name two agents, as in --agent mcts --agent uct")

    from cornered.experiments import run_sprt

    run = functools.partial(
        run_sprt,
        game,
        agents,
        elo0=elo0,
        elo1=elo1,
        alpha=alpha,
        beta=beta,
        model=model,
        games=games,
        seed=seed,
        workers=workers,
        out=out,
        opening_turns=opening_turns,
        openings=openings,
        turn_limit=turn_limit,
        clock=clock,
        load_limit=load_limit,
        cluster=cluster,
        progress=progress,
    )
    running.run_and_show(run, out)
