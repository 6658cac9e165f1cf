"""Plays a tournament's games, one at a time, in whichever process it finds itself."""

import copy
import math
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from contextvars import Context, copy_context
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import msgspec

from cornered.agents.uniform import RandomAgent
from cornered.engine.internal import last_action
from cornered.engine.players.autoplay import Autoplayer
from cornered.engine.players.compiled import compile_agent
from cornered.engine.players.import_isolation import import_scope_of
from cornered.engine.players.loader import Agent, build_agent
from cornered.engine.players.process_agent import ProgramError, close_agent, tell_result
from cornered.engine.records import Forfeit, GameRecord, SearchRecord, format_for
from cornered.engine.state import State
from cornered.engine.util.errors import CorneredError, shown
from cornered.engine.util.seeds import AGENT_SEEDS, derive_seed
from cornered.experiments.common.text import one_line
from cornered.experiments.tournament.entrants.entrant import Entrant
from cornered.experiments.tournament.entrants.files import digest_of
from cornered.experiments.tournament.match.clock import SIZE, Clock
from cornered.experiments.tournament.match.config import (
    GameResult,
    LoadFailure,
    MatchConfig,
)
from cornered.experiments.tournament.match.errors import (
    described,
    forfeit_for,
    is_ctrl_c,
    overtime,
    ran_users_code,
    traceback_of,
)
from cornered.experiments.tournament.match.isolation import (
    OwnAlarms,
    put_back_afterwards,
    seed_generators,
)
from cornered.experiments.tournament.match.searches import search_record
from cornered.experiments.tournament.schedule.rotations import Fixture


