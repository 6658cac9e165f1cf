"""What is trained, and on which device: a network's weights, their average, and their steps."""

import contextlib
import copy
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from cornered.agents.network import module as modules
from cornered.agents.network.conv import ConvWeights
from cornered.agents.network.layout import MAX_BLOCKS, Layout, block_names, layout_of, shapes_of
from cornered.agents.network.model import Matrices, Network, new_policy_workspace
from cornered.agents.network.module import AnyWeights, ModuleEvaluator, ModuleWeights, name_of
from cornered.agents.network.quantised import quantise
from cornered.agents.network.weights import Weights
from cornered.agents.weights import check_tensors
from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.util.checks import normalise
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.util.seeds import derive_seed
from cornered.engine.util.threads import result_of
from cornered.experiments.training import backward
from cornered.experiments.training.config import TrainingConfig
from cornered.experiments.training.examples import (
    Examples,
    new_dense,
    new_examples,
    write_dense,
    write_random_examples,
)
from cornered.experiments.training.loss import (
    Coefficients,
    LossWorkspace,
    Sums,
    add_gradients,
    torch_loss,
)
from cornered.experiments.training.modules import ConvModule, NetModule
from cornered.experiments.training.optimizer import Optimizer
from cornered.experiments.training.start import Start

# Writes the examples that the numbers stand for.
Write = Callable[[Array, Examples], object]

_LEAST_A_THREAD = 128  # examples of a minibatch
_AT_ONCE_IN_KERNELS, _AT_ONCE_IN_TORCH = 256, 4096
_TRIAL_EXAMPLES = 7  # unlike any other size, so that a wrong axis shows

T = TypeVar("T")


