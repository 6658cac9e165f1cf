"""Measures the steps of the ladder, writes its `ratings.json`, and prints a row for each level.

    python tools/rate_ladder.py --workers 2

The same command again resumes. A step that has a rating keeps it, so this
plays only the levels that are new.
"""

import math
from collections import Counter
from pathlib import Path

import typer

from cornered.agents.ladder.levels import RATINGS, Scale, Step, ladders, scale, spec_of_level
from cornered.experiments import run_tournament
from cornered.experiments.common.terminal import plain_errors
from cornered.experiments.runs.folder import write_json
from cornered.experiments.stats.pairs import SCORES, pair_stats
from cornered.experiments.tournament.rate import pair_scores

MARGIN = 20  # Elo, within which each step is known
_FIRST_GAMES, _MORE_GAMES = 800, 100


def measured(game: str, level: int, seed: int, workers: int, out: Path) -> Step:
    table, games = [spec_of_level(level), spec_of_level(level - 1)], _FIRST_GAMES
    while True:
        folder = out / f"{game}-{level}"
        results = run_tournament(
            game, table=table, games=games, seed=seed + level, workers=workers, out=folder
        )
        counts = Counter(pair_scores(results.records(), table[0]))
        stats = pair_stats([counts[score] for score in SCORES])
        error = max(stats.elo - stats.elo_low, stats.elo_high - stats.elo)
        if error <= MARGIN:
            elo, low, high = (round(each, 1) for each in (stats.elo, stats.elo_low, stats.elo_high))
            return Step(results.games, elo, low, high, scale().version + 1)
        lacking = results.games * min((error / MARGIN) ** 2 - 1, 1)
        games = results.games + _MORE_GAMES * math.ceil(lacking / _MORE_GAMES)


def main(workers: int = 1, out: Path = Path("runs/ladder")) -> None:
    old = scale()
    steps = {game: list(old.steps.get(game, [])) for game in ladders()}
    for game, ladder in ladders().items():
        for level in range(len(steps[game]) + 1, len(ladder.levels) + 1):
            steps[game].append(step := measured(game, level, old.seed, workers, out))
            print(f"| {game} | {level} | {step.elo:+.0f} | {step.games:,} |", flush=True)
    if steps != old.steps:
        write_json(RATINGS, Scale(old.version + 1, old.seed, steps))


if __name__ == "__main__":
    with plain_errors():
        typer.run(main)
