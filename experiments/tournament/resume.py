"""Takes stock of the games that a folder already has."""

from collections.abc import Sequence
from pathlib import Path

from cornered.engine.errors import CorneredError, shown
from cornered.engine.records import GameRecord, read_records
from cornered.experiments.storage import read_json
from cornered.experiments.tournament.folder import GAMES, RESULTS
from cornered.experiments.tournament.schedule import Fixture, Table, rotation
from cornered.experiments.tournament.summary import FORMAT, Summary
from cornered.experiments.tournament.tally import Tally


def recount(folder: Path, rules: str, tables: Sequence[Table], tally: Tally) -> dict[str, int]:
    """Add the folder's games and timings to the tally. Returns the deal of each game, by id."""
    by_members = {tuple(sorted(table)): table for table in tables}
    played: dict[str, int] = {}
    for record in read_records(folder / GAMES):
        table, deal = by_members.get(tuple(sorted(record.agents))), record.deal
        if table is None or deal is None or not _belongs(record, rules, table, deal):
            raise CorneredError(
                f"{folder / GAMES}: the game {shown(record.id)} is not one of this tournament's"
            )
        if record.id in played:
            raise CorneredError(f"{folder / GAMES} has the game {shown(record.id)} twice")
        played[record.id] = deal
        tally.add(record)
    if (folder / RESULTS).exists():
        for row in read_json(folder / RESULTS, Summary, FORMAT).standings:
            seconds = (row.ms_per_turn or 0) * row.timed_turns / 1000
            tally.add_time(row.agent, seconds, row.timed_turns)
    return played


def _belongs(record: GameRecord, rules: str, table: Table, deal: int) -> bool:
    seats = len(table)
    return (
        record.game == rules
        and Fixture(record.id, deal, tuple(record.agents)) in rotation(rules, table, deal)
        and len(record.returns) == seats
        and all(-1 / (seats - 1) - 1e-6 <= result <= 1 for result in record.returns)
        and (record.forfeit is None or record.forfeit.seat in range(seats))
    )
