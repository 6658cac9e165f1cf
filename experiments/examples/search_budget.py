"""What does more search buy? MCTS at several budgets plays the same fixed opponent."""

import typer

from cornered.experiments import run_tournament

GAME = "brainy"
OPPONENT = "uct:sims=200"
BUDGETS = [50, 200, 800]


def main(games: int = 100, workers: int = 2, out: str = "runs/search_budget") -> None:
    for sims in BUDGETS:
        agent = f"mcts:sims={sims}"
        results = run_tournament(
            GAME, [agent, OPPONENT], games=games, seed=1, workers=workers, out=f"{out}/{sims}"
        )
        row = next(row for row in results.standings() if row["agent"] == agent)
        print(f"{agent} wins {row['win_rate']:.0%} ({row['low']:.0%} to {row['high']:.0%})")


if __name__ == "__main__":
    typer.run(main)
