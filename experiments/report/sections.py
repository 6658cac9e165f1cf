"""Merges the runs of one rule set, works out their figures, and warns where those may mislead."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from cornered.engine.records import GameRecord
from cornered.engine.util.errors import CorneredError, join, short_repr
from cornered.engine.util.printing import counted
from cornered.engine.util.specs import parse_spec
from cornered.experiments.common.text import escaped
from cornered.experiments.report.names import AgentNames, RulesNames
from cornered.experiments.stats.outcomes import Outcomes
from cornered.experiments.stats.rates import (
    Difference,
    GauntletScores,
    Rate,
    pair_rates,
    seat_rates,
)
from cornered.experiments.stats.ratings import Ratings, fit_ratings
from cornered.experiments.tournament.display import Headline, headline, notes, variety_warnings
from cornered.experiments.tournament.scoreboard import Scoreboard, fingerprint
from cornered.experiments.tournament.store import MAX_DEALS, AgentSettings, Run, Standing, Summary

FEW_DEALS = 10
MAX_AGENTS = 2_000
MAX_PAIRED = 100


@dataclass(frozen=True)
class Section:
    """All that a report knows of one rule set, under one clock, turn limit and kind of opening."""

    names: RulesNames
    runs: list[tuple[Run, int]]  # with the games that each has
    agents: dict[str, AgentSettings]  # by name
    summary: Summary
    ratings: Ratings
    pairs: dict[tuple[str, str], Rate]  # each pair once
    seats: list[Rate]
    lengths: Counter[int]  # games by their number of actions, forfeits aside
    warnings: list[str]
    # Only if every run is a gauntlet:
    entrants: list[str]  # best first
    opponents: list[str]
    scores: GauntletScores | None

    @property
    def name(self) -> str:
        return self.names.full

    @property
    def title(self) -> str:
        games = counted(self.summary.games, "game")
        players = "" if "players=" in self.names.title else f" {self.summary.players} players,"
        return f"{self.names.title},{players} {games}"

    @cached_property
    def headline(self) -> Headline:
        # One run gives all its agents a like schedule, but merged runs need not.
        plans = {
            (*sorted(s.agents), s.against, s.table) for s in (r.settings for r, _ in self.runs)
        }

        def met_the_same(one: str, other: str) -> bool:
            return len(plans) == 1 or self._tables[one] ^ self._tables[other] <= {one, other}

        return headline(self.summary, self.difference, met_the_same)

    @property
    def notes(self) -> list[str]:
        tests = (f"Sequential test in {run.name}: {run.test}" for run, _ in self.runs if run.test)
        return [*notes(self.summary), *map(escaped, tests)]

    @property
    def ranking(self) -> list[str]:
        return [row.agent for row in self.ratings.agents]

    @property
    def matrix(self) -> tuple[list[str], list[str]]:
        """The rows and columns of its head-to-head results."""
        return (self.entrants, self.opponents) if self.opponents else (self.ranking, self.ranking)

    def met_by(self, agent: str) -> list[str]:
        return sorted(self._tables[agent] - {agent}) or [agent]

    @cached_property
    def _tables(self) -> dict[str, set[str]]:
        met = defaultdict(set)
        for matchup in self.summary.matchups:
            met[matchup.agent].update(matchup.table)
        return met

    @cached_property
    def paired(self) -> list[tuple[str, str, Difference]]:
        """Each entrant of a gauntlet, with the next one down."""
        pairs = itertools.pairwise(self.entrants[: MAX_PAIRED + 1])
        return [(*pair, found) for pair in pairs if (found := self.difference(*pair))]

    def difference(self, agent: str, other: str) -> Difference | None:
        return self.scores.difference(agent, other) if self.scores else None

    def against(self, agent: str, opponent: str) -> Rate | None:
        if theirs := self.pairs.get((opponent, agent)):
            games, share, low, high, wins, ties, losses = theirs
            return Rate(games, 1 - share, 1 - high, 1 - low, losses, ties, wins)
        return self.pairs.get((agent, opponent))


def overall_headline(sections: Sequence[Section]) -> str:
    if len(sections) == 1:
        return sections[0].headline.text
    firsts = defaultdict(list)
    for found in (section.headline for section in sections if section.headline.lead > 0):
        firsts[found.leader].append(found)
    sets = f"of the {len(sections)} rule sets"
    if firsts:
        best, own = max(firsts.items(), key=lambda x: (len(x[1]), sum(h.lead for h in x[1])))
        leads = sorted(found.lead for found in own)
        by = " to ".join(dict.fromkeys(f"{lead:.1f}" for lead in (leads[0], leads[-1])))
        first = f"{best} is first under {len(own)} {sets}, by {by} points of win rate"
        sure = sum(found.is_sure for found in own)
        rivals = join(k for k, v in firsts.items() if k != best and any(h.is_sure for h in v))
        if not sure and not rivals:
            return f"No agent surely leads: {first}."
        elsewhere = f" Elsewhere, a sure lead goes to {rivals}." if rivals else ""
        return f"{first}, and surely under {sure or 'none'}.{elsewhere}"
    if any(len(section.entrants) != 1 for section in sections):
        return f"No agent surely leads under any {sets}."
    # A gauntlet's one entrant has no rival, so its rule sets are compared.
    rows = sorted(((s.summary.standings[0], s.name) for s in sections), key=lambda x: x[0].win_rate)
    least, most = (
        f"{row.agent} wins {row.win_rate:.1%} in {rules} "
        f"(95% interval: {row.low:.1%} to {row.high:.1%})"
        for row, rules in (rows[0], rows[-1])
    )
    return f"At best, {most}. At worst, {least}."


def merge(rules: RulesNames, runs: Sequence[Run], names: AgentNames, anchor: str | None) -> Section:
    agents = {names.name(run, k): agent for run in runs for k, agent in run.settings.agents.items()}
    if len(agents) > MAX_AGENTS:
        raise CorneredError(f"a report may have at most {MAX_AGENTS:,} agents in one rule set")
    merger = _Merger(runs, names)
    counts = [(run, merger.add(run)) for run in runs]
    merger.games.clear()
    merger.fixtures.clear()
    outcomes = merger.scoreboard.log.outcomes()
    summary = merger.scoreboard.summary()
    fair = outcomes.without(summary.withdrawn)
    rated = fair if fair.labels else outcomes
    ratings = fit_ratings(rated, _common_opponent(runs, names) if anchor is None else anchor)
    warnings = [
        *about_runs(counts, merger.repeats, merger.replays),
        *about_rotations(outcomes),
        *variety_warnings(summary),
        *about_ratings(ratings, anchor),
        *about_order(summary.standings, ratings),
    ]
    entrants, opponents = _sides(runs, names, [row.agent for row in summary.standings])
    return Section(
        names=rules,
        runs=counts,
        agents=agents,
        summary=summary,
        ratings=ratings,
        pairs={(agent, opponent): rate for agent, opponent, rate in pair_rates(outcomes)},
        seats=seat_rates(outcomes),
        lengths=merger.lengths,
        warnings=[escaped(warning) for warning in warnings],
        entrants=entrants,
        opponents=opponents,
        scores=GauntletScores(outcomes, opponents) if opponents else None,
    )


class _Merger:
    """Counts each game once, however many runs have it."""

    def __init__(self, runs: Sequence[Run], names: AgentNames) -> None:
        self._names, self._players = names, _players(runs)
        self._seeds = {run.settings.seed: number for number, run in enumerate(runs)}
        roles = _roles(runs, names)
        against = sorted(name for name, _ in roles if (name, False) not in roles)
        self.scoreboard = Scoreboard(replace(runs[0].settings, against=(*against,)), self._players)
        self.games, self.fixtures = set[int](), set[int]()  # hashes of those counted so far
        self.lengths: Counter[int] = Counter()
        self.repeats: Counter[str] = Counter()  # by run: games that were counted already
        self.replays: Counter[str] = Counter()  # by run: other games of a counted fixture

    def add(self, run: Run) -> int:
        """Returns how many games the run has."""
        names = {label: self._names.name(run, label) for label in run.settings.agents}
        games = 0
        for record in self._renamed(run, names):
            games += 1
            fixture = hash((record.deal, record.id, *record.agents))
            game = hash((fixture, fingerprint(record), *map(repr, record.returns)))
            if game in self.games:
                self.repeats[run.name] += 1
                continue
            if fixture in self.fixtures:
                self.replays[run.name] += 1
            self.games.add(game)
            self.fixtures.add(fixture)
            self.scoreboard.add(record)
            if record.forfeit is None:
                self.lengths[len(record.actions)] += 1
        times = {label: t for label, t in run.times.items() if t.turns > 0 and t.seconds >= 0}
        self.scoreboard.add_progress(
            {names[label]: time for label, time in times.items() if label in names},
            {names.get(label, escaped(label)): why for label, why in run.withdrawn.items()},
        )
        return games

    def _renamed(self, run: Run, names: dict[str, str]) -> Iterator[GameRecord]:
        """With the report's names for the agents, and deals that are equal only if the luck is."""
        first_deal = self._seeds[run.settings.seed] * MAX_DEALS
        for record in run.records(self._players):
            agents = [names[label] for label in record.agents]
            yield replace(record, agents=agents, deal=first_deal + (record.deal or 0))


