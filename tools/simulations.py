"""Checks the statistics on seeded, simulated games whose truth is known.

python tools/simulations.py
"""

import functools
import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import typer
from scipy.optimize import brentq
from scipy.special import softmax

from cornered.experiments.stats.outcomes import (
    ELO_PER_LOG_ODDS,
    Floats,
    Integers,
    Outcomes,
    score_of,
)
from cornered.experiments.stats.pairs import SCORES, llr_of, moments, pair_stats, sprt_bounds
from cornered.experiments.stats.performance import REACH, stages
from cornered.experiments.stats.rates import agent_rates, pair_rates, seat_rates
from cornered.experiments.stats.ratings import Rating, fit_ratings

FIRST_SEAT_ELO = 60


@dataclass(frozen=True)
class Scenario:
    """A round robin among agents of known ratings."""

    players: int
    elos: tuple[float, ...]
    deals: int
    luck: str  # what a rotation's games mostly share: "none", the "seat" or the "agent" it favours
    is_across_tables: bool = False  # whether all tables of a deal share that luck
    newcomers_deals: int | None = None  # how many the last agent's tables play, if it is fewer

    def seatings(self) -> Integers:
        """[rotation, game, seat], deal by deal."""
        tables = np.array(list(itertools.combinations(range(len(self.elos)), self.players)))
        rotations = np.stack([np.roll(tables, n, axis=1) for n in range(self.players)], axis=1)
        return np.tile(rotations, (self.deals, 1, 1))

    def is_played(self, seatings: Integers) -> Integers:
        """By rotation."""
        deals = np.arange(self.deals).repeat(len(seatings) // self.deals)
        is_new = (seatings[:, 0] == len(self.elos) - 1).any(axis=1)
        return np.asarray(~is_new | (deals < (self.newcomers_deals or self.deals)))

    def strengths(self, seatings: Integers) -> Floats:
        elos: Floats = np.array(self.elos, float)[seatings]
        elos[..., 0] += FIRST_SEAT_ELO
        return elos / ELO_PER_LOG_ODDS

    def play(self, rng: np.random.Generator) -> Outcomes:
        """The best of strength plus Gumbel noise wins: the model's chances, whatever is shared."""
        seatings, players = self.seatings(), self.players
        noise = rng.gumbel(size=seatings.shape)
        deals = np.arange(self.deals).repeat(len(seatings) // self.deals)
        if self.luck != "none":
            source = deals if self.is_across_tables else np.arange(len(seatings))
            luck = rng.gumbel(size=(source.max() + 1, len(self.elos)))
            favoured = seatings if self.luck == "agent" else np.arange(players)
            is_shared = rng.random((len(seatings), 1, 1)) < 0.8
            noise = np.where(is_shared, luck[source[:, None, None], favoured], noise)
        winners = (self.strengths(seatings) + noise).argmax(axis=2).ravel()
        labels = [f"{agent:03}" for agent in range(len(self.elos))]
        agents, shares = seatings.reshape(-1, players), np.eye(players)[winners]
        deals, kept = deals.repeat(players), self.is_played(seatings).repeat(players)
        return Outcomes(labels, agents[kept], shares[kept], deals[kept])


class Coverage(NamedTuple):
    """The share of the 95% intervals that held the truth."""

    win_rates: float
    head_to_head: float
    ratings: float
    seat_rate: float  # of the first seat
    seat_elo: float


def coverage(scenario: Scenario, runs: int, seed: int = 1) -> Coverage:
    rng, seatings = np.random.default_rng(seed), scenario.seatings()
    chances = softmax(scenario.strengths(seatings), axis=2)
    true_rates = np.bincount(seatings.ravel(), chances.ravel()) / np.bincount(seatings.ravel())
    # Standings weight the tables equally, and the other figures weight the games.
    is_played = scenario.is_played(seatings)
    seatings, chances = seatings[is_played], chances[is_played]
    beside = np.zeros((len(scenario.elos),) * 2)  # [agent, opponent]: its wins with the other there
    np.add.at(beside, (seatings[..., :, None], seatings[..., None, :]), chances[..., None])
    true_shares = beside / (beside + beside.T)
    true_gaps = np.array(scenario.elos) - scenario.elos[0]
    held: list[list[Any]] = []
    for _ in range(runs):
        outcomes = scenario.play(rng)
        rates, ratings = agent_rates(outcomes), fit_ratings(outcomes, anchor=outcomes.labels[0])
        others = [row for row in ratings.agents if row.agent != row.anchor]
        pairs, seat = pair_rates(outcomes), seat_rates(outcomes)[0]
        held.append(
            [
                np.mean([r.low <= true_rates[int(agent)] <= r.high for agent, r in rates.items()]),
                np.mean([r.low <= true_shares[int(a), int(b)] <= r.high for a, b, r in pairs]),
                np.mean([_holds(r, true_gaps[int(r.agent)]) for r in others]),
                seat.low <= chances[..., 0].mean() <= seat.high,
                ratings.seats[0].low <= FIRST_SEAT_ELO <= ratings.seats[0].high,
            ]
        )
    return Coverage(*np.mean(held, axis=0).tolist())


def _holds(rating: Rating, truth: float) -> bool:
    """As a report shows it: an end that the games do not give is open."""
    return (rating.low <= truth or not rating.has_low) and (
        truth <= rating.high or not rating.has_high
    )


def pair_chances(even: tuple[float, ...], elo: float, model: str, players: int = 2) -> Floats:
    """The chances of a rotation's scores between equal agents, tilted to this difference. The
    scores are evenly spaced from 0 to 1."""
    scores = np.linspace(0, 1, len(even))

    def tilted(tilt: float) -> Floats:
        weights = np.array(even) * np.exp(tilt * scores)
        return np.asarray(weights / weights.sum())

    def excess(tilt: float) -> float:
        mean, variance = moments(scores, tilted(tilt).tolist())
        if model == "logistic":
            return float(mean - score_of(elo, players))
        lead = (mean - 1 / players) / np.sqrt(players * variance)
        return float(2 * ELO_PER_LOG_ODDS * lead - elo)

    return tilted(brentq(excess, -60, 60))


def pair_coverage(
    even: tuple[float, ...], pairs: int, runs: int, seed: int = 1, elo: float = 30
) -> float:
    """The share of `pair_stats` intervals that held the true difference."""
    chances = pair_chances(even, elo, "logistic")
    matches = np.random.default_rng(seed).multinomial(pairs, chances, runs)
    kinds, repeats = np.unique(matches, axis=0, return_counts=True)
    held = [each.elo_low <= elo <= each.elo_high for each in map(pair_stats, kinds)]
    return float(np.average(held, weights=repeats))


def sprt_errors(
    even: tuple[float, ...], elo1: float, model: str, runs: int, seed: int = 1, players: int = 2
) -> tuple[float, float]:
    """How often a test of 0 against `elo1` errs when each is true. Every rotation is checked."""
    rng, (lower, upper) = np.random.default_rng(seed), sprt_bounds(0.05, 0.05)
    scores = np.linspace(0, 1, len(even)).tolist()

    @functools.cache  # many runs begin alike
    def llr(*counts: int) -> float:
        seen = {score: count for score, count in zip(scores, counts, strict=True) if count}
        return llr_of(seen, 0, elo1, model, players)

    def accepts_elo1(chances: Floats) -> bool:
        counts, ratio = [0] * len(scores), 0.0
        while lower < ratio < upper:
            counts[rng.multinomial(1, chances).argmax()] += 1
            ratio = llr(*counts)
        return ratio >= upper

    null, alternative = (pair_chances(even, elo, model, players) for elo in (0, elo1))
    alpha = sum(accepts_elo1(null) for _ in range(runs)) / runs
    return alpha, sum(not accepts_elo1(alternative) for _ in range(runs)) / runs


def rating_coverage(
    even: tuple[float, ...], margin: float, runs: int, seed: int = 1
) -> tuple[float, float]:
    """The share of `cornered rate`'s intervals that held the truth, and its mean number of games.

    The true ratings are spread evenly over the scale, and some lie beyond its ends.
    """
    rng, held, pairs = np.random.default_rng(seed), 0, 0
    for truth in rng.uniform(LADDER[0] - 2 * REACH, LADDER[-1] + 2 * REACH, runs):
        *_, found = stages(LADDER, functools.partial(_pairs, rng, even, truth), margin, 10_000)
        held, pairs = held + (found.low <= truth <= found.high), pairs + found.pairs
    return float(held / runs), 2 * pairs / runs


def rotation_chances(players: int, ties: float, by_seat: float) -> tuple[float, ...]:
    """For equal agents. All seats share a game with the chance `ties`. With the chance `by_seat`,
    one seat wins every game of a rotation."""
    game = np.zeros(players + 1)  # by the share of the win, in parts of 1 / players
    game[[0, 1, players]] = (1 - ties) * (1 - 1 / players), ties, (1 - ties) / players
    chances = (1 - by_seat) * functools.reduce(np.convolve, [game] * players)
    chances[players] += by_seat
    return tuple(chances.tolist())


def _pairs(
    rng: np.random.Generator, even: tuple[float, ...], elo: float, level: int, pairs: range
) -> list[float]:
    chances = _logistic_chances(even, elo - LADDER[level])
    scores: list[float] = rng.choice(SCORES, len(pairs), p=chances).tolist()
    return scores


@functools.lru_cache(maxsize=16)
def _logistic_chances(even: tuple[float, ...], elo: float) -> Floats:
    return pair_chances(even, elo, "logistic")


NO_DRAWS = (0.25, 0, 0.5, 0, 0.25)
MOSTLY_LEVEL = (0.03, 0.12, 0.7, 0.12, 0.03)
MOSTLY_SWEPT = (0.4, 0, 0.2, 0, 0.4)
LUCK = (0, 0), (0.3, 0.5)  # for `rotation_chances`
LADDER = tuple(itertools.accumulate((0, 200, 150, 250, 200, 250, 150, 200, 200)))
LEADS, MATCH_PAIRS = (30, 300, 500, 700), (4, 10, 50, 200)
SIX, TWENTY = tuple(range(0, 240, 40)), tuple(range(0, 800, 40))
SCENARIOS = [
    Scenario(2, (0, 100), 100, "none"),
    Scenario(2, (0, 100), 100, "seat"),
    Scenario(2, (0, 100), 100, "agent"),
    Scenario(2, (0, 100), 10, "agent"),
    Scenario(2, (0, 600), 100, "none"),
    Scenario(2, (0, 400), 10, "none"),
    Scenario(2, (0, 600), 20, "none"),
    Scenario(2, (0, 400, 800), 20, "none"),
    Scenario(2, (0, 200, 250), 400, "agent", newcomers_deals=40),
    Scenario(3, (0, 50, 100, 200), 200, "agent", is_across_tables=True, newcomers_deals=30),
    Scenario(2, SIX, 100, "none"),
    Scenario(2, SIX, 100, "seat", is_across_tables=True),
    Scenario(2, SIX, 100, "agent", is_across_tables=True),
    Scenario(2, TWENTY, 10, "seat", is_across_tables=True),
    Scenario(3, (0, 50, 100, 200), 100, "seat", is_across_tables=True),
    Scenario(3, (0, 50, 100, 200), 100, "agent"),
    Scenario(4, (0, 50, 100, 150, 200), 50, "seat"),
    Scenario(4, (0, 50, 100, 150, 200), 50, "agent", is_across_tables=True),
]


def main(runs: int = 2000) -> None:
    """Print the rows of the tables in docs/reference/statistics.md."""

    def row(*cells: object, shares: Iterable[float]) -> None:
        print("|", " | ".join([*map(str, cells), *(f"{s:.1%}" for s in shares)]), "|", flush=True)

    print("Seats, agents, range of Elo, deals, shared luck; coverage:", *Coverage._fields)
    for scenario in SCENARIOS:
        luck = scenario.luck + (", all tables" if scenario.is_across_tables else "")
        deals = " and ".join(str(n) for n in (scenario.deals, scenario.newcomers_deals) if n)
        sizes = scenario.players, len(scenario.elos), max(scenario.elos), deals
        row(*sizes, luck, shares=coverage(scenario, runs))
    print("Chances, lead; coverage of matches with these pairs:", *MATCH_PAIRS)
    for even, elo in itertools.product([NO_DRAWS, MOSTLY_LEVEL], LEADS):
        row(even, elo, shares=[pair_coverage(even, n, 10 * runs, elo=elo) for n in MATCH_PAIRS])
    print("Chances, model; a test's false accepts and false rejects")
    for even, model in itertools.product([NO_DRAWS, MOSTLY_LEVEL], ["normalized", "logistic"]):
        row(even, model, shares=sprt_errors(even, 50, model, runs))
    print("Seats, ties, rotations that the seat decides, model; the same")
    for players, shared, model in itertools.product([3, 4], LUCK, ["normalized", "logistic"]):
        chances = rotation_chances(players, *shared)
        row(players, *shared, model, shares=sprt_errors(chances, 50, model, runs, players=players))
    print("Chances, margin, mean number of games; coverage of ratings on the ladder")
    for even, margin in itertools.product([NO_DRAWS, MOSTLY_LEVEL, MOSTLY_SWEPT], [40, 100]):
        held, games = rating_coverage(even, margin, runs)
        row(even, margin, round(games), shares=[held])


if __name__ == "__main__":
    typer.run(main)
