"""Runs a batch: sets its opponents, and calls each in turn until every environment is done."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from cornered.engine.envs import deals
from cornered.engine.envs.batch_kernels import (
    DEALING,
    FINISHING,
    GIVING_UP,
    READING,
    Step,
    accept_actions,
    empty_step,
    new_batch,
    play_envs,
)
from cornered.engine.envs.batch_opponents import (
    BatchOpponent,
    CompiledOpponent,
    PythonOpponent,
    batch_opponent,
    single_opponent,
)
from cornered.engine.envs.opponents import Opponents, with_places
from cornered.engine.envs.replays import Replays
from cornered.engine.game import Game
from cornered.engine.inputs import OBSERVATIONS, Inputs
from cornered.engine.jit.record import Array
from cornered.engine.kernels.seats import NOBODY
from cornered.engine.players.agent import Adapter
from cornered.engine.players.compiled import CompiledAgent
from cornered.engine.state import State
from cornered.engine.util.threads import result_of, split_rows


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