class Referee:
    def __init__(
        self,
        config: MatchConfig,
        entrants: Mapping[str, Entrant],
        shared_clock: Clock | None = None,
    ) -> None:
        self._config, self._entrants = config, entrants
        self._clock = shared_clock or Clock(bytearray(SIZE))
        self._is_in_worker = shared_clock is not None
        self._agents: dict[str, list[Agent]] = {}
        self._import_scopes: dict[str, AbstractContextManager[None]] = {}
        self._alarms: dict[str, AbstractContextManager[None]] = {}
        # NumPy's and `decimal`'s settings are context variables. Labels of one file share theirs.
        self._contexts: defaultdict[str, Context] = defaultdict(copy_context)
        self._instant: set[str] = set()  # labels that need neither the clock nor Ctrl-C
        self._autoplayer: Autoplayer | None = None
        self._latest_deal: tuple[int, State] | None = None
        bank, limit = (config.time_control or [math.inf])[0], config.turn_limit or math.inf
        self._first_limit = min(bank, limit), bank < limit  # and whether that is the bank

    def warm_up(self) -> None:
        """Compile what play needs, and in timed games all that an agent may ask of a view."""
        state = self._config.game.new_state(0)
        view = state.view(0)
        if self._config.is_timed:
            view.observation()
            guess = view.sample(0)
            guess.evaluate()
            guess.key()
            guess.playout(0)
        state.apply(state.legal_actions()[0])

    def load(self, label: str) -> LoadFailure | None:
        """Build and prepare an agent for each seat that a label takes, unless that is done."""
        if label in self._agents:
            return None
        entrant, verb = self._entrants[label], "build"
        _check_unchanged(entrant)
        agents: list[Agent] = []
        self._alarms[label] = OwnAlarms() if self._is_in_worker else nullcontext()
        self._show_arguments(label)
        self._clock.start(label, 0, math.inf)
        try:
            with put_back_afterwards():
                with self._alarms[label]:
                    for _ in range(self._config.copies[label]):
                        agents.append(self._context(label).run(self._build, entrant, bool(agents)))
                file, verb = entrant.file, "prepare"
                self._import_scopes[label] = import_scope_of(Path(file)) if file else nullcontext()
                for agent in agents:
                    if hasattr(agent, "prepare"):
                        self._call(label, agent.prepare, self._config.game)
        except BaseException as error:
            self._pass_on_ctrl_c(error)
            if isinstance(error, CorneredError) and verb == "build" and not entrant.digests:
                raise  # a slip in the spec, such as a misspelt name
            if isinstance(error, ProgramError):
                reason = f"cannot start the agent {shown(label)}: {one_line(error.reason)}"
                return LoadFailure(reason, error.last_lines)
            is_plain = isinstance(error, CorneredError)
            why = one_line(str(error)) if is_plain else described(error)
            is_ours = is_plain and (entrant.is_own_code or not ran_users_code(error))
            traceback = "" if is_ours else traceback_of(error)
            return LoadFailure(f"cannot {verb} the agent {shown(label)}: {why}", traceback)
        finally:
            self._clock.stop()
        self._agents[label] = agents
        if type(agents[0]) is RandomAgent:
            self._instant.add(label)
        return None

    def play(self, fixture: Fixture) -> GameResult:
        """Its agents must be loaded."""
        self._clock.clear()
        start, labels = self._start_of(fixture.deal), fixture.labels
        if self._instant.issuperset(labels):
            return self._play_compiled(fixture, start)
        state, opening = start.clone(), len(start.history)
        agents = [self._agents[label][labels[:i].count(label)] for i, label in enumerate(labels)]
        seconds, turns = [0.0] * len(labels), [0] * len(labels)
        if not self._config.built_in.issuperset(labels):
            seed_generators(self._seed_for(fixture, "everyone"))
        searches: list[SearchRecord | None] = [None] * opening
        with put_back_afterwards():
            forfeit = self._reset(fixture, agents)
            forfeit = forfeit or self._play_out(fixture, agents, state, seconds, turns, searches)
        record = self._config.record_of(fixture, state, opening, forfeit)
        for seat, agent in enumerate(agents):
            self._clock.label = labels[seat]
            tell_result(agent, state, seat, record.returns)
        if any(searches):
            record = msgspec.structs.replace(record, search=searches[: len(record.actions)])
        return GameResult(record, seconds, turns)

    def close(self) -> None:
        """Let the programs quit."""
        for label, agents in self._agents.items():
            self._clock.label = label
            for agent in agents:
                close_agent(agent)

    def _play_compiled(self, fixture: Fixture, start: State) -> GameResult:
        """The same game as through `act`, in one call. Its time is shared out by turns."""
        game = start.game
        if self._autoplayer is None:
            compiled = compile_agent(self._agents[fixture.labels[0]][0], game, game.num_players)
            assert compiled is not None
            self._autoplayer = Autoplayer(game, compiled)
        seeds = [self._seed_for(fixture, seat) for seat in range(len(fixture.labels))]
        began = perf_counter()
        actions, draws, returns, turns = self._autoplayer.finish(start, seeds)
        each = (perf_counter() - began) / sum(turns)
        position = self._config.deals.start_position(fixture.deal)
        record = GameRecord(
            format=format_for(position),
            id=fixture.id,
            game=game.spec,
            agents=list(fixture.labels),
            actions=actions,
            draws=draws,
            returns=returns,
            deal=fixture.deal,
            start_position=position,
            opening=len(start.history),
        )
        return GameResult(record, [each * count for count in turns], turns)

    def _seed_for(self, fixture: Fixture, seat: int | str) -> int:
        return derive_seed(self._config.deals.seed, "agent", fixture.id, seat) % AGENT_SEEDS

    def _reset(self, fixture: Fixture, agents: list[Agent]) -> Forfeit | None:
        """It may take as long as a first turn, and costs nothing of the bank."""
        limit, is_bank = self._first_limit
        for seat, (label, agent) in enumerate(zip(fixture.labels, agents, strict=True)):
            try:
                if label in self._config.programs:  # one that failed starts afresh, off the clock
                    self._clock.start(label, seat, math.inf)
                    agent.prepare(self._config.game)  # type: ignore[attr-defined]
                self._clock.start(label, seat, limit, is_bank)
                if hasattr(agent, "reset"):
                    self._call(label, agent.reset, self._seed_for(fixture, seat))
            except BaseException as error:
                return self._raised(seat, "reset", error)
            finally:
                spent = self._clock.stop()
            if spent > limit:
                return overtime(self._config, seat, is_bank)
        return None

    def _play_out(
        self,
        fixture: Fixture,
        agents: list[Agent],
        state: State,
        seconds: list[float],
        turns: list[int],
        searches: list[SearchRecord | None],
    ) -> Forfeit | None:
        config, clock = self._config, self._clock
        first_bank, increment = config.time_control or (math.inf, 0.0)
        latest_turn, left = None, math.inf
        while (seat := state.player) is not None:
            if (seat, state.turn) != latest_turn:
                latest_turn, left = (seat, state.turn), config.turn_limit or math.inf
                turns[seat] += 1
            bank = first_bank + increment * (turns[seat] - 1) - seconds[seat]
            view = state.view(
                seat,
                time_limit=config.turn_limit and left,
                bank=config.time_control and bank,
                increment=increment,
            )
            label, allowed, forfeit = fixture.labels[seat], min(left, bank), None
            clock.start(label, seat, allowed, bank < left)
            try:
                action = self._call(label, agents[seat].act, view)
            except BaseException as error:
                forfeit = self._raised(seat, "act", error)
            spent = clock.stop()
            seconds[seat] += spent
            if spent > allowed and (forfeit is None or label in config.programs):
                return overtime(config, seat, bank < left, forfeit.traceback if forfeit else "")
            if forfeit is not None:
                return forfeit
            left -= spent
            if config.record_search:
                clock.start(label, seat, *self._first_limit)  # in case it hangs; it is not charged
                try:
                    searches.append(self._call(label, partial(search_record, agents[seat]), view))
                except BaseException as error:
                    return self._raised(seat, "reading its analysis", error)
                finally:
                    clock.stop()
            try:
                state.apply(action)
            except CorneredError as error:
                return Forfeit(seat, f"illegal action: {one_line(str(error))}")
            except Exception as error:
                return self._raised(seat, "illegal action: reading it", error)
            clock.note(last_action(state))
        return None

    def _call(self, label: str, method: Callable[[Any], Any], argument: object) -> Any:
        """A user's agent has its own modules, timers and context variables meanwhile."""
        if label in self._config.harmless:
            return method(argument)
        self._show_arguments(label)
        with self._import_scopes[label], self._alarms[label]:
            return self._context(label).run(method, argument)

    def _show_arguments(self, label: str) -> None:
        if self._is_in_worker:
            sys.argv[:] = [self._entrants[label].file or ""]

    def _context(self, label: str) -> Context:
        return self._contexts[self._entrants[label].file or label]

    def _raised(self, seat: int, what: str, error: BaseException) -> Forfeit:
        self._pass_on_ctrl_c(error)
        return forfeit_for(seat, what, error)

    def _pass_on_ctrl_c(self, error: BaseException) -> None:
        """A worker hears no Ctrl-C, so there an agent raised it."""
        if not self._is_in_worker and is_ctrl_c(error):
            raise KeyboardInterrupt from None

    def _start_of(self, deal: int) -> State:
        if self._latest_deal is None or self._latest_deal[0] != deal:
            self._latest_deal = deal, self._config.deals.state(deal)
        return self._latest_deal[1]

    def _build(self, entrant: Entrant, is_copy: bool) -> Agent:
        """An agent for one seat. An object plays in one seat itself, and is copied for others."""
        if entrant.agent is None:
            return build_agent(entrant.head, entrant.options)
        is_seated = any(entrant.agent is agents[0] for agents in self._agents.values())
        return copy.deepcopy(entrant.agent) if is_copy or is_seated else entrant.agent


def _check_unchanged(entrant: Entrant) -> None:
    """A worker may load an agent hours into a run, and one label must stay one agent."""
    for path, digest in entrant.digests.items() if entrant.agent is None else ():
        is_certain = entrant.is_program or path.endswith((".py", ".safetensors"))
        if is_certain and digest_of(Path(path)) != digest:
            raise CorneredError(
                f"{path}, of the agent {shown(entrant.label)}, has changed since the run began; "
                "put it back to resume"
            )
