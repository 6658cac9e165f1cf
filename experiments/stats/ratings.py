"""Elo ratings of agents and seats with 95% intervals, from one joint fit."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

from cornered.experiments.stats.outcomes import Floats, Integers, Outcomes
from cornered.experiments.stats.rates import CAUTION
from cornered.experiments.stats.scales import ELO_PER_LOG_ODDS, Z95
from cornered.experiments.stats.strengths import Strengths


class Elo(NamedTuple):
    elo: float
    low: float
    high: float


class Rating(NamedTuple):
    agent: str
    elo: float  # above the anchor
    low: float
    high: float
    anchor: str  # agents that no chain of games connects have different ones
    # Whether the games themselves give each end: they give a sweep's winner no high one.
    has_low: bool
    has_high: bool


class Ratings(NamedTuple):
    agents: list[Rating]  # group by group, best first
    seats: list[Elo]  # above the last seat


def fit_ratings(outcomes: Outcomes, anchor: str | None = None) -> Ratings:
    """A group of agents that lacks `anchor` is anchored to its middle agent."""
    labels, players = outcomes.labels, outcomes.players
    if not labels:
        return Ratings([], [])
    beats = _who_beat_whom(outcomes)
    _, group_of = connected_components(beats, connection="weak")
    groups, firsts = np.unique(group_of, return_index=True)
    strengths = Strengths(outcomes, pinned=firsts)
    ranking = np.argsort(-strengths.values[: len(labels)].round(6), kind="stable")

    agents = []
    for group in groups:
        members = ranking[group_of[ranking] == group].tolist()
        base = next((a for a in members if labels[a] == anchor), members[len(members) // 2])
        below, above = _chain_from(base, beats), _chain_from(base, beats.T.tocsr())
        for agent in members:
            gap = _gap(strengths, agent, base, players)
            agents.append(Rating(labels[agent], *gap, labels[base], agent in above, agent in below))
    seats = range(len(labels), len(labels) + players)
    return Ratings(agents, [_gap(strengths, seat, seats[-1], players) for seat in seats])


def _who_beat_whom(outcomes: Outcomes) -> csr_array:
    """[agent, opponent]: whether the agent ever took a share of the win with the other there."""
    beats = np.zeros((len(outcomes.labels),) * 2, bool)
    for seat in range(outcomes.players):
        won: Integers = outcomes.agents[outcomes.shares[:, seat] > 1e-6]
        beats[won[:, [seat]], won] = True
    return csr_array(beats)


def _chain_from(agent: int, links: csr_array) -> set[int]:
    return set(breadth_first_order(links, agent, return_predecessors=False).tolist())


def _gap(strengths: Strengths, one: int, base: int, players: int) -> Elo:
    if one == base:
        return Elo(0.0, 0.0, 0.0)

    def variance(covariance: Floats) -> float:
        return float(covariance[one, one] + covariance[base, base] - 2 * covariance[one, base])

    # As for win rates, a few imagined all-or-nothing rotations keep a short run from looking
    # certain. The real ones weigh as many as would tell as much between evenly matched agents.
    ideal, seen = variance(strengths.ideal_covariance), variance(strengths.seen_covariance)
    rotations = 2 / ideal
    blend = (rotations * seen + CAUTION * players * ideal) / (rotations + CAUTION)
    gap, margin = float(strengths.values[one] - strengths.values[base]), Z95 * blend**0.5
    # Adding 0 turns -0.0 into 0.0.
    return Elo(*(round(ELO_PER_LOG_ODDS * x, 3) + 0 for x in (gap, gap - margin, gap + margin)))
