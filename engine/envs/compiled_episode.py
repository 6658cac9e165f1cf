"""A single environment's quickest way: a batch of one game, with one compiled call for a step."""

from typing import Any, NamedTuple

import numpy as np

from cornered.engine.envs import deals
from cornered.engine.envs.batch_kernels import (
    DEALING,
    STUCK,
    Batch,
    Step,
    accept_all,
    empty_step,
    new_batch,
    play_all,
)
from cornered.engine.envs.batch_opponents import CompiledOpponent
from cornered.engine.game import Game
from cornered.engine.jit.bits import unsigned
from cornered.engine.jit.compiler import kernel, quick_entry
from cornered.engine.jit.direct import Direct, tuple_in, unboxed
from cornered.engine.jit.record import Array, UInt64
from cornered.engine.kernels.seats import NOBODY
from cornered.engine.players.agent import Agent
from cornered.engine.players.compiled import CompiledAgent

REFUSED = -1  # in place of a phase
# In place of an action.
_THIS_DEAL, _NEXT_DEAL = -1, -2

# The phase, the learner's seat, its reward and the deal.
Status = tuple[int, int, float, int]


class _Parts(NamedTuple):
    batch: Batch
    agent: CompiledAgent
    step: Step
    actions: Array


@quick_entry
def advance_episode(parts: Array, action: int, deal: UInt64) -> Status:
    return _advance(parts, action, deal)


@kernel
def _advance(parts: Array, action: int, deal: UInt64) -> Status:
    batch, agent, step, actions = tuple_in(parts)
    env, actions[0] = batch.envs[0], action
    if action < 0:
        env.phase, env.redeals, env.is_shown = DEALING, 0, False
        env.deal, env.is_seeded = deal, action == _THIS_DEAL
    elif accept_all(batch, actions, True, False) != NOBODY:
        return REFUSED, int(env.seat), 0.0, env.deal
    play_all(batch, agent, 0, 0, 1, step)
    return int(env.phase), int(env.seat), env.reward, env.deal


class CompiledEpisode:
    """`observation`, `mask` and `returns` are its own arrays, which each call overwrites."""

    _parts: _Parts

    def __init__(self, game: Game, opponent: Agent | None, seat: int, opening_turns: int) -> None:
        batch = new_batch(game, 1, seat, opening_turns, resets_at_once=False)
        batch.envs["next_lineup"] = NOBODY if opponent is None else 0
        agent = CompiledOpponent(game, opponent, [range(1)]).compiled_agents[0]
        self.__setstate__(_Parts(batch, agent, empty_step(game, 1), np.zeros(1, np.int64)))

    def begin(self, deal: int, takes_next: bool) -> tuple[int, int]:
        """Deal until the learner gets to act. Returns its seat, and the deal that was kept."""
        phase, seat, _, deal = self.call(self.parts, _NEXT_DEAL if takes_next else _THIS_DEAL, deal)
        if phase == STUCK:
            raise deals.never_to_act()
        return seat, deal

    def __getstate__(self) -> _Parts:
        return self._parts

    def __setstate__(self, parts: Any) -> None:
        self._parts, self.parts = parts, unboxed(parts)
        self.observation, self.mask = parts.step.observations[0], parts.step.masks[0]
        self.returns = parts.batch.envs["returns"][0, : parts.step.returns.shape[1]]
        # With an action, this plays it. A method round it would add a tenth to a step.
        self.call = advance_episode.bind(Direct(parts), 0, unsigned(0))
