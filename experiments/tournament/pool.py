"""The instances of agents that one referee keeps, and the settings under which they play."""

import contextlib
import copy
import itertools
import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple, Self

import psutil

from cornered.agents.host.hosted import HostedInstance
from cornered.agents.host.instance import AgentError, Instance, LateError, LocalInstance, Opened
from cornered.agents.host.processes import ForkServer
from cornered.engine.game import Game
from cornered.engine.players.agent import PolicyAgent
from cornered.engine.players.compiled import (
    Autoplayer,
    CompiledAgent,
    acts_briefly,
    compile_agent,
    is_searching,
)
from cornered.engine.records import GameRecord
from cornered.engine.util.checks import check_float
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.util.printing import as_log
from cornered.engine.util.seeds import AGENT_SEEDS, derive_seed
from cornered.experiments.tournament.config import MAX_SECONDS
from cornered.experiments.tournament.entrants import Entrant
from cornered.experiments.tournament.identity import (
    ADVICE,
    changed_in_run,
    digest_of,
    opened_by_program,
)
from cornered.experiments.tournament.openings import Deals
from cornered.experiments.tournament.store import WRITTEN

_NUMBER = r"\s*(\d{1,20}\.?\d{0,20}|\.\d{1,20})\s*"

MISSING = "missing"  # in place of the digest of a file that an agent looked for in vain
MOST_PRINTED = 1_000_000  # characters for each agent

# Each takes two or three of the 256 open files that macOS allows. A spawned one shares no memory.
MOST_INSTANCES, MOST_SPAWNED = 64, 8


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


class BuiltInInstance(LocalInstance):
    """It is compiled, or prepared for `act`, when a table first needs that.

    An agent that searches keeps only one memory, so once it has played by `act`, it stays so.
    """

    _compiled: CompiledAgent | None = None
    _may_compile = _can_act = False

    def __init__(self, config: MatchConfig, has_only_built_in: bool, peeks: bool) -> None:
        super().__init__(runs_users_code=False)
        self._config, self._has_only_built_in = config, has_only_built_in
        self._peeks = peeks  # compiled play always hides the other hands

    def compiled(self) -> CompiledAgent | None:
        """None if it must play by `act`."""
        if self._compiled is None and self._may_compile:
            config, compiled = self._config, compile_agent(self.agent, self._config.game, 1)
            is_timed = config.turn_limit or config.time_control
            self._compiled = None if is_timed and is_searching(self.agent) else compiled
            self._may_compile = self._compiled is not None
        return self._compiled

    def prepare_to_act(self) -> None:
        if not self._can_act:
            super()._prepare(self._config.game)
            self._can_act = True
            if self._may_compile and is_searching(self.agent):
                self._compiled, self._may_compile = None, False

    def _prepare(self, game: Game) -> None:
        is_recorded = self._config.record_search and hasattr(type(self.agent), "analysis")
        self._may_compile = acts_briefly(self.agent) and not is_recorded and not self._peeks
        if self._has_only_built_in and (compiled := self.compiled()):
            Autoplayer(game).prepare(compiled)
        else:
            self.prepare_to_act()


class News(NamedTuple):
    """What has happened beside the games."""

    printed: str  # with a label on each line
    files: list[tuple[str, str, str, bool]]  # for each one opened, arguments of `FileDigests.add`
    reloading: float  # seconds that were spent on loading because the pool is too small


@dataclass(eq=False)
class _Kept:
    label: str
    instance: Instance
    share: float  # of the pool's room
    last_used: int = 0
    deals: set[int] = field(default_factory=set)  # those of which it has seen a hand


