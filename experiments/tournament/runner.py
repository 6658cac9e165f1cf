"""`run_tournament`, and the main loop: loads the agents, plays what is left, and saves.

The state of a run is which games are played and who is withdrawn. It follows from the games in
their order, so a resumed run decides as an unbroken one does.
"""

import contextlib
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from cornered.engine.game import Game
from cornered.engine.records import GameRecord, read_records
from cornered.engine.util.errors import CorneredError, join, short_repr
from cornered.engine.util.files import PathLike
from cornered.experiments.common.terminal import compile_notice, progress_bar
from cornered.experiments.tournament.config import MAX_GAMES, TournamentConfig
from cornered.experiments.tournament.display import standings_text
from cornered.experiments.tournament.entrants import Sources
from cornered.experiments.tournament.executor import Executor, on_this_machine
from cornered.experiments.tournament.plan import Plan, make_plan
from cornered.experiments.tournament.pool import MISSING, GameResult, News
from cornered.experiments.tournament.referee import Referee
from cornered.experiments.tournament.results import TournamentResults, save_results
from cornered.experiments.tournament.resume import other_play, refusal, resumed_plan
from cornered.experiments.tournament.schedule import Fixture, Table, rotation
from cornered.experiments.tournament.scoreboard import Scoreboard
from cornered.experiments.tournament.store import (
    GAMES,
    PROGRESS_FORMAT,
    RunProgress,
    Summary,
    Time,
    TournamentFolder,
    append_to_log,
)

FORFEITS_TO_WITHDRAW, DEALS_TO_WITHDRAW = 10, 3

_DEALS_A_PAGE = 64

_SECONDS_BETWEEN_SAVES = 5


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
            self.times[label].seconds += seconds[seat]
            self.times[label].turns += turns[seat]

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
        self._scoreboard.add_progress(self.times, self.withdrawn)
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


class StopRule:
    """Sees every game in order, stored ones first, and may end the run. This one never does."""

    is_decided = False

    def see(self, record: GameRecord) -> None:
        pass

    def status(self) -> str:
        """A few words for the progress bar."""
        return ""

    def save(self, folder: Path) -> None:
        pass


class NoTableError(CorneredError):
    """Every table has an agent that cannot be loaded."""

    summary: Summary  # with no games, and the withdrawals


