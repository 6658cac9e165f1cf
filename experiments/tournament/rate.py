"""Rates an agent on the ladder, by matches against the levels that are nearest to it."""

import contextlib
import functools
import math
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from cornered.agents.ladder.levels import ratings_of, scale, spec_of_level
from cornered.engine.game import Game
from cornered.engine.records import GameRecord
from cornered.engine.registry import load_game
from cornered.engine.util.checks import real, whole
from cornered.engine.util.errors import CorneredError, shown
from cornered.engine.util.printing import printable
from cornered.engine.util.seeds import derive_seed
from cornered.engine.util.textfiles import PathLike
from cornered.experiments.common.storage import holds_a_run, read_json, write_json
from cornered.experiments.common.text import counted
from cornered.experiments.stats.performance import Performance, stages
from cornered.experiments.stats.scales import share_of_win
from cornered.experiments.tournament.entrants.entrant import Entrant, Source, entrants_of
from cornered.experiments.tournament.plan import MAX_GAMES, SEED, Plan, RunOptions, make_plan
from cornered.experiments.tournament.results.outputs import plots_last
from cornered.experiments.tournament.results.results import TournamentResults
from cornered.experiments.tournament.resume import resumed_plan
from cornered.experiments.tournament.runner import StopRule, run_plan
from cornered.experiments.tournament.store.folder import SETTINGS, stored_settings

FORMAT = 1
RESULT = "rating.json"


class LevelScore(msgspec.Struct, frozen=True):
    level: int  # 0 is `random`
    elo: int
    games: int
    win_rate: float  # the agent's


class LadderRating(msgspec.Struct, frozen=True, kw_only=True):
    """`rating.json`."""

    format: int = FORMAT
    scale: int  # its version
    game: str
    agent: str  # the label
    spec: str
    elo: float | None  # if the games give only a bound, this and one end of the interval are null
    low: float | None
    high: float | None
    off_scale: str | None  # "above" or "below"
    is_final: bool  # whether it is as narrow as asked, or surely off the scale
    games: int
    forfeits: int
    levels: list[LevelScore]
    margin: float
    most_games: int
    seed: int
    turn_limit: float | None
    clock: str | None


@dataclass(frozen=True, repr=False)
class RatingResults:
    """Get one from `rate_agent`. Printing it shows the line to cite."""

    _game: Game
    _found: LadderRating

    def summary(self) -> dict[str, Any]:
        """What `rating.json` holds, such as `elo`, `low` and `high`."""
        summary: dict[str, Any] = msgspec.to_builtins(self._found)
        return summary

    def __repr__(self) -> str:
        found = self._found
        terms = [f"{self._game.name} with the default rules", "2 players"]
        terms += [f"clock {found.clock}"] * bool(found.clock)
        terms += [f"turn limit {found.turn_limit:g} s"] if found.turn_limit else []
        lines = [
            f"{printable(found.agent)}: {_in_words(found)} on the Cornered ladder, "
            f"scale {found.scale} ({', '.join([*terms, counted(found.games, 'game')])})"
        ]
        if found.off_scale:
            end = found.levels[-1 if found.off_scale == "above" else 0]
            lines.append(
                f"It is {found.off_scale} the scale: it scored {end.win_rate:.1%} against "
                f"{spec_of_level(end.level)}, which is rated {end.elo}."
            )
        if not found.is_final:
            lines.append(f"The interval is wider than ±{found.margin:g}; a larger --games goes on.")
        if found.forfeits:
            lines.append(f"Warning: it forfeited {counted(found.forfeits, 'game')}")
        return "\n".join(lines)


def _in_words(found: LadderRating) -> str:
    if found.elo is not None:
        return f"{found.elo:.0f} Elo (95% interval: {found.low:.0f} to {found.high:.0f})"
    return f"over {found.low:.0f} Elo" if found.high is None else f"under {found.high:.0f} Elo"


