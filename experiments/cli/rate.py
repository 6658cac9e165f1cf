"""`cornered rate`."""

from typing import Annotated, Any

from typer import Option

from cornered.experiments.cli import running
from cornered.experiments.tournament.config import NOT_IN_RATE, TournamentConfig


@running.with_options(TournamentConfig, *NOT_IN_RATE)
def rate(
    game: Annotated[str, Option(metavar="SPEC", help="brainy, bright or trapmove.")],
    agent: Annotated[str, Option(metavar="SPEC", help="The agent to rate.")],
    margin: Annotated[
        float, Option(metavar="ELO", help="Play until the 95% interval is within ± so much.")
    ] = 40,
    games: Annotated[int, Option(help="The most games to play.")] = 20_000,
    **options: Any,
) -> None:
    """Rate an agent on the ladder's fixed scale, and print a line to cite."""
    from cornered.experiments import rate_agent

    with running.resumable(options["out"]):
        print(rate_agent(game, agent, margin=margin, games=games, **options))
