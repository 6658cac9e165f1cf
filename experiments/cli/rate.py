"""`cornered rate`."""

from typing import Annotated

from typer import Option

from cornered.experiments.cli import running


def rate(
    game: Annotated[str, Option(metavar="SPEC", help="brainy, bright or trapmove.")],
    agent: Annotated[str, Option(metavar="SPEC", help="The agent to rate.")],
    margin: Annotated[
        float, Option(metavar="ELO", help="Play until the 95% interval is within ± so much.")
    ] = 40,
    games: Annotated[int, Option(help="The most games to play.")] = 20_000,
    seed: running.Seed = 1,
    workers: running.Workers = 1,
    turn_limit: running.TurnLimit = None,
    clock: running.Clock = None,
    load_limit: running.LoadLimit = None,
    cluster: running.Cluster = None,
    out: running.Out = None,
    progress: running.ShowProgress = True,
) -> None:
    """Rate an agent on the ladder's fixed scale, and print a line to cite."""
    options = dict(locals())
    from cornered.experiments import rate_agent

    print(running.resumably(lambda: rate_agent(**options), out))
