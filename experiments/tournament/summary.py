"""`results.json`: the figures of a run."""

from typing import Annotated

import msgspec

FORMAT = 1

_Positive = Annotated[int, msgspec.Meta(ge=1)]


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


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    format: int
    game: str
    players: _Positive
    seed: int
    opening_turns: int
    games: _Positive
    distinct_games: int
    standings: Annotated[list[Standing], msgspec.Meta(min_length=1)]  # best first
    matchups: list[Matchup]
    first_forfeits: dict[str, str]  # the reason, by label
