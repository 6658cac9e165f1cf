"""Rates an agent on the ladder, by matches against the levels that are nearest to it."""

import contextlib
import dataclasses
import functools
import math
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from cornered.agents.ladder.levels import ratings_of, scale, spec_of_level
from cornered.engine.game import Game
from cornered.engine.records import GameRecord
from cornered.engine.registry import load_game
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.util.files import PathLike
from cornered.engine.util.printing import counted, printable
from cornered.engine.util.seeds import derive_seed, fresh_seed
from cornered.experiments.runs.folder import RunFolder, write_json
from cornered.experiments.runs.migrations import read_json
from cornered.experiments.stats.outcomes import share_of_win
from cornered.experiments.stats.performance import Performance, stages
from cornered.experiments.tournament.config import (
    NOT_IN_RATE,
    RateConfig,
    TournamentConfig,
)
from cornered.experiments.tournament.entrants import Entrant, Source, only_entrant
from cornered.experiments.tournament.plan import Plan, make_plan
from cornered.experiments.tournament.results import TournamentResults, plots_last
from cornered.experiments.tournament.resume import resumed_plan
from cornered.experiments.tournament.runner import StopRule, run_plan
from cornered.experiments.tournament.store import SETTINGS, TournamentFolder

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
        terms += [f"seed {found.seed}"]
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


def rate_agent(game: str | PathLike | Game, agent: Source, **options: Any) -> RatingResults:
    """Rate an agent on the ladder's fixed scale, on which `random` has 0 Elo.

    Args:
        game: One of the three games, with its default rules and two players.
        agent: A spec or an agent object. A spec that names a file runs that file.
        options: Those of `cornered rate`, such as `margin=20`. `out` is a folder for `rating.json`
            and the games. The same call again resumes there, and a smaller margin goes on.
    """
    given = RateConfig.checked(without=NOT_IN_RATE, **options)
    game, margin, games = load_game(game), float(given.margin), given.games
    ratings, entrant = ratings_of(game), only_entrant(agent, "a rating")

    with contextlib.ExitStack() as stack:
        folder = given.folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(RunFolder(folder, "a rating", f"level-*/{SETTINGS}").claimed())
        matches = _Matches(entrant, replace(given, game=game, out=folder), range(len(ratings)))
        version = scale().version
        if stored := matches.stored_rating():  # which keeps its scale, and gets no less exact
            margin, games = min(margin, stored.margin), max(games, stored.most_games)
            version, ratings = stored.scale, ratings_of(game, stored.scale)
        stack.enter_context(plots_last(are_drawn=given.folder is not None))
        settings = matches.plan_for(0, 1).settings
        describe = functools.partial(
            LadderRating,
            scale=version,
            game=game.spec,
            agent=entrant.label,
            spec=entrant.text,
            margin=margin,
            most_games=games,
            seed=matches.seed,
            turn_limit=settings.turn_limit,
            clock=settings.clock,
        )
        for found in stages(ratings, matches.play, margin, games // 2):
            rating = describe(forfeits=matches.forfeits, **_figures(found, ratings))
            if given.progress:
                print(f"{counted(rating.games, 'game')}: {_in_words(rating)}", file=sys.stderr)
        write_json(folder / RESULT, rating)
    return RatingResults(game, rating)


def pair_scores(records: Iterable[GameRecord], label: str) -> list[float]:
    """An agent's share of the points in each pair of games, in the order of their deals."""
    scores: defaultdict[int, float] = defaultdict(float)
    for record in records:
        scores[record.deal or 0] += share_of_win(record.returns[record.agents.index(label)], 2) / 2
    return [scores[deal] for deal in sorted(scores)]


class _Matches:
    """A tournament for each level, which grows whenever that level is played again."""

    def __init__(self, entrant: Entrant, options: TournamentConfig, levels: range) -> None:
        self._entrant, self._options, self._folder = entrant, options, Path(options.out)
        self._begun = [level for level in levels if (self._folder_of(level) / SETTINGS).exists()]
        self._checked: set[int] = set()
        self.forfeits = 0
        stored = TournamentFolder(self._folder_of(self._begun[0])).stored if self._begun else None
        path = self._folder / RESULT
        self._rating = read_json(path, LadderRating, FORMAT) if path.exists() else None
        if options.seed is not None:
            self.seed = options.seed
        elif stored is None:
            self.seed = fresh_seed()
        elif stored.rating_seed is not None:
            self.seed = stored.rating_seed
        else:  # as in 0.1, whose usual seed was 1
            self.seed = self._rating.seed if self._rating else 1
        if stored and stored.seed != self._seed_of(self._begun[0]):
            raise CorneredError(
                f"{self._folder} holds a rating with another seed; choose another folder"
            )

    def stored_rating(self) -> LadderRating | None:
        """It refuses a folder that holds anything but this agent's matches."""
        for level in self._begun:
            resumed_plan(self.plan_for(level, 1))
        return self._rating

    def plan_for(self, level: int, pairs: int) -> Plan:
        agents = {self._entrant.label: self._entrant, _label_of(level): spec_of_level(level)}
        options = replace(
            self._options,
            agents=agents,
            table=list(agents),
            games=2 * pairs,
            seed=self._seed_of(level),
            out=self._folder_of(level),
            assume_same=self._options.assume_same or level in self._checked,
        )
        plan = make_plan(options)
        return dataclasses.replace(plan, settings=replace(plan.settings, rating_seed=self.seed))

    def play(self, level: int, pairs: range) -> list[float]:
        results = TournamentResults(*run_plan(self.plan_for(level, pairs.stop), StopRule()))
        self._checked.add(level)
        for label, why in results.withdrawn.items():
            raise CorneredError(f"{short_repr(label)} was withdrawn, so there is no rating: {why}")
        records = [record for record in results.records() if record.deal in pairs]
        for record in records:
            if record.forfeit and record.agents[record.forfeit.seat] != self._entrant.label:
                raise CorneredError(
                    f"{spec_of_level(level)} forfeited a game ({record.forfeit.reason}), which "
                    "would spoil the rating; allow more time, and choose another folder"
                )
            self.forfeits += record.forfeit is not None
        return pair_scores(records, self._entrant.label)

    def _folder_of(self, level: int) -> Path:
        return self._folder / f"level-{level}"

    def _seed_of(self, level: int) -> int:
        return derive_seed(self.seed, "rate", level) >> 1


def _label_of(level: int) -> str:
    """Not its spec, because the agent may be that very level."""
    return f"ladder level {level}"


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