class Model:
    """The network `net`, whose gradients on the CPU come from kernels, or any PyTorch module."""

    def __init__(self, game: Game, config: TrainingConfig, start: Start, threads: int) -> None:
        self._game, self._config, self._feature_set = game, config, start.feature_set
        self.is_net = config.model is None and config.network == "net"
        in_kernels = self.is_net and config.loss is None
        self.device = checked_device(normalise(str(config.device)), not in_kernels)
        self.threads, self.layout = Threads(threads), layout_of(game, start.feature_set)
        self._maker = config.model or (
            partial(
                NetModule, width=config.width, blocks=config.blocks, feature_set=start.feature_set
            )
            if self.is_net
            else partial(ConvModule, channels=config.channels, layers=config.layers)
        )
        self._module = modules.build(self._maker, game, derive_seed(config.seed, "weights") >> 1)
        if start.tensors is not None:
            modules.load_tensors(self._module, start.tensors, "init: its network")
        self._module.to(self.device)
        self._sums, self._has_modes = Sums.array(threads), False
        if in_kernels and self.device.type == "cpu":
            self._works = self._share_with_kernels()
        else:
            self._works = []
            self._rooms = [self._new_examples(_AT_ONCE_IN_TORCH)]
            self._try_out()
        self._weights = {k: v for k, v in self._module.named_parameters() if v.requires_grad}
        self._unused = {}
        if self.is_net and config.inputs == "observation":
            for name, is_unused in _feature_weights(self.layout, config.width).items():
                self._unused[name] = torch.tensor(is_unused, device=self.device)
                self._weights[name].data.masked_fill_(self._unused[name], 0)
        self._average = copy.deepcopy(self._module).eval().requires_grad_(False)
        self._optimizer = Optimizer(self._weights, config)
        self._transpose()

    def learn(
        self, minibatches: list[Array], write: Write, rate: float, by: Coefficients, updates: int
    ) -> dict[str, float]:
        """Take a step for each minibatch, after so many updates. Returns the mean losses."""
        config, averages = self._config, self._average.state_dict()
        self._sums[:] = 0
        span = len(minibatches) * min(config.averaging * updates, config.averaged_updates)
        layers, is_alive = self._layers_to_recycle(updates), dict[str, Tensor]()
        # PyTorch's threads would only compete with those of the kernels.
        with (
            self.seeded("learning", updates),
            torch_threads(1 if self._works else self.threads.count),
        ):
            for numbers in minibatches:
                self._find_gradients(numbers, write, by)
                for name, is_unused in self._unused.items():
                    self._weights[name].grad.masked_fill_(is_unused, 0)
                for name in layers:
                    if (gradient := self._weights[name].grad) is not None:
                        is_alive[name] = gradient.any(0).cpu() | is_alive.get(name, False)
                self._optimizer.step(rate, self.threads.run if self._works else Threads(1).run)
                self._transpose()
                for name, latest in self._module.state_dict().items():  # a buffer may be a new one
                    average = averages[name]
                    if average.is_floating_point():
                        average.lerp_(latest, 1 / (1 + span))
                    else:
                        average.copy_(latest)
            if is_alive:
                self._recycle(is_alive)
        self._check_weights()
        return self._mean_losses()

    def tensors(self, *, averaged: bool) -> dict[str, Array]:
        return _copied((self._average if averaged else self._module).state_dict())

    def weights(self, tensors: Mapping[str, Array], updates: int) -> AnyWeights:
        """As a file holds them."""
        if self.is_net:
            return Weights.of(self._game, self._feature_set, updates, tensors)
        steps = updates * self._config.steps_an_update
        if self._config.model is None:
            return ConvWeights.of(self._game, steps, tensors)
        return ModuleWeights.of(self._game, steps, tensors, self._maker)

    def player(self, tensors: Mapping[str, Array]) -> Network | ModuleEvaluator:
        """These weights in the form in which they play. Later steps do not change it."""
        if self.is_net:
            if self._config.quantised:
                return quantise(self.layout, tensors)
            return Network.over(self.layout, Matrices.of(tensors))
        module = copy.deepcopy(self._average)
        modules.load_tensors(module, tensors, "a checkpoint")
        return ModuleEvaluator(self._game, module, self.device)

    def state(self) -> dict[str, Array]:
        """A copy of all that it has learnt."""
        return _copied(self._state())

    def restore(self, path: Path, tensors: Mapping[str, Array]) -> None:
        for (name, tensor), like in zip(self._state().items(), self.state().values(), strict=True):
            check_tensors(path, tensors, {name: like.shape}, like.dtype.type)
            tensor.copy_(torch.tensor(tensors[name]))
        self._transpose()

    @contextlib.contextmanager
    def seeded(self, *purpose: Any) -> Iterator[None]:
        """For a module that draws random numbers, as dropout does. The user's are put back."""
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(derive_seed(self._config.seed, *purpose) >> 1)
            yield

    def close(self) -> None:
        self.threads.close()

    def _state(self) -> dict[str, Tensor]:
        groups = {"weights": self._module.state_dict(), "averages": self._average.state_dict()}
        own = {f"{group}/{name}": each for group in groups for name, each in groups[group].items()}
        return own | self._optimizer.state()

    def _new_examples(self, size: int) -> Examples:
        return new_examples(self._game, self.layout, size, self._config.loss is not None)

    def _share_with_kernels(self) -> list[LossWorkspace]:
        """A workspace for each thread. The module's parameters move into the kernels' memory."""
        layout, tensors = self.layout, self.tensors(averaged=False)
        self._matrices = matrices = Matrices.of(tensors)
        self._gradient = Matrices.of({name: 0 * each for name, each in tensors.items()})
        self._transposed = backward.new_transposed(layout, matrices)
        for name, each in matrices.tensors().items():
            self._module.get_parameter(name).data = torch.from_numpy(each)
        sums = self._sums[: max(1, self._config.batch_size // _LEAST_A_THREAD)]
        self._rooms = [self._new_examples(_AT_ONCE_IN_KERNELS) for _ in sums]
        return [
            LossWorkspace(
                new_policy_workspace(Network.over(layout, matrices)),
                self._transposed,
                backward.new_gradients(layout, matrices, self._transposed),
                own,
            )
            for own in sums
        ]

    def _layers_to_recycle(self, updates: int) -> list[str]:
        interval = self._config.recycling_interval
        if not interval or (updates + 1) % interval or not isinstance(self._module, NetModule):
            return []
        hidden = "tower", "numbers", "trunk", *block_names(MAX_BLOCKS)
        return [name for name in hidden if name in self._weights]

    def _recycle(self, is_alive: Mapping[str, Tensor]) -> None:
        """Give new weights to each unit that had no gradient, as ReDo does (Sokar et al., 2023)."""
        for name, units in is_alive.items():
            weights = self._weights[name].data
            new = torch.randn(weights.shape) * self._config.recycling_scale / len(weights) ** 0.5
            weights.copy_(torch.where(units, weights.cpu(), new).to(self.device))
            if name in self._unused:
                weights.masked_fill_(self._unused[name], 0)
        self._transpose()

    def _transpose(self) -> None:
        if self._works:
            backward.transpose(self._matrices, self._transposed)

    def _find_gradients(self, numbers: Array, write: Write, by: Coefficients) -> None:
        def add(part: Array, room: Examples, work: LossWorkspace | None) -> None:
            for some in np.array_split(part, max(1, -(-len(part) // len(room.records)))):
                write(some, room)
                if work is not None:
                    add_gradients(room, len(some), work, by)
                else:
                    loss = self._torch_loss(room, len(some), by) / len(numbers)
                    modules.call("the backward pass", loss.backward)

        if not self._works:
            add(numbers, self._rooms[0], None)
            return
        parts = np.array_split(numbers, len(self._works))
        jobs = zip(parts, self._rooms, self._works, strict=True)
        self.threads.run(partial(add, *each) for each in jobs)
        totals = [work.gradients for work in self._works]
        backward.take_totals(totals, self._gradient, 1 / len(numbers))
        for name, each in self._gradient.tensors().items():
            self._weights[name].grad = torch.from_numpy(each)

    def _torch_loss(
        self, examples: Examples, count: int, by: Coefficients, is_trial: bool = False
    ) -> Tensor:
        dense = new_dense(self._game, examples, count)
        write_dense(examples, dense)
        if is_trial:  # dropout and batch normalisation learn in another mode than they play in
            inputs = [torch.from_numpy(e).to(self.device) for e in (dense.features, dense.masks)]
            logits = modules.forward(self._module.train(), self._game, *inputs)[0]
            self._has_modes = not torch.equal(logits, self._acting_logits(*inputs))
        return torch_loss(
            partial(modules.forward, self._module, self._game),
            examples.records[:count],
            dense,
            by,
            device=self.device,
            is_net=self.is_net,
            acting=self._acting_logits if self._has_modes else None,
            extra_loss=self._config.loss,
            sums=self._sums[0],
            is_trial=is_trial,
        )

    @torch.no_grad()
    def _acting_logits(self, features: Tensor, masks: Tensor) -> Tensor:
        logits: Tensor = modules.forward(self._module.eval(), self._game, features, masks)[0]
        self._module.train()
        return logits

    def _try_out(self) -> None:
        """Refuse a module or a loss that cannot be trained. It also sizes any lazy layers."""
        name, room = name_of(self._module), self._rooms[0]
        if not any(each.requires_grad for each in self._module.parameters()):
            raise CorneredError(f"{name} has no parameters to train")
        write_random_examples(self._game, room, _TRIAL_EXAMPLES)
        with self.seeded("trial"):
            loss = self._torch_loss(room, _TRIAL_EXAMPLES, Coefficients(1.0, 1.0, 0.0), True)
        sums = self._sums[0]
        losses = {f"the values of {name}": "value_loss", f"the logits of {name}": "policy_loss"}
        for what, figure in (losses | {name_of(self._config.loss): "extra_loss"}).items():
            if not math.isfinite(sums[figure]):
                raise CorneredError(f"{what} gave NaN or an infinite loss, before any training")
        if not loss.requires_grad:
            raise CorneredError(f"the outputs of {name} do not depend on its parameters")
        modules.call("the backward pass", loss.backward)
        for key, each in self._module.named_parameters():
            if each.grad is not None and each.grad.is_sparse:
                raise CorneredError(
                    f"the gradient of {name}.{key} is sparse: leave out sparse=True"
                )
            if each.grad is not None and not each.grad.isfinite().all():
                raise CorneredError(f"the gradient of {name}.{key} is NaN, before any training")
        self._module.zero_grad()
        modules.call(
            f"copying {name}, which must keep no activations,", copy.deepcopy, self._module
        )
        for key, each in modules.call(f"saving {name}", _copied, self._module.state_dict()).items():
            if not np.isfinite(each).all():
                raise CorneredError(
                    f"{name}.{key} is not finite; a buffer may be, with persistent=False"
                )

    def _check_weights(self) -> None:
        most = torch.finfo(torch.half if self.is_net else torch.float).max  # as its file has them
        tensors = self._module.state_dict().values()
        if not all(each.float().abs().amax() < most for each in tensors if each.numel()):
            raise CorneredError(
                "the training has diverged. The last checkpoint is whole; start again in another "
                "folder, with a lower learning rate"
            )

    def _mean_losses(self) -> dict[str, float]:
        sums = {name: float(self._sums[name].sum()) for name in Sums.__annotations__}
        examples, steps = sums.pop("examples"), sums.pop("steps")
        counts = {"value_loss": examples, "policy_loss": examples}
        counts["extra_loss"] = examples if self._config.loss else 0
        return {k: v / counts.get(k, steps) for k, v in sums.items() if counts.get(k, steps)}


def _copied(tensors: Mapping[str, Tensor]) -> dict[str, Array]:
    return {name: each.detach().cpu().numpy().copy() for name, each in tensors.items()}


def _feature_weights(layout: Layout, width: int) -> dict[str, Array]:
    """A mask of the weights through which the hand-designed features reach the outputs."""
    shapes = shapes_of(layout, width)
    masks = {name: np.zeros(shapes[name], np.bool_) for name in ("tower", "numbers", "policy")}
    masks["tower"][layout.planes * layout.cells :] = masks["numbers"][layout.counts : -1] = True
    for head in layout.heads:
        for first in head["codes"] + head["stride"] * np.arange(layout.players):
            masks["policy"][:, first : first + 2**layout.feature_planes] = True
    return masks


# Where PyTorch runs.


def checked_device(name: str, wants_gpu: bool) -> torch.device:
    """`auto` passes over a GPU that is there but cannot run this build of PyTorch."""
    if name == "auto":
        with warnings.catch_warnings(action="ignore"):
            has_gpu = wants_gpu and torch.cuda.is_available() and _failure_on("cuda") is None
        name = "cuda" if has_gpu else "cpu"
    if reason := _failure_on(name):
        raise CorneredError(f"cannot train on the device {short_repr(name)}: {reason}")
    return torch.device(name)


def _failure_on(name: str) -> str | None:
    try:
        ones = torch.ones(2, 2, device=name)
        (ones @ ones).relu().cpu()
    except Exception as error:  # each backend fails in its own way
        return str(error).partition("\n")[0].partition(". ")[0] or type(error).__name__
    return None


@contextlib.contextmanager
def torch_threads(threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def thread_pool(count: int) -> ThreadPoolExecutor:
    # PyTorch's count is for each thread. A second OpenMP team would slow the whole process.
    return ThreadPoolExecutor(count, "cornered-training", torch.set_num_threads, (1,))


class Threads:
    """The caller's own thread is one of them."""

    def __init__(self, count: int) -> None:
        self.count, self._others = count, thread_pool(count - 1) if count > 1 else None

    def run(self, jobs: Iterable[Callable[[], T]]) -> list[T]:
        own, *others = jobs
        if self._others is None:
            return [job() for job in (own, *others)]
        futures = [self._others.submit(job) for job in others]
        return [own(), *map(result_of, futures)]

    def close(self) -> None:
        if self._others:
            self._others.shutdown()
