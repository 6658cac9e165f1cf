"""Muon for a network's matrices, and AdamW for the rest.

Muon (Jordan et al., 2024) is momentum, with every singular value of a step brought near 1.
PyTorch's own always computes in bfloat16, which is very slow on a CPU that lacks it.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial, reduce

import torch
from torch import Tensor

from cornered.experiments.training.config import TrainingConfig

_QUINTIC = 3.4445, -4.775, 2.0315  # the published coefficients of the Newton-Schulz iteration
_ITERATIONS = 5
_TINY = 1e-12

Run = Callable[[Iterable[Callable[[], object]]], object]


class Optimizer:
    def __init__(self, weights: Mapping[str, Tensor], config: TrainingConfig) -> None:
        self._weights, self._config = weights, config
        self._momenta = {
            name: torch.zeros_like(each)
            for name, each in weights.items()
            if config.optimizer == "muon" and each.ndim > 1
        }
        # As a first step would make them, so that a checkpoint has a place to go.
        self._moments = {
            name: {"step": torch.tensor(0.0)}
            | {moment: torch.zeros_like(each) for moment in ("exp_avg", "exp_avg_sq")}
            for name, each in weights.items()
            if name not in self._momenta
        }
        self._adam = torch.optim.AdamW(
            [{"params": [weights[name] for name in self._moments]}],
            betas=(config.adam_beta1, config.adam_beta2),
            weight_decay=config.weight_decay * (config.optimizer == "adamw"),
        )
        self._adam.state.update({weights[name]: each for name, each in self._moments.items()})

    def step(self, rate: float, run: Run) -> None:
        """Use up the gradients. `run` may call the jobs that it is given side by side."""
        self._adam.param_groups[0]["lr"] = rate
        run([*(partial(self._muon_step, name, rate) for name in self._momenta), self._adam_step])
        for each in self._weights.values():
            each.grad = None

    def state(self) -> dict[str, Tensor]:
        """Its own tensors."""
        adam = {f"adam/{n}/{k}": v for n, each in self._moments.items() for k, v in each.items()}
        return {f"momenta/{name}": each for name, each in self._momenta.items()} | adam

    def _adam_step(self) -> None:
        if self._moments:
            self._adam.step()
        for moments in self._moments.values():
            _drop_tiny(moments["exp_avg"])
            _drop_tiny(moments["exp_avg_sq"], _TINY**2)

    @torch.no_grad()
    def _muon_step(self, name: str, rate: float) -> None:
        weights, momentum, config = self._weights[name], self._momenta[name], self._config
        if weights.grad is None:
            return
        _drop_tiny(momentum.lerp_(weights.grad, 1 - config.muon_momentum))
        direction = _orthogonalised(weights.grad.lerp(momentum, config.muon_momentum).flatten(1))
        # PyTorch's layers have a row for each output. A bare matrix is taken to have a column.
        outputs = len(weights) if name.endswith("weight") else weights.shape[-1]
        size = rate * config.muon_scale * outputs**0.5
        weights.mul_(1 - rate * config.weight_decay).sub_(
            direction.reshape(weights.shape), alpha=size
        )


def _drop_tiny(moment: Tensor, least: float = _TINY) -> None:
    """With no gradient a moment decays into denormals, which many CPUs multiply very slowly."""
    torch.hardshrink(moment, least, out=moment)


def _orthogonalised(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    # The iteration runs on the small Gram matrix, and the large one is multiplied only once.
    first, third, fifth = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-7)
    gram, factors = matrix @ matrix.T, []
    for left in reversed(range(_ITERATIONS)):
        factor = gram.addmm(gram, gram, beta=third, alpha=fifth)
        factor.diagonal().add_(first)
        factors.append(factor)
        gram = factor @ gram @ factor if left else gram
    return reduce(torch.mm, factors) @ matrix
