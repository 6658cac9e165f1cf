"""`cornered tournament`, `sprt`, `rate`, `tune` and `openings`."""

from typing import Annotated, Any

import typer
from typer import Argument, Option

from cornered.experiments.cli import running
from cornered.experiments.tournament.config import (
    NOT_IN_RATE,
    NOT_IN_SPRT,
    NOT_IN_TUNE,
    BookConfig,
    RateConfig,
    SprtConfig,
    TournamentConfig,
    TuneConfig,
)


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


@running.with_options(SprtConfig, *NOT_IN_SPRT)
def sprt(
    game: running.GameSpec,
    agent: Annotated[
        list[str], Option(metavar="SPEC", help="Twice: the agent to test, then its baseline.")
    ],
    against: Annotated[
        str | None, Option(metavar="SPEC", help="The baseline, in place of a second --agent.")
    ] = None,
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

    running.run_and_show(lambda: run_sprt(game, agents, **options), options["out"])


@running.with_options(RateConfig, *NOT_IN_RATE)
def rate(
    game: Annotated[str, Option(metavar="SPEC", help="brainy, bright or trapmove.")],
    agent: Annotated[str, Option(metavar="SPEC", help="The agent to rate.")],
    **options: Any,
) -> None:
    """Rate an agent on the ladder's fixed scale, and print a line to cite."""
    from cornered.experiments import rate_agent

    with running.resumable(options["out"]):
        print(rate_agent(game, agent, **options))


@running.with_options(TuneConfig, *NOT_IN_TUNE)
def tune(
    game: running.GameSpec,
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


@running.with_options(BookConfig)
def openings(
    game: Annotated[str, Option(metavar="SPEC", help="brainy:size=6, or any other rules.")],
    out: Annotated[str, Option(metavar="FILE", help="A new file, with a position on each line.")],
    **options: Any,
) -> None:
    """Make a book of openings in which one side leads, and has not yet won."""
    from cornered.engine.util.printing import counted
    from cornered.engine.util.seeds import fresh_seed
    from cornered.experiments import make_openings

    seed = fresh_seed() if options["seed"] is None else options["seed"]
    positions = make_openings(game, out=out, **options | {"seed": seed})
    print(f"Saved {counted(len(positions), 'opening')} in {out}, with seed {seed}")
