"""The options that all trainers have, each declared once. It imports no engine."""

import functools
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

import msgspec

from cornered.engine.util.checks import (
    MAX_THREADS,
    check_choice,
    check_int,
    keyed,
    multiple,
    sequence,
)
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.experiments.runs.config import Config, about, options_of

MAX_OPPONENTS, MAX_ENVS, MAX_STEPS = 16, 16_384, 10**12

_MAX_SEED, _MOST_SEEDS, _MOST_TIMES = 2**63 - 1, 1_000, 10_000
_NETWORK_OPTIONS = {"net": ("width", "blocks", "inputs"), "conv": ("channels", "layers")}
_NEVER_INHERITED = "seed", "init", "model", "loss"


# fmt: off
class TrainingConfig(Config, frozen=True, kw_only=True):
    # Defaults that replace those below: for the method (""), a game, `conv`, or a given option.
    defaults: ClassVar[dict[str, dict[str, Any]]]
    # The options that do not decide what is learnt. A run's folder keeps all the others.
    not_stored: ClassVar[tuple[str, ...]] = (
        "minutes", "seeds", "snapshots", "evaluation_interval", "evaluation_minutes", "evaluate_at",
        "device", "threads", "progress",
    )
    method: ClassVar[str]
    is_rated: ClassVar[bool] = False  # in Elo, beside its win rates
    settings_file: ClassVar[tuple[str, int]]  # its name and its format

    minutes: Annotated[float, about(
        "For the whole run, resumed or not. The default holds only with no other limit.",
        0.001, 525_600)] | None = None
    seed: Annotated[int, about("Fixes the first weights and the games.", 0, _MAX_SEED)] = 1
    seeds: Annotated[Any, about(
        "Train each in turn, in FOLDER/seed-1 and so on, for the full time.",
        metavar="1,2,3")] = None
    init: Annotated[Any, about(
        "Start from the network of a run, or from `shipped`.", metavar="FOLDER")] = None
    snapshots: Annotated[int, about(
        "Keep so many earlier weights, at even gaps, in FOLDER/snapshots.", 0, 1_000)] = 0

    model: Annotated[Any, about(
        "Your own PyTorch module, in place of the network.", metavar="FILE::CLASS")] = None
    loss: Annotated[Any, about(
        "Your own loss(outputs, batch), which is added to ours.", metavar="FILE::FUNCTION")] = None
    network: Annotated[str, about(
        "--channels or --layers implies conv.", metavar="net|conv")] = "net"
    width: Annotated[int, about("Of net's layers: a multiple of 64.", 64, 1024)] = 64
    blocks: Annotated[int, about("Residual blocks of net.", 0, 16)] = 1
    inputs: Annotated[str, about(
        "Whether net reads the hand-designed features.", metavar="features|observation",
        )] = "features"
    channels: Annotated[int, about("The width of conv.", 1, 256)] = 16
    layers: Annotated[int, about("The 3x3 layers of conv after the first.", 0, 32)] = 2

    batch_size: Annotated[int, about("Examples in a minibatch.", 2, 2**20)] = 1024
    learning_rate: Annotated[float, about("The rate at the start.", 1e-7, 0.1)] = 0.003
    weight_decay: Annotated[float, about(
        "Decoupled. Under muon it spares what is not a matrix.", 0, 5)] = 0.5
    optimizer: Annotated[str, about(
        "With muon, AdamW trains only what is not a matrix.", metavar="muon|adamw")] = "muon"
    muon_momentum: Annotated[float, about("Muon's momentum.", 0, 0.999)] = 0.95
    muon_scale: Annotated[float, about(
        "The norm of Muon's step, over learning rate * sqrt(outputs).", 0.001, 10)] = 0.6
    adam_beta1: Annotated[float, about("AdamW's decay of the first moment.", 0, 0.9999)] = 0.9
    adam_beta2: Annotated[float, about("AdamW's decay of the second moment.", 0, 0.9999)] = 0.99
    averaging: Annotated[float, about(
        "The weights that play are an average over this share of the run so far.", 0, 1)] = 0.1
    averaged_updates: Annotated[int, about(
        "That average spans at most so many updates.", 1, 10**6)] = 32
    recycling_interval: Annotated[int, about(
        "Every so many updates, net's dead units get new weights. 0 is never.", 0, 10**6)] = 0
    recycling_scale: Annotated[float, about(
        "The size of those weights, as a share of that of the first ones.", 0.001, 10)] = 0.3
    value_weight: Annotated[float, about("The weight of the value loss.", 0, 100)] = 4.0
    value_floor: Annotated[float, about(
        "Below this share of the win, the value loss is a squared error.", 0.0001, 1)] = 0.05
    z_loss: Annotated[float, about(
        "The weight of the penalty that keeps the logits small.", 0, 1)] = 0.0001
    leaf_share: Annotated[float, about(
        "With chance, the share of examples that are shown as a search sees a leaf.", 0, 1)] = 0.75
    opening_turns: Annotated[int, about(
        "Up to so many random turns begin a game.", 0, 32)] = 3
    quantised: Annotated[bool, about("Play the games of net in integers, not in floats.")] = True

    evaluate: Annotated[list[str], about(
        "Once for each opponent in the learning curve.", metavar="SPEC")] = []  # noqa: RUF012
    evaluation_games: Annotated[int, about(
        "Against each of those, for each point of the curve.", 1, MAX_ENVS)] = 400
    evaluation_sims: Annotated[int, about("Simulations a decision in those games.", 0, 256)] = 0
    evaluation_interval: Annotated[int, about(
        "The most updates between two points.", 1, 10**6)] = 128
    evaluation_minutes: Annotated[float, about(
        "Evaluate every so many minutes instead.", 0.001, 525_600)] | None = None
    evaluate_at: Annotated[Any, about(
        "Evaluate after so many steps instead.", metavar="1000,5000")] = None
    ladder: Annotated[bool, about("Rate each point on the ladder too.")] = False

    device: Annotated[str, about(
        "cpu, cuda, mps. auto is a working GPU for a model, a loss or conv.")] = "auto"
    threads: Annotated[int, about(
        "Threads that learn.", 1, MAX_THREADS, usual="by the number of cores")] | None = None
    progress: Annotated[bool, about("Show a progress bar and each evaluation.")] = True
    # fmt: on

    @property
    def most_steps(self) -> int | None:
        raise NotImplementedError

    @property
    def steps_an_update(self) -> int:
        raise NotImplementedError

    def check(self, given: Mapping[str, Any]) -> None:
        """Refuse options that do not fit together."""
        multiple("width", self.width, 64, self.width)

    @classmethod
    def given(cls, options: Mapping[str, Any], *without: str) -> dict[str, Any]:
        """Those that the user has set, checked one by one."""
        names = [name for name in cls.__struct_fields__ if name not in without]
        given = {k: v for k, v in keyed("option", options, names).items() if v is not None}
        config = cls.checked(**given)
        given = {name: getattr(config, name) for name in given}
        for name in given.keys() & _CHOICES.keys():
            given[name] = check_choice(name, given[name], _CHOICES[name])
        if "seeds" in given:
            given["seeds"] = _numbers("seeds", given["seeds"], _MAX_SEED, _MOST_SEEDS)
            if "seed" in given:
                raise CorneredError("give --seed or --seeds, not both")
        if "evaluate_at" in given:
            given["evaluate_at"] = _numbers(
                "evaluate_at", given["evaluate_at"], MAX_STEPS, _MOST_TIMES
            )
        if given.keys() & _NETWORK_OPTIONS["conv"] and "model" not in given:
            given.setdefault("network", "conv")
        return given

    @classmethod
    def of(cls, game: Any, given: Mapping[str, Any], stored: Any = None) -> Self:
        """An option that was given neither now nor when a stored run began keeps that run's value,
        so that the same command goes on after a default has changed."""
        names = set(stored_options(cls)) - {*stored.given, *_NEVER_INHERITED} if stored else ()
        chosen = {name: getattr(stored, name) for name in names} | dict(given)
        network = None if "model" in given else chosen.get("network", "net")
        owners = {name: each for each, own in _NETWORK_OPTIONS.items() for name in own}
        for name in given:
            if owners.get(name, network) != network or (name == "network" and not network):
                what = f"the network {network!r}" if network else "a model of your own"
                raise CorneredError(f"{name} is not a setting of {what}")
        values: dict[str, Any] = {}
        for case in dict.fromkeys(["", "chance" * game.has_chance, game.name, network, *given]):
            values |= cls.defaults.get(str(case), {})
        config = cls(**values | chosen)
        if "minutes" not in given and config.most_steps:
            return msgspec.structs.replace(config, minutes=None)
        return config

    @classmethod
    def default_in_words(cls, name: str) -> str:
        option = options_of(cls)[name]
        cases = {"": option.default} | {c: v[name] for c, v in cls.defaults.items() if name in v}
        if option.usual or cases[""] is None or all(each is False for each in cases.values()):
            return option.usual
        texts = {c: " and ".join(v) if isinstance(v, list) else str(v) for c, v in cases.items()}
        return "; ".join(f"{case}: {text}" if case else text for case, text in texts.items())


