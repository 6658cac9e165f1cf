"""`cornered openings`."""

from typing import Annotated, Any

from typer import Option

from cornered.experiments.cli import running
from cornered.experiments.tournament.config import BookConfig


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
