"""A run's figures as a headline, tables and a plot, for its own results and for reports alike."""

import math
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from rich.console import Group
from rich.text import Text

from cornered.engine.util.errors import join
from cornered.engine.util.printing import counted, printable
from cornered.experiments.common.tables import TextTable, plain_text, terminal_table
from cornered.experiments.common.text import escaped, rules_title
from cornered.experiments.stats.rates import Difference, Rate
from cornered.experiments.tournament.openings import UNBALANCED
from cornered.experiments.tournament.store import LOW_DISTINCT_SHARE, Standing, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RATE_HEADINGS = ("Games", "Wins", "Ties", "Losses", "Win rate", "95% interval")

_Variety = tuple[tuple[str, ...], int, int]  # a table, its distinct games, and all its games


def title(summary: Summary) -> str:
    return f"{rules_title(summary.game, summary.players)}, {counted(summary.games, 'game')}"


def rate_cells(row: Rate | Standing) -> list[str]:
    counts = ("-" if n is None else f"{n:,}" for n in (row.games, row.wins, row.ties, row.losses))
    return [*counts, f"{row.win_rate:.1%}", f"{row.low:.1%} to {row.high:.1%}"]


def milliseconds(time: float | None) -> str:
    if time is None:
        return ""
    return f"{time:,.0f}" if time >= 100 else f"{time:#.3g}" if time >= 0.01 else f"{time:.4f}"


def standings_tables(summary: Summary) -> tuple[TextTable, TextTable]:
    """The ranked agents, and a gauntlet's opponents."""

    def table(heading: str, is_opponent: bool) -> TextTable:
        rows = [
            [r.agent, *rate_cells(r), f"{r.forfeits:,}", milliseconds(r.ms_per_turn)]
            for r in summary.standings
            if r.is_opponent == is_opponent
        ]
        return TextTable([heading, *RATE_HEADINGS, "Forfeits", "ms a turn"], rows)

    return table("Agent", is_opponent=False), table("Opponent", is_opponent=True)


def elo_interval(low: float, high: float) -> str:
    if math.isinf(high):
        return f"{low:+.1f} or more"
    return f"{high:+.1f} or less" if math.isinf(low) else f"{low:+.1f} to {high:+.1f}"


def standings_text(summary: Summary) -> str:
    tables = standings_tables(summary)
    body = [part for table in tables if table.rows for part in (Text(), terminal_table(table))][1:]
    lines = notes(summary) + [f"Warning: {warning}" for warning in variety_warnings(summary)]
    if UNBALANCED in (summary.openings or ""):
        lines.append(f"Openings: the included {UNBALANCED} ones")
    lines.append(f"Seed: {summary.seed}")
    heading, *footer = (Text(printable(line)) for line in (title(summary), *lines))
    return plain_text(Group(heading, *body, *footer))


def notes(summary: Summary) -> list[str]:
    """What the standings leave unsaid: repeats, forfeits and withdrawals."""
    games, forfeits = summary.games, sum(row.forfeits for row in summary.matchups)
    lines = []
    if games:
        share = summary.distinct_share
        lines.append(f"Distinct games: {summary.distinct_games:,} of {games:,} ({share:.1%})")
    if any(len({*row.table}) < len(row.table) for row in summary.matchups):
        lines.append("An agent with several seats in a game has a win, tie or loss for each")
    is_any_set_aside = any(row.agent in summary.withdrawn for row in summary.standings)
    if forfeits:
        ending = "" if is_any_set_aside else "; the win rates include them"
        if summary.players == 2:
            lines.append(f"Forfeited games: {forfeits:,} of {games:,}{ending}")
        else:  # a game may have several
            lines.append(f"Forfeits: {forfeits:,} in {counted(games, 'game')}{ending}")
    if late := join(f"{count:,} by {label}" for label, count in summary.losses_on_time.items()):
        lines.append(f"Lost on time: {late}")
    if is_any_set_aside:
        lines.append("Games with a withdrawn agent count only for agents that have no other games")
    lines += [f"First forfeit of {label}: {why}" for label, why in summary.first_forfeits.items()]
    return lines + [f"Withdrawn: {label}: {why}" for label, why in summary.withdrawn.items()]


