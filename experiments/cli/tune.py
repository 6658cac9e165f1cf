"""`cornered tune`."""

from typing import Annotated, Any

from typer import Option

from cornered.experiments.cli import running
from cornered.experiments.tournament.config import NOT_IN_TUNE, TuneConfig


@running.with_options(TuneConfig, *NOT_IN_TUNE)
def tune(
    game: Annotated[
        str, Option(metavar="SPEC", help="brainy, bright, trapmove:players=3, or a TOML rule file.")
    ],
    agent: Annotated[str, Option(metavar="SPEC", help="The agent, with its starting values.")],
    option: Annotated[
        list[str],
        Option(metavar="NAME=LOW:HIGH", help="Once for each option to tune, as in c=0.05:3."),
    ],
    **options: Any,
) -> None:
    """Tune an agent's numeric options by SPSA, and then play it against its starting spec."""
    from cornered.experiments import tune_agent

    running.run_and_show(lambda: tune_agent(game, agent, option, **options), options["out"])