class Pool:
    """With hidden hands, no instance of a user's agent meets a deal twice, as in duplicate poker.
    When the pool is full, the instance that has waited longest makes room."""

    def __init__(
        self,
        config: MatchConfig,
        entrants: Mapping[str, Entrant],
        server: ForkServer | None,
        may_use_objects: bool = True,
    ) -> None:
        self._config, self._entrants, self._server = config, entrants, server
        self._kept: defaultdict[str, list[_Kept]] = defaultdict(list)
        self.has_only_built_in = all(each.is_built_in for each in entrants.values())
        self._uses = itertools.count(1)
        # By id, each agent object that has played, and an untouched copy or why there is none.
        self._spares: dict[int, Any] = {}
        self._may_use_objects = may_use_objects
        self._printed, self._lines = Counter[str](), list[str]()
        self._stamps: dict[tuple[str, str], object] = {}  # by label and path, when it was reported
        self._files: list[tuple[str, str, str, bool]] = []
        self._has_overflowed, self._reloading = False, 0.0

    def seat(self, label: str, deal: int | None, taken: Collection[object] = ()) -> Instance:
        """An instance that has no other seat. Raises `AgentError` if none can be loaded."""
        is_secret = self._config.game.has_secrets and not self._entrants[label].is_built_in
        for kept in self._kept[label].copy():
            if kept.instance not in taken and deal not in kept.deals:
                if kept.instance.is_alive:
                    break
                self._drop(kept)
        else:
            kept = self._load(self._entrants[label], taken)
        kept.last_used = next(self._uses)
        if is_secret and deal is not None:
            kept.deals.add(deal)
        return kept.instance

    def collect(self, label: str, instance: Instance, is_loading: bool = False) -> None:
        """Take in what it has printed and opened."""
        if text := instance.take_output():
            self.log(label, text)
        if opened := instance.opened.copy():
            instance.opened.clear()
            self._note_files(label, opened, is_loading)

    def log(self, label: str, text: str) -> None:
        if (room := MOST_PRINTED - self._printed[label]) > 0:
            self._printed[label] += len(text)
            text = text if len(text) < room else f"{text[:room]}\n(the rest is left out)"
            self._lines += [as_log(f"[{label}] {line}\n") for line in text.splitlines()]

    def take_news(self) -> News:
        news = News("".join(self._lines), self._files, self._reloading)
        self._lines, self._files, self._reloading = [], [], 0.0
        return news

    def close(self) -> None:
        for kept in self._all():
            self._drop(kept)

    def _all(self) -> list[_Kept]:
        return list(itertools.chain.from_iterable(self._kept.values()))

    def _load(self, entrant: Entrant, taken: Collection[object]) -> _Kept:
        config, label, started = self._config, entrant.label, perf_counter()
        limit = math.inf if entrant.is_built_in else config.load_limit or math.inf
        agent = None if entrant.agent is None else self._object(entrant)
        build = entrant.builder if agent is None else lambda: agent
        instance: Instance
        if entrant.is_users_python and entrant.agent is None:
            instance = HostedInstance(config.game, self._server, limit)
        elif entrant.is_built_in:
            instance = BuiltInInstance(config, self.has_only_built_in, entrant.peeks)
        else:
            instance = LocalInstance(entrant.is_users_python)
        self._kept[label].append(kept := _Kept(label, instance, 0))
        try:
            memory_before = 0 if self._server is None else _memory_of(instance)
            named = itertools.chain(entrant.code, *entrant.named.values())
            self._note_files(label, dict.fromkeys(named, False))
            seed = derive_seed(config.deals.seed, "load", label) % AGENT_SEEDS
            instance.load(build, config.game, seed, limit)
        except AgentError as error:
            self._drop(kept)
            why = f"it took over {limit:g} s" if isinstance(error, LateError) else error.reason
            if entrant.is_built_in and error.verb == "build" and not entrant.code:
                raise CorneredError(why) from None  # a slip in the spec
            reason = f"cannot {error.verb} the agent {short_repr(label)}: {why}"
            raise AgentError(reason, error.traceback) from None
        if entrant.spec.is_program and instance.pid:
            instance.opened |= opened_by_program(instance.pid)
        self.collect(label, instance, is_loading=True)
        if not entrant.is_built_in and (agent is None or agent is not entrant.agent):
            kept.share = self._share_of(instance, _memory_of(instance) - memory_before)
            self._make_room([instance, *taken])
            self._reloading += (perf_counter() - started) * self._has_overflowed
        return kept

    def _object(self, entrant: Entrant) -> Any:
        """The caller's object plays in one seat itself. Copies play in any other."""
        agent, key = entrant.agent, id(entrant.agent)
        if key not in self._spares:
            is_needed = self._config.may_need_copies or not self._may_use_objects
            self._spares[key] = _copy_of(agent) if is_needed else agent
            if self._may_use_objects or isinstance(self._spares[key], Exception):
                return agent
        spare = self._spares[key]
        found = spare if isinstance(spare, Exception) else _copy_of(spare)
        if isinstance(found, Exception):
            raise CorneredError(
                f"the agent {short_repr(entrant.label)} needs copies of itself, for its other "
                f"seats or so that it never meets a deal twice, and cannot be copied ({found}); "
                f"{ADVICE}"
            )
        return found

    def _share_of(self, instance: Instance, memory: int) -> float:
        """The workers' pools together may fill half of the machine's memory."""
        is_spawned = isinstance(instance, HostedInstance) and self._server is None
        room = psutil.virtual_memory().total / 2 / self._config.workers
        return max(1 / (MOST_SPAWNED if is_spawned else MOST_INSTANCES), memory / room)

    def _make_room(self, taken: Collection[object]) -> None:
        excess = sum(kept.share for kept in self._all()) - 1
        for kept in sorted(self._all(), key=lambda kept: kept.last_used):
            if excess > 0 and kept.share and kept.instance not in taken:
                excess -= kept.share
                self._has_overflowed |= kept.instance.is_alive
                self._drop(kept)

    def _drop(self, kept: _Kept) -> None:
        self._kept[kept.label].remove(kept)
        kept.instance.close()
        self.collect(kept.label, kept.instance)

    def _note_files(self, label: str, opened: Opened, is_loading: bool = False) -> None:
        entrant = self._entrants[label]
        for path, is_written in opened.items():
            if (stamp := _stamp_of(path, is_written)) == self._stamps.get((label, path)):
                continue
            digest = stamp if isinstance(stamp, str) else digest_of(path)
            if digest not in (entrant.code.get(path, digest), WRITTEN):
                raise changed_in_run(label, path)  # before the new code can play
            if self._stamps.get((label, path)) != WRITTEN and not (
                is_written and digest == MISSING
            ):
                self._stamps[label, path] = stamp
                self._files.append((label, path, digest, is_loading and entrant.is_users_python))


def _stamp_of(path: str, is_written: bool) -> str | tuple[int, ...]:
    """What changes with a file, and is quicker to take than its digest."""
    if not os.path.isfile(path):  # noqa: PTH113 (Path refuses some text)
        return MISSING
    stat = Path(path).stat()
    is_output = is_written and not path.endswith(".py")
    return WRITTEN if is_output else (stat.st_ino, stat.st_size, stat.st_ctime_ns)


def _memory_of(instance: Instance) -> int:
    with contextlib.suppress(psutil.Error):
        return psutil.Process(instance.pid).memory_info().rss if instance.pid else 0
    return 0


def _copy_of(agent: Any) -> Any:
    """Or the error. A policy may have a memory too, but is shared if it cannot be copied."""
    is_policy = isinstance(agent, PolicyAgent)
    try:
        return PolicyAgent(copy.deepcopy(agent.policy)) if is_policy else copy.deepcopy(agent)
    except Exception as error:  # copying runs the object's own code
        return agent if is_policy else error