def variety_warnings(summary: Summary) -> list[str]:
    """One for the tables where forfeits make games alike, and one for those where play does."""
    forfeits: Counter[tuple[str, ...]] = Counter()
    for row in summary.matchups:
        forfeits[tuple(row.table)] += row.forfeits
    forfeited, repeated = list[_Variety](), list[_Variety]()
    for table, row in {tuple(row.table): row for row in summary.matchups}.items():
        distinct = row.distinct_games or round(summary.distinct_share * row.games)
        if distinct < LOW_DISTINCT_SHARE * row.games:
            is_by_forfeits = forfeits[table] >= row.games - distinct
            (forfeited if is_by_forfeits else repeated).append((table, distinct, row.games))
    causes = (
        (forfeited, "Forfeits ended them before they could differ."),
        (repeated, "Unless the agents play just alike, more --opening-turns give more variety."),
    )
    return [f"{_how_few(tables)} {cause}" for tables, cause in causes if tables]


def _how_few(tables: list[_Variety]) -> str:
    labels, distinct, games = zip(*tables, strict=True)
    return (
        f"Only {sum(distinct) / sum(games):.1%} of the games are distinct at "
        f"{join(map(' v '.join, labels))}, and repeats add no evidence."
    )


def figure_size(summary: Summary) -> tuple[float, float]:
    from cornered.experiments.common.plotting import rows_size  # slow to import

    return rows_size([row.agent for row in summary.standings])


def plot_win_rates(summary: Summary, ax: "Axes", heading: str | None = None) -> None:
    from cornered.experiments.common import plotting

    rows = summary.standings[: plotting.MAX_ROWS]
    labels = [row.agent for row in rows]
    plotting.draw_win_rates(ax, labels, rows, summary.players)
    ax.set_xlim(0, 100)
    if opponents := sum(row.is_opponent for row in rows):
        edges = plotting.row_edges(labels)
        ax.axhspan(edges[-1 - opponents], edges[-1], color="0.9", zorder=0)
        ax.set_xlabel(f"{ax.get_xlabel()}\nShaded: the gauntlet's opponents")
    plotting.set_title(ax, heading or title(summary), first_of(len(rows), len(summary.standings)))
    plotting.add_fallback_fonts(ax)


def first_of(shown: int, agents: int) -> str:
    return f"The first {shown} of {agents:,} agents" if shown < agents else ""


class Headline(NamedTuple):
    text: str
    leader: str = ""
    lead: float = 0  # in points of win rate
    is_sure: bool = False


def headline(
    summary: Summary,
    paired: Callable[[str, str], Difference | None] = lambda *_: None,
    met_the_same: Callable[[str, str], bool] = lambda *_: True,
) -> Headline:
    """A lead is sure if its interval is above 0 against every other agent that is ranked."""
    rows = [r for r in summary.standings if not r.is_opponent and r.agent not in summary.withdrawn]
    if not rows:
        return Headline("No agent leads: there are no games to rank by.")
    best, *others = rows
    name, rate = escaped(best.agent), f"a win rate of {best.win_rate:.1%}"
    if not others:
        even = 1 / summary.players
        side = "above" if best.low > even else "below" if best.high < even else None
        verdict = f"surely {side}" if side else "not surely above or below"
        interval = f"95% interval: {best.low:.1%} to {best.high:.1%}"
        return Headline(f"{name} has {rate} ({interval}), which is {verdict} an even share.")
    if other := next((row for row in others if not met_the_same(best.agent, row.agent)), None):
        return Headline(
            f"{name} has the best win rate, {best.win_rate:.1%}, but met other opponents than "
            f"{escaped(other.agent)}, so that shows no sure lead. See the ratings."
        )
    gaps = [(row, paired(best.agent, row.agent) or _unpaired(best, row)) for row in others]
    rival, gap = next((each for each in gaps if each[1].low <= 0), gaps[0])
    lead, first = 100 * gap.difference, (name, 100 * _unpaired(best, others[0]).difference)
    margin = (
        f"{abs(lead):.1f} points {'below' if lead < 0 else 'above'} {escaped(rival.agent)}"
        f"{' on the same deals' if gap.deals else ''} "
        f"(95% interval: {100 * gap.low:+.1f} to {100 * gap.high:+.1f})"
    )
    if gap.low > 0:
        return Headline(f"{name} surely leads, with {rate}: {margin}.", *first, is_sure=True)
    return Headline(f"No agent surely leads: {name}, with {rate}, is {margin}.", *first)


def _unpaired(one: Standing, other: Standing) -> Difference:
    """One's wins are often the other's losses. The margins' sum holds for any such correlation."""
    lead = round(one.win_rate - other.win_rate, 12)
    return Difference(0, lead, one.low - other.high, one.high - other.low)
