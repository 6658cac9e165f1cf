"""How often a network keeps the win in won positions, beside an untrained one.

    python tools/against_truth.py runs/brainy4

The run's game must be one that the solver can finish. The untrained network is the run's first.
"""

import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import typer

from cornered.agents import make_agent, solve
from cornered.agents.network.layout import layout_of, shapes_of
from cornered.agents.network.weights import Weights
from cornered.agents.weights import NET_FILE
from cornered.engine import Game, State, load_game
from cornered.experiments.common.terminal import plain_errors
from cornered.experiments.stats.rates import win_rate
from cornered.experiments.training.start import first_weights

BUDGETS = (0, 32, 1000)


def keeps_the_win(state: State, action: int) -> bool:
    after = state.clone()
    after.apply(action)
    if after.is_over:
        return after.returns()[state.player or 0] == 1
    return solve(after, mb=16).value == (1 if after.player == state.player else -1)


def won_positions(game: Game, first_turn: int, seed: int) -> Iterator[State]:
    """One from each random game that has any: won for the seat to act, but not by every action."""
    rng = random.Random(seed)
    while True:
        state, states = game.new_state(), []
        while not state.is_over:
            states += [state.clone()] if state.turn >= first_turn else []
            state.apply(rng.choice(state.legal_actions()))
        for state in rng.sample(states, len(states)):
            is_won = solve(state, mb=16).value == 1
            if is_won and not all(keeps_the_win(state, a) for a in state.legal_actions()):
                yield state
                break


def main(run: Path, positions: int = 500, first_turn: int = 4, seed: int = 1001) -> None:
    header = Weights.read(run).header
    game = load_game(header.game)
    sample = won_positions(game, first_turn, seed)
    states = [next(sample) for _ in range(positions)]
    with TemporaryDirectory() as untrained:
        shapes = shapes_of(layout_of(game, header.feature_set), header.width, header.blocks)
        first = first_weights(shapes, seed)
        Path(untrained, NET_FILE).write_bytes(
            Weights.of(game, header.feature_set, 0, first).encode()
        )
        for sims in BUDGETS:
            cells = []
            for path in (run, untrained):
                agent: Any = make_agent("net", path=path, sims=sims, mb=16)
                agent.reset(0)
                kept = (keeps_the_win(s, agent.act(s.view(s.player or 0))) for s in states)
                rate, low, high = win_rate(Counter((1, float(each)) for each in kept))
                cells.append(f"{rate:.1%} ({100 * low:.1f}–{100 * high:.1f})")
            print(f"| `sims={sims}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with plain_errors():
        typer.run(main)
