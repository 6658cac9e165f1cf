"""PPO on the native batch. Rollouts and gradients run in compiled code, on threads."""

import itertools
import statistics
import time
from collections.abc import Mapping
from functools import partial

import numpy as np
import torch
from torch import Tensor

from cornered.agents.network.layout import Layout, layout_of, shapes_of
from cornered.agents.network.model import Matrices, Network, new_network
from cornered.agents.network.policy import new_policy_workspace
from cornered.agents.network.weights import Weights
from cornered.agents.ppo.agent import Ppo
from cornered.engine.envs.batch_kernels import Batch, Step
from cornered.engine.game import Game
from cornered.engine.internal import rules_array
from cornered.engine.jit.record import Array
from cornered.engine.util.seeds import derive_seed
from cornered.experiments.training.devices import torch_threads
from cornered.experiments.training.network.examples import new_minibatch
from cornered.experiments.training.network.optimizer import Optimizer, copied
from cornered.experiments.training.ppo.checkpoint import LearnerState, Shapes, Tensors
from cornered.experiments.training.ppo.net import backward, rollouts
from cornered.experiments.training.ppo.net.actors import Threads, actors_for
from cornered.experiments.training.ppo.net.autograd import add_gradients_by_autograd
from cornered.experiments.training.ppo.net.loss import (
    Coefficients,
    LossWorkspace,
    Sums,
    add_gradients,
)
from cornered.experiments.training.ppo.opponents import OpponentPool
from cornered.experiments.training.ppo.settings import PpoSettings

_LEAST_A_THREAD = 128  # examples of a minibatch
_MOST_ON_DEVICE = 4096  # examples at once
_LOSSES = "policy_gradient_loss", "value_loss", "entropy_loss", "approx_kl", "clip_fraction"


