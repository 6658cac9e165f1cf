"""Runs a batch: sets its opponents, and calls each in turn until every environment is done.

An opponent is compiled, or a policy function, or any agent in Python.
"""

import os
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cornered.engine.envs import deals
from cornered.engine.envs.batch_kernels import (
    DEALING,
    FINISHING,
    GIVING_UP,
    READING,
    RESIGN,
    Batch,
    Step,
    accept_actions,
    add_action,
    add_actions,
    empty_step,
    new_batch,
    play_envs,
    read_history,
    show_opponents,
)
from cornered.engine.envs.opponents import (
    Copies,
    Opponents,
    is_users_spec,
    originals_of,
    with_places,
)
from cornered.engine.game import Game
from cornered.engine.inputs import FEATURES, OBSERVATIONS, Inputs
from cornered.engine.jit.direct import Direct
from cornered.engine.jit.record import Array
from cornered.engine.kernels.seats import NOBODY
from cornered.engine.players.agent import Adapter, Policy, ProcessAgent, ask_policy
from cornered.engine.players.compiled import (
    HISTORY_LENGTH,
    CompiledAgent,
    acts_briefly,
    compile_agent,
)
from cornered.engine.state import State
from cornered.engine.util.errors import CorneredError, IllegalActionError
from cornered.engine.util.seeds import AGENT_SEEDS, derive_seed
from cornered.engine.util.threads import result_of, split_rows

_NUMBERS = np.arange(RESIGN + 1).astype(object)


@dataclass(slots=True)
class Replay:
    """One episode. Its actions are played only when its state is asked for."""

    episode: int
    deal: int
    learner: int
    state: State | None = None
    unplayed: list[int] = field(default_factory=list)
    ready: set[int] = field(default_factory=set)  # the seats whose agents have been reset


class Replays:
    _read: Any
    _add: Any

    def __init__(self, game: Game, batch: Batch) -> None:
        self.__setstate__((game, batch, {}))

    def read(self, index: int) -> Replay:
        """Take in an environment's latest actions, which frees its history for more."""
        if self._read is None:
            self._read = read_history.bind(self._batch, 0, Direct(_NUMBERS))
        episode, deal, learner, actions = self._read(self._batch, index, _NUMBERS)
        if (replay := self._latest.get(index)) is None or replay.episode != episode:
            replay = self._latest[index] = Replay(episode, deal, learner)
        replay.unplayed += actions
        return replay

    def played(self, index: int) -> tuple[Replay, State]:
        """With its state, which is one object for the whole episode."""
        replay = self.read(index)
        state = replay.state = replay.state or self._game.new_state(replay.deal)
        for action in replay.unplayed:
            if action == RESIGN:
                state.resign()
            else:
                state.apply(action)
        replay.unplayed.clear()
        return replay, state

    def add(self, index: int, action: int) -> None:
        """Tell the batch of an action that has been played on a replay's state."""
        if self._add is None:
            self._add = add_action.bind(self._batch, 0, 0)
        self._add(self._batch, index, action)

    def __getstate__(self) -> tuple[Game, Batch, dict[int, Replay]]:
        return self._game, self._batch, self._latest

    def __setstate__(self, state: tuple[Game, Batch, dict[int, Replay]]) -> None:
        self._game, self._batch, self._latest = state
        self._read = self._add = None


class CompiledOpponent:
    """Plays inside the batch's compiled call, with a `CompiledAgent` for each thread."""

    def __init__(self, game: Game, agent: Any, parts: Sequence[range]) -> None:
        self.source: object = None  # the spec or the object that the user gave
        self.compiled_agents: list[CompiledAgent] = []
        for part in parts:
            copies = len(part) * (game.num_players - 1)
            compiled = compile_agent(agent, game, copies, len(parts))
            self.compiled_agents += [compiled] if compiled else []
        self.is_slow = agent is not None and bool(self.compiled_agents) and agent._is_slow


