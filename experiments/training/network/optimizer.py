"""AdamW for the network's heads, and Muon for its other layers.

Muon (Jordan et al., 2024) is momentum, with every singular value of a step brought near 1.
PyTorch's own always computes in bfloat16, which is very slow on a CPU that lacks it.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

import torch
from torch import Tensor

from cornered.engine.jit.record import Array
from cornered.experiments.training.devices import diverged

_HEADS = "value", "policy"
_MOMENTUM = 0.95
_QUINTIC = 3.4445, -4.775, 2.0315  # the published coefficients of the Newton-Schulz iteration
_ITERATIONS = 5
_TINY = 1e-12
_SIZE = 0.4  # of an element's step, in learning rates


class Optimizer:
    def __init__(self, weights: Mapping[str, Tensor], weight_decay: float) -> None:
        self._weights, self._weight_decay = weights, weight_decay
        self._momenta = {
            name: torch.zeros_like(each) for name, each in weights.items() if name not in _HEADS
        }
        heads = [weights[name] for name in _HEADS]
        self._adam = torch.optim.AdamW(heads, betas=(0.9, 0.99), weight_decay=weight_decay)
        for head in heads:  # as its first step would, so that a checkpoint has a place to go
            moments = {name: torch.zeros_like(head) for name in ("exp_avg", "exp_avg_sq")}
            self._adam.state[head] = {"step": torch.tensor(0.0), **moments}

    def step(
        self, rate: float, run: Callable[[Iterable[Callable[[], object]]], object] | None = None
    ) -> None:
        """Use up the gradients. `run` may call the jobs that it is given side by side."""
        self._adam.param_groups[0]["lr"] = rate
        jobs: list[Callable[[], object]] = [
            partial(_muon_step, self._weights[name], momentum, rate, self._weight_decay)
            for name, momentum in self._momenta.items()
        ]
        jobs.append(self._adam_step)
        run(jobs) if run else [job() for job in jobs]
        for each in self._weights.values():
            each.grad = None

    def _adam_step(self) -> None:
        self._adam.step()
        for moments in self._adam.state.values():
            _drop_tiny(moments["exp_avg"])
            _drop_tiny(moments["exp_avg_sq"], _TINY**2)

    def check(self) -> None:
        """Refuse weights that a file, which has float16, could not hold."""
        most = torch.finfo(torch.half).max
        if not all(each.abs().max() < most for each in self._weights.values()):
            raise diverged()

    def state(self) -> dict[str, Mapping[str, Tensor]]:
        """Its own tensors, in groups."""
        adam = {f"adam/{name}": self._adam.state[self._weights[name]] for name in _HEADS}
        return {"momenta": self._momenta} | adam


def copied(tensors: Mapping[str, Tensor]) -> dict[str, Array]:
    return {name: each.detach().cpu().numpy().copy() for name, each in tensors.items()}


def _drop_tiny(moment: Tensor, least: float = _TINY) -> None:
    """With no gradient a moment decays into denormals, which many CPUs multiply very slowly."""
    torch.hardshrink(moment, least, out=moment)


@torch.no_grad()
def _muon_step(matrix: Tensor, momentum: Tensor, learning_rate: float, weight_decay: float) -> None:
    assert matrix.grad is not None
    _drop_tiny(momentum.lerp_(matrix.grad, 1 - _MOMENTUM))
    direction = _orthogonalised(matrix.grad.lerp(momentum, _MOMENTUM))
    matrix.mul_(1 - learning_rate * weight_decay)
    matrix.sub_(direction, alpha=learning_rate * _SIZE * max(matrix.shape) ** 0.5)


def _orthogonalised(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    first, third, fifth = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=third, alpha=fifth), matrix, beta=first)
    return matrix
