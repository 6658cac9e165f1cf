"""Safetensors files that say what they hold, for which rules, and in which format."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import msgspec
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from cornered.engine.errors import CorneredError, listed, shown
from cornered.engine.game import Game
from cornered.engine.jit.record import Array
from cornered.engine.specs import parse_spec

MAX_FILE_BYTES = 2**31

# One entry, because several would be written in a random order, and change the file's digest.
_ENTRY = "cornered"


class Header(msgspec.Struct, frozen=True, kw_only=True):
    format: int
    kind: str
    game: str  # its spec, with every option


H = TypeVar("H", bound=Header)


def encode_weights(header: Header, tensors: Mapping[str, Array]) -> bytes:
    metadata = {_ENTRY: msgspec.json.encode(header).decode()}
    return safetensors.numpy.save({name: each.copy() for name, each in tensors.items()}, metadata)


def read_weights(
    path: Path, kind: str, version: int, header_type: type[H]
) -> tuple[H, dict[str, Array]]:
    """The header and the tensors of a file of this kind and format. It runs no code."""
    if not path.is_file():
        raise CorneredError(f"there is no file {path}")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise CorneredError(f"{path} is too large: the limit is {MAX_FILE_BYTES:,} bytes")
    try:
        with safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get(_ENTRY, "")
            _check_kind(path, text, kind, version)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        return msgspec.json.decode(text, type=header_type), tensors
    except (SafetensorError, msgspec.DecodeError, RecursionError, TypeError, OSError) as error:
        raise damaged(path, str(error)) from None


def _check_kind(path: Path, text: str, kind: str, version: int) -> None:
    if not text:
        raise CorneredError(f"{path} is not Cornered's: it does not say which game it is for")
    header = msgspec.json.decode(text, type=Header)
    if header.kind != kind:
        raise CorneredError(f"{path} holds a {shown(header.kind)}, not a {kind!r}")
    if header.format != version:
        raise CorneredError(
            f"{path} has format {header.format}, and this version of Cornered reads {version}"
        )


def damaged(path: Path, why: str) -> CorneredError:
    return CorneredError(f"{path} is damaged, or is not Cornered's: {why}")


def other_rules(spec: str, game: Game) -> str:
    """How the rules of a stored spec differ from the game's, in words. Empty if they do not."""
    (name, stored), options = parse_spec(spec), parse_spec(game.spec)[1]
    if name != game.name:
        return f"{shown(name)}, not {game.name!r}"
    return listed(
        f"{option}={shown(value)}, not {shown(options.get(option))}"
        for option, value in stored.items()
        if value != options.get(option)
    )
