"""AlphaZero with Gumbel search, written out in full on `BatchSearch`. It needs PyTorch.

    python examples/alphazero.py

It learns Brainy on a 5×5 board by self-play for ten minutes, and then plays `greedy`. Put your own
module in place of `Network`. All the rest works for any game, with 2 to 4 players.
"""

import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, embedding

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
    steps: int = 8  # in each environment, in a round
    sims: int = 32  # for each step
    buffer_rounds: int = 48  # how many of the latest rounds it learns from
    updates: int = 96  # in a round
    batch_size: int = 512
    learning_rate: float = 0.003
    td_lambda: float = 0.8


def layer(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.LayerNorm(outputs), nn.ReLU())


class Network(nn.Module):
    """Gives a logit for each action, and each seat's share of the win as a logit.

    This one is for Brainy. Its inputs and its policy are laid out on the board rolled so that a
    pawn is at a1, once for each pawn. So a trap that is learnt in one place is known everywhere.
    """

    def __init__(self, game: Game, width: int = 192) -> None:
        super().__init__()
        size, players = game.options["size"], game.num_players
        area, planes = size**2, 4 + players  # walls on four sides, and the pawns
        self.pawn_planes, self.pawn_shape = slice(4 * area, planes * area), (players, area)
        # For a pawn on each square: which inputs to take, and which output each action has.
        rows, columns = np.divmod(np.arange(area), size)
        rolls = (rows - rows[:, None]) % size * size + (columns - columns[:, None]) % size
        board = [rolls.argsort() + plane * area for plane in (0, 1, *range(4, planes))]
        counts = np.tile(np.arange(planes * area, game.observation_size), (area, 1))
        self.inputs = torch.tensor(np.hstack([*board, counts]))
        north, east = rolls[:, rows < size - 1], area + rolls[:, columns < size - 1]
        others = np.tile(3 * area + np.arange(2 * (area - size) + 1), (area, 1))  # remove and keep
        self.outputs = torch.tensor(np.hstack([north, east, 2 * area + rolls, others]))

        self.body = nn.Sequential(layer(players * self.inputs.shape[1], width), layer(width, width))
        self.residual = layer(width, width)
        self.policy = nn.Linear(width, players * (int(self.outputs.max()) + 1))
        self.value = nn.Linear(width, players)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        pawns = observations[:, self.pawn_planes].unflatten(1, self.pawn_shape).argmax(2)
        inputs = observations.gather(1, embedding(pawns, self.inputs).flatten(1))
        hidden = self.body(inputs.clamp(max=1).float())  # the count of turns left goes up to 255
        hidden = hidden + self.residual(hidden)
        by_pawn = self.policy(hidden).unflatten(1, (pawns.shape[1], -1))
        return by_pawn.gather(2, embedding(pawns, self.outputs)).sum(1), self.value(hidden)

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


def learn(network: Network, optimizer: torch.optim.Optimizer, batch: Examples) -> float:
    observations, masks, policy, returns = map(torch.from_numpy, batch)
    logits, value_logits = network(observations)
    shares = (returns * (returns.shape[1] - 1) + 1) / returns.shape[1]
    loss = cross_entropy(logits.masked_fill(masks == 0, -1e9), policy)
    loss = loss + 4 * cross_entropy(value_logits, shares)  # the search relies most on the values
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


def train(settings: Settings) -> Network:
    torch.manual_seed(settings.seed)
    rng, game = np.random.default_rng(settings.seed), load_game(settings.game)
    network, actor, board_symmetries = Network(game), Network(game), symmetries(game)
    optimizer = torch.optim.AdamW(network.parameters(), settings.learning_rate, fused=True)
    search = BatchSearch(
        game, actor.evaluate, sims=settings.sims, considered=8, c=0.3, seed=settings.seed
    )
    # With "SameStep" a finished game is replaced at once. Random openings keep the games varied.
    options = {"autoreset_mode": "SameStep", "opening_turns": 3, "fixed_info": True}
    envs = GameVectorEnv(game, settings.envs, opponent=None, **options)
    examples, latest = play(envs, search, envs.reset(seed=settings.seed), settings)
    buffer = deque([examples], maxlen=settings.buffer_rounds)
    pool, began = ThreadPoolExecutor(1), time.monotonic()  # the first search has compiled by now
    for number in range(settings.rounds):
        minutes = (time.monotonic() - began) / 60
        if (progress := max(minutes / settings.minutes, number / settings.rounds)) >= 1:
            break
        actor.load_state_dict(network.state_dict())  # it plays on one core, as the other learns
        playing = pool.submit(play, envs, search, latest, settings)
        examples = Examples(*map(np.concatenate, zip(*buffer, strict=True)))
        optimizer.param_groups[0]["lr"] = settings.learning_rate * (1 - progress)
        for _ in range(settings.updates):
            rows = rng.integers(len(examples.masks), size=settings.batch_size)
            seen, masks, policy, returns = (each[rows] for each in examples)
            symmetry = board_symmetries[rng.integers(len(board_symmetries))]
            turned = symmetry.observation(seen), symmetry.policy(masks), symmetry.policy(policy)
            loss = learn(network, optimizer, Examples(*turned, returns))
        examples, latest = playing.result()
        buffer.append(examples)
        print(f"round {number + 1}, at {minutes:.1f} minutes: loss {loss:.3f}")
    return network


if __name__ == "__main__":
    torch.set_num_threads(1)  # for each of the two threads
    settings = Settings()
    agent = make_agent("net:sims=100,c=0.3", evaluate=train(settings).evaluate)
    agents = {"alphazero": agent, "greedy": "greedy"}
    print(run_tournament(settings.game, agents, games=1000, seed=2002))
