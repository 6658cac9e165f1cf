"""Elo ratings of agents and seats with 95% intervals, from one joint fit.

The model of Bradley and Terry (1952) with a seat term, for any number of seats (Luce, 1959).

The player in a seat wins with a chance in proportion to exp(agent's strength + seat's strength).
The parameters are those strengths, in log-odds: the agents' first, then the seats'.
"""

import itertools
import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components
from scipy.special import log_softmax, softmax

from cornered.experiments.stats.outcomes import (
    ELO_PER_LOG_ODDS,
    Z95,
    Floats,
    Integers,
    Outcomes,
    elo_of,
    grouped,
    totals,
)
from cornered.experiments.stats.rates import (
    PSEUDO_COUNT,
    Rate,
    agent_rates,
    deal_margin,
    pair_rates,
    range_for_elo,
)

PRIOR_WINS = 0.5  # for each agent, so that a sweep has a finite fit

_LARGEST_LEAD = 100  # in log-odds
_ROUGH_MARGIN = 200  # in Elo


class BradleyTerry:
    """The likeliest strengths, and three estimates of their covariance.

    Only differences mean anything, so the fit holds the `pinned` agents and the last seat at 0.
    """

    def __init__(self, outcomes: Outcomes, pinned: Integers) -> None:
        self._outcomes = outcomes
        self._first_seat = len(outcomes.labels)
        self._size = self._first_seat + outcomes.players
        self._pins = np.zeros(self._size)
        self._pins[pinned] = self._pins[-1] = 1

        seatings = grouped(*outcomes.agents.T)
        prior_seatings, prior_wins = _prior_draws(outcomes)
        self._seatings = np.concatenate([outcomes.agents[seatings.first_row], prior_seatings])
        wins = totals(seatings, outcomes.shares) * outcomes.evidence[seatings.first_row, None]
        self._wins = np.concatenate([wins, prior_wins])
        self._games = self._wins.sum(axis=1, keepdims=True)

        self.values: Floats = minimize(
            self._loss,
            np.zeros(self._size),
            jac=self._gradient,
            hess=self._information,
            method="trust-exact",
            options={"gtol": 1e-7},
        ).x
        # If all games were independent; and as rotations and deals really vary (the sandwich).
        self.ideal_covariance: Floats = np.linalg.inv(self._information(self.values))
        self.rotation_covariance = self._sandwich(outcomes.rotations.of_row)
        self.deal_covariance = self._sandwich(grouped(outcomes.deals).of_row)

    def _in_seats(self, values: Floats, seatings: Integers) -> Floats:
        return values[seatings] + values[self._first_seat :]

    def _loss(self, values: Floats) -> float:
        log_chances = log_softmax(self._in_seats(values, self._seatings), axis=1)
        return float(self._pins @ values**2 / 2 - np.sum(self._wins * log_chances))

    def _gradient(self, values: Floats) -> Floats:
        excess = self._games * softmax(self._in_seats(values, self._seatings), axis=1) - self._wins
        by_agent = np.bincount(self._seatings.ravel(), excess.ravel())
        return np.concatenate([by_agent, excess.sum(axis=0)]) + self._pins * values

    def _information(self, values: Floats) -> Floats:
        """The loss's second derivatives: a game gives its seats diag(p) - p pᵀ, for chances p."""
        chances = softmax(self._in_seats(values, self._seatings), axis=1)
        information: Floats = np.diag(self._pins)
        for one, other in itertools.product(range(self._outcomes.players), repeat=2):
            terms = self._games[:, 0] * chances[:, one] * ((one == other) - chances[:, other])
            parameters = (self._parameters(self._seatings, seat) for seat in (one, other))
            for places in itertools.product(*parameters):
                np.add.at(information, places, terms)
        return information

    def _sandwich(self, unit: Integers) -> Floats:
        """The cluster-robust covariance H⁻¹ (Σ g gᵀ) H⁻¹ (Liang and Zeger, 1986).

        H is the information, and g is one unit's wins above those expected.
        """
        agents = self._outcomes.agents
        surprises = self._outcomes.shares - softmax(self._in_seats(self.values, agents), axis=1)
        surprises *= np.sqrt(self._outcomes.evidence)[:, None]
        scores = csr_array((unit.max() + 1, self._size))
        for seat, surprise in enumerate(surprises.T):
            places = np.tile(unit, 2), np.concatenate(self._parameters(agents, seat))
            scores = scores + csr_array((np.tile(surprise, 2), places), shape=scores.shape)
        spread: Floats = (scores.T @ scores).toarray()
        return self.ideal_covariance @ spread @ self.ideal_covariance

    def _parameters(self, seatings: Integers, seat: int) -> tuple[Integers, Integers]:
        """By game, the two whose sum is a seat's strength: its agent's, and its own."""
        return seatings[:, seat], np.full_like(seatings[:, seat], self._first_seat + seat)


