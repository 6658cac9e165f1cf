"""The state of a run: which games are played, who is withdrawn, and so what is still to play.

It follows from the games in their order, so a resumed run decides as an unbroken one does.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from cornered.engine.records import GameRecord
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.experiments.tournament.config import MAX_GAMES
from cornered.experiments.tournament.plan import Plan
from cornered.experiments.tournament.pool import GameResult
from cornered.experiments.tournament.schedule import Fixture, Table, rotation
from cornered.experiments.tournament.scoreboard import Scoreboard
from cornered.experiments.tournament.store import PROGRESS_FORMAT, RunProgress, Summary, Time

FORFEITS_TO_WITHDRAW, DEALS_TO_WITHDRAW = 10, 3

_DEALS_A_PAGE = 64


class RunState:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._seats = plan, plan.config.game.num_players
        self._scoreboard = Scoreboard(plan.settings, self._seats)
        self.times: defaultdict[str, Time] = defaultdict(Time)
        self.withdrawn: dict[str, str] = {}
        self.recounted = 0  # of the plan's games
        self._pages: dict[tuple[Table, int], int] = {}  # a bit for each recounted game
        # The deal of each forfeit, until the agent finishes a game.
        self._forfeits = {label: Counter[int]() for label in plan.entrants}
        self._doubted: set[str] = set()  # enough forfeits to withdraw them, but on too few deals
        self._played_early: set[str] = set()  # the ids of games

    def recount(self, record: GameRecord, source: object) -> None:
        """Take in a game that was played before this run began."""
        table, deal = self._plan.settings.table or tuple(sorted(record.agents)), record.deal
        if deal is None or (place := self._place(record, table, deal)) is None:
            raise CorneredError(
                f"{source}: the game {short_repr(record.id)} is not one of this tournament's"
            )
        page, bit = self._bit(table, deal, place)
        if self._pages.get(page, 0) & bit:
            raise CorneredError(f"{source} has the game {short_repr(record.id)} twice")
        self._pages[page] = self._pages.get(page, 0) | bit
        self.recounted += deal in self._plan.deals_by_table.get(table, ())
        self._count(record)

    def add(self, outcome: GameResult) -> None:
        record, seconds, turns = outcome
        self._count(record)
        for seat, label in enumerate(record.agents):
            time = self.times[label]
            time.seconds += seconds[seat]
            time.turns += turns[seat]

    def is_wanted(self, fixture: Fixture) -> bool:
        if fixture.id in self._played_early:
            return False
        return not self.withdrawn or self.withdrawn.keys().isdisjoint(fixture.labels)

    def to_play_early(self) -> Iterator[Fixture]:
        """Games on later deals for an agent that has only failed so far. Add each before the next.

        With many tables, it would otherwise fail hundreds of times before those deals came.
        """
        while self._doubted:
            label = min(self._doubted)
            if (fixture := next(self._later_games(label), None)) is None:
                self._doubted.remove(label)
            else:
                self._played_early.add(fixture.id)
                yield fixture

    def to_play(self) -> Iterator[Fixture]:
        """Deal by deal, so that a longer run begins with the games of a shorter one."""
        tables, withdrawn = self._plan.deals_by_table, 0
        for deal in range(self._plan.deals):
            if withdrawn < len(self.withdrawn):
                withdrawn, tables = len(self.withdrawn), self._tables_left()
            if not tables:
                return
            for table, deals in tables.items():
                if deal in deals:
                    yield from self._not_recounted(table, deal)

    def total(self) -> int:
        """The plan's games, without those of the agents that are withdrawn so far."""
        return self._seats * sum(map(len, self._tables_left().values()))

    def progress(self) -> RunProgress:
        return RunProgress(
            format=PROGRESS_FORMAT, times=dict(self.times), withdrawn=dict(self.withdrawn)
        )

    def close(self) -> Summary:
        for label, time in self.times.items():
            self._scoreboard.add_time(label, time.seconds, time.turns)
        for label, reason in self.withdrawn.items():
            self._scoreboard.withdraw(label, reason)
        return self._scoreboard.summary()

    def _not_recounted(self, table: Table, deal: int) -> list[Fixture]:
        page, first = self._bit(table, deal, 0)
        played, fixtures = self._pages.get(page, 0), rotation(self._plan.settings.game, table, deal)
        return [fixture for place, fixture in enumerate(fixtures) if not played & first << place]

    def _later_games(self, label: str) -> Iterator[Fixture]:
        tables = {table: deals for table, deals in self._tables_left().items() if label in table}
        for deal in range(max(self._forfeits[label]) + 1, self._plan.deals if tables else 0):
            due = [table for table in tables if deal in tables[table]]
            # From both ends in turn, in case its first opponents are the cause.
            for table in reversed(due) if deal % 2 else due:
                yield from filter(self.is_wanted, self._not_recounted(table, deal))

    def _tables_left(self) -> dict[Table, range]:
        tables = self._plan.deals_by_table.items()
        return {table: deals for table, deals in tables if self.withdrawn.keys().isdisjoint(table)}

    def _bit(self, table: Table, deal: int, place: int) -> tuple[tuple[Table, int], int]:
        page, line = divmod(deal, _DEALS_A_PAGE)
        return (table, page), 1 << (line * self._seats + place)

    def _count(self, record: GameRecord) -> None:
        self._scoreboard.add(record)
        if record.forfeit is None:
            for label in record.agents:
                self._forfeits.pop(label, None)
                self._doubted.discard(label)
        # A game that another seat forfeits says nothing of an agent, for it or against it.
        for forfeit in record.forfeits:
            if (label := record.agents[forfeit.seat]) not in self._forfeits:
                continue
            deals = self._forfeits[label]
            deals[record.deal or 0] += 1
            if deals.total() >= FORFEITS_TO_WITHDRAW:
                self._doubted.add(label)
            if label in self._doubted and len(deals) >= DEALS_TO_WITHDRAW:
                self.withdrawn[label] = f"it forfeited its first {deals.total():,} games"
                self._doubted.remove(label)
                del self._forfeits[label]

    def _place(self, record: GameRecord, table: Table, deal: int) -> int | None:
        """Where in its rotation a game stands, or None if this run cannot have played it."""
        settings, seats = self._plan.settings, self._seats
        if (
            record.game == settings.game
            and 0 <= deal < MAX_GAMES
            and len(record.agents) == len(record.returns) == seats
            and all(map(settings.agents.__contains__, table))
            and -1 / (seats - 1) - 1e-6 <= min(record.returns) <= max(record.returns) <= 1
            and all(forfeit.seat in range(seats) for forfeit in record.forfeits)
        ):
            for place, fixture in enumerate(rotation(settings.game, table, deal)):
                if fixture.id == record.id and list(fixture.labels) == record.agents:
                    return place
        return None
