"""The three kinds of opponent in a batch: compiled, a policy function, and any agent in Python."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from cornered.engine.envs import deals
from cornered.engine.envs.batch_kernels import Batch, add_actions, show_opponents
from cornered.engine.envs.opponents import Copies, is_users_spec, originals_of
from cornered.engine.envs.replays import Replay, Replays
from cornered.engine.game import Game
from cornered.engine.inputs import FEATURES, OBSERVATIONS, Inputs
from cornered.engine.jit.record import Array
from cornered.engine.players.agent import Adapter, ProcessAgent
from cornered.engine.players.autoplay import acts_briefly
from cornered.engine.players.compiled import (
    HISTORY_LENGTH,
    CompiledAgent,
    compile_agent,
)
from cornered.engine.players.policy import Policy, ask_policy
from cornered.engine.util.errors import CorneredError, IllegalActionError
from cornered.engine.util.seeds import AGENT_SEEDS, derive_seed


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
