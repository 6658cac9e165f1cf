"""`results.json`: the figures of a run."""

from typing import Annotated

import msgspec

from cornered.experiments.tournament.settings import AgentSettings

FORMAT = 1
LOW_DISTINCT_SHARE = 0.75


class Score(msgspec.Struct, frozen=True, kw_only=True):
    agent: str
    games: int
    win_rate: float  # the mean share of the win, for each seat that the agent took
    low: float
    high: float
    forfeits: int

    def __post_init__(self) -> None:
        if not 0 <= self.low <= self.win_rate <= self.high <= 1:
            raise ValueError("a win rate must lie in its interval, and that within 0 to 1")


class Standing(Score, frozen=True, kw_only=True):
    ms_per_turn: float | None
    timed_turns: int


class Matchup(Score, frozen=True, kw_only=True):
    table: list[str]


class Summary(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    format: int
    game: str
    players: Annotated[int, msgspec.Meta(ge=1)]
    seed: int
    opening_turns: int
    games: Annotated[int, msgspec.Meta(ge=0)]
    distinct_games: int
    standings: list[Standing]  # best first
    matchups: list[Matchup]
    first_forfeits: dict[str, str]  # the reason, by label
    withdrawn: dict[str, str] = msgspec.field(default_factory=dict)  # the reason, by label
    agents: dict[str, AgentSettings] = msgspec.field(default_factory=dict)  # by label

    def __post_init__(self) -> None:
        if bool(self.games) != bool(self.standings):
            raise ValueError("it must have both games and standings, or neither")

    @property
    def distinct_share(self) -> float:
        return self.distinct_games / self.games if self.games else 1.0
