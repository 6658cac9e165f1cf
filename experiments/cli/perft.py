"""`cornered perft`."""

from typing import Annotated

import typer
from typer import Option

from cornered.experiments.cli.analyse import Actions, PositionFile, StartOfGame


def perft(
    depth: Annotated[int, Option(help="The actions in a sequence.")],
    actions: Actions = None,
    game: StartOfGame = None,
    position: PositionFile = None,
    seed: Annotated[int, Option(help="Fixes any draws before the counting begins.")] = 1,
) -> None:
    """Count the sequences of legal actions from a position, for each first action."""
    if (game is None) == (position is None):
        raise typer.BadParameter("give one of --game and --position")

    from cornered import engine
    from cornered.engine.perft import MAX_PERFT_DEPTH
    from cornered.engine.util.checks import check_int
    from cornered.experiments.analysis import sources

    check_int("--depth", depth, 1, MAX_PERFT_DEPTH)
    state, total = sources.first_state(game, position, seed), 0
    sources.play_actions(state, actions or ())
    print(state, end="\n\n", flush=True)  # with every hand, since the counts depend on them
    for action in state.legal_actions():
        (after := state.clone()).apply(action, draw=False)
        total += (count := engine.perft(after, depth - 1))
        print(f"{state.game.action_name(action)}: {count}", flush=True)
    print(f"\nTotal: {total}")
