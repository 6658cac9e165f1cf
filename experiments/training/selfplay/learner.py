"""Fits the network to the replay buffer, one round at a time."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

from cornered.agents.network.layout import layout_of
from cornered.agents.network.model import LOGIT_LIMIT
from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.jit.rng import rng_cell
from cornered.experiments.training.network.examples import Minibatch
from cornered.experiments.training.network.model import forward, log_totals_of
from cornered.experiments.training.network.optimizer import Optimizer, copied
from cornered.experiments.training.selfplay.batches import draw_batch, new_batch_workspace
from cornered.experiments.training.selfplay.buffer import Buffer
from cornered.experiments.training.selfplay.settings import SelfplaySettings

# The rate depends on the round alone, so a run can be extended as if it had never stopped.
_SLOWING_ROUNDS = 25
# In place of a last slow stretch, the network that plays is an average over recent steps.
_AVERAGED_SHARE, _MOST_AVERAGED_ROUNDS = 0.04, 8
# Of the squared logarithm of a softmax's denominator. It keeps logits away from their limit.
_DRIFT_COST = 1e-4


class Learner:
    def __init__(
        self,
        game: Game,
        settings: SelfplaySettings,
        first: Mapping[str, Array],
        device: torch.device,
    ) -> None:
        self._game, self._settings = game, settings
        layout = layout_of(game, settings.survey)
        self._workspace = new_batch_workspace(game, layout, settings.width, settings.batch_size)
        self._averages = {name: torch.tensor(each, device=device) for name, each in first.items()}
        self._weights = {name: w.clone().requires_grad_() for name, w in self._averages.items()}
        self._optimizer = Optimizer(self._weights, settings.weight_decay)

    def network(self) -> dict[str, Array]:
        """A copy of the weights that play."""
        return copied(self._averages)

    def memory(self) -> dict[str, Array]:
        """A copy of all that it has learnt."""
        return copied(self._tensors())

    @torch.no_grad()
    def restore(self, memory: Mapping[str, Array]) -> None:
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.tensor(memory[name]))

    def learn(self, buffer: Buffer, rounds: int) -> tuple[float, float]:
        """From the games of so many rounds. Returns the mean losses of value and policy."""
        settings, rng = self._settings, rng_cell(self._settings.seed, "learning", rounds)
        steps = settings.reuse * settings.decisions // settings.batch_size
        rate = settings.learning_rate / (1 + rounds / _SLOWING_ROUNDS) ** 0.5
        averaged = 1 + steps * min(_AVERAGED_SHARE * rounds, _MOST_AVERAGED_ROUNDS)
        value_loss = policy_loss = 0.0
        with _quick_products():
            for _ in range(steps):
                batch = draw_batch(self._game, buffer, rounds, self._workspace, rng)
                value, policy = _losses(self._weights, batch)
                torch.autograd.backward(settings.value_weight * value + policy)
                self._optimizer.step(rate)
                for name, average in self._averages.items():
                    average.lerp_(self._weights[name].detach(), 1 / averaged)
                value_loss += value.item() / steps
                policy_loss += policy.item() / steps
        self._optimizer.check()
        return value_loss, policy_loss

    def _tensors(self) -> dict[str, Tensor]:
        groups = {"weights": self._weights, "averages": self._averages} | self._optimizer.state()
        return {f"{group}/{name}": each for group in groups for name, each in groups[group].items()}


def _losses(weights: Mapping[str, Tensor], batch: Minibatch) -> tuple[Tensor, Tensor]:
    """The cross-entropies of the values and of the policy, an example."""
    log_shares, logits = forward(weights, batch)
    logits = logits.clamp(-LOGIT_LIMIT, LOGIT_LIMIT)  # as in the search
    shares, owners, odds = (
        torch.from_numpy(each).to(logits.device)
        for each in (batch.shares, batch.owners, batch.odds)
    )
    log_totals = log_totals_of(logits, owners, len(shares))
    policy = (odds * (log_totals.index_select(0, owners) - logits)).sum() / len(shares)
    value = -(shares * log_shares).sum() / len(shares)
    return value, policy + _DRIFT_COST * log_totals.square().mean()


@contextlib.contextmanager
def _quick_products() -> Iterator[None]:
    """Multiply matrices in bfloat16 where the hardware has it."""
    backends: list[Any] = [torch.backends.cuda.matmul, torch.backends.mkldnn.matmul]  # type: ignore[attr-defined]
    before, overall = [backend.fp32_precision for backend in backends], "highest"
    with contextlib.suppress(RuntimeError):  # PyTorch has none once a user has set a backend's own
        overall = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("medium")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(overall)
        for backend, precision in zip(backends, before, strict=True):
            backend.fp32_precision = precision
