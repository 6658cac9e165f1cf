"""Fits a game's evaluation to the results of self-play, and rewrites its `weights.toml`.

    python tools/fit_evaluation.py brainy --minutes 3 --seed 1

One run is one round: `mcts` plays itself with the present weights, and the new weights are those
that best predict what its later searches and the games' ends said.
"""

import random
import time
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import typer
from scipy.optimize import minimize
from scipy.special import softmax

from cornered.agents import make_agent
from cornered.engine import Game, State, load_game
from cornered.engine.jit.record import Array
from cornered.engine.kernels import MAX_SEATS
from cornered.experiments.stats.outcomes import share_of_win, shares_in

TABLES = (2, 2, 2, 3, 4)  # the numbers of players, in turn
EXPLORATION = 0.08  # searches meet bad positions too, so some actions are random
TRACE = 0.8  # how much of a label comes from later in the game
PENALTY = 1e-5


class Example(NamedTuple):
    rows: Array  # (MAX_SEATS,) each seat's row of weights, the seat to act first; -1 if out
    features: Array  # (MAX_SEATS, features)
    share: float  # of the win, for the seat to act


def self_play(game: Game, agent: Any, evaluation: Any, rng: random.Random) -> list[Example]:
    state = game.new_state(rng.getrandbits(64))
    agent.reset(rng.getrandbits(64))
    steps = []
    while (seat := state.player) is not None:
        analysis = agent.analyse(state.view(seat))
        explores = rng.random() < EXPLORATION
        share = share_of_win(analysis.value, game.num_players)
        steps.append((seat, describe(state, seat, evaluation), share, explores))
        state.apply(rng.choice(state.legal_actions()) if explores else analysis.action)
    labels = shares_in(state.returns())
    examples = []
    for seat, (rows, features), share, explores in reversed(steps):
        labels[seat] = share if explores else TRACE * labels[seat] + (1 - TRACE) * share
        examples.append(Example(rows, features, labels[seat]))
    return examples


def describe(state: State, mover: int, evaluation: Any) -> tuple[Array, Array]:
    rows, features = np.full(MAX_SEATS, -1), np.zeros((MAX_SEATS, len(evaluation.FEATURES)))
    ranks, record = state.ranks(), state.kernel_state()
    for place in range(len(ranks)):
        seat = (mover + place) % len(ranks)
        if ranks[seat] == 1:
            rows[place], features[place] = evaluation.features(state.game.rules, record, seat)
    return rows, features


def fit(examples: list[Example], start: Array) -> tuple[Array, float]:
    """The weights with the least cross-entropy for the seat to act, and that loss."""
    rows, features, shares = map(np.array, zip(*examples, strict=True))
    is_row = rows[..., None] == np.arange(len(start))

    def loss(flat: Array) -> tuple[float, Array]:
        scores = np.einsum("esf,esf->es", flat.reshape(start.shape)[rows], features)
        odds = softmax(np.where(rows < 0, -np.inf, scores), axis=1)
        own = odds[:, 0].clip(1e-9, 1 - 1e-9)
        error = -np.mean(shares * np.log(own) + (1 - shares) * np.log1p(-own))
        slopes = ((own - shares) / (1 - own))[:, None] * (np.eye(MAX_SEATS)[0] - odds)
        by_row = (is_row * slopes[..., None]).reshape(-1, len(start))
        gradient = by_row.T @ features.reshape(len(by_row), -1) / len(shares)
        return error + PENALTY * flat @ flat, gradient.ravel() + 2 * PENALTY * flat

    result = minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 400})
    return result.x.reshape(start.shape), float(result.fun)


def write_weights(evaluation: Any, weights: Array) -> None:
    path = Path(evaluation.__file__).with_name("weights.toml")
    lines = [line for line in path.read_text("utf-8").splitlines() if line.startswith("#")]
    width = max(map(len, evaluation.FEATURES))
    for name, column in zip(evaluation.FEATURES, weights.T, strict=True):
        lines.append(f"{name:<{width}} = [{', '.join(f'{weight:5.2f}' for weight in column)}]")
    path.write_text("\n".join(lines) + "\n", "utf-8")


def main(name: str, minutes: float = 3, sims: int = 200, seed: int = 1) -> None:
    evaluation = import_module(f"cornered.engine.games.{load_game(name).name}.features")
    games = [load_game(name, players=players) for players in TABLES]
    agents = {game: make_agent("mcts", sims=sims, mb=16) for game in games}
    rng = random.Random(seed)
    examples = self_play(games[0], agents[games[0]], evaluation, rng)  # compiles
    deadline = time.monotonic() + 60 * minutes
    while time.monotonic() < deadline:
        for game in games:
            examples += self_play(game, agents[game], evaluation, rng)
    weights, loss = fit(examples, evaluation.WEIGHTS)
    write_weights(evaluation, weights)
    print(f"{name}: {len(examples):,} positions, cross-entropy {loss:.4f}")


if __name__ == "__main__":
    typer.run(main)
