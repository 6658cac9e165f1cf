"""Analyses, solutions and reviews as plain text."""

from collections.abc import Iterable, Sequence

from cornered.agents import Analysis, Solution
from cornered.engine.game import Game
from cornered.engine.records import GameRecord
from cornered.engine.state import State
from cornered.experiments.analysis.swings import Turn
from cornered.experiments.common.text import escaped

_LONGEST_LINE = 8


def position_text(state: State) -> str:
    """The game, and the board as the seat to act sees it."""
    return f"{state.game.spec}\n\n{state if state.player is None else state.view(state.player)}"


def names(game: Game, actions: Iterable[int]) -> str:
    return ", ".join(map(game.action_name, actions))


def analysis_text(state: State, analysis: Analysis, top: int) -> str:
    game = state.game
    rows = [("Action", "Value", "Proven", "Visits", "Line")]
    for each in analysis.candidates[:top]:
        line = names(game, each.line[1 : 1 + _LONGEST_LINE])
        line += ", ..." if len(each.line) > 1 + _LONGEST_LINE else ""
        proven = "yes" if each.proven else ""
        rows.append(
            (game.action_name(each.action), _value(each.value), proven, f"{each.visits:,}", line)
        )
    summary = (
        f"The best {len(rows) - 1} of {len(analysis.candidates)} actions, with values for seat "
        f"{state.player}. Depth {analysis.depth}, {analysis.nodes:,} nodes, "
        f"{analysis.seconds:.2f} s."
    )
    return f"{_table(rows, numbers={1, 3})}\n\n{summary}"


def solution_text(state: State, solution: Solution) -> str:
    if solution.value is None:
        lines = ["Value: unknown (a limit ran out)"]
    else:
        lines = [
            f"Value: {solution.outcome} for seat {state.player} ({_value(solution.value)})",
            f"Best turn: {names(state.game, solution.line)}"
            + (" (every turn loses)" if solution.value < 0 else ""),
        ]
    return "\n".join([*lines, f"Nodes: {solution.nodes:,}", f"Seconds: {solution.seconds:.2f}"])


def record_text(record: GameRecord) -> str:
    lines = [f"Game {escaped(record.id)}"]
    for seat, (label, result) in enumerate(zip(record.agents, record.returns, strict=True)):
        forfeit = ", by forfeit" if any(each.seat == seat for each in record.forfeits) else ""
        lines.append(f"seat {seat}: {escaped(label)} ({_value(result)}{forfeit})")
    return "\n".join(lines)


def review_text(game: Game, turns: Sequence[Turn], swing: float) -> str:
    rows = [("Turn", "Seat", "Before", "After", "Played", "Better")]
    for turn in turns:
        if turn.worst is not None and turn.loss >= swing:
            better, worse = map(game.action_name, (turn.worst.best_action, turn.worst_action))
            rows.append(
                (
                    str(turn.number),
                    str(turn.seat),
                    _value(turn.worst.best_value),
                    _value(turn.worst.played_value),
                    names(game, turn.actions) + (" (random opening)" if turn.is_random else ""),
                    better if len(turn.actions) == 1 else f"{better}, not {worse}",
                )
            )
    summary = f"The value fell by {swing:g} or more in {len(rows) - 1} of {len(turns)} turns."
    if unjudged := [str(turn.number) for turn in turns if not turn.is_judged]:
        summary += (
            f"\nThe budget was too small to judge these turns in full: {', '.join(unjudged)}."
        )
    return f"{_table(rows, numbers={0, 1, 2, 3})}\n\n{summary}" if len(rows) > 1 else summary


def _value(value: float | None) -> str:
    return "?" if value is None else f"{round(value, 3) + 0.0:+.3f}"  # adding 0.0 turns -0 into 0


def _table(rows: Sequence[Sequence[str]], numbers: set[int]) -> str:
    """The columns in `numbers` are aligned to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.rjust(widths[place]) if place in numbers else cell.ljust(widths[place])
            for place, cell in enumerate(row)
        ).rstrip()
        for row in rows
    )
