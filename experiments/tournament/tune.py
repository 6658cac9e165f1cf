"""Tunes an agent's options in games against itself, and then plays it against its starting spec."""

import contextlib
import inspect
import itertools
import math
import re
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from cornered.agents.search.searcher import is_auto
from cornered.engine.game import Game
from cornered.engine.players.imports import opened_reference, split_reference
from cornered.engine.players.spec import AgentSpec
from cornered.engine.records import GameRecord
from cornered.engine.registry import load_game
from cornered.engine.util.checks import check_choice, check_float, normalise
from cornered.engine.util.errors import CorneredError, join, short_repr
from cornered.engine.util.files import PathLike
from cornered.engine.util.printing import counted, printable
from cornered.engine.util.seeds import derive_seed
from cornered.engine.util.specs import parse_value
from cornered.experiments.common.tables import csv_bytes
from cornered.experiments.common.terminal import compile_notice, progress_bar
from cornered.experiments.runs.folder import RunFolder, write_json, write_optional
from cornered.experiments.stats.outcomes import Floats, elo_of
from cornered.experiments.tournament.config import NOT_IN_TUNE, TuneConfig
from cornered.experiments.tournament.display import elo_interval, standings_text
from cornered.experiments.tournament.entrants import (
    as_list,
    number_in_command,
    only_entrant,
    with_values,
)
from cornered.experiments.tournament.executor import Executor
from cornered.experiments.tournament.plan import Plan, make_plan, with_book
from cornered.experiments.tournament.referee import Referee, Trial
from cornered.experiments.tournament.results import TournamentResults
from cornered.experiments.tournament.resume import differences
from cornered.experiments.tournament.runner import Listener, StopRule, executor_for, run_plan
from cornered.experiments.tournament.schedule import rotation
from cornered.experiments.tournament.store import RunSettings, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_OPTIONS, MAX_VALUE = 100, 1e15

_PERTURBATION, _PERTURBATION_DECAY = 0.3, 0.101  # the decay is Spall's
_STEP, _STEP_OFFSET = 0.25, 4
_MEMORY = 32  # updates, over which the scores' size is taken
FORMAT = 1
CHECKPOINT, RESULT = "checkpoint.json", "tune.json"
TUNED, START = "tuned", "start"  # labels

_USUAL_MINUTES, _LEAST_TRIALS = 10, 8
_MATCH_SHARE, _LEAST_MATCH_GAMES = 0.2, 100  # the share is of the games of the tuning
_SECONDS_BETWEEN_SAVES = 5
_MOST_POINTS = 1_000  # of the path


class TunedOption(msgspec.Struct, frozen=True):
    """The tuner moves a coordinate from 0 to 1. It is logarithmic if the range is above zero."""

    name: str
    low: float
    high: float
    start: float
    is_whole: bool

    def coordinate(self, value: float) -> float:
        if self.low > 0:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def exact(self, coordinate: float) -> float:
        if self.low > 0:
            return float(self.low * (self.high / self.low) ** coordinate)
        return float(self.low + (self.high - self.low) * coordinate)

    def value(self, coordinate: float, rounding: float = 0.5) -> float:
        """Short enough for a spec. A random `rounding` is right on average."""
        exact, largest = self.exact(coordinate), max(-self.low, self.high)
        if self.is_whole:
            return int(min(max(math.floor(exact + rounding), self.low), self.high))
        digits = 3 + round(math.log10(largest / (self.high - self.low)))
        return min(max(float(f"{exact:.{digits}g}"), self.low), self.high)

    def __str__(self) -> str:
        return f"{self.name}={self.low:.15g}:{self.high:.15g}"


def tuned_options(game: Game, spec: AgentSpec, ranges: Any) -> list[TunedOption]:
    """From a dict of (low, high) by name, or from texts such as `c=0.05:3`."""
    if isinstance(ranges, Mapping):
        given = list(ranges.items())
    else:
        texts = [ranges] if isinstance(ranges, str) else as_list("ranges", ranges)
        given = [_parsed(text) for text in texts]
    if not 1 <= len(given) <= MAX_OPTIONS:
        raise CorneredError(f"tune from 1 to {MAX_OPTIONS} options, not {len(given):,}")
    parameters = {} if spec.is_program else _parameters(spec)
    options: dict[str, TunedOption] = {}
    for name, ends in given:
        option = _option(game, spec, parameters, str(name).strip(), ends)
        if options.setdefault(normalise(option.name), option) is not option:
            raise CorneredError(f"the option {short_repr(option.name)} is given twice")
    return list(options.values())


