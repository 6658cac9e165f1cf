"""A report's tables as people read them, once for the page, for LaTeX and for the terminal."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from cornered.engine.util.errors import join
from cornered.engine.util.printing import printable
from cornered.experiments.common.tables import TextTable, plain_text, terminal_table
from cornered.experiments.report.sections import Section, overall_headline
from cornered.experiments.report.sweeps import Grid, Sweep
from cornered.experiments.stats.rates import Difference, Rate
from cornered.experiments.stats.ratings import Elo, Rating
from cornered.experiments.tournament.display import (
    RATE_HEADINGS,
    rate_cells,
    standings_tables,
)
from cornered.experiments.tournament.store import Standing

MAX_MATRIX = 20  # agents in a head-to-head table
UNKNOWN_SEAT_ELO = 200  # an interval that reaches beyond it on both sides says nothing

_MOST_PRINTED = 4  # opponents side by side in a terminal
_TO = " to "
_COUNTS = "W/T/L"
_ELO = ["Elo", "95% interval"]


def standings(section: Section) -> TextTable:
    return standings_tables(section.summary)[0]


def opponents(section: Section) -> TextTable:
    return standings_tables(section.summary)[1]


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
        rows.append([f"{rank}. {agent}", *(_cell(rate, has_interval=False) for rate in rates)])
    total = len(section.ranking)
    corner = f"Share of wins (%), {_COUNTS}" + (
        f", first {MAX_MATRIX} of {total}" if total > MAX_MATRIX else ""
    )
    return TextTable([corner, *(f"{n}." for n in range(1, len(agents) + 1))], rows)


def _by_opponent(section: Section) -> TextTable:
    columns = section.opponents[:MAX_MATRIX]
    rows = [
        [agent, *(_cell(section.against(agent, opponent)) for opponent in columns)]
        for agent in section.entrants
    ]
    return TextTable([f"Share of wins (%), {_COUNTS} against", *columns], rows)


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
        rows.append([str(row), *(_cell(cell and cell.standing) for cell in cells)])
    across = [f"{swept.across.name}={value}" for value in swept.columns]
    return TextTable([swept.down.name, *across], rows)


def _cell(rate: Rate | Standing | None, *, has_interval: bool = True) -> str:
    if rate is None:
        return ""
    interval = f" ({percent(rate.low)}{_TO}{percent(rate.high)})" if has_interval else ""
    return f"{percent(rate.win_rate)}{interval}, {rate.wins}/{rate.ties}/{rate.losses}"


def seats(section: Section) -> TextTable:
    rows = [[str(seat), *rate_cells(rate)] for seat, rate in enumerate(section.seats)]
    elos = section.ratings.seats
    # An agent that wins from every seat hides what the seats are worth, in any number of games.
    if any(elo.low < -UNKNOWN_SEAT_ELO and elo.high > UNKNOWN_SEAT_ELO for elo in elos):
        return TextTable(["Seat", *RATE_HEADINGS], rows)
    rows = [row + _elo(elo) for row, elo in zip(rows, elos, strict=True)]
    return TextTable(["Seat", *RATE_HEADINGS, *_ELO], rows)


def sweep(swept: Sweep) -> TextTable:
    rows = [
        [line, str(point.value), join(point.against), *rate_cells(point.standing)]
        for line, points in swept.lines.items()
        for point in points
    ]
    return TextTable(["Agent", swept.option, "Against", *RATE_HEADINGS], rows, 3)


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


def terminal_text(sections: Sequence[Section], warnings: Sequence[str], is_brief: bool) -> str:
    parts: list[RenderableType] = []
    for section in sections:
        parts.append(Text(section.title))
        parts += [Text(section.headline.text)] * (len(sections) > 1)
        if section.summary.games:
            tables = [standings(section), opponents(section), ratings(section), seats(section)]
            tables += [_by_opponent(section)] * (1 < len(section.opponents) <= _MOST_PRINTED)
            for table in tables[:2] if is_brief else [*tables, paired(section)]:
                parts += [terminal_table(table), Text()] if table.rows else []
        lines = [*section.notes, *(f"Warning: {text}" for text in section.warnings), ""]
        parts += [Text(printable(line)) for line in lines]
    parts += [Text(f"Warning: {text}") for text in warnings]
    return f"{overall_headline(sections)}\n\n{plain_text(Group(*parts))}".rstrip()
