"""Analyses, solutions and reviews as plain text."""

from collections.abc import Iterable, Sequence

from cornered.agents import Analysis, Solution
from cornered.engine.game import Game
from cornered.engine.records import GameRecord
from cornered.engine.state import State
from cornered.engine.util.printing import counted
from cornered.experiments.analysis.review import Review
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


def review_text(game: Game, review: Review) -> str:
    def value(chances: Sequence[float], seat: int) -> float:
        return (game.num_players * chances[seat] - 1) / (game.num_players - 1)

    rows: list[tuple[str, ...]] = [("Turn", "Seat", "Before", "After", "Luck", "Played", "Better")]
    for turn, *chances, better in filter(None, review.verdicts):
        before, after, after_luck = (value(each, turn.seat) for each in chances)
        played = names(game, turn.actions) + " (random opening)" * turn.is_random
        if better:
            values = map(_value, (before, after, after_luck - after))
            rows.append((str(turn.number), str(turn.seat), *values, played, names(game, better)))
    lines = [f"Mistakes: {len(rows) - 1} in {counted(len(review.turns), 'turn')}."]
    if decisive := review.decisive():
        verdict, seat = decisive
        how = "resigned or forfeited, and " * (
            verdict.turn.is_forfeit and verdict.turn.seat == seat
        )
        lines.append(
            f"Turn {verdict.turn.number} decided the game: seat {seat} {how}fell from "
            f"{_value(value(verdict.before, seat))} to {_value(value(verdict.after_luck, seat))}."
        )
    verdicts = zip(review.turns, review.verdicts, strict=True)
    if unjudged := [str(turn.number) for turn, verdict in verdicts if verdict is None]:
        lines.append(f"The budget was too small to judge these turns: {', '.join(unjudged)}.")
    if len(rows) > 1:
        table = rows if game.has_chance else [row[:4] + row[5:] for row in rows]
        lines.insert(0, _table(table, numbers=set(range(len(table[0]) - 2))) + "\n")
    return "\n".join(lines)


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
