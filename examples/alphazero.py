"""AlphaZero with Gumbel search, written out in full on `BatchSearch`. It needs PyTorch.

    python examples/alphazero.py

It learns Brainy on a 5×5 board by self-play for ten minutes, and then plays `greedy`. Put your own
module in place of `Network`, or change `Settings`: any game works, with 2 to 4 players.
"""

import time
from collections import deque
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from cornered.agents import BatchSearch, make_agent
from cornered.engine import Game, load_game
from cornered.engine.envs import GameVectorEnv, symmetries
from cornered.experiments import run_tournament


@dataclass
class Settings:
    game: str = "brainy:size=5"
    minutes: float = 10
    rounds: int = 1_000_000  # it stops at the first of the two limits
    seed: int = 1
    envs: int = 512
    steps: int = 32  # in each environment, in a round
    sims: int = 32  # for each step
    buffer_rounds: int = 8  # how many of the latest rounds it learns from
    updates: int = 128  # in a round
    batch_size: int = 512
    learning_rate: float = 0.002
    td_lambda: float = 0.8


class Network(nn.Module):
    """Gives a logit for each action, and each seat's share of the win as a logit."""

    def __init__(self, game: Game, width: int = 256) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *(nn.Linear(game.observation_size, width), nn.ReLU()),
            *(nn.Linear(width, width), nn.ReLU()),
        )
        self.policy = nn.Linear(width, game.num_actions)
        self.value = nn.Linear(width, game.num_players)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.body(observations.float().log1p())  # which tames the counts, of up to 255
        return self.policy(hidden), self.value(hidden)

    @torch.no_grad()
    def evaluate(self, observations: np.ndarray, masks: np.ndarray) -> tuple[Tensor, Tensor]:
        """What the search calls. It wants returns: 1 for a win, and 0 on average."""
        logits, value_logits = self(torch.from_numpy(observations))
        players = value_logits.shape[1]
        return logits, (players * value_logits.softmax(1) - 1) / (players - 1)


class Examples(NamedTuple):
    """Positions, and what the network should say about them."""

    observations: np.ndarray
    masks: np.ndarray
    policy: np.ndarray
    returns: np.ndarray  # starting with the seat to act, as the search's values do


def rolled(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Each row, starting so many places further round the table."""
    players = values.shape[1]
    return np.take_along_axis(values, (places[:, None] + np.arange(players)) % players, axis=1)


def play(
    envs: GameVectorEnv, search: BatchSearch, latest: tuple[Any, Any], settings: Settings
) -> tuple[Examples, tuple[Any, Any]]:
    """A round of self-play, from the latest observations and info."""
    steps, (observations, info) = [], latest
    for _ in range(settings.steps):
        found = search.run(envs)
        before = observations, info["action_mask"], info["player"], found
        observations, _, ended, _, info = envs.step(found.actions)
        steps.append((*before, ended, info["final_info"]["returns"]))

    # From the last step back, blend each search's values with what followed: TD(λ).
    examples, later = [], None
    for seen, masks, seats, found, ended, results in reversed(steps):
        values = rolled(found.values, -seats)  # by seat, as the results are
        later = np.where(ended[:, None], results, values if later is None else later)
        later = settings.td_lambda * later + (1 - settings.td_lambda) * values
        examples.append((seen, masks, found.policy, rolled(later, seats).astype(np.float32)))
    return Examples(*map(np.concatenate, zip(*examples, strict=True))), (observations, info)


def loss_of(network: Network, batch: Examples) -> Tensor:
    observations, masks, policy, returns = map(torch.from_numpy, batch)
    logits, value_logits = network(observations)
    shares = (returns * (returns.shape[1] - 1) + 1) / returns.shape[1]
    policy_loss = nn.functional.cross_entropy(logits.masked_fill(masks == 0, -1e9), policy)
    return policy_loss + nn.functional.cross_entropy(value_logits, shares)


def train(settings: Settings) -> Network:
    torch.manual_seed(settings.seed)
    rng, game = np.random.default_rng(settings.seed), load_game(settings.game)
    network, board_symmetries = Network(game), symmetries(game)
    optimizer = torch.optim.AdamW(network.parameters(), settings.learning_rate, fused=True)
    search = BatchSearch(game, network.evaluate, sims=settings.sims, seed=settings.seed)
    # With "SameStep" a finished game is replaced at once. Random openings keep the games varied.
    options = {"autoreset_mode": "SameStep", "opening_turns": 2, "fixed_info": True}
    envs = GameVectorEnv(game, settings.envs, opponent=None, **options)
    latest, buffer = envs.reset(seed=settings.seed), deque(maxlen=settings.buffer_rounds)
    search.run(envs)  # the first search compiles, so it is kept off the clock
    began = time.monotonic()
    for number in range(settings.rounds):
        minutes = (time.monotonic() - began) / 60
        if (progress := max(minutes / settings.minutes, number / settings.rounds)) >= 1:
            break
        examples, latest = play(envs, search, latest, settings)
        buffer.append(examples)
        examples = Examples(*map(np.concatenate, zip(*buffer, strict=True)))
        optimizer.param_groups[0]["lr"] = settings.learning_rate * (1 - progress)
        for _ in range(settings.updates):
            rows = rng.integers(len(examples.masks), size=settings.batch_size)
            seen, masks, policy, returns = (each[rows] for each in examples)
            symmetry = board_symmetries[rng.integers(len(board_symmetries))]
            masks, policy = symmetry.policy(masks), symmetry.policy(policy)
            loss = loss_of(network, Examples(symmetry.observation(seen), masks, policy, returns))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"round {number + 1}, at {minutes:.1f} minutes: loss {loss.item():.3f}")
    envs.close()
    return network


if __name__ == "__main__":
    settings = Settings()
    agent = make_agent("net:sims=100", evaluate=train(settings).evaluate)
    print(run_tournament(settings.game, {"alphazero": agent, "greedy": "greedy"}, games=1000))
