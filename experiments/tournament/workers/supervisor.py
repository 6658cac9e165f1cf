"""Keeps one worker process going. If it hangs or dies, an agent forfeits, and it is replaced."""

import contextlib
import math
import threading
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from cornered.engine.records import Forfeit
from cornered.engine.util.errors import CorneredError, shown
from cornered.experiments.common.text import one_line
from cornered.experiments.tournament.match.clock import Clock
from cornered.experiments.tournament.match.config import (
    GameResult,
    LoadFailure,
    MatchConfig,
)
from cornered.experiments.tournament.match.errors import overtime
from cornered.experiments.tournament.schedule.rotations import Fixture
from cornered.experiments.tournament.workers.process import WorkerLostError, WorkerProcess

Company = frozenset[str]  # the labels of the users' agents whose code has run in a process

_SECONDS_TO_QUIT = 5


class Supervisor:
    def __init__(
        self, config: MatchConfig, payload: bytes, root: Path | None, is_stopped: threading.Event
    ) -> None:
        self._config, self._payload, self._root = config, payload, root
        self._is_stopped = is_stopped
        self.company = Company()
        self._process: WorkerProcess | None = None
        self._loaded: set[str] | None = None  # None until the process has the run's settings
        self._printed = ""

    def load(self, label: str, is_retry: bool = False) -> LoadFailure | None:
        process, loaded = self._ready()
        if label in loaded:
            return None
        is_built_in = label in self._config.built_in
        limit = math.inf if is_built_in else self._config.load_limit or math.inf
        self.company |= {label} - self._config.harmless
        process.send(label)
        try:
            failure: LoadFailure | None = process.receive(limit)
        except WorkerLostError as loss:
            self.shut_down()
            if loss.may_be_from_outside and not is_retry:
                return self.load(label, is_retry=True)
            why = f"it took over {limit:g} s" if loss.status is None else _killed(loss)
            return LoadFailure(f"cannot load the agent {shown(label)}: {why}", loss.stack)
        if failure is None:
            loaded.add(label)
        return failure

    def play(self, fixtures: Sequence[Fixture]) -> list[tuple[GameResult, Company]]:
        outcomes: list[tuple[GameResult, Company]] = []
        waiting, retried = deque(fixtures), None
        while waiting:
            company = self.company | set(waiting[0].labels) - self._config.harmless
            if forfeit := self._seat(waiting[0]):
                outcomes.append((self._forfeited(waiting.popleft(), [], forfeit), company))
                continue
            process, loaded = self._ready()
            batch = []
            for fixture in waiting:
                if not loaded.issuperset(fixture.labels):
                    break
                batch.append(fixture)
            process.send(batch)
            try:
                for _ in batch:
                    outcomes.append((process.receive(), company))
                    waiting.popleft()
            except WorkerLostError as loss:
                self.shut_down()
                fixture = waiting[0]
                if forfeit := self._blame(
                    fixture, process.clock, loss, is_retry=fixture is retried
                ):
                    result = self._forfeited(fixture, process.clock.actions, forfeit)
                    outcomes.append((result, company))
                    waiting.popleft()
                retried = fixture
        return outcomes

    def take_prints(self) -> str:
        printed, self._printed = self._printed, ""
        return printed + (self._process.take_prints() if self._process else "")

    def spawn(self) -> WorkerProcess:
        if self._process is None and not self._is_stopped.is_set():
            self._process = WorkerProcess(self._config.hash_seed)
        if self._process is None or self._is_stopped.is_set():
            raise CorneredError("the run was stopped")
        return self._process

    def end_programs(self) -> None:
        """Let them quit, where `kill` would give them no time."""
        if self._process and (programs := self._config.programs & (self._loaded or set())):
            self._process.send(None)
            with contextlib.suppress(WorkerLostError):
                self._process.receive(_SECONDS_TO_QUIT * len(programs))

    def kill(self) -> None:
        if process := self._process:
            process.kill()

    def shut_down(self) -> None:
        if self._process is not None:
            self._printed = self.take_prints()
            self._process.close()
        self._process = self._loaded = None
        self.company = Company()

    def _ready(self, is_retry: bool = False) -> tuple[WorkerProcess, set[str]]:
        process = self.spawn()
        if self._loaded is None:
            try:
                process.begin(self._payload, self._root)
            except WorkerLostError as loss:
                self.shut_down()
                if loss.may_be_from_outside and not is_retry:
                    return self._ready(is_retry=True)
                last_words = one_line(self.take_prints().strip().rpartition("\n")[2])
                raise CorneredError(f"a worker died as it started ({loss}) {last_words}") from None
            self._loaded = set()
        return process, self._loaded

    def _seat(self, fixture: Fixture) -> Forfeit | None:
        """Load a game's agents. One that loaded before the run, and fails now, forfeits."""
        for seat, label in enumerate(fixture.labels):
            if failure := self.load(label):
                return Forfeit(seat, *failure)
        return None

    def _blame(
        self, fixture: Fixture, clock: Clock, loss: WorkerLostError, is_retry: bool
    ) -> Forfeit | None:
        """None if the game is to be played again, because the death may be no agent's doing."""
        if (seat := clock.seat) is not None and loss.status is None:
            return overtime(self._config, seat, clock.is_bank, loss.stack)
        is_doubtful = seat is None or fixture.labels[seat] in self._config.harmless
        if (is_doubtful or loss.may_be_from_outside) and not is_retry:
            return None
        if seat is None:
            game = " v ".join(fixture.labels)
            raise CorneredError(f"a worker died twice in a game of {game}, between turns ({loss})")
        return Forfeit(seat, _killed(loss), loss.stack)

    def _forfeited(self, fixture: Fixture, actions: list[int], forfeit: Forfeit) -> GameResult:
        config, seats = self._config, len(fixture.labels)
        state = config.deals.state(fixture.deal)
        opening = len(state.history)
        for action in actions:
            state.apply(action)
        record = config.record_of(fixture, state, opening, forfeit)
        return GameResult(record, [0.0] * seats, [0] * seats)


def _killed(loss: WorkerLostError) -> str:
    return f"it killed its process ({loss})"
