"""Plays the matches behind docs/results/study.md, prints its tables and saves its plots.

    python tools/rules_study.py --workers 2
    python tools/rules_study.py seats --scale 0.1

No budget is a time, so any machine plays the same games. The same command again resumes.
"""

import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from cornered.engine import GameRecord, load_game
from cornered.engine.games.gotem.game import DOUBLE_TRAPS
from cornered.engine.util.checks import check_choice, check_float
from cornered.engine.util.files import write_whole
from cornered.experiments import run_tournament
from cornered.experiments.common.terminal import plain_errors
from cornered.experiments.stats import pair_stats
from cornered.experiments.stats.outcomes import shares_in
from effects import (
    Contribution,
    Estimate,
    Finding,
    draw_worth,
    estimates,
    findings_png,
    findings_text,
)

GAMES = {"brainy": "Brainy", "bright": "Bright", "trapmove": "TrapMove"}
# Agents that were quite equal would repeat one game all round a rotation.
PEERS = ("net:sims=190", "net:sims=210", "net:sims=180", "net:sims=220")
OTHER_PEERS = ("mcts:sims=140", "mcts:sims=160", "mcts:sims=130", "mcts:sims=170")
STARTERS = ("net:sims=90", "net:sims=110")
LADDER = (32, 64, 128, 256)
# No network is trained for other rules.
STRONG, WEAK = "mcts:sims=256", "mcts:sims=64"
TRAP_PEERS, TRAP_LADDER = ("mcts:sims=480", "mcts:sims=520"), ("mcts:sims=512", "mcts:sims=256")
RULINGS = {
    "Brainy": "brainy",
    "Brainy, edge_counts=false": "brainy:edge_counts=false",
    "Bright": "bright",
    "Bright, open hands": "bright:open_hands=true",
    "TrapMove": "trapmove",
    "TrapMove, chip2=jump": "trapmove:chip2=jump",
    "TrapMove, chip2=rook": "trapmove:chip2=rook",
    "TrapMove, open hands": "trapmove:open_hands=true",
}


@dataclass(frozen=True)
class Study:
    scale: float
    seed: int
    workers: int
    out: Path

    def play(
        self, spec: str, table: Iterable[str], games: int, *, random_starts: bool = False
    ) -> list[GameRecord]:
        game, table = load_game(spec), list(table)
        # Without chance, games differ only by their openings. Each seat gets one such turn.
        opening = game.num_players if random_starts or not game.has_chance else 0
        folder = re.sub(r"\W+", "-", f"{spec} {' '.join(table)} {opening}")
        results = run_tournament(
            game,
            table=table,
            games=max(2 * game.num_players, round(games * self.scale)),
            seed=self.seed,
            workers=self.workers,
            opening_turns=opening,
            out=self.out / folder,
        )
        return list(results.records())

    def among_peers(self, game: str, players: int) -> list[GameRecord]:
        games = 480 if players > 2 else 1000 if game == "brainy" else 2000
        return self.play(f"{game}:players={players}", PEERS[:players], games)


def seats(study: Study) -> Iterator[Finding]:
    def observe(record: GameRecord) -> Iterator[Contribution]:
        return (
            Contribution(f"seat {n}", 100 * share)
            for n, share in enumerate(shares_in(record.returns))
        )

    for players in (2, 3, 4):
        for game, title in GAMES.items():
            shares = estimates(study.among_peers(game, players), observe)
            yield Finding(f"{title}, {players} players", "Win rate (%)", shares, 100 / players)
    for game, title in GAMES.items():  # a second opinion, where the networks are least trained
        shares = estimates(study.play(f"{game}:players=4", OTHER_PEERS, 800), observe)
        yield Finding(f"{title}, 4 players, mcts", "Win rate (%)", shares, 25)


def skill(study: Study) -> Iterator[Finding]:
    for game, title in GAMES.items():
        gains = {}
        for sims in LADDER:
            table = f"net:sims={2 * sims}", f"net:sims={sims}"
            gains[f"{sims} to {2 * sims}"] = _elo(study.play(game, table, 300), table[0])
        values, errors = zip(*gains.values(), strict=True)
        gains["mean"] = Estimate(sum(values) / len(values), math.hypot(*errors) / len(errors))
        yield Finding(title, "Elo for twice the simulations", gains, 0)


def pieces(study: Study) -> Iterator[Finding]:
    def starts(record: GameRecord) -> Iterator[Contribution]:
        for action, share in zip(record.actions, shares_in(record.returns), strict=False):
            yield Contribution(_ring(action.removeprefix("start ")), 100 * share)

    games = study.play("trapmove", STARTERS, 3000, random_starts=True)
    yield Finding("TrapMove's starting squares", "Win rate (%)", estimates(games, starts), 50)
    for title, game, kind_of in (
        ("TrapMove's chips", "trapmove", str),
        ("Bright's cards", "bright", _family),
    ):
        worth = _points(study.among_peers(game, 2), kind_of)
        yield Finding(title, "Points of win rate for one draw", worth, 0)


