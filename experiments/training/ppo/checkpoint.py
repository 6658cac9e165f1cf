"""All that a run needs to go on, in one safetensors file. Unlike a pickle, it runs no code."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from cornered.agents.weights import Header, check_tensors, encode_weights
from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.experiments.training.ppo.evaluation import CurvePoint
from cornered.experiments.training.ppo.settings import MOST_PAST_SELVES
from cornered.experiments.training.resuming import read_checkpoint_file

KIND, FORMAT = "ppo checkpoint", 1

Tensors = dict[str, Array]
Shapes = Mapping[str, tuple[int, ...]]


class PpoCheckpoint(Header, frozen=True, kw_only=True):
    curve: Annotated[list[CurvePoint], Meta(min_length=2)]  # before training, and after each stage
    optimizer_steps: Annotated[int, Meta(ge=1)]
    pool_size: Annotated[int, Meta(ge=0, le=MOST_PAST_SELVES)]


@dataclass(frozen=True)
class LearnerState:
    """What a learner has learnt."""

    groups: dict[str, Tensors]  # "policy", and the optimiser's
    optimizer_steps: int  # for `net`, whose optimiser counts its own, the updates
    pool: list[Tensors]


def encode_checkpoint(game: str, curve: list[CurvePoint], memory: LearnerState) -> bytes:
    header = PpoCheckpoint(
        format=FORMAT,
        kind=KIND,
        game=game,
        curve=curve,
        optimizer_steps=memory.optimizer_steps,
        pool_size=len(memory.pool),
    )
    groups = memory.groups | {f"pool{number}": member for number, member in enumerate(memory.pool)}
    return encode_weights(
        header,
        {f"{group}/{name}": each for group in groups for name, each in groups[group].items()},
    )


def read_checkpoint(
    path: Path, game: Game, shapes: Mapping[str, Shapes]
) -> tuple[list[CurvePoint], LearnerState]:
    header, tensors = read_checkpoint_file(path, KIND, PpoCheckpoint, game)

    def group(prefix: str, like: Shapes) -> Tensors:
        check_tensors(path, tensors, {f"{prefix}/{name}": like[name] for name in like})
        return {name: tensors[f"{prefix}/{name}"] for name in like}

    groups = {prefix: group(prefix, like) for prefix, like in shapes.items()}
    pool = [group(f"pool{number}", shapes["policy"]) for number in range(header.pool_size)]
    return header.curve, LearnerState(groups, header.optimizer_steps, pool)
