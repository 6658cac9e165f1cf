"""The settings under which every game of a run is played, and what comes of one game."""

import re
from dataclasses import dataclass
from typing import NamedTuple, Self

from cornered.engine.game import Game
from cornered.engine.records import GameRecord
from cornered.engine.util.checks import check_float
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.experiments.tournament.config import MAX_SECONDS
from cornered.experiments.tournament.schedule.openings import Deals

_NUMBER = r"\s*(\d{1,20}\.?\d{0,20}|\.\d{1,20})\s*"


class TimeControl(NamedTuple):
    """A Fischer clock, in seconds."""

    bank: float
    increment: float

    @classmethod
    def parse(cls, given: object) -> Self:
        if not (found := re.fullmatch(rf"{_NUMBER}(?:\+{_NUMBER})?", str(given))):
            raise CorneredError(
                "a clock is the seconds for a game, and more after each turn, as in '10+0.1' or "
                f"'60', not {short_repr(given)}"
            )
        return cls(
            check_float("the clock's bank, in seconds,", float(found[1]), 0.001, MAX_SECONDS),
            check_float("the clock's increment, in seconds,", float(found[2] or 0), 0, MAX_SECONDS),
        )

    def __str__(self) -> str:
        return f"{self.bank:.12g}+{self.increment:.12g}"


@dataclass(frozen=True)
class MatchConfig:
    deals: Deals
    turn_limit: float | None  # in seconds
    time_control: TimeControl | None
    load_limit: float | None
    may_need_copies: bool  # whether an agent may need more than one instance
    working_folder: str
    workers: int  # on this machine
    needs_own_core: bool  # whether the games depend on time
    record_search: bool = False

    @property
    def game(self) -> Game:
        return self.deals.game


class GameResult(NamedTuple):
    """A game, and by seat the time that the agents took over how many turns."""

    record: GameRecord
    seconds: list[float]
    turns: list[int]