def rulings(study: Study) -> Iterator[Finding]:
    def observe(record: GameRecord) -> Iterator[Contribution]:
        shares = shares_in(record.returns)
        yield Contribution("first", 100 * shares[0])
        yield Contribution("stronger", 100 * shares[record.agents.index(STRONG)])
        yield Contribution("turns", record.replay().turn)
        yield Contribution("drawn", 100 * (max(shares) < 1))

    games = {name: study.play(spec, (STRONG, WEAK), 600) for name, spec in RULINGS.items()}
    found = {name: estimates(records, observe) for name, records in games.items()}
    for title, unit, key, even in (
        ("Seat 0", "Win rate (%)", "first", 50),
        ("Four times the search", "Win rate (%)", "stronger", 50),
        ("Length", "Turns a game", "turns", None),
        ("Ties", "Games (%)", "drawn", None),
    ):
        yield Finding(title, unit, {name: each[key] for name, each in found.items()}, even)
    chip2 = {name: _points(games[name], str)["chip2"] for name in games if "TrapMove" in name}
    yield Finding("Chip 2", "Points of win rate for one draw", chip2, 0)


def traps(study: Study) -> Iterator[Finding]:
    """Each reading of `double_trap`, between near equals and with twice the search."""

    def observe(record: GameRecord) -> Iterator[Contribution]:
        shares = shares_in(record.returns)
        yield Contribution("first", 100 * shares[0])
        yield Contribution("drawn", 100 * (max(shares) < 1))
        yield Contribution("both", 100 * (set(record.replay().position()["pawns"]) == {"out"}))

    found, gains = {}, {}
    for game, reading in itertools.product(sorted(GAMES.keys() - {"trapmove"}), DOUBLE_TRAPS):
        name, spec = f"{GAMES[game]}, {reading}", f"{game}:double_trap={reading}"
        found[name] = estimates(study.play(spec, TRAP_PEERS, 600), observe)
        gains[name] = _elo(study.play(spec, TRAP_LADDER, 600), TRAP_LADDER[0])
    for title, unit, key, even in (
        ("Ended by a double trap", "Games (%)", "both", None),
        ("Ties", "Games (%)", "drawn", None),
        ("Seat 0", "Win rate (%)", "first", 50),
    ):
        yield Finding(title, unit, {name: each[key] for name, each in found.items()}, even)
    yield Finding("Twice the search", "Elo", gains, 0)


def _elo(records: list[GameRecord], agent: str) -> Estimate:
    half_points = dict.fromkeys((record.deal for record in records), 0)
    for record in records:
        half_points[record.deal] += round(2 * shares_in(record.returns)[record.agents.index(agent)])
    _, low, high, _ = stats = pair_stats(list(half_points.values()).count(n) for n in range(5))
    return Estimate(stats.elo, (high - low) / 2 if math.isfinite(high - low) else math.nan)


def _points(records: list[GameRecord], kind_of: Callable[[str], str]) -> dict[str, Estimate]:
    worth = estimates(records, partial(draw_worth, kind_of=kind_of))
    return {kind: Estimate(100 * value, 100 * error) for kind, (value, error) in worth.items()}


def _ring(square: str) -> str:
    """The ring of a 10x10 board that a square lies in, named by its bottom left corner."""
    column, row = ord(square[0]) - ord("a"), int(square[1:]) - 1
    depth = min(column, row, 9 - column, 9 - row)
    return f"ring of {'abcde'[depth]}{depth + 1}"


def _family(card: str) -> str:
    """The four colours are alike, by the mosaic's symmetry."""
    return re.sub("^(red|yellow|green|blue)", "colour", card)


QUESTIONS = {question.__name__: question for question in (seats, skill, pieces, rulings, traps)}


def main(
    questions: Annotated[
        list[str] | None, typer.Argument(help=f"Of {', '.join(QUESTIONS)}.")
    ] = None,
    scale: Annotated[float, typer.Option(help="Multiplies the number of games.")] = 1,
    seed: int = 3003,
    workers: int = 1,
    out: Path = Path("runs/study"),
) -> None:
    names = [check_choice("question", name, QUESTIONS) for name in questions or QUESTIONS]
    study = Study(check_float("--scale", scale, 0, 1000), seed, workers, out)
    for name in names:
        findings = list(QUESTIONS[name](study))
        print(findings_text(findings), flush=True)
        write_whole(out / f"study-{name}.png", findings_png(findings))


if __name__ == "__main__":
    with plain_errors():
        typer.run(main)
