"""What titles, captions and CSV rows call a set of rules."""

import hashlib
from collections.abc import Mapping
from typing import Any

from cornered.engine.registry import changed_options, preset_name
from cornered.engine.util.specs import format_value, parse_spec
from cornered.experiments.common.text import escaped

_LONGEST_VALUE = 60  # a deck is longer, and goes by a digest


def rules_name(spec: str, *, without: str = "") -> str:
    """The game with the options that differ from its defaults."""
    options = {key: value for key, value in changed_options(spec).items() if key != without}
    return preset_name(spec) or name_with(parse_spec(spec)[0], options)


def rules_title(spec: str, players: int) -> str:
    return f"{rules_name(spec, without='players')}, {players} players"


def name_with(game: str, options: Mapping[str, Any]) -> str:
    pairs = ",".join(f"{key}={_brief(format_value(value))}" for key, value in options.items())
    return escaped(f"{game}:{pairs}" if pairs else game)


def _brief(value: str) -> str:
    if len(value) <= _LONGEST_VALUE:
        return value
    return f"#{hashlib.sha256(value.encode(errors='replace')).hexdigest()[:8]}"