def rate_agent(
    game: str | PathLike | Game,
    agent: Source,
    *,
    margin: float = 40,
    games: int = 20_000,
    seed: int = SEED,
    workers: int = 1,
    out: PathLike | None = None,
    turn_limit: float | None = None,
    clock: str | float | None = None,
    load_limit: float | None = None,
    cluster: str | None = None,
    progress: bool = True,
) -> RatingResults:
    """Rate an agent on the ladder's fixed scale, on which `random` has 0 Elo.

    Args:
        game: One of the three games, with its default rules and two players.
        agent: A spec or an agent object. A spec that names a file runs that file.
        margin: Play until both ends of the 95% interval are within so many Elo of the rating.
        games: The most to play.
        out: A folder for `rating.json` and the games. The same call again resumes there, and a
            smaller margin goes on.

    The other arguments are those of `run_tournament`.
    """
    options = RunOptions.checked(workers, cluster, out, progress)
    margin, games = real("margin", margin, 1, 1000), whole("games", games, 2, MAX_GAMES)
    game, seed = load_game(game), whole("seed", seed, -(2**63), 2**64 - 1)
    ratings, entrant = ratings_of(game), _only_entrant(agent)

    def plan_for(level: int, pairs: int) -> Plan:
        agents = {entrant.label: agent, _label_of(level): spec_of_level(level)}
        return make_plan(
            game,
            agents,
            table=list(agents),
            games=2 * pairs,
            seed=derive_seed(seed, "rate", level) >> 1,
            turn_limit=turn_limit,
            clock=clock,
            load_limit=load_limit,
        )

    with contextlib.ExitStack() as stack:
        folder = options.folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if stored := _stored_rating(folder, game, plan_for):  # which must not get any less exact
            margin, games = min(margin, stored.margin), max(games, stored.most_games)
        stack.enter_context(plots_last(are_drawn=out is not None))
        matches = _Matches(entrant.label, plan_for, options, folder)
        settings = plan_for(0, 1).settings
        describe = functools.partial(
            LadderRating,
            scale=scale().version,
            game=game.spec,
            agent=entrant.label,
            spec=entrant.spec,
            margin=margin,
            most_games=games,
            seed=seed,
            turn_limit=settings.turn_limit,
            clock=settings.clock,
        )
        for found in stages(ratings, matches.play, margin, games // 2):
            rating = describe(forfeits=matches.forfeits, **_figures(found, ratings))
            if options.shows_progress:
                print(f"{counted(rating.games, 'game')}: {_in_words(rating)}", file=sys.stderr)
        write_json(folder / RESULT, rating)
    return RatingResults(game, rating)


def pair_scores(records: Iterable[GameRecord], label: str) -> list[float]:
    """An agent's share of the points in each pair of games, in the order of their deals."""
    scores: defaultdict[int, float] = defaultdict(float)
    for record in records:
        scores[record.deal or 0] += share_of_win(record.returns[record.agents.index(label)], 2) / 2
    return [scores[deal] for deal in sorted(scores)]


@dataclass
class _Matches:
    """A tournament for each level, which grows whenever that level is played again."""

    label: str
    plan_for: Callable[[int, int], Plan]
    options: RunOptions
    folder: Path
    forfeits: int = 0

    def play(self, level: int, pairs: range) -> list[float]:
        options = self.options._replace(folder=self.folder / f"level-{level}")
        results = TournamentResults(
            *run_plan(self.plan_for(level, pairs.stop), options, StopRule())
        )
        for label, why in results.withdrawn.items():
            raise CorneredError(f"{shown(label)} was withdrawn, so there is no rating: {why}")
        records = [record for record in results.records() if record.deal in pairs]
        for record in records:
            if record.forfeit and record.agents[record.forfeit.seat] != self.label:
                raise CorneredError(
                    f"{spec_of_level(level)} forfeited a game ({record.forfeit.reason}), which "
                    "would spoil the rating; allow more time, and choose another folder"
                )
            self.forfeits += record.forfeit is not None
        return pair_scores(records, self.label)


def _label_of(level: int) -> str:
    """Not its spec, because the agent may be that very level."""
    return f"ladder level {level}"


def _only_entrant(agent: Source) -> Entrant:
    first, *others = entrants_of(agent)
    if others:
        raise CorneredError(f"a rating is of one agent, and {shown(agent)} names {1 + len(others)}")
    return first


def _stored_rating(
    folder: Path, game: Game, plan_for: Callable[[int, int], Plan]
) -> LadderRating | None:
    """It refuses a folder that holds anything but this agent's matches."""
    levels = range(len(ratings_of(game)))
    begun = [level for level in levels if (folder / f"level-{level}" / SETTINGS).exists()]
    if begun:
        match, plan = folder / f"level-{begun[0]}", plan_for(begun[0], 1)
        if (settings := stored_settings(match)) and settings.seed != plan.settings.seed:
            raise CorneredError(f"{folder} holds a rating with another seed; choose another folder")
        resumed_plan(plan, match)
    elif holds_a_run(folder, RESULT, "a rating"):
        raise CorneredError(f"{folder} holds another rating; choose another folder")
    return read_json(folder / RESULT, LadderRating, FORMAT) if (folder / RESULT).exists() else None


def _figures(found: Performance, ratings: list[int]) -> dict[str, Any]:
    ends = {"elo": found.elo, "low": found.low, "high": found.high}
    return {name: round(elo, 1) if math.isfinite(elo) else None for name, elo in ends.items()} | {
        "off_scale": {math.inf: "above", -math.inf: "below"}.get(found.elo)
        if found.is_final
        else None,
        "is_final": found.is_final,
        "games": 2 * found.pairs,
        "levels": [
            LevelScore(level, ratings[level], 2 * len(each), round(sum(each) / len(each), 4))
            for level, each in sorted(found.scores.items())
        ],
    }
