"""Rates the network as it learns, by matches against fixed agents and one joint fit."""

import itertools
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta

from cornered.agents.ladder.levels import ratings_of
from cornered.agents.net.agent import Net
from cornered.agents.network.weights import Weights
from cornered.engine.game import Game
from cornered.engine.players.agent import Agent
from cornered.engine.util.seeds import derive_seed
from cornered.experiments.stats.outcomes import Outcomes
from cornered.experiments.stats.performance import REACH
from cornered.experiments.stats.ratings import Rating, fit_ratings
from cornered.experiments.stats.scales import shares_in
from cornered.experiments.tournament.rate import rate_agent
from cornered.experiments.tournament.run import run_tournament
from cornered.experiments.training.selfplay.settings import SelfplaySettings

# Simulation limits, so that a rating does not depend on the machine.
BASELINES = ("random", "uct:sims=200", "greedy", "mcts:sims=400")
ANCHOR = "greedy"
NET_SIMS = 32

_NET = "net"

Share = Annotated[float, Meta(ge=0, le=1)]


class RatingMatch(msgspec.Struct, frozen=True):
    """One agent against copies of an opponent. The lists have one item for each game."""

    agent: str
    opponent: str
    seats: list[Annotated[int, Meta(ge=0)]]  # the agent's
    deals: list[Annotated[int, Meta(ge=0, le=2**31)]]
    shares: list[list[Share]]  # of the win, by seat

    @property
    def win_rate(self) -> float:
        return float(
            np.mean([each[seat] for seat, each in zip(self.seats, self.shares, strict=True)])
        )

    def fits(self, players: int) -> bool:
        is_even = 0 < len(self.seats) == len(self.deals) == len(self.shares)
        return is_even and max(self.seats) < players and all(len(s) == players for s in self.shares)


class RatingPoint(msgspec.Struct, frozen=True):
    rounds: Annotated[int, Meta(ge=0)]
    seconds: Annotated[float, Meta(ge=0)]
    matches: list[RatingMatch]  # the first point also has those among the baselines
    losses: tuple[float, float] | None  # of the value and the policy, in the last round
    ladder: tuple[float, float, float] | None = None  # its rating there, and the 95% interval

    def win_rates(self) -> dict[str, float]:
        return {match.opponent: match.win_rate for match in self.matches if match.agent == _NET}

    def fits(self, players: int) -> bool:
        is_rated = any(match.agent == _NET for match in self.matches)
        return is_rated and all(match.fits(players) for match in self.matches)

    def __str__(self) -> str:
        scores = (f"{rate:.0%} against {name}" for name, rate in self.win_rates().items())
        parts = [f"{self.seconds / 60:.1f} minutes", f"{self.rounds:,} rounds", *scores]
        return ", ".join([*parts, f"{self.ladder[0]:.0f} on the ladder"] if self.ladder else parts)


class Rated(NamedTuple):
    points: list[Rating]
    baselines: list[Rating]


def play_matches(game: Game, settings: SelfplaySettings, weights: Weights) -> list[RatingMatch]:
    net = Net.from_weights(weights, NET_SIMS, mb=8)
    matches = [_match(game, settings, _NET, net, baseline) for baseline in BASELINES]
    if weights.header.rounds == 0:
        matches += [_match(game, settings, a, a, b) for a, b in itertools.pairwise(BASELINES)]
    return matches


def ladder_rating(
    game: Game, settings: SelfplaySettings, weights: Weights
) -> tuple[float, float, float]:
    """From as many games as the baselines get. A figure off the scale is put at its edge."""
    found = rate_agent(
        game,
        Net.from_weights(weights, NET_SIMS, mb=8),
        margin=1,
        games=len(BASELINES) * settings.evaluation_games,
        seed=derive_seed(settings.seed, "evaluation") >> 1,
        progress=False,
    ).summary()
    edge = ratings_of(game)[-1] + REACH if found["high"] is None else -REACH
    elo, low, high = (edge if found[key] is None else found[key] for key in ("elo", "low", "high"))
    return elo, min(low, elo), max(high, elo)


def _match(
    game: Game, settings: SelfplaySettings, name: str, agent: Agent | str, opponent: str
) -> RatingMatch:
    players = game.num_players
    results = run_tournament(
        game,
        table=[agent, *[opponent] * (players - 1)],
        games=settings.evaluation_games,
        seed=derive_seed(settings.seed, "evaluation") >> 1,
        progress=False,
    )
    records = list(results.records())
    return RatingMatch(
        name,
        opponent,
        seats=[next(s for s in range(players) if r.agents[s] != opponent) for r in records],
        deals=[record.deal or 0 for record in records],
        shares=[[abs(round(share, 6)) for share in shares_in(r.returns)] for r in records],
    )


def rate(curve: Sequence[RatingPoint]) -> Rated:
    """Each point's network is a player of its own."""
    games = [
        ([label if s == seat else match.opponent for s in range(len(shares))], shares, deal)
        for number, point in enumerate(curve)
        for match in point.matches
        for label in [f"{_NET} {number}" if match.agent == _NET else match.agent]
        for seat, deal, shares in zip(match.seats, match.deals, match.shares, strict=True)
    ]
    tables, shares, deals = map(np.array, zip(*games, strict=True))
    labels, agents = np.unique(tables, return_inverse=True)
    outcomes = Outcomes(labels.tolist(), agents.reshape(tables.shape), shares, deals)
    ratings = {each.agent: each for each in fit_ratings(outcomes, ANCHOR).agents}
    points = [ratings.pop(f"{_NET} {number}") for number in range(len(curve))]
    return Rated(points, list(ratings.values()))
