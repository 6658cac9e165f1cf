"""Turns a sweep's lists of values into more agents, and into more sets of rules."""

import hashlib
import itertools
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from cornered.engine.game import Game
from cornered.engine.players.spec import AgentSpec
from cornered.engine.registry import load_game
from cornered.engine.util.checks import keyed, normalise
from cornered.engine.util.errors import CorneredError, short_repr, unknown
from cornered.engine.util.specs import MAX_NESTING, format_spec
from cornered.experiments.tournament.entrants.files import is_pattern

MAX_COMBINATIONS = 1_000

_PLAIN_NAME = re.compile(r"[a-z0-9_=,.()+-]{1,80}(?<!\.)")


def swept_games(game: Any, sweep: object) -> dict[str, Game]:
    """The game for each combination of options, by a name that is fit for a folder."""
    base, games = load_game(game), dict[str, Game]()
    for given in _combinations("sweep.game", sweep):
        options = keyed(f"{base.name} option", given, base.options)
        variant = load_game(game, **options)
        # As the game spells them, so that letter case and order never start a second folder.
        spelt = {key: value for key, value in variant.options.items() if key in options}
        if games.setdefault(_folder_name(_text(spelt)), variant) is not variant:
            raise CorneredError(f"sweep.game has {_text(spelt)} twice")
    return games


def swept_agents(lists: Mapping[str, list[Any]], sweeps: object) -> dict[str, list[Any]]:
    """The lists of agents, with a spec for each combination in place of one that is swept."""
    if not isinstance(sweeps, Mapping):
        raise CorneredError("sweep.agents needs a table for each agent, as in [sweep.agents.mcts]")
    specs = [each for agents in lists.values() for each in agents if isinstance(each, str)]
    swept: dict[str, list[str]] = {}
    for name, sweep in sweeps.items():
        found = [spec for spec in specs if normalise(str(name)) in map(normalise, _names(spec))]
        if not found:
            raise CorneredError(unknown("agent to sweep", name, [_names(s)[0] for s in specs]))
        for spec in dict.fromkeys(found):
            if spec in swept:
                raise CorneredError(f"the agent {short_repr(spec)} is swept twice")
            swept[spec] = [
                _variant(spec, each) for each in _combinations(f"sweep.agents.{name}", sweep)
            ]
    return {
        key: [
            variant
            for agent in agents
            for variant in (swept.get(agent, [agent]) if isinstance(agent, str) else [agent])
        ]
        for key, agents in lists.items()
    }


def _names(text: str) -> list[str]:
    """What a sweep may call an agent: its label, or without one its name or its whole spec."""
    spec = AgentSpec.parse(text)
    return [spec.head, text] if spec.label is None else [spec.label]


def _variant(text: str, changes: dict[str, Any]) -> str:
    spec = AgentSpec.parse(text)
    options, label = spec.options, spec.label
    if spec.file is None:
        options = {key.lower(): value for key, value in options.items()}
        changes = {key.lower(): value for key, value in changes.items()}
    elif is_pattern(spec.file) and label is None:
        label = "*"
    labelled = {} if label is None else {"label": f"{label}:{_text(changes)}"}
    return format_spec(spec.head, options | labelled | changes)


def _combinations(name: str, sweep: object) -> Iterator[dict[str, Any]]:
    if not isinstance(sweep, Mapping) or not sweep:
        raise CorneredError(f"{name} needs options with lists of values, as in size = [5, 6]")
    for option, values in sweep.items():
        if not isinstance(values, list | tuple | range) or not values:
            raise CorneredError(
                f"{name}.{option} must be a list of values, not {short_repr(values)}"
            )
    if (count := math.prod(map(len, sweep.values()))) > MAX_COMBINATIONS:
        raise CorneredError(f"{name} has {count:,} combinations; the limit is {MAX_COMBINATIONS:,}")
    for values in itertools.product(*sweep.values()):
        _check_nesting(name, values, MAX_NESTING + 1)
        yield dict(zip(map(str, sweep), values, strict=True))


def _check_nesting(name: str, value: object, depth: int) -> None:
    if isinstance(value, list | tuple):
        if not depth:
            raise CorneredError(f"{name}: brackets may be nested at most {MAX_NESTING} deep")
        for item in value:
            _check_nesting(name, item, depth - 1)


def _text(options: Mapping[str, Any]) -> str:
    return format_spec("", options).removeprefix(":")


def _folder_name(text: str) -> str:
    if _PLAIN_NAME.fullmatch(text):
        return text
    start = re.sub(r"[^a-z0-9_=,.()+-]+", "_", text.lower())[:60]
    return f"{start}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
