"""Plays the matches behind docs/results/strength.md and training.md, and prints a row for each.

    python tools/strength.py --workers 2
    python tools/strength.py searches isolation

Run it on a quiet machine. The same command again resumes.
"""

import re
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
import typer

from cornered.engine.util.checks import check_choice
from cornered.experiments import run_tournament
from cornered.experiments.common.terminal import plain_errors

GAMES = ("brainy", "bright", "trapmove")
MCTS, MINIMAX, UCT, NET = (f"{name}:ms=20" for name in ("mcts", "minimax", "uct", "net"))
COURSE_BASELINE = "minimax:depth=5,evaluate=examples/my_evaluation.py::moves_compiled"
KNIGHT_ISOLATION = "trapmove:width=7,height=7,chips=(0,0,100,0,0)"
# The smallest boards for which `net` is chosen.
SMALLEST = (
    "brainy:size=5",
    "bright:mosaic=(RYGBR,YGBRY,GB.YG,BRYGB,RYGBR)",
    "trapmove:width=8,height=8",
)
OTHER_RULES = (
    *SMALLEST,
    *("brainy:size=4", "brainy:size=8", "brainy:edge_counts=false", "brainy:max_turns=20"),
    *("brainy:double_trap=mover_loses", "bright:double_trap=mover_loses"),
    *("bright:open_hands=true", "bright:hand=1"),
    *("trapmove:width=6,height=6", "trapmove:chip2=rook", KNIGHT_ISOLATION),
)


class Match(NamedTuple):
    game: str
    table: tuple[str, ...]  # the first agent is the one that is measured
    games: int
    openings: str | None = None


class MatchScore(msgspec.Struct):
    games: int
    win_rate: float
    low: float
    high: float
    distinct_share: float

    def __str__(self) -> str:
        interval = f"{self.win_rate:.1%} ({100 * self.low:.1f}–{100 * self.high:.1f})"
        return f"{interval} | {self.games} games, {self.distinct_share:.0%} distinct |"


def duels(agent: str, opponent: str, games: int, rules: tuple[str, ...] = GAMES) -> list[Match]:
    return [Match(each, (agent, opponent), games) for each in rules]


def alone_among(
    agent: str, opponent: str, games: int, players: int, rules: tuple[str, ...] = GAMES
) -> list[Match]:
    specs = (f"{each}{',' if ':' in each else ':'}players={players}" for each in rules)
    return [Match(spec, (agent, *[opponent] * (players - 1)), games) for spec in specs]


# The first three groups depend on the machine's speed.
GROUPS = {
    "searches": [
        *duels(MCTS, "greedy", 400),
        *duels(MINIMAX, "greedy", 400),
        *duels(MCTS, UCT, 400),
        *duels(MCTS, "mcts:ms=2", 400),
        *alone_among(MCTS, "greedy", 400, 4),
    ],
    "isolation": duels(MINIMAX, COURSE_BASELINE, 400, (KNIGHT_ISOLATION,)),
    "net": [match for other in (MCTS, MINIMAX, UCT) for match in duels(NET, other, 200)],
    "policy": duels("net:sims=0", "greedy", 1000),
    "players": [m for n in (3, 4) for m in alone_among("net:sims=200", "mcts:sims=200", 240, n)],
    "beliefs": [
        *duels("net:sims=32", "mcts:sims=100", 2000, GAMES[1:]),
        *duels("net:sims=32,belief=false", "mcts:sims=100", 2000, GAMES[1:]),
        *duels("net:sims=32", "net:sims=32,belief=false", 4000, GAMES[1:]),
    ],
    "transfer": [
        *duels("net:sims=200,transfer=true", "mcts:sims=200", 200, OTHER_RULES),
        *alone_among("net:sims=200,transfer=true", "mcts:sims=200", 240, 3, SMALLEST),
        *alone_among("net:sims=200,transfer=true", "mcts:sims=200", 240, 4, SMALLEST),
    ],
    "openings": [
        Match("brainy", ("net:sims=400", "net:sims=200"), 2000, "unbalanced"),
        Match("brainy", ("net:sims=400", "net:sims=200"), 6000),
    ],
}


def play(match: Match, seed: int, workers: int, out: Path, label: str) -> MatchScore:
    name = " ".join([match.game, *match.table[:2], match.openings or ""])
    options: dict[str, Any] = {"games": match.games, "openings": match.openings, "seed": seed}
    folder = out / re.sub(r"\W+", "-", name).strip("-")
    results = run_tournament(match.game, table=match.table, workers=workers, out=folder, **options)
    row = next(row for row in results.standings() if row["agent"] == label)
    figures = row["win_rate"], row["low"], row["high"], results.distinct_share
    return MatchScore(results.games, *(round(each, 4) for each in figures))


def main(
    groups: Annotated[list[str] | None, typer.Argument(help=f"Of {', '.join(GROUPS)}.")] = None,
    games: Annotated[int | None, typer.Option(help="In place of each match's own.")] = None,
    seed: int = 6001,
    workers: int = 1,
    out: Path = Path("runs/strength"),
) -> None:
    names = [check_choice("group", name, GROUPS) for name in groups or GROUPS]
    for match in (match for name in names for match in GROUPS[name]):
        score = play(match._replace(games=games or match.games), seed, workers, out, match.table[0])
        print(f"| {match.game} | {' against '.join(match.table[:2])} | {score}", flush=True)


if __name__ == "__main__":
    with plain_errors():
        typer.run(main)