class NetLearner:
    def __init__(
        self,
        game: Game,
        settings: PpoSettings,
        first: Mapping[str, Array],
        device: torch.device | None,
        threads: int,
    ) -> None:
        """With no device, the gradients come from the kernels."""
        self._game, self._settings, self._updates = game, settings, 0
        self.seconds = dict.fromkeys(("environment", "inference", "update"), 0.0)
        threads = min(threads, settings.envs)
        self._threads = Threads(threads)

        layout, width = layout_of(game, settings.survey), first["trunk"].shape[1]
        self._matrices = matrices = new_network(layout, first).matrices
        self._gradient = Matrices(*map(np.zeros_like, matrices._asdict().values()))
        self._transposed = backward.new_transposed(layout, matrices)
        policies = [new_policy_workspace(Network.over(layout, matrices)) for _ in range(threads)]
        self._works = [
            LossWorkspace(
                policy,
                self._transposed,
                backward.new_gradients(layout, matrices, self._transposed),
                Sums.array(1),
            )
            for policy in policies[: max(1, settings.batch_size // _LEAST_A_THREAD)]
        ]
        # On the CPU these share the kernels' memory.
        self._weights = {
            name: torch.from_numpy(each).to(device).requires_grad_()
            for name, each in matrices._asdict().items()
        }
        self._optimizer = Optimizer(self._weights, settings.weight_decay)
        self._room = device and new_minibatch(layout, width, _MOST_ON_DEVICE)
        unused = _survey_weights(layout, width) if settings.inputs == "observation" else {}
        self._unused = {name: torch.tensor(each, device=device) for name, each in unused.items()}
        with torch.no_grad():
            for name, is_unused in self._unused.items():
                self._weights[name].masked_fill_(is_unused, 0)
        self._publish()

        self._rollout = rollouts.new_rollout(
            game, rules_array(game), settings.envs, settings.rollout_steps
        )
        self._actors = actors_for(game, settings, self._rollout, policies)
        self._pool = OpponentPool(settings, self._actors[0].runner.set_opponents, self._past_self)
        self._compile()

    def begin_stage(self, stage: int) -> None:
        seed = derive_seed(self._settings.seed, "stage", stage)
        self._rng = np.random.default_rng(seed)
        self._pool.begin_stage(copied(self._weights), self._rng)
        self._rollout.episode_steps[:], rngs = 0, self._rollout.rngs
        rngs["counter"] = self._rng.integers(2**64, size=len(rngs), dtype=np.uint64)
        turns = self._opening_turns(1).item()
        for actor in self._actors:
            actor.deal(seed, turns)

    def update(self, learning_rate: float) -> dict[str, float]:
        self._play_rollout()
        start = time.perf_counter()
        with torch_threads(1):  # its threads would only compete with ours
            figures = self._learn(learning_rate)
        self.seconds["update"] += time.perf_counter() - start
        self._updates += 1
        return figures | {"learning_rate": learning_rate}

    def best_actions(self, batch: Batch, step: Step, rows: Array) -> Array:
        actions, work = np.zeros(len(batch.states), np.int64), self._works[0].policy
        rollouts.write_best_actions(self._rollout.rules, batch.states, work, rows, actions)
        return actions[rows]

    def shapes(self) -> dict[str, Shapes]:
        groups = self._groups().items()
        return {group: {name: t.shape for name, t in each.items()} for group, each in groups}

    def memory(self) -> LearnerState:
        groups = {group: copied(each) for group, each in self._groups().items()}
        return LearnerState(groups, self._updates, self._pool.members)

    @torch.no_grad()
    def restore(self, memory: LearnerState) -> None:
        for group, tensors in self._groups().items():
            for name, tensor in tensors.items():
                tensor.copy_(torch.tensor(memory.groups[group][name]))
        self._updates, self._pool.members = memory.optimizer_steps, memory.pool
        self._publish()

    def policy_file(self, steps: int) -> bytes:
        return self._as_weights(copied(self._weights), self._updates).encode()

    def close(self) -> None:
        self._threads.close()
        for actor in self._actors:
            actor.runner.close()

    def _play_rollout(self) -> None:
        start, turns = time.perf_counter(), self._opening_turns(self._rollout.length)
        jobs = (partial(actor.play, self._threads, self._settings, turns) for actor in self._actors)
        share, seconds = statistics.mean(self._threads.run(jobs)), time.perf_counter() - start
        self.seconds["environment"] += share * seconds
        self.seconds["inference"] += (1 - share) * seconds

    def _learn(self, rate: float) -> dict[str, float]:
        settings, steps = self._settings, self._rollout.transitions
        choices = steps["advantage"][steps["has_choice"]]
        if len(choices) > 1:
            steps["advantage"] = (steps["advantage"] - choices.mean()) / (choices.std() + 1e-8)
        kept = rollouts.filtered_steps(self._rollout, settings.advantage_filter)
        examples = rollouts.examples_of(self._rollout, kept)
        for _ in range(settings.epochs):
            order = self._rng.permutation(examples)
            for minibatch in np.array_split(order, -(-len(kept) // settings.batch_size)):
                self._find_gradients(np.sort(minibatch))
                self._optimizer.step(rate, self._threads.run)
                self._publish()
        self._optimizer.check()
        return self._figures(steps["has_choice"][kept])

    def _find_gradients(self, examples: Array) -> None:
        settings, rollout = self._settings, self._rollout
        by = Coefficients(settings.clip, settings.entropy, settings.kl, settings.value_weight)
        if self._room:
            for part in np.array_split(examples, -(-len(examples) // _MOST_ON_DEVICE)):
                add_gradients_by_autograd(
                    rollout, part, self._works[0], by, self._weights, self._room
                )
        else:
            parts = zip(np.array_split(examples, len(self._works)), self._works, strict=True)
            self._threads.run(partial(add_gradients, rollout, *each, by) for each in parts)
            backward.take_totals([work.gradients for work in self._works], self._gradient)
            for name, each in self._gradient._asdict().items():
                self._weights[name].grad = torch.from_numpy(each)
        for name, each in self._weights.items():
            assert each.grad is not None
            each.grad /= len(examples)
            if name in self._unused:
                each.grad.masked_fill_(self._unused[name], 0)

    def _publish(self) -> None:
        """Bring the kernels' copies of the weights up to date."""
        if not self._weights["tower"].is_cpu:
            for name, each in copied(self._weights).items():
                getattr(self._matrices, name)[:] = each
        backward.transpose(self._matrices, self._transposed)

    def _figures(self, has_choice: Array) -> dict[str, float]:
        steps, figures = self._rollout.transitions, {}
        for name in _LOSSES:
            count = len(has_choice) if name == "value_loss" else max(int(has_choice.sum()), 1)
            total = sum(work.sums[name].item() for work in self._works)
            figures[name] = total / (self._settings.epochs * count)
        for work in self._works:
            work.sums[:] = 0
        rows, seats = np.arange(len(steps)), steps["seat"]
        targets, values = steps["targets"][rows, seats, seats], steps["values"][rows, seats]
        if variance := targets.var():
            figures["explained_variance"] = float(1 - (targets - values).var() / variance)
        if len(last_steps := steps[steps["has_ended"]]):
            figures["episode_return"] = float(last_steps["reward"].mean())
            figures["episode_steps"] = float(last_steps["episode_steps"].mean())
        return figures

    def _compile(self) -> None:
        """Off the clock."""
        self._pool.seat([copied(self._weights)])
        for actor in self._actors:
            actor.prepare()
        rollout, work = self._rollout, self._works[0]
        rows = rollout.actions
        rollouts.write_best_actions.bind(rollout.rules, rollout.states, work.policy, rows, rows)
        if not self._room:
            add_gradients.bind(rollout, rollout.actions, work, Coefficients(0.0, 0.0, 0.0, 0.0))

    def _opening_turns(self, steps: int) -> Array:
        """Some games have no opening, so that first turns are learnt too."""
        return self._rng.integers(self._settings.opening_turns + 1, size=steps)

    def _past_self(self, tensors: Tensors) -> Ppo:
        return Ppo.from_weights(self._as_weights(tensors, 0), temperature=1)

    def _as_weights(self, tensors: Tensors, updates: int) -> Weights:
        return Weights.of(self._game, self._settings.survey, updates, tensors)

    def _groups(self) -> dict[str, Mapping[str, Tensor]]:
        return {"policy": self._weights, **self._optimizer.state()}


def _survey_weights(layout: Layout, width: int) -> dict[str, Array]:
    """Marks the weights through which the marks and the measures reach the outputs."""
    masks = {name: np.zeros(shape, np.bool_) for name, shape in shapes_of(layout, width).items()}
    masks["tower"][layout.planes * layout.cells :] = masks["numbers"][layout.counts : -1] = True
    for head, place in itertools.product(layout.heads, range(layout.players)):
        first = head["marks"] + place * head["stride"]
        masks["policy"][:, first : first + 2**layout.marks] = True
    return masks
