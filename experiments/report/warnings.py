"""What a reader should know before trusting a report's figures, in plain words."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from cornered.engine.util.errors import join, short_repr
from cornered.engine.util.printing import counted
from cornered.experiments.stats.outcomes import Outcomes
from cornered.experiments.stats.ratings import Ratings
from cornered.experiments.tournament.store import Run, Standing

FEW_DEALS = 10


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
