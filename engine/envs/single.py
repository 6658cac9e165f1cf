"""The Gymnasium environment: a batch of one game, with a learner in one seat or in all of them."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from cornered.engine.envs import deals
from cornered.engine.envs.batch import BatchRunner
from cornered.engine.envs.batch_kernels import (
    DEALING,
    ENDED,
    RESIGN,
    Batch,
    Step,
    empty_step,
    play_all,
    take_action,
)
from cornered.engine.envs.opponents import Opponents, opening_turns_against
from cornered.engine.envs.options import (
    RENDER_FPS,
    RENDER_MODES,
    IllegalActions,
    NotResetError,
    Renderer,
    checked_seat,
    game_with,
)
from cornered.engine.game import Game
from cornered.engine.inputs import checked_inputs
from cornered.engine.jit.bits import unsigned
from cornered.engine.jit.compiler import entry, kernel, quick_entry
from cornered.engine.jit.record import Array, UInt64
from cornered.engine.jit.struct import Struct
from cornered.engine.kernels.bitsets import has_bit
from cornered.engine.kernels.seats import NOBODY
from cornered.engine.players.compiled import CompiledAgent
from cornered.engine.state import State
from cornered.engine.util.checks import flag, integer, keyed
from cornered.engine.util.errors import IllegalActionError
from cornered.engine.util.files import PathLike

Info = dict[str, Any]
# Whom the environment waits for, the learner's seat, and its reward if the episode has ended.
Status = tuple[int, int, float]

_THIS_DEAL, _NEXT_DEAL, _GO_ON = -1, -2, -3  # in place of an action
_OVER, _REFUSED = -10, -11  # in place of whom it waits for
_ONLY = np.zeros(1, np.int64)


@kernel
def _advance(
    batch: Batch, step: Step, agent: CompiledAgent, number: int, action: int, deal: UInt64
) -> Status:
    env = batch.envs[0]
    if action >= 0:
        if action != RESIGN and not has_bit(batch.legal[0], action):
            return _REFUSED, int(env.seat), 0.0
        take_action(env, batch.histories[0], action)
    elif action != _GO_ON:
        env.phase, env.redeals, env.is_shown, env.waits_for = DEALING, 0, False, NOBODY
        if action == _THIS_DEAL:
            env.deal, env.is_seeded = deal, True
    play_all(batch, agent, number, 0, 1, step)
    return _OVER if env.is_shown and env.phase == ENDED else env.waits_for, env.seat + 0, env.reward


def advance_episode(
    batch: Batch, step: Step, agent: CompiledAgent, number: int, action: int, deal: UInt64
) -> Status:
    return _advance(batch, step, agent, number, action, deal)


# Other threads may run while an opponent searches.
_ADVANCE_BY_SLOWNESS = {False: quick_entry(advance_episode), True: entry(advance_episode)}


class GameEnv(gymnasium.Env[Array, Any]):
    """A Gymnasium environment. See docs/guides/environments.md. Other options are the game's."""

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}  # noqa: RUF012
    _has_dealt = _is_running = False
    _is_watched = False  # whether someone holds this episode's state, which must then keep up
    _mask: Array
    _seat = 0  # whose side the observations are from

    def __init__(
        self,
        game: str | PathLike | Game,
        *,
        opponent: Opponents = "random",
        seat: int | str = "random",
        illegal: str = "forfeit",
        render_mode: str | None = None,
        opening_turns: int | None = None,
        fixed_info: bool = False,
        inputs: str = "observation",
        **options: Any,
    ) -> None:
        self.game = game = game_with(game, options)
        self.fixed_info = flag("fixed_info", fixed_info)
        self._given_turns = opening_turns
        shown = checked_inputs(inputs)
        self.observation_space = shown.space(game)
        self.action_space = spaces.Discrete(game.num_actions)
        self._renderer = Renderer(render_mode)
        self.render_mode = self._renderer.mode
        self._illegal = IllegalActions(illegal)
        seat = checked_seat(game, seat)
        self._runner = BatchRunner(game, 1, seat, 0, False, 1, inputs=shown, is_single=True)
        self._step: Any = Struct(**empty_step(game, shown, 1)._asdict())
        self.set_opponent(opponent)

    @property
    def state(self) -> State:
        """The game in progress, hidden cards and all."""
        self._check_dealt()
        self._is_watched = True
        return self._runner.replays.played(0)[1]

    @property
    def opponent(self) -> Opponents:
        """Whom the next episode is played against."""
        return self._opponent

    @opponent.setter
    def opponent(self, opponent: Opponents) -> None:
        self.set_opponent(opponent)

    def set_opponent(self, opponent: Opponents) -> None:
        """Play against this opponent from the next episode on."""
        turns = opening_turns_against(self.game, opponent, self._given_turns)
        self._runner.set_opponents(opponent, [0])
        self._runner.batch.envs["opening_turns"] = turns
        self._opponent = opponent
        self._bind()

    def action_masks(self) -> Array:
        """1 for each legal action, as in `info["action_mask"]`."""
        self._check_dealt()
        return self._mask.copy() if self._is_running else np.zeros_like(self._mask)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        """Deal until the learner gets to act. `options={"opponent": ...}` swaps it first."""
        deal = None if seed is None else deals.first_deal(seed)
        super().reset(seed=None if seed is None else int(seed))
        if options and "opponent" in (options := keyed("reset option", options, ["opponent"])):
            self.set_opponent(options["opponent"])
        if deal is None and not self._has_dealt:
            deal = int(self.np_random.integers(2**63))
        self._has_dealt, self._is_running, self._is_watched = True, False, False
        action = _NEXT_DEAL if deal is None else _THIS_DEAL
        self._play_on(
            self._call(self._batch, self._step, self._agent, self._first, action, deal or 0)
        )
        self._runner.reset_python_opponents(0)
        return self._observation.copy(), self._info(was_illegal=False)

    def step(self, action: Any) -> tuple[Array, float, bool, bool, Info]:
        if not self._is_running:
            self._check_dealt()
            raise NotResetError("the episode is over: call reset() first")
        if type(action) is not int:
            action = integer("an action", action)
        if not 0 <= action < self.game.num_actions:
            raise IllegalActionError(self.state._why_illegal(action))
        status = self._call(self._batch, self._step, self._agent, self._first, action, 0)
        waits_for, self._seat, reward = status
        if waits_for == NOBODY and not self._is_watched:
            return self._observation.copy(), 0.0, False, False, self._info(False)
        if was_illegal := waits_for == _REFUSED:
            if self._illegal.must_raise:
                raise IllegalActionError(self.state._why_illegal(action))
            self._illegal.count_forfeits(1)
            status = self._call(self._batch, self._step, self._agent, self._first, RESIGN, 0)
        reward, info = self._play_on(status), self._info(was_illegal)
        if not self._is_running and (self.fixed_info or self._step.has_returns[0]):
            info["returns"] = self._batch.envs["returns"][0, : self.game.num_players].copy()
        return self._observation.copy(), reward, not self._is_running, False, info

    def render(self) -> Any:
        """The game as the learner sees it."""
        return self._renderer.render(self.state.view(self._seat))

    def close(self) -> None:
        self._renderer.close()
        self._runner.close()

    def _bind(self) -> None:
        """All that a step needs, as attributes: one more call would add a tenth to its time."""
        runner, step = self._runner, self._step
        self._first, self._agents, is_slow = runner.compiled_agents()
        self._batch, self._agent = runner.batch, self._agents[self._first]
        self._observation, self._mask = step.observations[0], step.masks[0]
        examples = runner.batch, step, self._agent, 0, 0, unsigned(0)
        self._call = _ADVANCE_BY_SLOWNESS[is_slow].bind(*examples)

    def _play_on(self, status: Status) -> float:
        """Ask the opponents until the learner is to act or is done. Returns its reward."""
        self._is_running = False
        number, self._seat, reward = status
        while number not in (NOBODY, _OVER):
            if number not in self._agents:
                self._runner.answer(number, _ONLY)
                number = self._first
            agent = self._agents[number]
            number, self._seat, reward = self._call(
                self._batch, self._step, agent, number, _GO_ON, 0
            )
        self._is_running = number == NOBODY
        if self._is_watched:
            self._runner.replays.played(0)
        if self.render_mode == "human":
            self.render()
        return reward

    def _info(self, was_illegal: bool) -> Info:
        mask = self._mask.copy()
        info: Info = {"action_mask": mask, "player": self._seat, "illegal_action": was_illegal}
        if self.fixed_info:
            # Gymnasium's vector environments would gather `np.bool_` in an array of objects.
            info["player"], info["illegal_action"] = np.int64(self._seat), np.array(was_illegal)
            info["returns"] = np.zeros(self.game.num_players)
        return info

    def _check_dealt(self) -> None:
        if not self._has_dealt:
            raise NotResetError("there is no game yet: call reset() first")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | dict.fromkeys(["_agent", "_agents", "_call"])

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._bind()