def _prior_draws(outcomes: Outcomes) -> tuple[Integers, Floats]:
    """A drawn rotation at each table, so light that an agent's tables share `PRIOR_WINS`."""
    players = outcomes.players
    tables = outcomes.tables[outcomes.by_table.first_row]
    fewest_tables = np.bincount(tables.ravel())[tables].min(axis=1)
    seatings = np.concatenate([np.roll(tables, shift, axis=1) for shift in range(players)])
    wins = PRIOR_WINS / (players * fewest_tables)
    return seatings, np.tile(wins[:, None], (players, players))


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
    """A group of agents that lacks `anchor` is anchored to one of middling strength."""
    labels, players = outcomes.labels, outcomes.players
    if not labels:
        return Ratings([], [])
    beats = _who_beat_whom(outcomes)
    _, group_of = connected_components(beats, connection="weak")
    groups, firsts = np.unique(group_of, return_index=True)
    _, circle_of = connected_components(beats, connection="strong")
    strengths = BradleyTerry(outcomes, pinned=firsts)
    ranking = np.argsort(-strengths.values[: len(labels)].round(6), kind="stable")
    deals, all_deals = _deals_played(outcomes), len(np.unique(outcomes.deals))
    terms = range(len(labels), len(labels) + players)
    seats = [_gap(strengths, seat, terms[-1], players, all_deals) for seat in terms]
    matches = _Matches(outcomes, seats)

    agents = []
    for group in groups:
        members = ranking[group_of[ranking] == group].tolist()
        base = next((a for a in members if labels[a] == anchor), _middle(members, circle_of))
        below, above = _chain_from(base, beats), _chain_from(base, beats.T.tocsr())
        for agent in members:
            gap = _gap(strengths, agent, base, players, deals[[agent, base]].min())
            if agent != base:
                gap = matches.gap(agent, base, gap)
            agents.append(Rating(labels[agent], *gap, labels[base], agent in above, agent in below))
    return Ratings(agents, seats)