def _sides(
    runs: Sequence[Run], names: AgentNames, ranked: list[str]
) -> tuple[list[str], list[str]]:
    """The entrants and the opponents of gauntlets. An agent may be both, in different runs."""
    if not all(run.settings.against for run in runs):
        return [], []
    roles = _roles(runs, names)
    entrants, opponents = ([x for x in ranked if (x, role) in roles] for role in (False, True))
    return entrants, opponents[::-1]


def _roles(runs: Sequence[Run], names: AgentNames) -> set[tuple[str, bool]]:
    """Each agent, with whether a run has it as a gauntlet's opponent."""
    return {
        (names.name(run, label), label in run.settings.against)
        for run in runs
        for label in run.settings.agents
    }


def _common_opponent(runs: Sequence[Run], names: AgentNames) -> str | None:
    """Of gauntlets: the natural anchor, since every gap is measured against it."""
    for run in runs:
        for label in run.settings.against:
            if label in run.settings.agents and label not in run.withdrawn:
                return names.name(run, label)
    return None


def _players(runs: Sequence[Run]) -> int:
    """Found without loading the game, which may be somebody's own."""
    for run in runs:
        for record in run.records():
            return len(record.agents)
    players = parse_spec(runs[0].settings.game)[1].get("players")
    return int(players) if players in (3, 4) else 2