class PolicyOpponent:
    """A function, asked about all the environments that wait for it at once."""

    _calls: Any = None

    def __init__(self, game: Game, policy: Policy, inputs: Inputs) -> None:
        self._game, self.policy, self._inputs = game, policy, inputs

    def answer(self, batch: Batch, indices: Array) -> None:
        rows = self._inputs.empty(self._game, len(indices))
        masks = np.empty((len(indices), self._game.num_actions), np.int8)
        shown = batch, self._inputs, indices, rows, masks
        if self._calls is None:
            self._calls = show_opponents.bind(*shown), add_actions.bind(batch, indices, indices)
        show, add = self._calls
        show(*shown)
        add(batch, indices, ask_policy(self.policy, rows, masks).astype(np.int64))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_calls": None}


class PythonOpponent:
    """Copies of any agent. Each gets its views from a `State` that replays its game."""

    def __init__(self, game: Game, copies: Copies) -> None:
        self._others, self.copies = game.num_players - 1, copies

    def answer(self, replays: Replays, index: int) -> None:
        """Act for as long as the seat is to act and the learner is in, or the history is full."""
        replay, state = replays.played(index)
        seat = state._player
        agent = self.agent(index, seat, replay)
        for _ in range(HISTORY_LENGTH):
            action = agent.act(state.view(seat))
            try:
                state.apply(action)
            except CorneredError as error:
                raise IllegalActionError(f"the opponent in seat {seat}: {error}") from None
            replays.add(index, state._history[-1][1])
            if state._player != seat or not state._seats_in >> replay.learner & 1:
                return

    def agent(self, index: int, seat: int, replay: Replay) -> Adapter:
        """The copy in this seat, which has been reset for the episode."""
        agent = self.copies[index * self._others + seat - (seat > replay.learner)]
        if seat not in replay.ready:
            replay.ready.add(seat)
            agent.reset(deals.agent_seed(replay.deal, seat))
        return agent


class ProgramOpponent(PythonOpponent):
    """One process for each place plays all the environments, so none sees two hands of a game.

    To go back to a game, it is reset, and so is told that game from its beginning.
    """

    def __init__(self, game: Game, source: object, places: list[int]) -> None:
        agents = originals_of(source, len(places))
        super().__init__(game, Copies(game, agents, places, is_users_spec(source)))
        self.source, self.places = source, places
        self._latest: dict[int, int] = {}  # for each place, the environment that it last played

    def agent(self, index: int, seat: int, replay: Replay) -> Adapter:
        place = seat - (seat > replay.learner)
        if seat in replay.ready and self._latest[place] != index and replay.state is not None:
            # With the same seed again, it would draw the same random numbers in every turn.
            seed = derive_seed(deals.agent_seed(replay.deal, seat), len(replay.state._history))
            self.copies[place].reset(seed % AGENT_SEEDS)
        self._latest[place] = index
        return super().agent(0, seat, replay)


BatchOpponent = CompiledOpponent | PolicyOpponent | PythonOpponent


def batch_opponent(
    game: Game,
    inputs: Inputs,
    opponent: Any,
    copies: Sequence[int],
    parts: Sequence[range],
    present: Collection[BatchOpponent],
) -> BatchOpponent:
    """The quickest way for the opponent to play. Copies are numbered by environment, then by place.

    One that is `present` already is used again, so that it has one memory and gets one call.
    """
    places = sorted({number % (game.num_players - 1) for number in copies})
    for each in present:
        if isinstance(each, CompiledOpponent) and each.source == opponent:
            return each
        if isinstance(each, ProgramOpponent) and (each.source, each.places) == (opponent, places):
            return each
    agents = originals_of(opponent, 1)
    if isinstance(agents[0], ProcessAgent):
        return ProgramOpponent(game, opponent, places)
    if (compiled := CompiledOpponent(game, agents[0], parts)).compiled_agents:
        compiled.source = opponent
        return compiled
    if policy := _as_policy(game, inputs, agents[0]):
        policies = (each for each in present if isinstance(each, PolicyOpponent))
        return next((each for each in policies if each.policy == policy.policy), policy)
    if is_spec := is_users_spec(opponent):
        agents = originals_of(opponent, len(copies))
    return PythonOpponent(game, Copies(game, agents, copies, is_spec))


