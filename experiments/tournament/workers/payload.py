"""Packs a run's settings and agents for other processes, and its files too for other machines."""

import contextlib
import os
import pickle
import sys
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from cornered.engine.players.loader import FILE_MODULES
from cornered.engine.util.errors import CorneredError
from cornered.experiments.tournament.entrants.digests import is_installed, lineage_of
from cornered.experiments.tournament.entrants.entrant import Entrant, code_of
from cornered.experiments.tournament.match.config import MatchConfig
from cornered.experiments.tournament.workers.worker import ADVICE

MAX_SHIPPED_BYTES = 1 << 30


def pack_payload(config: MatchConfig, entrants: Mapping[str, Entrant]) -> bytes:
    # A worker cannot import the module that `make_agent` made from a file, so it travels whole.
    for name, module in list(sys.modules.items()):
        if name.startswith(FILE_MODULES):
            cloudpickle.register_pickle_by_value(module)
    try:
        payload: bytes = cloudpickle.dumps((config, entrants))
    except Exception as error:
        raise CorneredError(f"cannot send an agent to the workers ({error}); {ADVICE}") from error
    return payload


def pack_with_files(config: MatchConfig, entrants: Mapping[str, Entrant]) -> bytes:
    """All that a machine needs which shares no disk with this one."""
    built = [each for each in entrants.values() if each.agent is None or each.is_program]
    paths = {path for each in built for path in (*each.digests, *each.option_files.values())}
    if (size := sum(Path(path).stat().st_size for path in paths)) > MAX_SHIPPED_BYTES:
        raise CorneredError(
            f"the agents' files have {size:,} bytes, and a cluster is sent {MAX_SHIPPED_BYTES:,} "
            "at most"
        )
    with contextlib.ExitStack() as stack:
        for module in _uninstalled_modules(entrants):
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        payload = pack_payload(config, entrants)
    contents = {path: (Path(path).read_bytes(), os.access(path, os.X_OK)) for path in paths}
    return pickle.dumps((version("cornered"), cloudpickle.dumps(config), payload, contents))


def _uninstalled_modules(entrants: Mapping[str, Entrant]) -> list[Any]:
    """The user's own modules that define the classes of agent objects."""
    kinds = {kind for entrant in entrants.values() for kind in lineage_of(code_of(entrant.agent))}
    names = {kind.__module__ for kind in kinds} - cloudpickle.list_registry_pickle_by_value()
    return [
        module
        for name in names
        if getattr(module := sys.modules.get(name), "__file__", None)
        and not (name.startswith("cornered.") or is_installed(name))
    ]
