"""An experiment: a tournament's settings as a TOML file or a dict, with sweeps of options."""

import hashlib
import itertools
import math
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from cornered.engine.game import Game
from cornered.engine.players.spec import AgentSpec
from cornered.engine.registry import load_game
from cornered.engine.util.checks import integer, keyed, normalise
from cornered.engine.util.errors import CorneredError, short_repr, unknown
from cornered.engine.util.files import PathLike, parse_toml, read_text
from cornered.engine.util.specs import MAX_NESTING, format_spec, parse_game_spec, parse_spec
from cornered.experiments.tournament.config import TournamentConfig
from cornered.experiments.tournament.entrants import as_list
from cornered.experiments.tournament.identity import is_pattern
from cornered.experiments.tournament.plan import Plan, make_plan, seed_for
from cornered.experiments.tournament.results import TournamentResults
from cornered.experiments.tournament.resume import resumed_plan
from cornered.experiments.tournament.runner import NoTableError, StopRule, run_plan
from cornered.experiments.tournament.store import SETTINGS

MAX_COMBINATIONS = 1_000

_PLAIN_NAME = re.compile(r"[a-z0-9_=,.()+-]{1,80}(?<!\.)")

FORMAT = 1
MAX_FILE_LENGTH = 1_000_000

_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_KEYS = ("format", "agent", "sweep", *TournamentConfig.__struct_fields__)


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


class ExperimentResults:
    """Get one from `run_experiment`. Printing it shows the standings of each run."""

    def __init__(self, runs: dict[str, TournamentResults], swept: list[str]) -> None:
        self._runs, self._swept = runs, swept  # the runs go by their sub-folders

    @property
    def runs(self) -> list[TournamentResults]:
        """One for each set of rules, in the order of the sweep."""
        return list(self._runs.values())

    @property
    def withdrawn(self) -> dict[str, str]:
        """The reasons, by label, from every run."""
        return {label: why for run in self.runs for label, why in run.withdrawn.items()}

    def standings(self) -> list[dict[str, Any]]:
        """Every run's standings, with a column for each game option that is swept."""
        return [self._rules(run) | row for run in self.runs for row in run.standings()]

    def matchups(self) -> list[dict[str, Any]]:
        """Likewise for the matchups."""
        return [self._rules(run) | row for run in self.runs for row in run.matchups()]

    def _rules(self, run: TournamentResults) -> dict[str, Any]:
        options = parse_game_spec(run.game)[1]
        return {option: options[option] for option in self._swept}

    def __repr__(self) -> str:
        return "\n\n".join(f"{name}\n{run}".lstrip() for name, run in self._runs.items())


def run_experiment(
    experiment: PathLike | Mapping[str, Any], /, **changes: Any
) -> ExperimentResults:
    """Run the tournaments that a TOML file or a dict describes. Keywords override its settings.

    Its keys are the arguments of `run_tournament`, and `sweep`. It runs the files that it names.
    """
    return run_settings(read_experiment(experiment) | _settings(changes))


def read_experiment(experiment: PathLike | Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(experiment, Mapping):
        return _settings(experiment)
    if not isinstance(experiment, str | os.PathLike):
        raise CorneredError(f"an experiment is a TOML file or a dict, not {short_repr(experiment)}")
    text = read_text(experiment, MAX_FILE_LENGTH)
    try:
        settings = parse_toml(text)
        _check_escapes(settings)
        return _settings(settings)
    except CorneredError as error:
        raise CorneredError(f"{experiment}: {error}") from None


def run_settings(given: Mapping[str, Any]) -> ExperimentResults:
    settings = dict(given)
    sweep = settings.pop("sweep", {})
    if "game" not in settings:
        raise CorneredError('an experiment must name its game above any table: game = "brainy"')
    game = settings.pop("game")
    if "agents" in sweep:
        if settings.get("table") is not None:
            raise CorneredError(
                "the agents of a given table cannot be swept, for a seat holds only one; "
                "list them under agents, with the opponent under against"
            )
        lists: dict[str, list[Any]] = {
            key: _specs(key, settings[key]) for key in ("agents", "against") if key in settings
        }
        settings |= swept_agents(lists, sweep["agents"])
    games = swept_games(game, sweep["game"]) if "game" in sweep else {"": game}

    # Everything is checked first, or a slip in the last run might wait all night to show.
    config = TournamentConfig.checked(**settings)
    folders = {name: _folder(config.folder, name) for name in games}
    seed = seed_for(config, *folders.values())
    plans = {
        name: make_plan(replace(config, game=each, seed=seed, out=folders[name]))
        for name, each in games.items()
    }
    for plan in plans.values():
        resumed_plan(plan)
    runs = _run_all(plans)
    options = next(iter(plans.values())).config.game.options
    return ExperimentResults(runs, list(keyed("option", sweep.get("game", {}), options)))


def _run_all(plans: Mapping[str, Plan]) -> dict[str, TournamentResults]:
    """Rules under which no table can play, as with weights for others, do not stop a sweep."""
    runs, failures = dict[str, TournamentResults](), []
    for name, plan in plans.items():
        try:
            played = run_plan(plan, StopRule())
        except NoTableError as error:
            failures.append(error)
            played = error.summary, []
        except KeyboardInterrupt as stop:
            if runs and plan.options.folder is None:
                stop.add_note(f"\n{ExperimentResults(runs, [])}")
            raise
        runs[name] = TournamentResults(*played)
    if len(failures) == len(plans):
        raise failures[0]
    return runs


def _check_escapes(settings: dict[str, Any]) -> None:
    r"""In double quotes, TOML reads the `\n` of `runs\new` as a line break."""
    values = list(settings.values())
    for value in values:
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
        elif isinstance(value, str) and _CONTROL.search(value):
            raise CorneredError(
                f"{short_repr(value)} has a control character; "
                r"a path with backslashes goes in single quotes: 'runs\new'"
            )


def _specs(key: str, agents: Any) -> list[Any]:
    """A list of agents, also from a table of specs by label."""
    if not isinstance(agents, Mapping):
        return as_list(key, agents)
    parsed = {label: parse_spec(spec) for label, spec in agents.items()}
    return [format_spec(head, each | {"label": label}) for label, (head, each) in parsed.items()]


def _folder(parent: Path | None, name: str) -> Path | None:
    if parent is None:
        return None
    if name and (parent / SETTINGS).exists():
        raise CorneredError(
            f"{parent} holds a tournament that is not a sweep; choose another folder"
        )
    return parent / name


def _settings(given: Mapping[str, Any]) -> dict[str, Any]:
    settings = keyed("setting", given, _KEYS)
    if integer("format", settings.pop("format", FORMAT)) != FORMAT:
        raise CorneredError(f"this version of Cornered reads format {FORMAT} only")
    _join_spellings(settings)
    for key in ("agents", "against"):
        if isinstance(settings.get(key), str) or callable(settings.get(key)):
            settings[key] = [settings[key]]
    if "sweep" in settings:
        if not isinstance(settings["sweep"], Mapping):
            raise CorneredError("a sweep goes under [sweep.game] or [sweep.agents.NAME]")
        sweep = settings["sweep"] = keyed("sweep", settings["sweep"], ["game", "agents", "agent"])
        _join_spellings(sweep)
    return settings


def _join_spellings(table: dict[str, Any]) -> None:
    """The flag is --agent, and the argument is `agents`."""
    if "agent" in table:
        if "agents" in table:
            raise CorneredError("give agent or agents, not both")
        table["agents"] = table.pop("agent")
