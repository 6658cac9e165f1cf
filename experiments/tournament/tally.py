"""Counts games as they come, without keeping them, and sums them up."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import asdict

from cornered.engine.records import GameRecord
from cornered.experiments.tournament.intervals import win_rate
from cornered.experiments.tournament.schedule import Table
from cornered.experiments.tournament.settings import Settings
from cornered.experiments.tournament.summary import FORMAT, Matchup, Score, Standing, Summary


@dataclass
class _Count:
    """What one agent did at one table."""

    games: int = 0
    forfeits: int = 0
    rotations: Counter[tuple[int, float]] = field(default_factory=Counter)
    unfinished: dict[int | None, list[float]] = field(default_factory=dict)  # shares, by deal


class Tally:
    def __init__(self, settings: Settings, players: int) -> None:
        self._settings, self._players = settings, players
        self.games = 0
        self._counts: defaultdict[tuple[Table, str], _Count] = defaultdict(_Count)
        self._fingerprints: set[bytes] = set()
        self._first_forfeits: dict[str, str] = {}
        self._seconds: defaultdict[str, float] = defaultdict(float)
        self._turns: Counter[str] = Counter()

    def add(self, record: GameRecord) -> None:
        self.games += 1
        play = msgspec.json.encode([record.actions, record.draws])
        self._fingerprints.add(hashlib.blake2b(play, digest_size=8).digest())
        table, players = tuple(sorted(record.agents)), self._players
        for label, result in zip(record.agents, record.returns, strict=True):
            count = self._counts[table, label]
            shares = count.unfinished.setdefault(record.deal, [])
            shares.append((result * (players - 1) + 1) / players)
            if len(shares) == players * table.count(label):
                count.rotations[_rotation(count.unfinished.pop(record.deal))] += 1
        for label in set(table):
            self._counts[table, label].games += 1
        if record.forfeit is not None:
            label = record.agents[record.forfeit.seat]
            self._counts[table, label].forfeits += 1
            self._first_forfeits.setdefault(label, record.forfeit.reason)

    def add_time(self, label: str, seconds: float, turns: int) -> None:
        self._seconds[label] += seconds
        self._turns[label] += turns

    def summary(self) -> Summary:
        matchups, by_label = [], defaultdict(list)
        for table, label in sorted(self._counts):
            count = self._counts[table, label]
            matchups.append(Matchup(table=list(table), **asdict(_score(label, [count]))))
            by_label[label].append(count)
        standings = [self._standing(label, counts) for label, counts in by_label.items()]
        return Summary(
            format=FORMAT,
            game=self._settings.game,
            players=self._players,
            seed=self._settings.seed,
            opening_turns=self._settings.opening_turns,
            games=self.games,
            distinct_games=len(self._fingerprints),
            standings=sorted(standings, key=lambda row: (-row.win_rate, row.agent)),
            matchups=matchups,
            first_forfeits=self._first_forfeits,
        )

    def _standing(self, label: str, counts: Sequence[_Count]) -> Standing:
        turns = self._turns[label]
        ms_per_turn = 1000 * self._seconds[label] / turns if turns else None
        return Standing(**asdict(_score(label, counts)), ms_per_turn=ms_per_turn, timed_turns=turns)


def _rotation(shares: Sequence[float]) -> tuple[int, float]:
    return len(shares), round(sum(shares), 12)


def _score(label: str, counts: Iterable[_Count]) -> Score:
    games = forfeits = 0
    rotations: Counter[tuple[int, float]] = Counter()
    for count in counts:
        games += count.games
        forfeits += count.forfeits
        rotations.update(count.rotations)
        rotations.update(map(_rotation, count.unfinished.values()))
    rate, low, high = win_rate(rotations)
    return Score(agent=label, games=games, win_rate=rate, low=low, high=high, forfeits=forfeits)