def _parsed(text: object) -> tuple[str, tuple[Any, ...]]:
    if not (found := re.fullmatch(r"([^=]+)=([^:]+):([^:]+)", str(text))):
        raise CorneredError(
            f"an option and its range are written as c=0.05:3, not {short_repr(text)}"
        )
    return found[1], (parse_value(found[2].strip()), parse_value(found[3].strip()))


def _option(
    game: Game, spec: AgentSpec, parameters: Mapping[str, inspect.Parameter], name: str, ends: Any
) -> TunedOption:
    if not isinstance(ends, tuple | list) or len(ends) != 2:
        raise CorneredError(
            f"the range of {short_repr(name)} must be (low, high), not {short_repr(ends)}"
        )
    default, kinds = None, set[str]()
    if spec.is_program:
        start = parse_value(number_in_command(spec, name)[2]["number"])
    else:
        name = check_choice("option", name, list(dict.fromkeys([*spec.options, *parameters])))
        if parameter := next(
            (p for n, p in parameters.items() if normalise(n) == normalise(name)), None
        ):
            default, kinds = parameter.default, {*re.findall(r"\w+", str(parameter.annotation))}
        start = spec.options.get(name, default)
        if is_auto(start) and hasattr(agent := spec.build(), "auto_options"):
            start = agent.auto_options(game).get(name)
    if isinstance(start, bool) or not isinstance(start, int | float):
        raise CorneredError(f"{name} has no number to begin from; give it one in the agent's spec")
    low, high = (
        check_float(f"an end of {name}'s range", end, -MAX_VALUE, MAX_VALUE) for end in ends
    )
    has_fraction = any(isinstance(each, float) for each in (start, default, *ends))
    is_whole = "float" not in kinds and ("int" in kinds or not has_fraction)
    written = f"{name}={low:.15g}:{high:.15g}"
    if is_whole:
        low, high = math.ceil(low), math.floor(high)
    if low >= high:
        raise CorneredError(f"the range {written} is empty, or has one value; write NAME=LOW:HIGH")
    if not low <= start <= high:
        raise CorneredError(
            f"{name} begins at {start:.15g}, outside the range {written}; widen that, or give "
            "another start in the agent's spec"
        )
    return TunedOption(name, float(low), float(high), float(start), is_whole)


def _parameters(spec: AgentSpec) -> dict[str, inspect.Parameter]:
    """Of the agent's function or class, and of the classes to which that passes options on."""
    if reference := split_reference(spec.head):
        with opened_reference(*reference) as maker:
            pass
    else:
        maker = spec.entry_point().load()
    found: dict[str, inspect.Parameter] = {}
    for each in getattr(maker, "__mro__", [maker]):
        own = inspect.signature(each).parameters
        found = {n: p for n, p in own.items() if p.kind is not p.VAR_KEYWORD} | found
        if all(p.kind is not p.VAR_KEYWORD for p in own.values()):
            break
    return found


class Spsa(msgspec.Struct):
    """Simultaneous perturbation stochastic approximation (Spall, 1992), in the unit cube.

    Every coordinate is moved up or down at random, and that point plays its opposite. The score,
    times each sign, estimates the gradient. Steps are divided by the scores' size, as in RMSprop,
    so that no gain has to be set for a game. The result is an average of the later points (Polyak,
    1990). At equal games, it comes closer to the optimum than CMA-ES or Nevergrad's TBPSA.
    """

    point: list[float]
    average: list[float]
    mean_square: Annotated[float, msgspec.Meta(ge=0)] = 0.0  # of a trial's score
    updates: Annotated[int, msgspec.Meta(ge=0)] = 0

    @classmethod
    def at(cls, start: list[float]) -> Self:
        return cls(start, start)

    def opposites(self, signs: Floats) -> Floats:
        """[trial, side, coordinate], from [trial, coordinate]."""
        shift = signs * _PERTURBATION / (1 + self.updates) ** _PERTURBATION_DECAY
        sides: Floats = np.stack([self.point + shift, self.point - shift], axis=1)
        return sides.clip(0, 1)

    def update(self, signs: Floats, scores: Floats) -> None:
        """A trial's score is the lead of its first side."""
        self.updates += 1
        self.mean_square += (np.mean(scores**2).item() - self.mean_square) / min(
            self.updates, _MEMORY
        )
        gradient = scores @ signs / (np.sqrt(len(scores) * self.mean_square) or 1)
        step = _STEP / np.sqrt(self.updates + _STEP_OFFSET)
        point, average = np.clip(self.point + step * gradient, 0, 1), np.array(self.average)
        average += (point - average) * 3 / (self.updates + 2)  # weights grow as the square of time
        self.point, self.average = point.tolist(), average.tolist()


