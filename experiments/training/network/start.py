"""The weights that a run starts from: random ones, or those that `--init` names."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from cornered.agents.network.layout import MAX_WIDTH, Layout, latest_survey, layout_of, shapes_of
from cornered.agents.network.weights import Weights, trained_weights
from cornered.agents.weights import digest_of
from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.jit.simd_floats import LANES
from cornered.engine.util.checks import multiple, squeeze
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.seeds import derive_seed
from cornered.engine.util.textfiles import PathLike, as_path

SHIPPED = "shipped"  # stands for the network that comes with Cornered

_GAINS = {"value": 0.1, "policy": 0.1}  # so that a new network has no strong opinions


def first_weights(layout: Layout, width: int, seed: int) -> dict[str, Array]:
    rng = np.random.default_rng(derive_seed(seed, "weights"))
    return {
        name: rng.normal(0, _GAINS.get(name, 1) / shape[0] ** 0.5, shape).astype(np.float32)
        for name, shape in shapes_of(layout, width).items()
    }


class StoredStart(Protocol):
    """The settings of a run that is to go on."""

    @property
    def width(self) -> int | None: ...

    @property
    def survey(self) -> int: ...

    @property
    def init(self) -> str | None: ...


@dataclass(frozen=True)
class Start:
    game: Game
    width: int
    survey: int
    digest: str | None = None  # of the network that was named
    tensors: dict[str, Array] | None = None

    @classmethod
    def of(
        cls,
        game: Game,
        init: PathLike | None,
        width: int | None,
        usual_width: int,
        stored: StoredStart | None = None,
        has_checkpoint: bool = False,
    ) -> Self:
        """A run that goes on keeps its network, whichever survey and weights Cornered has now."""
        width = None if width is None else multiple("width", width, LANES, MAX_WIDTH)
        if init is None:
            return cls(game, width or usual_width, stored.survey if stored else latest_survey(game))
        is_shipped = isinstance(init, str) and squeeze(init) == SHIPPED
        if is_shipped and has_checkpoint and stored and stored.init:
            width = multiple("width", width or stored.width, LANES, MAX_WIDTH)
            return cls(game, width, stored.survey, stored.init)
        try:
            weights = trained_weights(game, True) if is_shipped else Weights.read(as_path(init))
            tensors = weights.network_for(game, transfer=True).matrices._asdict()
        except CorneredError as error:
            raise CorneredError(f"init: {error}") from None
        header = weights.header
        if width not in (None, header.width):
            raise CorneredError(f"init: {weights.path} has the width {header.width}, not {width}")
        return cls(game, header.width, header.survey, digest_of(weights.tensors), tensors)

    def weights(self, seed: int) -> dict[str, Array]:
        return self.tensors or first_weights(layout_of(self.game, self.survey), self.width, seed)
