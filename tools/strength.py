"""Plays the matches behind docs/results/strength.md, and prints a row of its tables for each.

    python tools/strength.py --workers 2
    python tools/strength.py brainy isolation

Run it on a quiet machine. The same command again resumes.
"""

import re
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
import typer

from cornered.experiments import run_tournament
from cornered.experiments.common.terminal import plain_errors

MCTS, MINIMAX = "mcts:ms=20", "minimax:ms=20"
KNIGHT_ISOLATION = "trapmove:width=7,height=7,chips=(0,0,100,0,0)"
COURSE_BASELINE = "minimax:depth=5,evaluate=examples/my_evaluation.py::moves_compiled"
GAMES = ("brainy", "bright", "trapmove")
DUELS = (
    (MCTS, "random"),
    (MINIMAX, "random"),
    (MCTS, "greedy"),
    (MINIMAX, "greedy"),
    (MCTS, "uct:ms=20"),
    (MCTS, "mcts:ms=2"),
)


class Match(NamedTuple):
    game: str
    table: tuple[str, ...]  # the first agent is the one that is measured


class MatchScore(msgspec.Struct):
    games: int
    win_rate: float
    low: float
    high: float
    distinct_share: float

    def __str__(self) -> str:
        interval = f"{self.win_rate:.1%} ({self.low:.1%} to {self.high:.1%})"
        return f"{interval} | {self.games} games, {self.distinct_share:.0%} distinct |"


GROUPS = {
    **{game: [Match(game, duel) for duel in DUELS] for game in GAMES},
    "crowd": [Match(f"{game}:players=4", (MCTS, *["greedy"] * 3)) for game in GAMES],
    "switches": [
        Match(game, (f"mcts:ms=3,{switch}", "mcts:ms=3"))
        for game in ("brainy", "trapmove")
        for switch in ("rave=100", "bias=0")
    ],
    "isolation": [Match(KNIGHT_ISOLATION, (MINIMAX, COURSE_BASELINE))],
}


def play(match: Match, games: int, seed: int, workers: int, out: Path, label: str) -> MatchScore:
    folder = out / re.sub(r"\W+", "-", " ".join([match.game, *match.table[:2]])).strip("-")
    results = run_tournament(
        match.game, table=match.table, games=games, seed=seed, workers=workers, out=folder
    )
    row = next(row for row in results.standings() if row["agent"] == label)
    figures = row["win_rate"], row["low"], row["high"], results.distinct_share
    return MatchScore(results.games, *(round(each, 4) for each in figures))


def main(
    groups: Annotated[list[str] | None, typer.Argument(help=f"Of {', '.join(GROUPS)}.")] = None,
    games: int = 400,
    seed: int = 1001,
    workers: int = 1,
    out: Path = Path("runs/strength"),
) -> None:
    if strays := set(groups or ()) - set(GROUPS):
        raise typer.BadParameter(f"unknown group {min(strays)!r}; choose from {', '.join(GROUPS)}")
    for match in (match for group in groups or GROUPS for match in GROUPS[group]):
        score = play(match, games, seed, workers, out, label=match.table[0])
        print(f"| {match.game} | {' against '.join(match.table[:2])} | {score}", flush=True)


if __name__ == "__main__":
    with plain_errors():
        typer.run(main)