class Point(msgspec.Struct, frozen=True, array_like=True):
    games: int
    current: list[float]  # coordinates
    average: list[float]


class Checkpoint(msgspec.Struct, kw_only=True):
    """`checkpoint.json`: all that decides the run, and how far it has come."""

    format: int
    settings: RunSettings
    options: list[TunedOption]
    trials: int
    rotations: int
    spsa: Spsa
    path: list[Point]
    games: int = 0
    seconds: float = 0.0
    forfeits: int = 0
    first_forfeit: str | None = None  # its values and its reason

    def __post_init__(self) -> None:
        path = [*self.path, Point(self.games, self.spsa.point, self.spsa.average)]
        sizes = {len(each) for point in path for each in (point.current, point.average)}
        if sizes != {len(self.options)} or min(self.trials, self.rotations, len(self.path)) < 1:
            raise ValueError("its options and its path do not fit together")

    def values(self, point: Any, rounding: Any = None) -> dict[str, float]:
        roundings = [0.5] * len(point) if rounding is None else rounding
        return {o.name: o.value(*at) for o, *at in zip(self.options, point, roundings, strict=True)}


class Tuning(msgspec.Struct, frozen=True, kw_only=True):
    """`tune.json`. The win rate is the tuned agent's, in the final match."""

    format: int = FORMAT
    game: str
    agent: str
    start: str
    values: dict[str, float]
    win_rate: float
    low: float
    high: float
    has_gained: bool  # whether the whole interval is above an even share
    games: int
    tuning_games: int
    tuning_forfeits: int
    first_forfeit: str | None
    seed: int


class TuneResults(TournamentResults):
    """Get one from `tune_agent`. Its standings and records are those of the final match."""

    def __init__(
        self, summary: Summary, games: Path | list[GameRecord], found: Tuning, run: Checkpoint
    ) -> None:
        super().__init__(summary, games)
        self._found, self._run = found, run

    @property
    def agent(self) -> str:
        """The tuned spec."""
        return self._found.agent

    def summary(self) -> dict[str, Any]:
        """What `tune.json` holds, such as `win_rate`, `low`, `high` and `has_gained`."""
        summary: dict[str, Any] = msgspec.to_builtins(self._found)
        return summary

    def path(self) -> list[dict[str, Any]]:
        """The rows of `path.csv`: each option's current value and its average, as games went by."""
        return [
            {"games": p.games, "option": o.name, "current": o.exact(at), "average": o.exact(mean)}
            for p in self._run.path
            for o, at, mean in zip(self._run.options, p.current, p.average, strict=True)
        ]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each option's path through its range, by default in a new pyplot figure."""
        from cornered.experiments.common import plotting  # slow to import

        run, labels = self._run, self._legend()
        ax, lines = ax or plotting.new_axes(plotting.legend_size(labels)), []
        games, current, average = map(
            np.array, zip(*map(msgspec.structs.astuple, run.path), strict=True)
        )
        for place in range(len(labels)):
            colour = plotting.COLOURS[place % len(plotting.COLOURS)]
            marker = plotting.MARKERS[place % len(plotting.MARKERS)]
            ax.plot(games, current[:, place], color=colour, alpha=0.3, linewidth=0.8)
            lines += ax.plot(games, average[:, place], color=colour, marker=marker, markevery=0.1)
        plotting.add_legend(ax, lines, labels)
        plotting.set_title(ax, f"Tuning {printable(self._found.start)}")
        ax.set(xlabel="Games of tuning. Thin: the current value; thick: its average", xlim=0)
        ax.set_yticks([0, 1], ["Low", "High"])
        ax.set(ylabel="Place in the option's range", ylim=(-0.03, 1.03))
        ax.spines[["top", "right"]].set_visible(False)
        return ax

    def _legend(self) -> list[str]:
        return [
            f"{o}{' (log)' * (o.low > 0)}, from {o.start:g} to {self._found.values[o.name]:g}"
            for o in self._run.options
        ]

    def __repr__(self) -> str:
        found, players = self._found, self._summary.players
        low, high = elo_of(found.low, players), elo_of(found.high, players)
        lines = [
            standings_text(self._summary),
            "",
            f"Tuned in {counted(found.tuning_games, 'game')}, with seed {found.seed}:",
            f"  {printable(found.agent)}",
            f"On fresh seeds it scored {found.win_rate:.1%} against {printable(found.start)}",
            f"The 95% interval of its lead in Elo: {elo_interval(low, high)}",
        ]
        if not found.has_gained:
            lines.append("No gain was shown. Keep the starting spec, or tune for longer.")
        if found.tuning_forfeits:
            forfeits, first = counted(found.tuning_forfeits, "game"), found.first_forfeit or ""
            lines.append(
                f"Warning: {forfeits} of the tuning had a forfeit, the first {printable(first)}"
            )
        return "\n".join(lines)


