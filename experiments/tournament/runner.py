"""`run_tournament`, and the main loop: loads the agents, plays what is left, and saves."""

import contextlib
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from cornered.engine.game import Game
from cornered.engine.records import GameRecord, read_records
from cornered.engine.util.errors import CorneredError, join
from cornered.engine.util.files import PathLike
from cornered.experiments.common.terminal import compile_notice, progress_bar
from cornered.experiments.tournament.config import TournamentConfig
from cornered.experiments.tournament.display import standings_text
from cornered.experiments.tournament.entrants import Sources
from cornered.experiments.tournament.executor import Executor, on_this_machine
from cornered.experiments.tournament.plan import Plan, make_plan
from cornered.experiments.tournament.pool import MISSING, GameResult, News
from cornered.experiments.tournament.referee import Referee
from cornered.experiments.tournament.results import TournamentResults, save_results
from cornered.experiments.tournament.resume import other_play, refusal, resumed_plan
from cornered.experiments.tournament.run_state import RunState
from cornered.experiments.tournament.schedule import Fixture
from cornered.experiments.tournament.store import GAMES, Summary, TournamentFolder, append_to_log

_SECONDS_BETWEEN_SAVES = 5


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
