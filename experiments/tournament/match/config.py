"""The settings under which every game of a run is played, and what comes of one game."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from cornered.engine.game import Game
from cornered.engine.records import Forfeit, GameRecord, unchecked_record
from cornered.engine.state import State
from cornered.engine.util.checks import real
from cornered.engine.util.errors import CorneredError, shown
from cornered.experiments.tournament.schedule.openings import Deals
from cornered.experiments.tournament.schedule.rotations import Fixture

MAX_SECONDS = 1_000_000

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
                f"'60', not {shown(given)}"
            )
        return cls(
            real("the clock's bank, in seconds,", float(found[1]), 0.001, MAX_SECONDS),
            real("the clock's increment, in seconds,", float(found[2] or 0), 0, MAX_SECONDS),
        )

    def __str__(self) -> str:
        return f"{self.bank:.12g}+{self.increment:.12g}"


@dataclass(frozen=True)
class MatchConfig:
    deals: Deals
    turn_limit: float | None  # in seconds
    time_control: TimeControl | None
    load_limit: float | None
    copies: dict[str, int]  # by label, the most seats that it takes at one table
    built_in: frozenset[str]  # the labels that run none of a user's code
    programs: frozenset[str]  # the labels that run it in a process of their own
    working_folder: str
    hash_seed: str  # PYTHONHASHSEED, so that all workers order a set of strings alike
    record_search: bool = False

    @property
    def game(self) -> Game:
        return self.deals.game

    @property
    def is_timed(self) -> bool:
        return self.turn_limit is not None or self.time_control is not None

    @cached_property
    def harmless(self) -> frozenset[str]:
        """The labels that cannot disturb another agent in their worker."""
        return self.built_in | self.programs

    def record_of(
        self, fixture: Fixture, state: State, opening: int, forfeit: Forfeit | None
    ) -> GameRecord:
        return unchecked_record(
            state,
            fixture.id,
            list(fixture.labels),
            [forfeit] if forfeit else [],
            deal=fixture.deal,
            start_position=self.deals.start_position(fixture.deal),
            opening=opening,
        )


class GameResult(NamedTuple):
    """A game, and by seat the time that the agents took over how many turns."""

    record: GameRecord
    seconds: list[float]
    turns: list[int]


class LoadFailure(NamedTuple):
    """Why an agent cannot be loaded."""

    reason: str
    traceback: str = ""
