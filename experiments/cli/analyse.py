"""`cornered analyse` and `perft`."""

from typing import Annotated

import typer
from typer import Argument, Option

from cornered.experiments.common.terminal import progress_bar

NET, MINIMAX = "net:sims=20000,transfer=true", "minimax:nodes=1000000,deals=8"
DEFAULT_MB = 256
DEFAULT_TOP = 5

Actions = Annotated[
    list[str] | None,
    Argument(metavar="ACTION", help="Actions to play first, as in: wall a1n, move c4."),
]
StartOfGame = Annotated[
    str | None,
    Option(metavar="SPEC", help="Begin at the start of a game: brainy:size=4, or a rule file."),
]
PositionFile = Annotated[
    str | None, Option(metavar="FILE", help="Begin at the position in a JSON file.")
]


def analyse(
    actions: Actions = None,
    game: StartOfGame = None,
    position: PositionFile = None,
    record: Annotated[
        str | None, Option(metavar="PATH", help="Open a games.jsonl file, or a run's folder.")
    ] = None,
    record_id: Annotated[
        str | None, Option("--id", metavar="ID", help="With --record: the game with this id.")
    ] = None,
    line: Annotated[
        int | None, Option(min=1, help="With --record: the game on this line of the file.")
    ] = None,
    turn: Annotated[
        int | None,
        Option(help="With --record: begin at this turn, from 1. Without it, review the game."),
    ] = None,
    agent: Annotated[
        str | None,
        Option(
            metavar="SPEC", help="Who searches. By default net where it is strong, or else minimax."
        ),
    ] = None,
    top: Annotated[int, Option(min=1, help="How many actions to show.")] = DEFAULT_TOP,
    swing: Annotated[
        float | None,
        Option(help="The least fall in value that a review lists.  [default: as on the board]"),
    ] = None,
    seed: Annotated[int, Option(help="Fixes the search, and any new draws.")] = 1,
    solve: Annotated[
        bool, Option("--solve", help="Prove the value: for two players and no chance.")
    ] = False,
    nodes: Annotated[int | None, Option(help="With --solve: give up after so many nodes.")] = None,
    seconds: Annotated[float | None, Option(help="With --solve: give up after so long.")] = None,
    mb: Annotated[
        float | None, Option(help=f"With --solve: the table's megabytes.  [default: {DEFAULT_MB}]")
    ] = None,
) -> None:
    """Show the best actions in a position, solve it, or review a recorded game."""
    if [game, position, record].count(None) != 2:
        raise typer.BadParameter("give one of --game, --position and --record")
    _only_with("--record", record is not None, id=record_id, line=line, turn=turn)
    _only_with("--solve", solve, nodes=nodes, seconds=seconds, mb=mb)
    if solve and agent is not None:
        raise typer.BadParameter("--solve uses the solver, so leave out --agent")
    if record_id is not None and line is not None:
        raise typer.BadParameter("give --id or --line, not both")
    if actions and record is not None and turn is None:
        raise typer.BadParameter(f"unexpected {actions[0]!r}; actions need a --turn to follow")

    from cornered.agents import make_agent
    from cornered.agents.network.weights import trained_weights_beat_mcts
    from cornered.engine import Game
    from cornered.engine.util.checks import check_float
    from cornered.experiments.analysis import display, sources
    from cornered.experiments.analysis.review import Analyst, Prover, Review

    swing = None if swing is None else check_float("--swing", swing, 0.001, 2)
    ms = (
        None
        if seconds is None
        else 1000 * check_float("--seconds", seconds, 0.001, 365 * 24 * 3600)
    )

    def searcher_for(rules: Game) -> Prover | Analyst:
        if solve:
            return Prover(nodes, ms, DEFAULT_MB if mb is None else mb)
        usual = NET if trained_weights_beat_mcts(rules) else MINIMAX
        spec = usual if agent is None else agent
        return Analyst(make_agent(spec), spec, seed)

    played: list[int] = []
    if record is not None:
        recorded = sources.find_record(record, record_id, line)
        end = recorded.replay()
        searcher = searcher_for(end.game)
        print(display.record_text(recorded), end="\n\n")
        if turn is None:
            print(display.position_text(end), end="\n\n", flush=True)
            if isinstance(searcher, Prover):
                review = Review(recorded, None, searcher, swing)
            elif agent is not None:
                review = Review(recorded, searcher, None, swing)
            else:
                review = Review.usual(recorded, end.game, seed, swing)
            with progress_bar("Reviewing", len(review.turns)) as count_turn:
                while not review.is_complete:
                    review.judge_next_turn()
                    count_turn()
            print(display.review_text(end.game, review))
            return
        state, played = sources.state_at(recorded, turn, seed)
    else:
        state = sources.first_state(game, position, seed)
        searcher = searcher_for(state.game)
    sources.play_actions(state, actions or ())
    print(display.position_text(state), end="\n\n", flush=True)
    if played and not actions:
        print(f"Played: {display.names(state.game, played)}", end="\n\n", flush=True)
    if isinstance(searcher, Prover):
        print(display.solution_text(state, searcher.solve(state)))
    else:
        print(display.analysis_text(state, searcher.analyse(state), top))


def _only_with(flag: str, is_given: bool, **options: object) -> None:
    for name, value in options.items():
        if value is not None and not is_given:
            raise typer.BadParameter(f"--{name} goes with {flag}")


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
