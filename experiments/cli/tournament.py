"""`cornered tournament`."""

import sys
from typing import Annotated

import typer
from typer import Argument, Option


def tournament(
    game: Annotated[
        str,
        Option(metavar="SPEC", help="brainy, bright, trapmove:players=3, or a TOML rule file."),
    ],
    agent: Annotated[
        list[str] | None,
        Option(metavar="SPEC", help="Once for each agent: mcts:sims=1000, my_file.py::MyAgent."),
    ] = None,
    table: Annotated[
        bool,
        Option("--table", help="Play only the table that follows, as in --table A B B B."),
    ] = False,
    seats: Annotated[
        list[str] | None,
        Argument(metavar="SEAT", help="With --table: a spec or an agent's label, by seat."),
    ] = None,
    games: Annotated[int, Option(help="For each table, rounded up to whole rotations.")] = 200,
    seed: Annotated[int, Option(help="Fixes the draws, openings and agents' seeds.")] = 1,
    workers: Annotated[int, Option(help="Processes that play; the games stay the same.")] = 1,
    opening_turns: Annotated[
        int | None,
        Option(help="Random turns that begin each deal.  [default: 2 without chance, else 0]"),
    ] = None,
    out: Annotated[
        str | None,
        Option(metavar="FOLDER", help="Where to save the run. The same command again resumes."),
    ] = None,
    progress: Annotated[bool, Option(help="Show a progress bar.")] = True,
) -> None:
    """Play a round robin with rotated seats, and print the win rates."""
    if seats and not table:
        raise typer.BadParameter(f"unexpected {seats[0]!r}; put --agent before each agent")
    if not agent and not table:
        raise typer.BadParameter("name the agents, as in --agent random --agent mcts")

    from cornered.experiments import run_tournament

    try:
        results = run_tournament(
            game,
            agent or (),
            table=(seats or ()) if table else None,
            games=games,
            seed=seed,
            workers=workers,
            opening_turns=opening_turns,
            out=out,
            progress=progress,
        )
    except KeyboardInterrupt:
        print("Stopped. The same command resumes." if out else "Stopped.", file=sys.stderr)
        raise
    print(results)
    print(f"Saved in {out}" if out else "Nothing was saved; --out FOLDER keeps the games.")
