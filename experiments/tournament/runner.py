"""Carries out a plan: loads the agents, plays what is still to play, and saves the results."""

import contextlib
import sys
import time
from collections.abc import Generator, Iterator
from pathlib import Path

from cornered.engine.records import GameRecord, read_records
from cornered.engine.util.errors import CorneredError
from cornered.experiments.common.terminal import compile_notice, progress_bar
from cornered.experiments.tournament.match.config import GameResult
from cornered.experiments.tournament.plan import Plan, RunOptions
from cornered.experiments.tournament.results.outputs import save_results
from cornered.experiments.tournament.resume import resumed_plan
from cornered.experiments.tournament.run_state import RunState
from cornered.experiments.tournament.store.folder import (
    GAMES,
    RunFolder,
    check_free,
    claimed,
    stored_settings,
)
from cornered.experiments.tournament.store.schema import Summary
from cornered.experiments.tournament.workers.executor import Executor, on_this_machine
from cornered.experiments.tournament.workers.logs import BufferedLog, Log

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


def run_plan(
    plan: Plan, options: RunOptions, stop_rule: StopRule
) -> tuple[Summary, Path | list[GameRecord]]:
    """The figures of the whole run, and its games or their file."""
    found = None
    if options.folder is not None:
        found, plan = stored_settings(options.folder), resumed_plan(plan, options.folder)
        check_free(options.folder)
    run_state, printed = RunState(plan), BufferedLog()
    with contextlib.ExitStack() as stack:
        if options.shows_progress:
            stack.enter_context(compile_notice())
        plan.config.deals.check()
        executor = stack.enter_context(_executor(plan, options, run_state.total(), printed.add))
        _load(plan, executor, run_state, printed.add)

        # The set-up is known to work: only now is anything written.
        if options.folder is None:
            printed.send_to(lambda text: print(text, end="", file=sys.stderr))
            records = list(_play(plan, options, executor, run_state, stop_rule))
            return run_state.close(), records
        folder = stack.enter_context(claimed(options.folder, plan.settings, found))
        run_state.withdrawn |= plan.left_out
        _reopen(folder, run_state, stop_rule)
        printed.send_to(folder.log)
        _store(_play(plan, options, executor, run_state, stop_rule), folder, run_state, stop_rule)
        summary = run_state.close()
        save_results(plan, summary, folder.path)
        return summary, folder.path / GAMES


def _executor(
    plan: Plan, options: RunOptions, games: int, log: Log
) -> contextlib.AbstractContextManager[Executor]:
    if options.cluster is None:
        workers = min(options.workers, max(games, 2))
        return on_this_machine(plan.config, plan.entrants, workers, log)
    from cornered.experiments.tournament.workers.dask import on_cluster  # which needs an extra

    return on_cluster(options.cluster, plan.config, plan.entrants, log)


def _load(plan: Plan, executor: Executor, run_state: RunState, log: Log) -> None:
    labels = list(plan.entrants)
    for label, failure in zip(labels, executor.load(labels), strict=True):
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


def _reopen(folder: RunFolder, run_state: RunState, stop_rule: StopRule) -> None:
    games = folder.path / GAMES
    for record in read_records(games):
        run_state.recount(record, games)
        stop_rule.see(record)
    run_state.times.update(folder.times())
    folder.update_settings()


def _play(
    plan: Plan, options: RunOptions, executor: Executor, run_state: RunState, stop_rule: StopRule
) -> Generator[GameRecord, None, None]:
    if stop_rule.is_decided:
        return
    total = run_state.total()
    done = min(run_state.recounted, total)
    with progress_bar(
        plan.config.game.name, total, done, is_shown=options.shows_progress, status=stop_rule.status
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
            yield from executor.play([fixture], lambda _: True)

    yield from early()
    for outcome in executor.play(run_state.to_play(), run_state.is_wanted):
        yield outcome
        yield from early()


def _store(
    games: Generator[GameRecord, None, None],
    folder: RunFolder,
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