def tune_agent(game: str | PathLike | Game, agent: str, ranges: Any, **options: Any) -> TuneResults:
    """Tune an agent's numeric options by SPSA, and play the result against the starting spec.

    Args:
        game: Anything that `load_game` takes.
        agent: A spec, which has the starting values. A spec that names a file runs that file.
        ranges: The ends of each option's range, as in `{"c": (0.05, 3), "bias": (0, 20)}`.
        options: Those of `cornered tune`, such as `minutes=10`, `workers=2` and `out="runs/tune"`.
    """
    config = TuneConfig.checked(without=NOT_IN_TUNE, game=game, **options)
    if not isinstance(agent, str):
        raise CorneredError(
            f"tuning needs a spec, as in 'my_file.py::MyAgent', not {short_repr(agent)}"
        )
    with contextlib.ExitStack() as stack:
        if config.progress:
            stack.enter_context(compile_notice())
        path = config.folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder = RunFolder(path, "a tuning", CHECKPOINT, (Checkpoint, FORMAT))
        plan, run = _begun(config, agent, ranges, folder)
        listener = Listener(plan)
        with executor_for(plan, listener) as executor:
            _check_loading(executor, run)
            stack.enter_context(folder.claimed(run))
            listener.log_to(config.folder)
            try:
                _tune(config, plan, run, executor, path)
            finally:
                write_json(path / CHECKPOINT, run)
        return _final_match(config, plan, run, config.folder)


def _begun(
    config: TuneConfig, agent: str, ranges: Any, folder: RunFolder[Checkpoint]
) -> tuple[Plan, Checkpoint]:
    """The stored run if it is this one, or else a new one. The plan has only the starting spec."""
    stored, entrant = folder.stored, only_entrant(agent, "tuning", START)
    config = with_book(config, stored.settings if stored else None)
    seed = stored.settings.seed if stored and config.seed is None else config.seed
    table = [START] * load_game(config.game).num_players
    plan = make_plan(
        replace(config, agents=[entrant], table=table, games=10**6, seed=seed, out=None)
    )
    options = tuned_options(plan.config.game, entrant.spec, ranges)
    if stored is None:
        start = [option.coordinate(option.start) for option in options]
        return plan, Checkpoint(
            format=FORMAT,
            settings=plan.settings,
            options=options,
            trials=config.trials or max(_LEAST_TRIALS, plan.config.workers),
            rotations=config.rotations,
            spsa=Spsa.at(start),
            path=[Point(0, start, start)],
        )
    changes = [*differences(stored.settings, plan)]
    if {*map(str, options)} != {*map(str, stored.options)}:
        changes.append(f"the options were {join(map(str, stored.options))}")
    if (config.trials or stored.trials, config.rotations) != (stored.trials, stored.rotations):
        changes.append(f"it had --trials {stored.trials} and --rotations {stored.rotations}")
    if changes:
        raise CorneredError(
            f"{folder.path} holds a different tuning: {join(changes)}; choose another folder"
        )
    folder.check_free()
    plan.settings.agents[START] = entrant.settings()  # with the files that it had opened
    return plan, replace(stored, settings=replace(stored.settings, agents=plan.settings.agents))


def _check_loading(executor: Executor, run: Checkpoint) -> None:
    """The agent must take its start, and both ends of the ranges."""
    ends = [run.values([end] * len(run.options)) for end in (0, 1)]
    trials = [Trial(START, {START: values}, []) for values in ({}, *ends)]
    for failure, _ in executor.each(Referee.play_trial, trials):
        if failure:
            raise CorneredError(failure.reason)


