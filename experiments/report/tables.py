"""A report's tables as people read them, once for the page, for LaTeX and for the terminal."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from cornered.engine.util.errors import listed
from cornered.engine.util.printing import printable
from cornered.experiments.common.tables import TextTable, plain_text, terminal_table
from cornered.experiments.report.grids import Grid
from cornered.experiments.report.sections import Section
from cornered.experiments.report.sweeps import Sweep
from cornered.experiments.stats.paired import Difference
from cornered.experiments.stats.rates import Rate
from cornered.experiments.stats.ratings import Elo, Rating
from cornered.experiments.tournament.results.display import (
    RATE_HEADINGS,
    rate_cells,
    standings_table,
)
from cornered.experiments.tournament.store.schema import Standing

MAX_MATRIX = 20  # agents in a head-to-head table

_MOST_PRINTED = 4  # opponents side by side in a terminal
_TO = " to "
_ELO = ["Elo", "95% interval"]


def standings(section: Section) -> TextTable:
    return standings_table(section.summary, _TO, milliseconds)


def ratings(section: Section) -> TextTable:
    rows = section.ratings.agents
    if len({row.anchor for row in rows}) > 1:
        return TextTable(
            ["Agent", "Anchor", *_ELO], [[r.agent, r.anchor, *_elo(r)] for r in rows], 2
        )
    return TextTable(["Agent", *_ELO], [[row.agent, *_elo(row)] for row in rows])


def head_to_head(section: Section) -> TextTable:
    if section.opponents:
        return _by_opponent(section)
    agents = section.ranking[:MAX_MATRIX]
    rows = []
    for rank, agent in enumerate(agents, start=1):
        rates = (section.against(agent, opponent) for opponent in agents)
        rows.append([f"{rank}. {agent}", *(percent(r.win_rate) if r else "" for r in rates)])
    total = len(section.ranking)
    corner = "Share of wins (%)" + (
        f", first {MAX_MATRIX} of {total}" if total > MAX_MATRIX else ""
    )
    return TextTable([corner, *(f"{n}." for n in range(1, len(agents) + 1))], rows)


def _by_opponent(section: Section) -> TextTable:
    opponents = section.opponents[:MAX_MATRIX]
    rows = [
        [agent, *(_with_interval(section.against(agent, opponent)) for opponent in opponents)]
        for agent in section.entrants
    ]
    return TextTable(["Share of wins (%) against", *opponents], rows)


def paired(section: Section) -> TextTable:
    rows = [[agent, other, *_lead_cells(found)] for agent, other, found in section.paired]
    return TextTable(["Entrant", "Next entrant", "Deals", "Lead (points)", "95% interval"], rows, 2)


def _lead_cells(found: Difference) -> list[str]:
    lead, low, high = (f"{100 * share:+.1f}" for share in found[1:])
    return [f"{found.deals:,}", lead, f"{low}{_TO}{high}"]


def grid(swept: Grid) -> TextTable:
    rows = []
    for row in swept.rows:
        cells = (swept.cells.get((row, column)) for column in swept.columns)
        rows.append([str(row), *(_with_interval(cell and cell.standing) for cell in cells)])
    across = [f"{swept.across.name}={value}" for value in swept.columns]
    return TextTable([swept.down.name, *across], rows)


def _with_interval(rate: Rate | Standing | None) -> str:
    if rate is None:
        return ""
    return f"{percent(rate.win_rate)} ({percent(rate.low)}{_TO}{percent(rate.high)})"


def seats(section: Section) -> TextTable:
    figures = enumerate(zip(section.seats, section.ratings.seats, strict=True))
    rows = [[str(seat), *rate_cells(rate, _TO), *_elo(elo)] for seat, (rate, elo) in figures]
    return TextTable(["Seat", *RATE_HEADINGS, *_ELO], rows)


def sweep(swept: Sweep) -> TextTable:
    rows = [
        [line, str(point.value), listed(point.against), *rate_cells(point.standing, _TO)]
        for line, points in swept.lines.items()
        for point in points
    ]
    return TextTable(["Agent", swept.option, "Against", *RATE_HEADINGS], rows, 3)


def milliseconds(time: float | None) -> str:
    if time is None:
        return ""
    return f"{time:,.0f}" if time >= 100 else f"{time:#.3g}" if time >= 0.01 else f"{time:.4f}"


def percent(share: float) -> str:
    """Rounded so that a share and its opposite add up to 100."""
    return f"{round(100 * share, 9):.0f}"


def points(elo: float) -> str:
    return f"{round(elo):+}" if round(elo) else "0"


def _elo(row: Elo | Rating) -> list[str]:
    if row.low == row.high:
        return ["0", "anchor"]
    low, high = points(row.low), points(row.high)
    if isinstance(row, Rating) and not row.has_high:
        return [points(row.elo), f"{low} or more" if row.has_low else "unknown"]
    if isinstance(row, Rating) and not row.has_low:
        return [points(row.elo), f"{high} or less"]
    return [points(row.elo), f"{low} to {high}"]


def terminal_text(sections: Sequence[Section], warnings: Sequence[str]) -> str:
    parts: list[RenderableType] = []
    for section in sections:
        parts.append(Text(section.title))
        if section.summary.games:
            tables = [standings(section), ratings(section), seats(section)]
            tables += [_by_opponent(section)] * (1 < len(section.opponents) <= _MOST_PRINTED)
            for table in tables + [paired(section)] * bool(section.paired):
                parts += [terminal_table(table), Text()]
        lines = [*section.notes, *(f"Warning: {text}" for text in section.warnings), ""]
        parts += [Text(printable(line)) for line in lines]
    parts += [Text(f"Warning: {text}") for text in warnings]
    return plain_text(Group(*parts)).rstrip()