# What a reader should know before trusting the figures.


def about_runs(
    counts: Sequence[tuple[Run, int]], repeats: Mapping[str, int], replays: Mapping[str, int]
) -> Iterator[str]:
    runs = [run for run, _ in counts]
    if names := join(run.name for run, games in counts if games != run.games_at_finish):
        yield f"Unfinished, and counted as far as played: {names}."
    if names := join(run.name for run in runs if run.has_torn_line):
        yield f"A last line that was cut short is left out of: {names}."
    if repeats:
        yield (
            f"Left out: {counted(sum(repeats.values()), 'game')} of {join(repeats)}, whose seed, "
            "deal, seating and play were counted already. Another --seed gives new games."
        )
    if replays:
        yield (
            f"Counted, though another run played the same deal and seating otherwise: "
            f"{counted(sum(replays.values()), 'game')} of {join(replays)}. Unless time or chance "
            "decides an agent's play, one has changed: then report on these runs separately."
        )
    if len(versions := sorted({run.settings.version for run in runs} - {""})) > 1:
        yield f"The merged runs differ in their version of Cornered: {join(versions)}."
    if names := join(run.name for run in runs if run.settings.sprt):
        yield (
            f"A sequential test chose when to stop, which tends to overstate a difference: {names}."
        )
    yield from _about_shards(runs)


def _about_shards(runs: Sequence[Run]) -> Iterator[str]:
    found = defaultdict(list)
    for settings in (run.settings for run in runs):
        if settings.shard:
            found[settings.seed, settings.shard.partition("/")[2]].append(settings)
    for (seed, parts), shards in found.items():
        whose = f"shards of the run with seed {seed}"
        if str(present := len({each.shard for each in shards})) != parts:
            yield f"Only {present} of the {parts} {whose} are here."
        rolls = [set(each.agents) for each in shards]
        if absent := join(sorted(set.union(*rolls) - set.intersection(*rolls))):
            yield f"The {whose} differ in their agents. Some lack: {absent}."
        elif len({(each.table, each.against, each.sample) for each in shards}) > 1:
            yield f"The {whose} differ in their tables."
        if len(games := sorted({each.games for each in shards} - {0})) > 1:
            yield f"The {whose} differ in their number of games: {join(map(str, games))}."


def about_rotations(outcomes: Outcomes) -> Iterator[str]:
    sizes = np.bincount(outcomes.rotations.of_row)
    if not len(sizes):
        yield "No game has been played."
    elif (deals := len(np.unique(outcomes.deals))) < FEW_DEALS:
        yield f"The figures rest on only {counted(deals, 'deal')}, so the intervals are rough."
    if len(sizes) and not (outcomes.shares.max(axis=0) > 1e-6).all():
        yield "A seat never won, so the seat advantage may be far larger than its Elo shows."
    if partial := int(np.count_nonzero(sizes % outcomes.players)):
        yield (
            f"Incomplete rotations: {partial:,} of {len(sizes):,}. Their games count, so the seats "
            "are not quite balanced."
        )


def about_ratings(ratings: Ratings, anchor: str | None) -> Iterator[str]:
    anchors = list(dict.fromkeys(row.anchor for row in ratings.agents))
    if anchor is not None and anchors and anchor not in anchors:
        yield f"The anchor {short_repr(anchor)} has no game under these rules."
    if len(anchors) > 1:
        yield (
            f"The agents form {len(anchors)} groups that no game connects. Ratings compare only "
            f"within a group, and each has its own anchor: {join(anchors)}."
        )
    if names := join(row.agent for row in ratings.agents if not row.has_low or not row.has_high):
        yield (
            "No chain of wins leads both to and from the anchor, as after a clean sweep, so the "
            f"true rating may lie far beyond the one shown: {names}."
        )


def about_order(standings: Sequence[Standing], ratings: Ratings) -> Iterator[str]:
    """Where an agent clearly wins more than another, and yet is rated below it."""
    rated = {row.agent: row for row in ratings.agents}
    rows = [(r, rated[r.agent]) for r in standings if r.agent in rated and not r.is_opponent]
    for (above, its), (below, other) in itertools.combinations(rows, 2):
        if above.win_rate > below.high and its.elo < other.elo and its.anchor == other.anchor:
            yield (
                f"{short_repr(above.agent)} wins more often than {short_repr(below.agent)}, but is "
                "rated lower. A rating allows for the opponents' strength, and discounts repeated "
                "games."
            )
            return
