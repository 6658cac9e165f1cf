"""The native Gymnasium vector environment. It behaves as a `SyncVectorEnv` of `GameEnv`s does."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from cornered.engine.envs import deals
from cornered.engine.envs.batch import BatchRunner
from cornered.engine.envs.batch_kernels import ENDED, Step, write_masks
from cornered.engine.envs.opponents import Opponents, grouped, opening_turns_against
from cornered.engine.envs.options import (
    BatchActions,
    IllegalActions,
    NotResetError,
    Renderer,
    checked_seat,
    game_with,
)
from cornered.engine.envs.single import GameEnv, Info
from cornered.engine.game import Game
from cornered.engine.inputs import checked_inputs
from cornered.engine.jit.record import Array, copy_of
from cornered.engine.kernels.seats import NOBODY
from cornered.engine.state import State
from cornered.engine.util.checks import MAX_THREADS, Names, check_int, flag, keyed, sequence
from cornered.engine.util.errors import CorneredError, IllegalActionError, join, short_repr
from cornered.engine.util.files import PathLike

MAX_ENVS = 2**20

METHODS_BY_ENV = ("action_masks", "render", "set_opponent")
_MODES = Names(
    "autoreset mode", {name: mode for mode in AutoresetMode for name in (mode.value, mode.name)}
)


class GameVectorEnv(VectorEnv[Array, Array, Array]):
    """A batch of environments. See docs/guides/environments.md. Other options are the game's."""

    metadata = GameEnv.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    copy = True
    _reused: Step | None = None  # without `copy`, the last step

    def __init__(
        self,
        game: str | PathLike | Game,
        num_envs: int = 1,
        *,
        opponent: Opponents = "random",
        seat: int | str = "random",
        illegal: str = "forfeit",
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        threads: int = 1,
        max_episode_steps: int | None = None,
        opening_turns: int | None = None,
        fixed_info: bool = False,
        copy: bool = True,
        inputs: str = "observation",
        **options: Any,
    ) -> None:
        self.game = game = game_with(game, options)
        self.num_envs = size = check_int("num_envs", num_envs, 1, MAX_ENVS)
        self.fixed_info = flag("fixed_info", fixed_info)
        self.copy = flag("copy", copy)
        self._given_turns = opening_turns
        self.max_episode_steps = (
            None
            if max_episode_steps in (None, -1)  # as for `gymnasium.make`
            else check_int("max_episode_steps", max_episode_steps, 1, 2**62)
        )
        self._episode_steps = np.zeros(size, np.int64)  # counted only if there is a limit
        rows = checked_inputs(inputs)
        self.single_observation_space = rows.space(game)
        self.single_action_space = spaces.Discrete(game.num_actions)
        self.observation_space = batch_space(self.single_observation_space, size)
        self.action_space = BatchActions(np.full(size, game.num_actions))
        self.autoreset_mode = _MODES[getattr(autoreset_mode, "value", autoreset_mode)]
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode}
        self._renderer = Renderer(render_mode)
        self.render_mode = self._renderer.mode
        self._illegal = IllegalActions(illegal)
        self._runner = BatchRunner(
            game,
            size,
            checked_seat(game, seat),
            0,
            self.autoreset_mode is AutoresetMode.SAME_STEP,
            check_int("threads", threads, 1, MAX_THREADS),
            inputs=rows,
        )
        self._all_rows, self._no_rows = np.ones(size, np.bool_), np.zeros(size, np.bool_)
        self._is_ready = False  # False too after a step that an error or Ctrl-C cut short
        self._opponents = [opponent] * size
        self.set_opponent(opponent)

    @property
    def opponent(self) -> Opponents:
        """Whom the first environment plays next. Setting it changes them all."""
        return self._opponents[0]

    @opponent.setter
    def opponent(self, opponent: Opponents) -> None:
        self.set_opponent(opponent)

    def set_opponent(self, opponent: Opponents, indices: Sequence[int] | None = None) -> None:
        """Play against this opponent, in all environments or some, from their next episodes."""
        chosen = range(self.num_envs) if indices is None else self._checked(indices)
        turns = opening_turns_against(self.game, opponent, self._given_turns)
        self._runner.set_opponents(opponent, chosen)
        self._runner.batch.envs["opening_turns"][chosen] = turns
        for index in chosen:
            self._opponents[index] = opponent

    def action_masks(self) -> Array:
        """1 for each legal action, with a row for each environment."""
        self._check_ready()
        masks = np.empty((self.num_envs, self.game.num_actions), np.int8)
        write_masks(self._runner.batch.legal, masks)
        return masks

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Array, Info]:
        """One seed gives the environments `seed`, `seed + 1` and so on."""
        options = keyed("reset option", options or {}, ["opponent", "reset_mask"])
        chosen = self._chosen(options.get("reset_mask"))
        first_deals = self._first_deals(seed, chosen)
        if "opponent" in options:
            self.set_opponent(options["opponent"], np.flatnonzero(chosen).tolist())
        step = self._start_over(chosen, first_deals)
        masks, seats = step.masks * chosen[:, None], step.seats * chosen
        info = self._info(masks, seats, self._no_rows.copy(), chosen)
        if self.fixed_info and self._runner.batch.resets_at_once:
            none = self._no_rows.copy()
            info |= self._finals(step._replace(ended=none, illegal=none), none)
        return step.observations, info

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, Info]:
        self._accept(actions)
        step, is_same_step = self._play(self._reused), self._runner.batch.resets_at_once
        self._reused = None if self.copy else step
        truncated, after = self._no_rows.copy(), step
        has_ends = self.fixed_info or np.count_nonzero(step.ended)
        if self.max_episode_steps is not None:
            truncated, after = self._truncate(step, self.max_episode_steps)
            has_ends = has_ends or np.count_nonzero(truncated)
        if forfeits := np.count_nonzero(step.illegal):
            self._illegal.count_forfeits(int(forfeits))
        illegal = step.illegal
        if is_same_step and has_ends:  # those rows now show the next episode
            illegal = illegal & ~(step.ended | truncated)
        info = self._info(after.masks, after.seats, illegal, self._all_rows)
        if has_ends:
            if is_same_step:
                info |= self._finals(step, truncated)
            else:
                info |= self._returns(step, self._all_rows)
        return after.observations, step.rewards, step.ended, truncated, info

    def render(self) -> tuple[Any, ...] | None:
        """Each game as its learner sees it. A window shows the first."""
        shown_envs = range(1 if self.render_mode == "human" else self.num_envs)
        seats = self._runner.batch.envs["seat"]
        frames = tuple(self._renderer.render(self._state(i).view(seats[i])) for i in shown_envs)
        return None if self.render_mode in (None, "human") else frames

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Each environment's attribute, or the result of its method. A `state` is a copy."""
        if name == "state":
            return tuple(map(self._state, range(self.num_envs)))
        if name == "opponent":
            return tuple(self._opponents)
        value = getattr(self, f"single_{name}" if name.endswith("_space") else name)
        if callable(value) and name not in METHODS_BY_ENV:
            raise CorneredError(
                f"{name} works on the whole batch; only {join(METHODS_BY_ENV)} can be called "
                "for each environment"
            )
        result = value(*args, **kwargs) if callable(value) else value
        is_by_env = name in ("action_masks", "render") and result is not None
        return tuple(result) if is_by_env else (result,) * self.num_envs

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set `opponent`, to one value or to a list with one for each environment."""
        if name != "opponent":
            raise CorneredError(f"only 'opponent' can be set, not {short_repr(name)}")
        if not isinstance(values, list | tuple):
            self.set_opponent(values)
            return
        for opponent, indices in grouped(enumerate(self._each("opponent", values))):
            self.set_opponent(opponent, indices)

    def close_extras(self, **kwargs: Any) -> None:
        self._runner.close()
        self._renderer.close()

    def _play(self, reused: Step | None = None) -> Step:
        self._is_ready = False
        step = self._runner.play(reused)
        self._is_ready = True
        if self.render_mode == "human":
            self.render()
        return step

    def _start_over(self, chosen: Array, first_deals: dict[int, int]) -> Step:
        self._runner.start_over(chosen, first_deals)
        self._episode_steps[chosen] = 0
        return self._play()

    def _truncate(self, step: Step, limit: int) -> tuple[Array, Step]:
        """Which episodes have reached the limit, and the step after any resets for that."""
        steps, batch = self._episode_steps, self._runner.batch
        steps += 1
        truncated = steps >= limit
        cut = truncated & ~step.ended
        steps[truncated | step.ended] = 0 if batch.resets_at_once else -1  # a step that resets
        if batch.resets_at_once and cut.any():
            return truncated, self._start_over(cut, {})
        batch.envs["phase"][cut] = ENDED
        return truncated, step

    def _accept(self, given: Any) -> None:
        self._check_ready()
        actions = np.asarray(given)
        if actions.shape != (self.num_envs,) or actions.dtype.kind not in "iu":
            raise CorneredError(
                f"step needs {self.num_envs} whole numbers, one for each environment, "
                f"not {short_repr(given)}"
            )
        resets_now = self.autoreset_mode is AutoresetMode.NEXT_STEP
        index = self._runner.accept(actions, self._illegal.must_raise, resets_now)
        if index == NOBODY:
            return
        if self._runner.batch.envs["phase"][index] == ENDED:
            raise NotResetError(
                f"the episode in environment {index} is over: "
                'call reset(options={"reset_mask": terminated}) first'
            )
        reason = self._state(index)._why_illegal(int(actions[index]))
        raise IllegalActionError(f"environment {index}: {reason}")

    def _info(self, masks: Array, seats: Array, illegal: Array, rows: Array) -> Info:
        """Gymnasium's layout: beside each key, `_key` says which rows it holds."""
        info = {
            "action_mask": masks,
            "player": seats,
            "illegal_action": illegal,
            "_action_mask": rows.copy(),
            "_player": rows.copy(),
            "_illegal_action": rows.copy(),
        }
        if self.fixed_info:
            info["returns"] = np.zeros((self.num_envs, self.game.num_players))
            info["_returns"] = rows.copy()
        return info

    def _returns(self, step: Step, rows: Array) -> Info:
        if self.fixed_info:
            returns = self._runner.batch.envs["returns"][:, : self.game.num_players]
            return {"returns": np.where(step.ended[:, None], returns, 0), "_returns": rows.copy()}
        has_any = np.count_nonzero(step.has_returns)
        return {"returns": step.returns, "_returns": step.has_returns} if has_any else {}

    def _finals(self, step: Step, truncated: Array) -> Info:
        """The kernels keep the end of a game. A truncated episode ends as the step shows it."""
        batch, over = self._runner.batch, step.ended | truncated
        cut = np.flatnonzero(truncated & ~step.ended)
        batch.final_observations[cut] = step.observations[cut]
        if self.fixed_info:
            observations = batch.final_observations * over[:, None]
        else:
            observations = np.full(self.num_envs, None)
            for index in np.flatnonzero(over).tolist():
                observations[index] = batch.final_observations[index].copy()
        masks = np.zeros(step.masks.shape, np.int8)
        seats = batch.envs["final_seat"].astype(np.int64) * step.ended
        masks[cut], seats[cut] = step.masks[cut], step.seats[cut]
        info = self._info(masks, seats, step.illegal & over, over)
        return {
            "final_obs": observations,
            "_final_obs": over.copy(),
            "final_info": info | self._returns(step, over),
            "_final_info": over.copy(),
        }

    def _state(self, index: int) -> State:
        self._check_ready()
        batch = self._runner.batch
        state = State(self.game, copy_of(batch.states[index : index + 1]), 0, draw=False)
        state._rng[0] = batch.envs["rng"][index]
        return state

    def _check_ready(self) -> None:
        if not self._is_ready:
            raise NotResetError("call reset() first, for all the environments")

    def _chosen(self, reset_mask: Any) -> Array:
        chosen = np.ones(self.num_envs, np.bool_) if reset_mask is None else np.asarray(reset_mask)
        if chosen.shape != (self.num_envs,) or chosen.dtype != np.bool_:
            raise CorneredError(
                f"reset_mask must be {self.num_envs} booleans, not {short_repr(chosen)}"
            )
        if not chosen.all():
            self._check_ready()
        return chosen

    def _first_deals(self, seed: Any, chosen: Array) -> dict[int, int]:
        """The deals of those chosen environments that do not just go on to their next."""
        deals_by_env: dict[int, int] = {}
        if isinstance(seed, list | tuple) or np.ndim(seed):
            seeds = enumerate(self._each("seed", seed))
            deals_by_env = {i: deals.first_deal(each) for i, each in seeds if each is not None}
        elif seed is not None:
            deals.first_deal(seed)
            deals_by_env = {i: deals.first_deal(int(seed) + i) for i in range(self.num_envs)}
            super().reset(seed=int(seed))
        for index in np.flatnonzero(self._runner.batch.envs["episodes"] == 0).tolist():
            if index not in deals_by_env:
                deals_by_env[index] = int(self.np_random.integers(2**63))
        return {index: deal for index, deal in deals_by_env.items() if chosen[index]}

    def _each(self, name: str, values: Any) -> list[Any]:
        if len(values := sequence(name, values)) != self.num_envs:
            raise CorneredError(
                f"a list of {name}s must have {self.num_envs}, one for each environment, "
                f"not {len(values)}"
            )
        return list(values)

    def _checked(self, indices: Any) -> list[int]:
        indices = indices if isinstance(indices, range) else sequence("indices", indices)
        return [check_int("an index", index, 0, self.num_envs - 1) for index in indices]