def single_opponent(game: Game, inputs: Inputs, opponent: Any, places: list[int]) -> BatchOpponent:
    """A user's object plays itself, so that they can watch it. A long search sees Ctrl-C."""
    agents = originals_of(opponent, len(places))
    may_compile = agents[0] is not opponent and acts_briefly(agents[0])
    if may_compile and (compiled := CompiledOpponent(game, agents[0], [range(1)])).compiled_agents:
        return compiled
    policy = _as_policy(game, inputs, agents[0])
    return policy or PythonOpponent(game, Copies(game, agents, places, may_play=True))


def _as_policy(game: Game, inputs: Inputs, agent: Any) -> PolicyOpponent | None:
    """A function is shown what the learner is. A trained model is shown what it was trained on."""
    if not hasattr(agent, "_policy_for") or (policy := agent._policy_for(game)) is None:
        return None
    if (reads_features := agent._reads_features(game)) is not None:
        inputs = FEATURES if reads_features else OBSERVATIONS
    return PolicyOpponent(game, policy, inputs)


class BatchRunner:
    def __init__(
        self,
        game: Game,
        size: int,
        seat: int,
        opening_turns: int,
        resets_at_once: bool,
        threads: int,
        *,
        inputs: Inputs = OBSERVATIONS,
        is_single: bool = False,
    ) -> None:
        self._game, self._is_single = game, is_single
        self.batch = new_batch(game, inputs, size, seat, opening_turns, resets_at_once)
        self.replays = Replays(game, self.batch)
        self._parts = split_rows(size, threads)
        self._nobody = CompiledOpponent(game, None, self._parts)
        self._opponents: dict[int, BatchOpponent] = {}
        self._numbers_used, self._has_new_lineups = 0, False
        self._first = NOBODY  # the compiled opponent whose call begins a step
        self._in_python: dict[int, PythonOpponent] = {}
        self._call: Any = None
        self._accept: Any = None
        self._pools: dict[int, ThreadPoolExecutor] = {}  # by process: a fork has no threads

    def set_opponents(self, opponents: Opponents, indices: Sequence[int]) -> None:
        """Give these environments new opponents, from their next deal on."""
        others = self._game.num_players - 1
        lineup, numbers_used = np.full(others, NOBODY), self._numbers_used
        for opponent, places in with_places(self._game, opponents):
            copies = [index * others + place for index in indices for place in places]
            given = self._game, self.batch.inputs, opponent, copies
            lineup[places] = self._number(
                single_opponent(*given)
                if self._is_single
                else batch_opponent(*given, self._parts, self._opponents.values())
            )
        self.batch.envs["next_lineup"][indices, :others] = lineup
        self._has_new_lineups = True
        if self._numbers_used > numbers_used:
            self._dismiss_unused()

    def start_over(self, chosen: Array, first_deals: dict[int, int]) -> None:
        """Have the chosen environments deal again at the next `play`."""
        envs = self.batch.envs
        envs["is_shown"], envs["waits_for"] = False, NOBODY
        envs["phase"][chosen], envs["redeals"][chosen] = DEALING, 0
        seeded = list(first_deals)
        envs["deal"][seeded] = np.array(list(first_deals.values()), np.uint64)
        envs["is_seeded"][seeded] = True

    def start_all(self, seed: int) -> Step:
        """Deal every environment afresh, as `reset(seed=seed)` does, and play."""
        size = len(self.batch.envs)
        self.start_over(
            np.ones(size, np.bool_), {i: deals.first_deal(seed + i) for i in range(size)}
        )
        return self.play()

    def accept(self, actions: Array, must_be_legal: bool, resets_now: bool) -> int:
        """Take the learners' actions, all or none. Returns the first one refused, or NOBODY."""
        arguments = self.batch, actions.astype(np.int64), must_be_legal, resets_now
        self._accept = self._accept or accept_actions.bind(*arguments)
        return int(self._accept(*arguments))

    def play(self, reused: Step | None = None) -> Step:
        """Play until each learner is to act or is done, and return the results."""
        if self._has_new_lineups:
            self._dismiss_unused()
        envs = self.batch.envs
        step = empty_step(self._game, self.batch.inputs, len(envs), reused)
        number = self._first
        while self._play_compiled(number, step):
            waits_for = envs["waits_for"].copy()
            awaited = np.unique(waits_for[waits_for != NOBODY]).tolist()
            # Compiled opponents go first, so that the others are asked as seldom as can be.
            if (number := self._first_compiled(awaited)) == NOBODY:
                for each in awaited:
                    self.answer(each, np.flatnonzero(waits_for == each))
                number = self._first
        return step

    def answer(self, number: int, indices: Array) -> None:
        """Do in Python what these environments wait for."""
        if (opponent := self._in_python.get(number)) is not None:
            for index in indices.tolist():
                opponent.answer(self.replays, index)
        elif number == READING:
            for index in indices.tolist():
                self.replays.read(index)
        elif number == FINISHING:
            for index in indices.tolist():
                for agent, seat, state in self._python_agents(index):
                    agent.finish(state.view(seat))
            self.batch.envs["waits_for"][indices] = NOBODY
        elif number == GIVING_UP:
            raise deals.never_to_act()
        else:
            policy: Any = self._opponents[number]
            policy.answer(self.batch, indices)

    def reset_python_opponents(self, index: int) -> None:
        """Now, and not when each is first to act."""
        if self._in_python:
            self._python_agents(index)

    def compiled_agents(self) -> tuple[int, dict[int, CompiledAgent], bool]:
        """The number to call first, one thread's agents by number, and whether any is slow."""
        self._dismiss_unused()
        numbered = [*self._opponents.items(), (NOBODY, self._nobody)]
        compiled = {n: each for n, each in numbered if isinstance(each, CompiledOpponent)}
        agents = {number: each.compiled_agents[0] for number, each in compiled.items()}
        return self._first, agents, any(each.is_slow for each in compiled.values())

    def close(self) -> None:
        if pool := self._pools.pop(os.getpid(), None):
            pool.shutdown()
        for opponent in self._in_python.values():
            opponent.copies.close()

    def _python_agents(self, index: int) -> list[tuple[Adapter, int, State]]:
        """Those in an environment's episode, each reset for it, with its seat and the state."""
        found = []
        for place, number in enumerate(self.batch.envs["lineup"][index].tolist()):
            if (opponent := self._in_python.get(number)) is not None:
                replay, state = self.replays.played(index)
                seat = place + (place >= replay.learner)
                found.append((opponent.agent(index, seat, replay), seat, state))
        return found

    def _number(self, opponent: BatchOpponent) -> int:
        for number, each in self._opponents.items():
            if each is opponent:
                return number
        self._opponents[self._numbers_used] = opponent
        self._numbers_used += 1
        return self._numbers_used - 1

    def _dismiss_unused(self) -> None:
        envs = self.batch.envs
        in_use = np.union1d(envs["lineup"], envs["next_lineup"]).tolist()
        self._opponents = {number: self._opponents[number] for number in in_use if number != NOBODY}
        self._first = self._first_compiled(np.unique(envs["next_lineup"]).tolist())
        self._in_python = {
            n: o for n, o in self._opponents.items() if isinstance(o, PythonOpponent)
        }
        envs["is_replayed"] = self._is_single or bool(self._in_python)
        envs["calls_finish"] = any(each.copies.has_finish for each in self._in_python.values())
        self._has_new_lineups = False

    def _first_compiled(self, numbers: list[int]) -> int:
        compiled = (n for n in numbers if isinstance(self._opponents.get(n), CompiledOpponent))
        return next(compiled, NOBODY)

    def _play_compiled(self, number: int, step: Step) -> int:
        opponent: Any = self._opponents.get(number, self._nobody)
        jobs: list[Any] = [
            (self.batch, agent, number, part.start, part.stop, step)
            for agent, part in zip(opponent.compiled_agents, self._parts, strict=True)
        ]
        call = self._call = self._call or play_envs.bind(*jobs[0])
        if len(jobs) == 1 and not opponent.is_slow:
            return int(call(*jobs[0]))
        # This thread only waits, and so it sees Ctrl-C.
        if (pool := self._pools.get(os.getpid())) is None:
            pool = ThreadPoolExecutor(len(jobs), "cornered-batch")
            self._pools = {os.getpid(): pool}
        futures = []
        try:
            for job in jobs:
                futures.append(pool.submit(call, *job))
            return sum(map(result_of, futures))
        except BaseException:
            self.batch.stop[0] = True
            wait(futures)
            self.batch.stop[0] = False
            raise

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_call": None, "_accept": None, "_pools": {}}
