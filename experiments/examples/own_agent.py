"""Write an agent, and see how it does against the two frozen baselines."""

import random

import typer

from cornered.engine import Agent, View
from cornered.experiments import run_tournament


class FlatMonteCarlo:
    """Plays the action whose random finishes go best."""

    def __init__(self, playouts: int = 5) -> None:
        self.playouts = playouts
        self.rng = random.Random(0)

    def reset(self, seed: int) -> None:
        self.rng.seed(seed)

    def act(self, view: View) -> int:
        return max(view.legal_actions(), key=lambda action: self.score(view, action))

    def score(self, view: View, action: int) -> float:
        total = 0.0
        for _ in range(self.playouts):
            state = view.sample(self.rng.getrandbits(64))  # a determinization: it samples the hands
            state.apply(action)
            total += state.playout(self.rng.getrandbits(64))[view.seat]
        return total


def main(games: int = 40, workers: int = 2, out: str = "runs/own_agent") -> None:
    agents: list[str | Agent] = ["random", "uct:sims=200", FlatMonteCarlo()]
    print(run_tournament("trapmove", agents, games=games, seed=1, workers=workers, out=out))


if __name__ == "__main__":
    typer.run(main)
