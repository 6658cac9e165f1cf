"""Plays a tournament's games, one at a time, in whichever process it finds itself."""

import copy
import re
import time
import traceback
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cornered.engine.agent import Agent, make_agent
from cornered.engine.errors import CorneredError, shown
from cornered.engine.game import Game
from cornered.engine.records import FORMAT, Forfeit, GameRecord, forfeit_returns
from cornered.engine.seeds import derive_seed
from cornered.engine.state import State
from cornered.experiments.tournament.deals import check_openings, deal_state
from cornered.experiments.tournament.entrants import Entrant
from cornered.experiments.tournament.schedule import Fixture, Table

_AGENT_FAULTS = (Exception, SystemExit)
_AGENT_SEEDS = 2**32  # all that numpy.random.seed accepts
_MAX_REASON_LENGTH = 500


class Outcome(NamedTuple):
    """A game, and by seat the time that the agents took over how many turns."""

    record: GameRecord
    seconds: list[float]
    turns: list[int]


class Referee:
    def __init__(
        self,
        game: Game,
        entrants: Mapping[str, Entrant],
        tables: Sequence[Table],
        seed: int,
        opening_turns: int,
    ) -> None:
        self._game, self._entrants = game, entrants
        self._seed, self._opening_turns = seed, opening_turns
        self._copies_needed = dict.fromkeys(entrants, 1)
        for table in tables:
            for label in table:
                self._copies_needed[label] = max(self._copies_needed[label], table.count(label))
        self._agents: dict[str, list[Agent]] = {}
        self._latest_deal: tuple[int, State] | None = None

    def prepare(self) -> None:
        """Build the agents, and compile all that play needs, so that none of it is timed."""
        for label, entrant in self._entrants.items():
            self._agents[label] = []
            for _ in range(self._copies_needed[label]):
                self._agents[label].append(self._build(entrant))
        check_openings(self._game, self._seed, self._opening_turns)
        state = self._game.new_state(0)
        state.apply(state.legal_actions()[0])
        state.view(0)
        for label, agents in self._agents.items():
            for agent in agents:
                try:
                    if hasattr(agent, "prepare"):
                        agent.prepare(self._game)
                except _AGENT_FAULTS as error:
                    raise _cannot("prepare", label, error) from error

    def play(self, fixture: Fixture) -> Outcome:
        game, state = self._game, self._start_of(fixture.deal)
        opening = len(state.history)
        seconds, turns = [0.0] * game.num_players, [0] * game.num_players
        forfeit = self._play_out(fixture, state, seconds, turns)
        record = GameRecord(
            format=FORMAT,
            id=fixture.id,
            game=game.spec,
            agents=list(fixture.labels),
            actions=[game.action_name(action) for _, action in state.history],
            draws=state.draws,
            returns=state.returns() if forfeit is None else forfeit_returns(state, forfeit.seat),
            deal=fixture.deal,
            opening=opening,
            forfeit=forfeit,
        )
        return Outcome(record, seconds, turns)

    def _play_out(
        self, fixture: Fixture, state: State, seconds: list[float], turns: list[int]
    ) -> Forfeit | None:
        labels = fixture.labels
        agents = [self._agents[label][labels[:i].count(label)] for i, label in enumerate(labels)]
        for index, agent in enumerate(agents):
            try:
                if hasattr(agent, "reset"):
                    agent.reset(derive_seed(self._seed, "agent", fixture.id, index) % _AGENT_SEEDS)
            except _AGENT_FAULTS as error:
                return Forfeit(index, f"reset raised {_described(error)}")
        latest_turn = None
        while (seat := state.player) is not None:
            turns[seat] += (seat, state.turn) != latest_turn
            latest_turn = seat, state.turn
            view = state.view(seat)
            start = time.perf_counter()
            try:
                action = agents[seat].act(view)
            except _AGENT_FAULTS as error:
                return Forfeit(seat, f"act raised {_described(error)}")
            finally:
                seconds[seat] += time.perf_counter() - start
            try:
                state.apply(action)
            except CorneredError as error:
                return Forfeit(seat, f"illegal action: {_tidied(str(error))}")
        return None

    def _start_of(self, deal: int) -> State:
        if self._latest_deal is None or self._latest_deal[0] != deal:
            self._latest_deal = deal, deal_state(self._game, self._seed, deal, self._opening_turns)
        return self._latest_deal[1].clone()

    def _build(self, entrant: Entrant) -> Agent:
        """An agent for one seat. An object plays in one seat itself, and is copied for others."""
        source = entrant.source
        try:
            if isinstance(source, str):
                return make_agent(source)
            is_seated = any(source is agent for agents in self._agents.values() for agent in agents)
            return copy.deepcopy(source) if is_seated else source
        except CorneredError:
            raise
        except _AGENT_FAULTS as error:
            raise _cannot("build", entrant.label, error) from error


def _cannot(verb: str, label: str, error: BaseException) -> CorneredError:
    return CorneredError(f"cannot {verb} the agent {shown(label)}: {_described(error)}")


def _described(error: BaseException) -> str:
    # Ctrl-C in compiled code can surface as the cause of a SystemError. It is no agent's fault.
    link: BaseException | None = error
    while link is not None:
        if isinstance(link, KeyboardInterrupt):
            raise link from None
        link = link.__cause__ if isinstance(link, SystemError) else None
    return _tidied(" ".join(traceback.format_exception_only(error)))


def _tidied(message: str) -> str:
    """One short printable line, without the addresses that differ from run to run."""
    line = re.sub(r" at 0x[0-9A-Fa-f]+", "", " ".join(message.split()))[:_MAX_REASON_LENGTH]
    return "".join(character if character.isprintable() else "?" for character in line)
