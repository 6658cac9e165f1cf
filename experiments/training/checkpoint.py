"""All that a run needs to go on, in one safetensors file. Unlike a pickle, it runs no code."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from cornered.agents.weights import Header, read_weights
from cornered.engine.jit.record import Array
from cornered.engine.util.errors import damaged
from cornered.experiments.training.evaluation import CurvePoint, Score, Share

CHECKPOINT = "checkpoint/state.safetensors"
KIND, FORMAT = "checkpoint", 1
MAX_CHECKPOINT_BYTES = 2**34  # above what the largest settings write

Seconds = Annotated[float, Meta(ge=0)]
Updates = Annotated[int, Meta(ge=0)]


class Progress(Header, frozen=True, kw_only=True):
    updates: Updates  # in self-play, rounds
    seconds: Seconds
    diagnostics: dict[str, float]  # of the last update
    curve: Annotated[list[CurvePoint], Meta(min_length=1)]
    baselines: dict[str, dict[str, Score]]  # some opponents' scores against others


def read_checkpoint(folder: Path, settings: Any) -> tuple[Progress, dict[str, Array]]:
    """Of any released kind. `settings` are those that the folder stores."""
    path = folder / CHECKPOINT
    kinds: dict[str, Any] = {KIND: Progress}
    kinds |= {"ppo checkpoint": _PpoProgress, "selfplay checkpoint": _SelfplayProgress}
    header, tensors = read_weights(path, kinds, MAX_CHECKPOINT_BYTES)
    try:
        if header.kind == KIND:
            return header, tensors
        progress, tensors = header.upgraded(tensors, settings)
        if settings.network == "net":  # AdamW trained its heads
            tensors |= {f"momenta/{k}": tensors[f"adam/{k}/exp_avg"] for k in ("policy", "value")}
        return progress, tensors
    except (AttributeError, LookupError, ValueError):
        raise damaged(path, "it does not fit the run's settings") from None


# Up to version 0.1, each trainer had a checkpoint of its own.


class _PpoProgress(Header, frozen=True, kw_only=True):
    curve: Annotated[list[CurvePoint], Meta(min_length=2)]
    optimizer_steps: Updates

    def upgraded(self, old: dict[str, Array], settings: Any) -> tuple[Progress, dict[str, Array]]:
        if settings.network == "conv":  # which had a value for only one seat
            players = int(self.game.partition("players=")[2][:1])
            for group in {name.partition("/")[0] for name in old}:
                shape = players - 1, 4 * settings.channels
                old[f"{group}/rivals.weight"] = np.zeros(shape, np.float32)
                old[f"{group}/rivals.bias"] = np.zeros(shape[0], np.float32)
        tensors: dict[str, Array] = {}
        for key, tensor in old.items():
            group, _, name = key.partition("/")
            if group == "policy":
                tensors |= {f"weights/{name}": tensor, f"averages/{name}": tensor}
            elif group.startswith("exp_avg"):
                tensors[f"adam/{name}/{group}"] = tensor
                tensors[f"adam/{name}/step"] = np.array(self.optimizer_steps, np.float32)
            else:
                tensors[key] = tensor
        last = self.curve[-1]
        updates = last.steps // (settings.envs * settings.rollout_steps)
        return _progress(self, updates, last.seconds, self.curve, {}), tensors


class _Match(Struct):
    agent: str
    opponent: str
    seats: Annotated[list[int], Meta(min_length=1)]  # the agent's, in each game
    shares: list[list[Share]]

    def score(self) -> Score:
        return Score.of(each[seat] for seat, each in zip(self.seats, self.shares, strict=True))


class _Rating(Struct):
    rounds: Updates
    seconds: Seconds
    matches: list[_Match]
    losses: tuple[float, float] | None
    ladder: tuple[float, float, float] | None = None


class _SelfplayProgress(Header, frozen=True, kw_only=True):
    rounds: Updates
    seconds: Seconds
    curve: Annotated[list[_Rating], Meta(min_length=1)]

    def upgraded(self, old: dict[str, Array], settings: Any) -> tuple[Progress, dict[str, Array]]:
        curve = [
            CurvePoint(
                point.rounds * settings.decisions,
                point.seconds,
                {match.opponent: match.score() for match in point.matches if match.agent == "net"},
                dict(zip(("value_loss", "policy_loss"), point.losses or (), strict=False)),
                point.ladder,
            )
            for point in self.curve
        ]
        others = (match for match in self.curve[0].matches if match.agent != "net")
        baselines = {match.agent: {match.opponent: match.score()} for match in others}
        for was, now in ("luck", "seed"), ("favourites", "top_actions"), ("odds", "probabilities"):
            old[f"decisions/{now}"] = old.pop(f"decisions/{was}")
        return _progress(self, self.rounds, self.seconds, curve, baselines), old


def _progress(
    old: Header,
    updates: int,
    seconds: float,
    curve: list[CurvePoint],
    baselines: dict[str, dict[str, Score]],
) -> Progress:
    return Progress(
        format=FORMAT,
        kind=KIND,
        game=old.game,
        updates=updates,
        seconds=seconds,
        diagnostics=curve[-1].diagnostics,
        curve=curve,
        baselines=baselines,
    )
