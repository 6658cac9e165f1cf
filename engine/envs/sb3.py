"""Stable-Baselines3's `VecEnv` interface, over a native batch that resets in the same step."""

from collections.abc import Sequence
from typing import Any, NoReturn, Self

import gymnasium
import numpy as np
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from cornered.engine.envs.opponents import Opponents, grouped
from cornered.engine.envs.single import Info
from cornered.engine.envs.vector import METHODS_BY_ENV, GameVectorEnv
from cornered.engine.jit.record import Array
from cornered.engine.state import State
from cornered.engine.util.checks import keyed
from cornered.engine.util.errors import CorneredError

_SPACES = "observation_space", "action_space"
_INFO_KEYS = "action_mask", "player", "illegal_action", "returns"


class OneSeatVectorEnv(GameVectorEnv):
    def set_opponent(self, opponent: Opponents, indices: Sequence[int] | None = None) -> None:
        if opponent is None:
            raise CorneredError(
                "sb3_env needs an opponent: SB3 takes all steps for one player's, so with "
                "opponent=None it would be paid for either side's win. For self-play, start "
                'against "random", and then call env_method("set_opponent", model)'
            )
        super().set_opponent(opponent, indices)


class Adapter(VecEnv):
    def __init__(self, envs: GameVectorEnv) -> None:
        self.vector_env = envs
        self._singles: dict[int, SingleEnv] = {}
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self.metadata = self.metadata | {"render_fps": envs.metadata["render_fps"]}

    def reset(self) -> Array:
        given = [keyed("reset option", options or {}, ["opponent"]) for options in self._options]
        for opponent, indices in grouped((i, o["opponent"]) for i, o in enumerate(given) if o):
            self.vector_env.set_opponent(opponent, indices)
        observations, info = self.vector_env.reset(seed=self._seeds)
        self._reset_seeds()
        self._reset_options()
        self.reset_infos = _by_env(info, self.vector_env.fixed_info)
        return observations

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, ended, truncated, info = self.vector_env.step(self._actions)
        infos, over = _by_env(info, self.vector_env.fixed_info), ended | truncated
        for index in np.flatnonzero(over).tolist():
            self.reset_infos[index] = infos[index]
            infos[index] = _row(info["final_info"], index, self.vector_env.fixed_info) | {
                "terminal_observation": info["final_obs"][index],
                "TimeLimit.truncated": not ended[index],
            }
        return observations, rewards.astype(np.float32), over, infos

    def close(self) -> None:
        self.vector_env.close()

    def get_images(self) -> list[Any]:
        return self.env_method("render")

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(single, attr_name) for single in self._chosen(indices)]

    def has_attr(self, attr_name: str) -> bool:
        return self._chosen(0)[0].has_wrapper_attr(attr_name)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if attr_name == "opponent":
            self.env_method("set_opponent", value, indices=indices)
            return
        for single in self._chosen(indices):
            setattr(single, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name not in METHODS_BY_ENV:
            members = self.get_attr(method_name, indices)
            return [each(*args, **kwargs) if callable(each) else each for each in members]
        # One call serves them all: MaskablePPO asks for the masks at every step.
        chosen = self._indices(indices)
        if method_name == "set_opponent":
            kwargs["indices"] = chosen
        results = self.vector_env.call(method_name, *args, **kwargs)
        return [results[index] for index in chosen]

    def env_is_wrapped(
        self,
        wrapper_class: type[gymnasium.Wrapper[Any, Any, Any, Any]],
        indices: VecEnvIndices = None,
    ) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def _indices(self, indices: VecEnvIndices) -> Sequence[int]:
        everyone = range(self.num_envs)
        return everyone if indices is None else [everyone[i] for i in self._get_indices(indices)]

    def _chosen(self, indices: VecEnvIndices) -> list["SingleEnv"]:
        singles = self._singles
        return [
            singles.setdefault(i, SingleEnv(self.vector_env, i)) for i in self._indices(indices)
        ]


class SingleEnv:
    """One environment of a batch, with the members of a `GameEnv` and any that a user sets."""

    _envs: GameVectorEnv
    _index: int

    def __init__(self, envs: GameVectorEnv, index: int) -> None:
        vars(self).update(_envs=envs, _index=index)

    @property
    def unwrapped(self) -> Self:
        return self

    @property
    def state(self) -> State:
        """A copy."""
        return self._envs._state(self._index)

    @property
    def opponent(self) -> Opponents:
        return self._envs._opponents[self._index]

    def set_opponent(self, opponent: Opponents) -> None:
        self._envs.set_opponent(opponent, [self._index])

    def action_masks(self) -> Array:
        return np.asarray(self._envs.action_masks()[self._index])

    def render(self) -> Any:
        return self._envs.call("render")[self._index]

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        envs, index = self._envs, self._index
        chosen = {"reset_mask": np.arange(envs.num_envs) == index}
        observations, info = envs.reset(
            seed=[seed] * envs.num_envs, options=chosen | (options or {})
        )
        return observations[index], _row(info, index, envs.fixed_info)

    def step(self, action: Any) -> NoReturn:
        raise CorneredError("the environments of a batch step together; call step on the batch")

    def has_wrapper_attr(self, name: str) -> bool:
        return name == "state" or hasattr(self, name)

    def get_wrapper_attr(self, name: str) -> Any:
        return getattr(self, name)

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        if is_set := force or self.has_wrapper_attr(name):
            setattr(self, name, value)
        return is_set

    def __getattr__(self, name: str) -> Any:
        """What all the environments have in common."""
        if name.startswith("_") or name == "close" or not hasattr(self._envs, name):
            raise AttributeError(f"an environment has no attribute {name!r}")
        return getattr(self._envs, f"single_{name}" if name in _SPACES else name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "opponent":
            self.set_opponent(value)
        elif name in vars(self) or not self.has_wrapper_attr(name):
            vars(self)[name] = value
        else:
            raise CorneredError(f"{name} cannot be changed for one environment of a batch")


def _by_env(info: Info, is_fixed: bool) -> list[Info]:
    if is_fixed:
        return [_row(info, index, is_fixed) for index in range(len(info["player"]))]
    rows = info["action_mask"], info["player"].tolist(), info["illegal_action"].tolist()
    return [
        {"action_mask": mask, "player": player, "illegal_action": was_illegal}
        for mask, player, was_illegal in zip(*rows, strict=True)
    ]


def _row(info: Info, index: int, is_fixed: bool) -> Info:
    """One environment's part of a batch's info, as a `GameEnv` gives it."""
    row = {key: info[key][index] for key in _INFO_KEYS if key in info and info[f"_{key}"][index]}
    if is_fixed:
        row["illegal_action"] = np.array(row["illegal_action"])
    else:
        row["player"], row["illegal_action"] = int(row["player"]), bool(row["illegal_action"])
    return row
