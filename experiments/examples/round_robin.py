"""Which of the built-in agents is best at three-player TrapMove?"""

import typer

from cornered.experiments import run_tournament

GAME = "trapmove:players=3"
AGENTS = ["random", "greedy", "minimax:nodes=2000", "mcts:sims=200"]


def main(games: int = 60, workers: int = 2, out: str = "runs/round_robin") -> None:
    print(run_tournament(GAME, AGENTS, games=games, seed=1, workers=workers, out=out))


if __name__ == "__main__":
    typer.run(main)
