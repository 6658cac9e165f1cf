"""Measures how closely the agents keep to `ms=`, for docs/results/strength.md.

python tools/turn_times.py
"""

import time
from collections import defaultdict
from typing import Any

import numpy as np
import typer

from cornered.agents import make_agent
from cornered.engine import load_game
from cornered.experiments.common.terminal import plain_errors


def turn_times(game_name: str, spec: str, turns: int) -> list[float]:
    """The milliseconds that each of at least so many turns of self-play spent in `act`."""
    game = load_game(game_name)
    agents: list[Any] = [make_agent(spec) for _ in range(game.num_players)]
    for agent in agents:
        agent.prepare(game)
    spent: dict[tuple[int, int], float] = defaultdict(float)
    seed = 0
    while len(spent) < turns:
        seed += 1
        state = game.new_state(seed)
        while (seat := state.player) is not None:
            view = state.view(seat)
            start = time.perf_counter()
            action = agents[seat].act(view)
            spent[seed, view.turn] += 1000 * (time.perf_counter() - start)
            state.apply(action)
    return list(spent.values())


def main(ms: float = 20, turns: int = 200) -> None:
    games = ("brainy", "bright", "trapmove")
    for name in ("uct", "mcts", "minimax"):
        times = np.concatenate([turn_times(game, f"{name}:ms={ms}", turns) for game in games])
        median, high, longest = np.percentile(times, [50, 99, 100]) / ms
        print(f"| `{name}` | {ms:g} | {len(times)} | {median:.1%} | {high:.1%} | {longest:.1%} |")


if __name__ == "__main__":
    with plain_errors():
        typer.run(main)