class Listener:
    """Takes the referees' news. What agents print is held back until there is a place for it."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._held = plan, list[str]()
        self.log: Callable[[str], object] = self._held.append
        self.opened: defaultdict[str, list[str]] = defaultdict(list)  # paths, by label
        self._save_settings: Callable[[], None] = lambda: None

    def hear(self, news: News) -> None:
        """It comes before the games that it concerns, which do not count if a file has changed."""
        if news.printed:
            self.log(news.printed)
        entrants, agents = self._plan.entrants, self._plan.settings.agents
        for label, path, digest, is_loading in news.files:
            if digest != MISSING:
                entrants[label].files.add(label, path, digest, is_loading)
                self.opened[label].append(path)
        now = {label: entrants[label].settings() for label in {each[0] for each in news.files}}
        if any(agents[label] != settings for label, settings in now.items()):
            agents.update(now)
            self._save_settings()

    def send_to(self, folder: TournamentFolder) -> None:
        self._save_settings = folder.update_settings
        self.log_to(folder.path)

    def log_to(self, folder: Path | None) -> None:
        self.log = partial(append_to_log, folder) if folder else sys.stderr.write
        for text in self._held:
            self.log(text)


def run_plan(plan: Plan, stop_rule: StopRule) -> tuple[Summary, Path | list[GameRecord]]:
    """The figures of the whole run, and its games or their file."""
    path = plan.options.folder
    folder = TournamentFolder(path) if path else None
    plan, stored = resumed_plan(plan)
    run_state, listener = RunState(plan), Listener(plan)
    with contextlib.ExitStack() as stack:
        if plan.options.progress:
            stack.enter_context(compile_notice())
        plan.config.deals.check()
        executor = stack.enter_context(executor_for(plan, listener))
        _load(plan, executor, run_state, listener.log)
        if path and stored and not plan.options.assume_same:
            loaded = [label for label in plan.entrants if label not in run_state.withdrawn]
            found_now = other_play(stored, plan, path / GAMES, executor, listener.opened, loaded)
            if changes := join(found_now):
                raise refusal(path, changes)

        # The set-up is known to work: only now is anything written.
        if folder is None:
            listener.log_to(None)
            records = _keep(_play(plan, executor, run_state, stop_rule), plan, run_state)
            return run_state.close(), records
        stack.enter_context(folder.opened(plan.settings))
        run_state.withdrawn |= plan.left_out
        _reopen(folder, run_state, stop_rule)
        listener.send_to(folder)
        _store(_play(plan, executor, run_state, stop_rule), folder, run_state, stop_rule)
        summary = run_state.close()
        save_results(plan, summary, folder.path)
        return summary, folder.path / GAMES


def executor_for(plan: Plan, listener: Listener) -> contextlib.AbstractContextManager[Executor]:
    config, options = plan.config, plan.options
    if options.cluster is None:
        if config.needs_own_core and options.progress and config.workers < options.workers:
            print(f"Timed games need a core each: using {config.workers} workers", file=sys.stderr)
        return on_this_machine(config, plan.entrants, listener.hear)
    from cornered.experiments.tournament.cluster import on_cluster  # which needs an extra

    def observe() -> None:
        """Each user's agent plays a game against itself, on a deal that is not the run's."""
        users = {
            label: each.to_send() for label, each in plan.entrants.items() if not each.is_built_in
        }
        games = [Fixture(f"-1-{label}", -1, (label,) * config.game.num_players) for label in users]
        with on_this_machine(
            config, users, lambda news: listener.hear(news._replace(printed=""))
        ) as here:
            list(here.play(games))

    return on_cluster(options.cluster, config, plan.entrants, listener.hear, observe)


def _load(
    plan: Plan, executor: Executor, run_state: RunState, log: Callable[[str], object]
) -> None:
    labels = list(plan.entrants)
    for label, failure in zip(labels, executor.each(Referee.load, labels), strict=True):
        if failure is not None:
            run_state.withdrawn[label] = failure.reason
            lines = [failure.reason, *failure.traceback.splitlines()]
            log("".join(f"[{label}] {line}\n" for line in lines))
    if all(run_state.withdrawn.keys() & table for table in plan.tables):
        first, *others = run_state.withdrawn.values()
        more = f"; {len(others):,} more cannot be loaded" if others else ""
        error = NoTableError(f"{first}{more}; so no table can play")
        error.summary = run_state.close()
        raise error


def _reopen(folder: TournamentFolder, run_state: RunState, stop_rule: StopRule) -> None:
    games = folder.path / GAMES
    for record in read_records(games):
        run_state.recount(record, games)
        stop_rule.see(record)
    run_state.times.update(folder.times())
    folder.update_settings()


def _play(
    plan: Plan, executor: Executor, run_state: RunState, stop_rule: StopRule
) -> Generator[GameRecord, None, None]:
    if stop_rule.is_decided:
        return
    total = run_state.total()
    done = min(run_state.recounted, total)
    with progress_bar(
        plan.config.game.name, total, done, is_shown=plan.options.progress, status=stop_rule.status
    ) as advance:
        for outcome in _outcomes(executor, run_state):
            yield outcome.record  # first, so that nothing counts which could not be written
            run_state.add(outcome)
            stop_rule.see(outcome.record)
            advance()
            if stop_rule.is_decided:
                break


def _outcomes(executor: Executor, run_state: RunState) -> Iterator[GameResult]:
    """Each must be added to the run's state before the next is asked for."""

    def early() -> Iterator[GameResult]:
        for fixture in run_state.to_play_early():
            yield from executor.play([fixture])

    yield from early()
    for outcome in executor.play(run_state.to_play(), run_state.is_wanted):
        yield outcome
        yield from early()


def _keep(
    games: Generator[GameRecord, None, None], plan: Plan, run_state: RunState
) -> list[GameRecord]:
    """In memory. Ctrl-C would lose them, so it gets the standings so far as a note."""
    records: list[GameRecord] = []
    try:
        with contextlib.closing(games):
            records += games
    except KeyboardInterrupt as stop:
        so_far = RunState(plan)  # since the other may have counted half of a game
        for record in records:
            so_far.recount(record, "the run")
        so_far.times, so_far.withdrawn = run_state.times, run_state.withdrawn
        stop.add_note(standings_text(so_far.close()))
        raise
    return records


def _store(
    games: Generator[GameRecord, None, None],
    folder: TournamentFolder,
    run_state: RunState,
    stop_rule: StopRule,
) -> None:
    def save() -> float:
        folder.save(run_state.progress())
        stop_rule.save(folder.path)
        return time.monotonic() + _SECONDS_BETWEEN_SAVES

    next_save = save()
    try:
        with contextlib.closing(games):
            for record in games:
                folder.add(record)
                if time.monotonic() > next_save:
                    next_save = save()
    except BaseException:
        with contextlib.suppress(OSError):
            save()
        raise
    save()


def run_tournament(
    game: str | PathLike | Game, agents: Sources = (), **options: Any
) -> TournamentResults:
    """Play a round robin, a gauntlet or one table, with every deal in every rotation of the seats.

    Args:
        game: Anything that `load_game` takes.
        agents: A list of specs and agent objects, or a dict of them by label. A spec that names a
            file runs that file, and one with a glob runs each file that matches.
        options: Those of `cornered tournament`, such as `games=1000`, `against="mcts"`, `seed=1`,
            `workers=2` and `out="runs/mine"`. docs/guides/tournament.md lists them all.
    """
    plan = make_plan(TournamentConfig.checked(game=game, agents=agents, **options))
    return TournamentResults(*run_plan(plan, StopRule()))
