"""Safetensors files that say what they hold, for which rules, and in which format."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, TypeVar

import msgspec
import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.util.errors import CorneredError, damaged, join, other_format, short_repr
from cornered.engine.util.specs import parse_game_spec

MAX_FILE_BYTES = 2**30
POLICY_FILE, NET_FILE = "policy.safetensors", "net.safetensors"  # of a PPO run; of a self-play run

# One entry, because several would be written in a random order, and change the file's digest.
_ENTRY = "cornered"


class Header(msgspec.Struct, frozen=True, kw_only=True):
    latest_format: ClassVar[int] = 1

    format: int
    kind: str
    game: str  # its spec, with every option
    sha256: str | None = None  # of the tensors' bytes, in the order of their names


H = TypeVar("H", bound=Header)


def encode_weights(header: Header, tensors: Mapping[str, Array]) -> bytes:
    contiguous = {name: each.copy() for name, each in tensors.items()}
    header = msgspec.structs.replace(header, sha256=digest_of(contiguous))
    return safetensors.numpy.save(contiguous, {_ENTRY: msgspec.json.encode(header).decode()})


def file_in(path: Path, *names: str) -> Path:
    """The first of these files in a run's folder. Any other path is taken for the file itself."""
    if not os.path.isdir(path):  # noqa: PTH112 (which never raises)
        return path
    return next((path / name for name in names if os.path.lexists(path / name)), path / names[0])


def read_weights(
    path: Path, kinds: Mapping[str, type[H]], limit: int = MAX_FILE_BYTES
) -> tuple[H, dict[str, Array]]:
    """The header and the tensors of a file of one of these kinds. It runs no code."""
    try:
        metadata, tensors = _read_file(path, limit)
        text = metadata.get(_ENTRY, "")
        header = msgspec.json.decode(text, type=kinds[_checked_kind(path, text, kinds)])
    except (SafetensorError, msgspec.DecodeError, RecursionError) as error:
        raise damaged(path, error) from None
    if header.sha256 not in (None, digest_of(tensors)):
        raise damaged(path, "its tensors are not those that were saved")
    return header, tensors


def check_tensors(
    path: Path,
    tensors: Mapping[str, Array],
    shapes: Mapping[str, tuple[int, ...]],
    kind: type[np.generic] = np.float32,
) -> None:
    for name, shape in shapes.items():
        if name not in tensors or tensors[name].shape != shape or tensors[name].dtype != kind:
            raise damaged(path, f"it has no {name} of {kind.__name__} with the shape {shape}")
        if not np.isfinite(tensors[name]).all():
            raise damaged(path, f"{name} holds values that are not finite")


def digest_of(tensors: Mapping[str, Array]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(tensors[name].tobytes())
    return digest.hexdigest()


def has_same_tensors(path: Path, content: bytes) -> bool:
    """Whether the file is there, and differs from this encoded one at most in its header."""
    try:
        stored = _read_file(path, MAX_FILE_BYTES)[1]
    except (CorneredError, SafetensorError):
        return False
    return digest_of(stored) == digest_of(safetensors.numpy.load(content))


def _read_file(path: Path, limit: int) -> tuple[dict[str, str], dict[str, Array]]:
    """Its metadata and its tensors."""
    try:
        if not path.is_file():
            raise CorneredError(f"there is no file {path}")
        if path.suffix.lower() == ".zip":
            raise CorneredError(
                f"{path} is not Cornered's weights. If it is a Stable-Baselines3 model, write "
                f"`def load(): return MaskablePPO.load({str(path)!r})` in my_model.py, and name "
                "the agent my_model.py::load. In Python, give the model itself"
            )
        if path.stat().st_size > limit:
            raise CorneredError(f"{path} is too large: the limit is {limit:,} bytes")
        path.open("rb").close()  # for the cause of a failure, which safetensors does not give
        with safe_open(path, "numpy") as file:
            return file.metadata() or {}, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (TypeError, AttributeError) as error:
        raise damaged(path, f"it has tensors of a type that NumPy lacks ({error})") from None
    except OSError as error:
        raise CorneredError(f"cannot read {path}: {error.strerror or error}") from None


def _checked_kind(path: Path, text: str, kinds: Mapping[str, type[Header]]) -> str:
    if not text:
        raise CorneredError(f"{path} is not Cornered's: it does not say which game it is for")
    header = msgspec.json.decode(text, type=Header)
    if header.kind not in kinds:
        raise CorneredError(
            f"{path} holds a {short_repr(header.kind)}, not a {next(iter(kinds))!r}"
        )
    if not 1 <= header.format <= (latest := kinds[header.kind].latest_format):
        raise other_format(path, header.format, latest)
    return header.kind


def check_rules(path: Path, header: Header, game: Game) -> None:
    if difference := other_rules(header.game, game):
        raise CorneredError(f"{path} was trained for other rules: {difference}")


def other_rules(spec: str, game: Game) -> str:
    """How the rules of a stored spec differ from the game's, in words. Empty if they do not."""
    (name, stored), options = parse_game_spec(spec), parse_game_spec(game.spec)[1]
    if name != game.name:
        return f"{short_repr(name)}, not {game.name!r}"
    return join(
        f"{option}={short_repr(value)}, not {short_repr(options.get(option))}"
        for option, value in stored.items()
        if value != options.get(option)
    )
