"""Counts games as they come, keeping a few numbers of each, and sums them up."""

import itertools
from array import array
from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np

from cornered.engine.records import ON_TIME, GameRecord
from cornered.experiments.stats.outcomes import Outcomes, grouped, share_of_win
from cornered.experiments.stats.rates import Rate, agent_rates, table_rates
from cornered.experiments.tournament.schedule import Table
from cornered.experiments.tournament.store import (
    RESULTS_FORMAT,
    Matchup,
    RunSettings,
    Standing,
    Summary,
    Time,
    ranked,
)


def fingerprint(record: GameRecord) -> int:
    """Equal for games with the same start, actions and draws, within one process."""
    return hash((tuple(record.actions), tuple(record.draws), str(record.start_position)))


class OutcomeLog:
    """Gathers the `Outcomes` of games."""

    def __init__(self, players: int) -> None:
        self._players = players
        self._numbers: defaultdict[str, int] = defaultdict(itertools.count().__next__)  # by label
        self._agents, self._returns, self._deals = array("i"), array("d"), array("q")
        self._lines = array("q")

    def add(self, record: GameRecord) -> None:
        self._agents.extend(map(self._numbers.__getitem__, record.agents))
        self._returns.fromlist(record.returns)
        self._deals.append(record.deal or 0)
        self._lines.append(fingerprint(record))

    def outcomes(self) -> Outcomes:
        labels, players = sorted(self._numbers), self._players
        places = np.argsort([self._numbers[label] for label in labels]).astype(np.int32)
        agents = places[np.array(self._agents)].reshape(-1, players)
        shares = share_of_win(np.array(self._returns).reshape(-1, players), players)
        return Outcomes(
            labels, agents, shares.clip(0, 1), np.array(self._deals), np.array(self._lines)
        )


class Scoreboard:
    def __init__(self, settings: RunSettings, players: int) -> None:
        self._settings, self._players = settings, players
        self.games = 0
        self.log = OutcomeLog(players)
        self._forfeits: Counter[tuple[Table, str]] = Counter()
        self._first_forfeits: dict[str, str] = {}
        self._losses_on_time: Counter[str] = Counter()
        self._withdrawn: dict[str, str] = {}
        self._times: defaultdict[str, Time] = defaultdict(Time)

    def add(self, record: GameRecord) -> None:
        self.games += 1
        self.log.add(record)
        for forfeit in record.forfeits:
            label = record.agents[forfeit.seat]
            self._forfeits[tuple(sorted(record.agents)), label] += 1
            self._first_forfeits.setdefault(label, forfeit.reason)
            self._losses_on_time[label] += forfeit.kind == ON_TIME

    def add_progress(self, times: Mapping[str, Time], withdrawn: Mapping[str, str]) -> None:
        """What the games do not say. A withdrawn agent's games leave the others' standings."""
        for label, time in times.items():
            self._times[label].seconds += time.seconds
            self._times[label].turns += time.turns
        for label, reason in withdrawn.items():
            self._withdrawn.setdefault(label, reason)

    def summary(self) -> Summary:
        outcomes = self.log.outcomes()
        # Who met an agent before it was withdrawn is down to the alphabet. Its games count only
        # for those who have no others, itself among them.
        rates, fair = agent_rates(outcomes), outcomes.without(self._withdrawn)
        if fair is not outcomes and fair.labels:
            rates |= agent_rates(fair)
        forfeits: Counter[str] = Counter()
        for (seated, label), count in self._forfeits.items():
            if self._withdrawn.keys().isdisjoint(seated) or label not in fair.labels:
                forfeits[label] += count
        standings = [self._standing(label, rate, forfeits[label]) for label, rate in rates.items()]
        distinct = _distinct_games(outcomes)
        matchups = [
            Matchup(
                agent=label,
                **rate._asdict(),
                forfeits=self._forfeits[tuple(table), label],
                table=table,
                distinct_games=distinct[tuple(table)],
            )
            for table, label, rate in table_rates(outcomes)
        ]
        return Summary(
            format=RESULTS_FORMAT,
            game=self._settings.game,
            players=self._players,
            seed=self._settings.seed,
            opening_turns=self._settings.opening_turns,
            openings=self._settings.openings,
            clock=self._settings.clock,
            turn_limit=self._settings.turn_limit,
            games=self.games,
            distinct_games=sum(distinct.values()),
            standings=ranked(standings, self._settings.against),
            matchups=matchups,
            first_forfeits=dict(self._first_forfeits),
            withdrawn=dict(self._withdrawn),
            against=self._settings.against,
            losses_on_time=dict(sorted((+self._losses_on_time).items())),
            agents=dict(sorted(self._settings.agents.items())),
        )

    def _standing(self, label: str, rate: Rate, forfeits: int) -> Standing:
        time = self._times[label]
        return Standing(
            agent=label,
            **rate._asdict(),
            forfeits=forfeits,
            ms_per_turn=1000 * time.seconds / time.turns if time.turns else None,
            timed_turns=time.turns,
        )


def _distinct_games(outcomes: Outcomes) -> dict[Table, int]:
    assert outcomes.lines is not None
    table, first_games = outcomes.by_table
    counts = np.bincount(table[grouped(table, outcomes.lines).first_row]).tolist()
    tables = (
        tuple(outcomes.labels[agent] for agent in row) for row in outcomes.tables[first_games]
    )
    return dict(zip(tables, counts, strict=True))