_CHOICES = {
    "network": tuple(_NETWORK_OPTIONS),
    "inputs": ("features", "observation"),
    "optimizer": ("muon", "adamw"),
}


def stored_options(config: type[TrainingConfig]) -> list[str]:
    return [name for name in config.__struct_fields__ if name not in config.not_stored]


@functools.cache
def settings_type(config: type[TrainingConfig]) -> Any:
    """The struct of a run's settings file. Code is there only by its name and its digest."""
    options = [(name, options_of(config)[name]) for name in stored_options(config)]
    kinds = [(n, str | None if o.kind is Any else Annotated[o.kind, o.meta]) for n, o in options]
    fields: list[Any] = [("format", int), ("game", str), ("feature_set", int), *kinds]
    fields += [("given", list[str]), ("digests", dict[str, str])]
    fields += [("versions", dict[str, str], {}), ("machine", dict[str, str], {})]  # for the record
    name, stored_as = f"{config.method} settings", {"feature_set": "survey"}
    return msgspec.defstruct(name, fields, frozen=True, kw_only=True, rename=stored_as)


def _numbers(name: str, given: Any, highest: int, most: int) -> list[int]:
    """From a list, a range, or text such as `1,2,3`."""
    if isinstance(given, str):
        try:
            given = [int(word) for word in given.replace(",", " ").split()]
        except ValueError:
            raise CorneredError(
                f"{name} takes whole numbers, as in 1,2,3, not {short_repr(given)}"
            ) from None
    numbers = given if isinstance(given, range) else sequence(name, given)
    check_int(f"the number of {name}", len(numbers), 1, most)
    numbers = [check_int(f"each of {name}", number, 0, highest) for number in numbers]
    if len(set(numbers)) < len(numbers):
        raise CorneredError(f"{name} has a number twice: {short_repr(numbers)}")
    return numbers
