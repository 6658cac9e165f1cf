"""The three kinds of opponent in a batch: compiled, a policy function, and any agent in Python."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from cornered.engine.envs import deals
from cornered.engine.envs.batch_kernels import Batch, show_opponents
from cornered.engine.envs.opponents import (
    Copies,
    original_of,
    play_agent,
)
from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.players.agent import Adapter, ProcessAgent
from cornered.engine.players.compiled import (
    HISTORY_LENGTH,
    CompiledAgent,
    compile_agent,
    is_built_in_agent,
)
from cornered.engine.players.policy import Policy, ask_policy
from cornered.engine.state import State
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.seeds import AGENT_SEEDS, derive_seed


class CompiledOpponent:
    """Plays inside the batch's compiled call, with a `CompiledAgent` for each thread."""

    def __init__(self, game: Game, agent: Any, parts: Sequence[range]) -> None:
        self._arguments = game, agent, parts
        self.source: object = None  # the spec or the object that the user gave
        self.is_slow = agent is not None and agent._is_slow
        self.compiled_agents: list[CompiledAgent] = []
        for part in parts:
            copies = len(part) * (game.num_players - 1)
            compiled = compile_agent(agent, game, copies, len(parts))
            self.compiled_agents += [compiled] if compiled else []

    def __reduce__(self) -> tuple[Any, ...]:
        # Workspaces are large, and hold nothing that cannot be done without.
        return (
            CompiledOpponent,
            self._arguments,
            (self.source, [m.states for m in self.compiled_agents]),
        )

    def __setstate__(self, state: tuple[object, list[Array]]) -> None:
        self.source, agent_states = state
        for compiled, saved in zip(self.compiled_agents, agent_states, strict=True):
            compiled.states[:] = saved


class PolicyOpponent:
    """A function, asked about all the environments that wait for it at once."""

    def __init__(self, game: Game, policy: Policy) -> None:
        self._game, self.policy = game, policy

    def answer(self, batch: Batch, indices: Array) -> None:
        observations = np.empty((len(indices), self._game.observation_size), np.uint8)
        masks = np.empty((len(indices), self._game.num_actions), np.int8)
        show_opponents(batch.rules, batch.states, indices, observations, masks)
        actions, lengths = ask_policy(self.policy, observations, masks), batch.histories["length"]
        batch.histories["actions"][indices, lengths[indices] % HISTORY_LENGTH] = actions
        lengths[indices] += 1


class PythonOpponent:
    """Copies of any agent. Each gets its views from a `State` that replays its game."""

    def __init__(self, game: Game, copies: Copies) -> None:
        self._game, self._copies = game, copies
        self._replays: dict[int, tuple[int, State]] = {}  # for each copy, the episode and its state

    def answer(self, batch: Batch, indices: Array) -> None:
        for index in indices.tolist():
            env, history = batch.envs[index], batch.histories[index]
            seat, learner = int(batch.states[index]["player"]), int(env["seat"])
            number = index * (self._game.num_players - 1) + seat - (seat > learner)
            agent = self._agent(number, seat, env, history)
            state = self._replay(number, env, history)
            play_agent(agent, state, seat, learner)
            for _, action in state._history[history["length"] :]:
                history["actions"][history["length"] % HISTORY_LENGTH] = action
                history["length"] += 1

    def close(self) -> None:
        self._copies.close()

    def _agent(self, number: int, seat: int, env: Any, history: Any) -> Adapter:
        if self._is_new_episode(number, env):
            self._copies[number].reset(deals.agent_seed(int(env["deal"]), seat))
        return self._copies[number]

    def _is_new_episode(self, number: int, env: Any) -> bool:
        return number not in self._replays or self._replays[number][0] != env["episodes"]

    def _replay(self, number: int, env: Any, history: Any) -> State:
        if self._is_new_episode(number, env):
            self._replays[number] = int(env["episodes"]), self._game.new_state(int(env["deal"]))
        state = self._replays[number][1]
        missed = range(len(state._history), int(history["length"]))
        if len(missed) > HISTORY_LENGTH:
            raise CorneredError(f"in a batch, an agent can wait at most {HISTORY_LENGTH} actions")
        for place in missed:
            state.apply(int(history["actions"][place % HISTORY_LENGTH]))
        return state


class ProgramOpponent(PythonOpponent):
    """One process for each place plays all the environments, so none sees two hands of a game.

    To go back to a game, it is reset, and so is told that game from its beginning.
    """

    def __init__(self, game: Game, source: object, places: list[int]) -> None:
        super().__init__(game, Copies(game, source, places, in_batch=True))
        self.source, self.places = source, places
        self._latest: dict[int, int] = {}  # for each place, the copy that it last stood for

    def _agent(self, number: int, seat: int, env: Any, history: Any) -> Adapter:
        place = number % (self._game.num_players - 1)
        agent, seed = self._copies[place], deals.agent_seed(int(env["deal"]), seat)
        if self._is_new_episode(number, env):
            agent.reset(seed)
        elif self._latest[place] != number:
            # With the same seed again, it would draw the same random numbers in every turn.
            agent.reset(derive_seed(seed, int(history["length"])) % AGENT_SEEDS)
        self._latest[place] = number
        return agent


BatchOpponent = CompiledOpponent | PolicyOpponent | PythonOpponent


def batch_opponent(
    game: Game,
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
    agent = original_of(opponent)
    if isinstance(agent, ProcessAgent):
        return ProgramOpponent(game, opponent, places)
    if (
        is_built_in_agent(agent)
        and (compiled := CompiledOpponent(game, agent, parts)).compiled_agents
    ):
        compiled.source = opponent
        return compiled
    policy = agent._policy_for(game) if hasattr(agent, "_policy_for") else None
    if policy is None:
        return PythonOpponent(game, Copies(game, opponent, copies, in_batch=True))
    same = (each for each in present if isinstance(each, PolicyOpponent) and each.policy == policy)
    return next(same, None) or PolicyOpponent(game, policy)