class _Matches:
    """Where an agent met only one other, their gap's interval is that of its win rate.

    The two then agree on who is better, and the interval holds in a lopsided match too. For the
    same reason, the head-to-head gives the end nearer to 0 where it is all the evidence, and where
    few upsets make the fit's symmetric interval too wide (Hauck and Donner, 1977).
    """

    def __init__(self, outcomes: Outcomes, seats: list[Elo]) -> None:
        self._outcomes = outcomes
        # The same win rate needs a larger lead where seats matter more. Few losses can make them
        # seem to, so the interval also allows for the least seat advantage that fits the games.
        fitted = np.array([seat.elo for seat in seats])
        least = np.array([np.clip(0, seat.low, seat.high) for seat in seats])
        self._seat_values = fitted / ELO_PER_LOG_ODDS, least / ELO_PER_LOG_ODDS
        self._seatings = grouped(*outcomes.agents.T)
        tables = outcomes.tables[outcomes.by_table.first_row]
        is_seated = csr_array(
            (np.ones(tables.size), (np.arange(tables.size) // outcomes.players, tables.ravel()))
        ).sign()
        self._met = (is_seated.T @ is_seated).toarray()  # at how many tables; each itself too

    def gap(self, one: int, base: int, fitted: Elo) -> Elo:
        found = self._by_win_rate(one, base, fitted)
        if found and self._outcomes.players == 2:  # then the head-to-head is the win rate
            return found
        return self._by_head_to_head(one, base, found or fitted)

    def _by_win_rate(self, one: int, base: int, fitted: Elo) -> Elo | None:
        for agent, sign in (one, 1), (base, -1):
            if np.count_nonzero(self._met[agent]) == 2 and self._met[one, base]:
                _, rate, low, high, *_ = self._rates[self._outcomes.labels[agent]]
                ends = range_for_elo(rate, low, high, even=1 / self._outcomes.players)
                leads = itertools.product(ends, self._seat_values)
                low, *_, high = sorted(sign * self._lead_for(agent, *each) for each in leads)
                # A sweep has no outer end, and keeps the fit's.
                low = min(low if math.isfinite(low) else fitted.low, fitted.elo)
                high = max(high if math.isfinite(high) else fitted.high, fitted.elo)
                return Elo(fitted.elo, round(low, 3) + 0, round(high, 3) + 0)
        return None

    def _by_head_to_head(self, one: int, base: int, fitted: Elo) -> Elo:
        shared = self._met[one, base]
        is_direct = shared in (self._met[one, one], self._met[base, base])
        is_rough = fitted.high - fitted.elo > _ROUGH_MARGIN
        if not shared or not (is_direct or is_rough) or (one, base) not in self._head_to_head:
            return fitted
        low, high = self._head_to_head[one, base]
        if fitted.elo > 0 and math.isfinite(low) and (is_direct or low > fitted.low):
            return fitted._replace(low=min(low, fitted.elo))
        if fitted.elo < 0 and math.isfinite(high) and (is_direct or high < fitted.high):
            return fitted._replace(high=max(high, fitted.elo))
        return fitted

    @cached_property
    def _head_to_head(self) -> dict[tuple[int, int], tuple[float, float]]:
        """Its interval in Elo. In the model, a third agent leaves a pair's odds as they are."""
        number = {label: agent for agent, label in enumerate(self._outcomes.labels)}
        ends = {}
        for agent, opponent, rate in pair_rates(self._outcomes):
            low, high = (round(elo_of(end), 3) for end in (rate.low, rate.high))
            ends[number[agent], number[opponent]] = low + 0, high + 0
            ends[number[opponent], number[agent]] = 0 - high, 0 - low
        return ends

    @cached_property
    def _rates(self) -> dict[str, Rate]:
        return agent_rates(self._outcomes)

    def _lead_for(self, agent: int, rate: float, seat_values: Floats) -> float:
        """The Elo at which the model expects this win rate."""
        outcomes, (seating, first_game) = self._outcomes, self._seatings
        is_own = outcomes.agents[first_game] == agent
        played = is_own.any(axis=1)
        weights = (is_own * np.bincount(seating, outcomes.balance)[:, None])[played]

        def excess(lead: float) -> float:
            chances = softmax(lead * is_own[played] + seat_values, axis=1)
            return float(np.average(chances, weights=weights)) - rate

        if excess(-_LARGEST_LEAD) >= -1e-9 or excess(_LARGEST_LEAD) <= 1e-9:
            return math.copysign(math.inf, -excess(0))
        return ELO_PER_LOG_ODDS * brentq(excess, -_LARGEST_LEAD, _LARGEST_LEAD)


def _who_beat_whom(outcomes: Outcomes) -> csr_array:
    """[agent, opponent]: whether the agent ever took a share of the win with the other there."""
    beats = np.zeros((len(outcomes.labels),) * 2, bool)
    for seat in range(outcomes.players):
        won: Integers = outcomes.agents[outcomes.shares[:, seat] > 1e-6]
        beats[won[:, [seat]], won] = True
    return csr_array(beats)


def _deals_played(outcomes: Outcomes) -> Integers:
    """By agent."""
    games = outcomes.rotations.first_row
    agents, deals = outcomes.tables[games].ravel(), outcomes.deals[games].repeat(outcomes.players)
    return np.bincount(agents[grouped(agents, deals).first_row])


def _middle(ranking: list[int], circle_of: Integers) -> int:
    """Of the largest circle of agents that beat each other, whose gaps are all measured."""
    sizes = np.bincount(circle_of)[circle_of[ranking]]
    circle = np.array(ranking)[sizes == sizes.max()]
    return int(circle[len(circle) // 2])


def _chain_from(agent: int, links: csr_array) -> set[int]:
    return set(breadth_first_order(links, agent, return_predecessors=False).tolist())


def _gap(strengths: BradleyTerry, one: int, base: int, players: int, deals: int) -> Elo:
    if one == base:
        return Elo(0.0, 0.0, 0.0)

    def variance(covariance: Floats) -> float:
        return float(covariance[one, one] + covariance[base, base] - 2 * covariance[one, base])

    # As for win rates, a pseudo-count of all-or-nothing rotations keeps a short run's interval
    # wide. The real ones weigh as many as would tell as much between evenly matched agents.
    ideal, seen = variance(strengths.ideal_covariance), variance(strengths.rotation_covariance)
    rotations = 2 / ideal
    blend = (rotations * seen + PSEUDO_COUNT * players * ideal) / (rotations + PSEUDO_COUNT)
    shared = deal_margin(variance(strengths.deal_covariance), seen, deals)
    gap = float(strengths.values[one] - strengths.values[base])
    margin = math.hypot(Z95 * blend**0.5, shared)
    # Adding 0 turns -0.0 into 0.0.
    return Elo(*(round(ELO_PER_LOG_ODDS * x, 3) + 0 for x in (gap, gap - margin, gap + margin)))
