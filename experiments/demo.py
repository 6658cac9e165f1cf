"""`make demo`: random, minimax and MCTS play a round robin in each of the three games."""

import itertools
from pathlib import Path

from cornered.engine.util.files import write_whole
from cornered.experiments import TournamentResults, run_tournament
from cornered.experiments.common.machine import usable_cores
from cornered.experiments.common.terminal import plain_errors

GAMES = ("brainy", "bright", "trapmove")
AGENTS = ("random", "minimax:nodes=5000", "mcts:sims=500")


def main(games: int = 40) -> None:
    folder = _new_folder(Path("runs"))
    workers = min(4, usable_cores())
    runs = []
    for game in GAMES:
        print(f"Playing {game} ...", flush=True)
        results = run_tournament(
            game, AGENTS, seed=1, games=games, workers=workers, out=folder / game
        )
        print(results, end="\n\n", flush=True)
        runs.append(results)
    plot = folder / "win_rates.png"
    write_whole(plot, _plot(runs))
    print(f"The plot is {plot}, and the games are beside it.")


def _plot(runs: list[TournamentResults]) -> bytes:
    from matplotlib.figure import Figure  # slow to import

    from cornered.experiments.common.plotting import as_image, file_settings

    with file_settings():
        figure = Figure(figsize=(7, 7), layout="constrained")
        for results, ax in zip(runs, figure.subplots(len(runs)), strict=True):
            results.plot(ax)
        return as_image(figure)


def _new_folder(parent: Path) -> Path:
    """`demo`, then `demo-2` and so on, so that each demo plays and none is overwritten."""
    names = itertools.chain(["demo"], (f"demo-{number}" for number in itertools.count(2)))
    return next(parent / name for name in names if not (parent / name).exists())


if __name__ == "__main__":
    with plain_errors():
        main()
