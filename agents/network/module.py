"""A user's PyTorch module: how it is built and called, and the file of its weights.

The file never names the module's code. Whoever plays it does, with `model=`.
"""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from cornered.agents.network import conv, weights
from cornered.agents.network.model import LOGIT_LIMIT
from cornered.agents.weights import (
    NET_FILE,
    POLICY_FILE,
    Header,
    check_rules,
    file_in,
    read_weights,
)
from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.players.imports import opened_reference, split_reference
from cornered.engine.util.errors import CorneredError, join, needing, short_repr
from cornered.engine.util.files import PathLike, as_path

KIND, FORMAT = "module", 1

Maker: TypeAlias = Callable[[Game], Any]  # a module's class, or a function that builds one

_building = threading.Lock()  # since it borrows PyTorch's global generator


def find_maker(model: object) -> Maker:
    with needing("train", "A model of your own"):
        import torch
    if reference := split_reference(model):
        with opened_reference(*reference) as found:
            model = found
    if isinstance(model, torch.nn.Module):
        raise CorneredError(f"model must be a class, not an instance: write {name_of(model)}")
    if not callable(model):
        raise CorneredError(
            "model must be a subclass of torch.nn.Module, or my_net.py::Net, not "
            f"{short_repr(model)}"
        )
    return model


def name_of(code: Any) -> str:
    """Of a class or a function, which may be under `functools.partial`."""
    code = getattr(code, "func", code)
    return str(getattr(code, "__name__", type(code).__name__))


def build(maker: Maker, game: Game, seed: int = 0) -> Any:
    import torch

    with _building, torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        module = call(f"{name_of(maker)}(game)", maker, game)
    if not isinstance(module, torch.nn.Module):
        raise CorneredError(
            f"{name_of(maker)}(game) gave {short_repr(module)}, not a torch.nn.Module"
        )
    return module


def call(what: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """A failure of the user's code is theirs to mend, so it is told in a line."""
    try:
        return function(*arguments)
    except CorneredError:
        raise
    except Exception as error:
        raise CorneredError(f"{what} raised {type(error).__name__}: {error}") from error


def forward(module: Any, game: Game, features: Any, masks: Any) -> tuple[Any, ...]:
    """Its outputs, of which the first two are checked."""
    import torch

    name = f"{name_of(module)}.forward(features, masks)"
    outputs = call(name, module, features, masks)
    if not isinstance(outputs, tuple | list) or len(outputs) < 2:
        raise CorneredError(f"{name} must return logits and values, not {type(outputs).__name__}")
    columns = ("logits", game.num_actions, "action"), ("values", game.num_players, "seat")
    for each, (what, size, column) in zip(outputs, columns, strict=False):
        if not (torch.is_tensor(each) and each.is_floating_point()):
            raise CorneredError(f"{name} must return its {what} as a tensor of floats")
        if each.shape != (len(features), size):
            raise CorneredError(
                f"{name} returned {what} of shape {tuple(each.shape)}; they must have the shape "
                f"{(len(features), size)}, with a row for each position and a column for each "
                f"{column}"
            )
    return outputs if isinstance(outputs, tuple) else tuple(outputs)


def load_tensors(module: Any, tensors: Mapping[str, Array], source: object) -> None:
    import torch

    theirs = {name: each.shape for name, each in tensors.items()}
    ours = {
        name: theirs.get(name, "lazy") if torch.nn.parameter.is_lazy(each) else tuple(each.shape)
        for name, each in module.state_dict().items()
    }
    if differences := join(
        f"{name} is {theirs.get(name, 'missing')} there and {ours.get(name, 'missing')} here"
        for name in sorted(ours.keys() | theirs.keys())
        if ours.get(name) != theirs.get(name)
    ):
        raise CorneredError(f"{source} does not fit {name_of(module)}: {differences}")
    module.load_state_dict({name: torch.tensor(each) for name, each in tensors.items()})


@dataclass(frozen=True, eq=False)
class ModuleEvaluator:
    """The logits and the values for arrays of features and masks, within their limits."""

    game: Game
    module: Any  # in evaluation mode
    device: Any = "cpu"

    def __call__(self, features: Array, masks: Array) -> tuple[Array, Array]:
        import torch

        inputs = (torch.from_numpy(each).to(self.device) for each in (features, masks != 0))
        with torch.no_grad():
            outputs = forward(self.module, self.game, *inputs)
        logits, values = (each.detach().float().cpu().numpy() for each in outputs[:2])
        if np.isnan(logits.max()) or not np.isfinite(values).all():
            raise CorneredError(f"{name_of(self.module)} returned NaN, or an infinite value")
        # Only differences count, so that the limit takes nothing from the best legal actions.
        best = logits.max(axis=1, where=masks != 0, initial=-1e30, keepdims=True)
        return (logits - best.clip(max=1e30)).clip(-2 * LOGIT_LIMIT, LOGIT_LIMIT), values.clip(
            -1, 1
        )


class ModuleHeader(Header, frozen=True, kw_only=True):
    model: str  # its name, for messages
    steps: int  # of training


class ModuleWeights(NamedTuple):
    path: Path
    header: ModuleHeader
    tensors: Mapping[str, Array]  # its `state_dict`
    maker: Maker

    @classmethod
    def of(cls, game: Game, steps: int, tensors: Mapping[str, Array], maker: Maker) -> Self:
        name = name_of(maker)
        header = ModuleHeader(format=FORMAT, kind=KIND, game=game.spec, model=name, steps=steps)
        return cls(Path(NET_FILE), header, tensors, maker)

    def evaluator(self, game: Game) -> ModuleEvaluator:
        check_rules(self.path, self.header, game)
        module = build(self.maker, game)
        load_tensors(module, self.tensors, self.path)
        return ModuleEvaluator(game, module.eval())


AnyWeights: TypeAlias = weights.Weights | conv.ConvWeights | ModuleWeights


def read_any_weights(
    path: PathLike, model: object = None, may_ignore_model: bool = False
) -> AnyWeights:
    """From a file, or from a training run's folder."""
    file = file_in(as_path(path), NET_FILE, POLICY_FILE)
    kinds: dict[str, Any] = {weights.KIND: weights.NetHeader, conv.KIND: conv.ConvHeader}
    kinds[KIND] = ModuleHeader
    header, tensors = read_weights(file, kinds)
    if header.kind == KIND:
        if model is None:
            raise CorneredError(
                f"{file} has the weights of a module of your own, {short_repr(header.model)}: name "
                "its class too, as in model=my_net.py::Net"
            )
        return ModuleWeights(file, header, tensors, find_maker(model))
    if model is not None and not may_ignore_model:
        raise CorneredError(f"{file} has a network of Cornered's own, so it takes no model")
    return (conv.ConvWeights if header.kind == conv.KIND else weights.Weights)(
        file, header, tensors
    )
