"""MaskablePPO on the native batch, with all that it needs to stop and go on again.

It is PPO (Schulman et al., 2017) with invalid action masking (Huang and Ontañón, 2022).
"""

import copy
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecMonitor

from cornered.agents.ppo.layout import layout_of
from cornered.agents.ppo.network import encode_policy
from cornered.engine.envs import sb3_env
from cornered.engine.envs.batch_kernels import Batch, Step
from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.util.seeds import derive_seed
from cornered.experiments.training.devices import diverged
from cornered.experiments.training.ppo.checkpoint import LearnerState, Shapes, Tensors
from cornered.experiments.training.ppo.conv.network import Policy, TorchPolicyNetwork
from cornered.experiments.training.ppo.opponents import OpponentPool
from cornered.experiments.training.ppo.settings import PpoSettings

_LOGGED = (
    "policy_gradient_loss",
    "value_loss",
    "entropy_loss",
    "approx_kl",
    "clip_fraction",
    "explained_variance",
    "learning_rate",
)
_EPISODES_AVERAGED = 500
_MOMENTS = "exp_avg", "exp_avg_sq"  # Adam's


class ConvLearner:
    def __init__(self, game: Game, settings: PpoSettings, device: torch.device) -> None:
        self._game, self._settings, self._learning_rate = game, settings, settings.learning_rate
        self._layout = layout_of(game, settings.channels or 0, settings.layers or 0)
        envs: Any = sb3_env(
            game,
            settings.envs,
            opponent="random",  # until the pool sets its own
            illegal="raise",
            opening_turns=settings.opening_turns,
        )
        self._envs, self._games = VecMonitor(envs), envs.vector_env
        self._pool = OpponentPool(settings, self._games.set_opponent, self._past_self)
        self._games.reset(seed=0)  # compiles, off the clock
        self._model = MaskablePPO(
            Policy,
            self._envs,
            policy_kwargs={"layout": self._layout},
            learning_rate=lambda _: self._learning_rate,
            n_steps=settings.rollout_steps,
            batch_size=settings.batch_size,
            n_epochs=settings.epochs,
            gamma=settings.gamma,
            gae_lambda=settings.gae_lambda,
            clip_range=settings.clip,
            ent_coef=settings.entropy,
            vf_coef=settings.value_weight,
            seed=derive_seed(settings.seed, "network") % 2**32,
            stats_window_size=_EPISODES_AVERAGED,
            device=device,
        )
        self._model.set_logger(Logger(None, []))
        assert isinstance(self._model.policy, Policy)
        self.network: TorchPolicyNetwork = self._model.policy.network
        self._optimizer = self._model.policy.optimizer

    def begin_stage(self, stage: int) -> None:
        seed = derive_seed(self._settings.seed, "leg", stage)
        self._pool.begin_stage(self.network.tensors(), np.random.default_rng(seed))
        self._model.set_random_seed(seed % 2**32)
        self._envs.seed(seed)
        self._model.set_env(self._envs, force_reset=True)
        self._model.ep_info_buffer = None  # so that `learn` begins a new one

    def update(self, learning_rate: float) -> dict[str, float]:
        model, self._learning_rate = self._model, learning_rate
        model.learn(1, log_interval=10**9, reset_num_timesteps=False)
        if not all(parameter.isfinite().all() for parameter in self.network.parameters()):
            raise diverged()
        figures = {name: model.logger.name_to_value[f"train/{name}"] for name in _LOGGED}
        if episodes := model.ep_info_buffer:
            figures["episode_return"] = np.mean([episode["r"] for episode in episodes])
            figures["episode_steps"] = np.mean([episode["l"] for episode in episodes])
        return {name: float(value) for name, value in figures.items() if np.isfinite(value)}

    def best_actions(self, batch: Batch, step: Step, rows: Array) -> Array:
        return self.network.best_actions(step.observations[rows], step.masks[rows])

    def shapes(self) -> dict[str, Shapes]:
        return dict.fromkeys(["policy", *_MOMENTS], self._layout.shapes())

    def memory(self) -> LearnerState:
        state = {
            name: self._optimizer.state[each] for name, each in self.network.named_parameters()
        }
        groups = {"policy": self.network.tensors()}
        groups |= {m: {name: state[name][m].cpu().numpy() for name in state} for m in _MOMENTS}
        return LearnerState(groups, int(next(iter(state.values()))["step"]), self._pool.members)

    def restore(self, memory: LearnerState) -> None:
        self._pool.members = memory.pool
        self.network.load_tensors(memory.groups["policy"])
        state = {
            number: {
                "step": torch.tensor(float(memory.optimizer_steps)),
                **{moment: torch.tensor(memory.groups[moment][name]) for moment in _MOMENTS},
            }
            for number, (name, _) in enumerate(self.network.named_parameters())
        }
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": state})

    def policy_file(self, steps: int) -> bytes:
        return encode_policy(self._game, self._layout, steps, self.network.tensors())

    def close(self) -> None:
        self._games.close()

    def _past_self(self, tensors: Tensors) -> object:
        network = copy.deepcopy(self.network)
        network.load_tensors(tensors)
        return network.sampled_actions