def _tune(config: TuneConfig, plan: Plan, run: Checkpoint, executor: Executor, path: Path) -> None:
    minutes = config.minutes or (math.inf if config.games else _USUAL_MINUTES)
    seconds = 60 * minutes / (1 + _MATCH_SHARE)

    def spent() -> float:
        return min(1, max(run.seconds / seconds, run.games / (config.games or math.inf)))

    percent, saved_at = int(100 * spent()), run.seconds
    with progress_bar(
        "Tuning", 100, percent, is_shown=config.progress, status=lambda: f"{run.games:,} games"
    ) as advance:
        while spent() < 1:
            _update(plan, run, executor)
            if run.seconds > saved_at + _SECONDS_BETWEEN_SAVES:
                write_json(path / CHECKPOINT, run)
                saved_at = run.seconds
            for _ in range(percent, percent := int(100 * spent())):
                advance()


def _update(plan: Plan, run: Checkpoint, executor: Executor) -> None:
    """Its draws follow from its number, so neither workers nor interruptions change the run."""
    started, game, spsa = time.monotonic(), plan.config.game, replace(run.spsa)
    rng = np.random.default_rng(derive_seed(run.settings.seed, "spsa", spsa.updates))
    signs = rng.choice([-1.0, 1.0], (run.trials, len(run.options)))
    table = ("+", "-", "+", "-")[: game.num_players]
    deals = itertools.count(run.games // game.num_players)
    trials = []
    for (plus, minus), rounding in zip(spsa.opposites(signs), rng.random(signs.shape), strict=True):
        sides = {"+": run.values(plus, rounding), "-": run.values(minus, rounding)}
        own = itertools.islice(deals, run.rotations)
        trials.append(
            Trial(START, sides, [g for deal in own for g in rotation(game.spec, table, deal)])
        )
    played = [records for _, records in executor.each(Referee.play_trial, trials)]
    forfeits = [
        f"with {trial.variants[record.agents[record.forfeit.seat]]}: {record.forfeit.reason}"
        for trial, records in zip(trials, played, strict=True)
        for record in records
        if record.forfeit
    ]
    scores = np.array([sum(map(_lead, records)) for records in played])
    if len(forfeits) == (games := sum(map(len, played))) and not scores.any():
        raise CorneredError(f"every game of an update had a forfeit, the first {forfeits[0]}")
    spsa.update(signs, scores)
    run.spsa, run.games, run.forfeits = spsa, run.games + games, run.forfeits + len(forfeits)
    run.first_forfeit = run.first_forfeit or next(iter(forfeits), None)
    run.seconds += time.monotonic() - started
    if len(run.path) > 1 and run.games - run.path[-2].games < run.games / _MOST_POINTS:
        run.path.pop()
    run.path.append(Point(run.games, spsa.point, spsa.average))


def _lead(record: GameRecord) -> float:
    return sum(
        value for label, value in zip(record.agents, record.returns, strict=True) if label == "+"
    )


def _final_match(config: TuneConfig, plan: Plan, run: Checkpoint, out: Path | None) -> TuneResults:
    """A longer tuning gets a new match, on other deals."""
    start, values = plan.entrants[START], run.values(run.spsa.average)
    tuned = only_entrant(str(with_values(start.spec, values)), "tuning", TUNED)
    options = replace(
        plan.options,
        agents=[tuned, start],
        table=[TUNED, *plan.tables[0][1:]],
        games=config.match_games or max(_LEAST_MATCH_GAMES, round(_MATCH_SHARE * run.games)),
        seed=derive_seed(run.settings.seed, "match", run.games) >> 1,
        out=out and out / f"match-{run.games}",
    )
    summary, games = run_plan(make_plan(options), StopRule())
    for label, why in summary.withdrawn.items():
        raise CorneredError(f"{short_repr(label)} was withdrawn from the final match: {why}")
    row = next(row for row in summary.standings if row.agent == TUNED)
    found = Tuning(
        game=summary.game,
        agent=str(tuned.spec),
        start=str(start.spec),
        values=values,
        win_rate=row.win_rate,
        low=row.low,
        high=row.high,
        has_gained=row.low > 1 / summary.players,
        games=summary.games,
        tuning_games=run.games,
        tuning_forfeits=run.forfeits,
        first_forfeit=run.first_forfeit,
        seed=run.settings.seed,
    )
    results = TuneResults(summary, games, found, run)
    if out:
        write_json(out / RESULT, found)
        write_optional(out / "path.csv", lambda: csv_bytes(results.path()))
        write_optional(out / "path.png", lambda: _picture(results, len(values)))
    return results


def _picture(results: TuneResults, options: int) -> bytes:
    from cornered.experiments.common.plotting import as_png, legend_size  # slow to import

    return as_png(results.plot, legend_size([""] * options))
