"""Checks what a user asked for, and works out the run that it means. No agent is loaded."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple, Self

import msgspec

from cornered.engine.game import Game
from cornered.engine.registry import load_game
from cornered.engine.util.checks import flag, real, whole
from cornered.engine.util.errors import CorneredError, shown
from cornered.engine.util.textfiles import PathLike, as_path
from cornered.experiments.common.machine import machine, versions
from cornered.experiments.tournament.entrants.entrant import Entrant, Source, Sources
from cornered.experiments.tournament.entrants.labels import enrol, enrol_opponents, enrol_table
from cornered.experiments.tournament.match.config import MAX_SECONDS, MatchConfig, TimeControl
from cornered.experiments.tournament.schedule.openings import (
    Deals,
    Openings,
    checked_openings,
    summary_of,
    usual_opening_turns,
)
from cornered.experiments.tournament.schedule.pairings import MAX_TABLES, gauntlet, round_robin
from cornered.experiments.tournament.schedule.rotations import Shard, Table
from cornered.experiments.tournament.store.schema import (
    SETTINGS_FORMAT,
    AgentSettings,
    Hypotheses,
    RunSettings,
)

GAMES, SEED = 200, 1  # the defaults
MAX_GAMES = 1_000_000_000
MAX_OPENING_TURNS = 1_000
LOAD_LIMIT = 300.0  # seconds, in a run with a turn limit or a clock

MAX_WORKERS = 256

_DASKS_HASH_SEED = "6640"


@dataclass(frozen=True)
class Plan:
    config: MatchConfig
    entrants: dict[str, Entrant]
    tables: list[Table]
    deals: int  # for each table, in all shards together
    shard: Shard
    settings: RunSettings
    left_out: dict[str, str] = field(default_factory=dict)  # why each had been withdrawn

    @cached_property
    def deals_by_table(self) -> dict[Table, range]:
        return {table: self.shard.deals(table, self.deals) for table in self.tables}


def make_plan(
    game: str | PathLike | Game,
    agents: Sources = (),
    *,
    games: int = GAMES,
    seed: int = SEED,
    table: Iterable[Source] | None = None,
    against: Source | Sources | None = None,
    tables: int | None = None,
    opening_turns: int | None = None,
    openings: Openings | None = None,
    turn_limit: float | None = None,
    clock: str | float | None = None,
    load_limit: float | None = None,
    shard: str | None = None,
    record_search: bool = False,
    sprt: Hypotheses | None = None,
) -> Plan:
    games = whole("games", games, 1, MAX_GAMES)
    seed = whole("seed", seed, -(2**63), 2**64 - 1)
    tables = None if tables is None else whole("tables", tables, 1, MAX_TABLES)
    turn_limit = _seconds("the turn limit", turn_limit)
    time_control = None if clock is None else TimeControl.parse(clock)
    usual_load_limit = LOAD_LIMIT if turn_limit or time_control else None
    load_limit = _seconds("the load limit", load_limit) or usual_load_limit
    part = Shard() if shard is None else Shard.parse(shard)
    game = load_game(game)
    positions = () if openings is None else checked_openings(game, openings)
    if opening_turns is None:
        opening_turns = 0 if positions else usual_opening_turns(game)
    opening_turns = whole("opening turns", opening_turns, 0, MAX_OPENING_TURNS)

    entrants, opponents = enrol(agents), tuple[str, ...]()
    if sprt is not None:
        if len(entrants) != 2:
            raise CorneredError(f"a sequential test is of two agents, not {len(entrants)}")
        table = list(entrants)
    if table is not None:
        if against is not None or tables is not None:
            raise CorneredError("one given table goes with neither --against nor --tables")
        entrants, labels = enrol_table(table, entrants)
        seating = [_filled(game, labels)]
    elif against is not None:
        entrants, opponents = enrol_opponents(against, entrants)
        seating = gauntlet(entrants.keys() - opponents, opponents, game.num_players, tables)
    else:
        seating = round_robin(entrants, game.num_players, tables, seed)

    deals = math.ceil(games / game.num_players)
    settings = RunSettings(
        format=SETTINGS_FORMAT,
        version=version("cornered"),
        game=game.spec,
        agents={
            label: AgentSettings(
                each.spec, each.digest, each.digested, each.inputs_in(game) or msgspec.UNSET
            )
            for label, each in entrants.items()
        },
        table=None if table is None else seating[0],
        seed=seed,
        opening_turns=opening_turns,
        against=opponents,
        tables=tables,
        sample=() if tables is None else tuple(seating),
        games=deals * game.num_players,
        openings=summary_of(positions) if positions else None,
        turn_limit=turn_limit,
        clock=time_control and str(time_control),
        shard=None if part == Shard() else str(part),
        record_search=flag("record_search", record_search),
        sprt=sprt,
        versions=versions(),
        machine=machine(),
    )
    built_in = frozenset(label for label, each in entrants.items() if each.is_own_code)
    copies = dict.fromkeys(opponents, game.num_players - 1) | _copies(seating)
    config = MatchConfig(
        Deals(game, seed, opening_turns, positions),
        turn_limit,
        time_control,
        load_limit,
        copies,
        built_in,
        programs=frozenset(label for label, each in entrants.items() if each.is_program),
        working_folder=str(Path.cwd()),
        hash_seed=_hash_seed(),
        record_search=settings.record_search,
    )
    return Plan(config, entrants, seating, deals, part, settings)


def _hash_seed() -> str:
    """The user's, or else 0. A local Dask cluster sets its own in this process too."""
    seed = os.environ.get("PYTHONHASHSEED", "")
    return "0" if seed in ("", _DASKS_HASH_SEED) else seed


def _seconds(name: str, value: float | None) -> float | None:
    return None if value is None else real(f"{name}, in seconds,", value, 0.001, MAX_SECONDS)


def _filled(game: Game, labels: Table) -> Table:
    if len(labels) != game.num_players:
        raise CorneredError(
            f"the table needs an agent for each of {game.num_players} seats, and has "
            f"{len(labels)}; a spec such as {game.name}:players=3 sets the number of seats"
        )
    return labels


def _copies(tables: list[Table]) -> dict[str, int]:
    most: dict[str, int] = {}
    for table in tables:
        for label in table:
            most[label] = max(most.get(label, 0), table.count(label))
    return most


class RunOptions(NamedTuple):
    """How a plan is carried out. None of this changes a game."""

    workers: int
    cluster: str | None
    folder: Path | None
    shows_progress: bool

    @classmethod
    def checked(
        cls, workers: int, cluster: str | None, out: PathLike | None, progress: bool
    ) -> Self:
        if out is not None and (not isinstance(out, str | os.PathLike) or out == ""):
            raise CorneredError(f"out must be the path of a folder, not {shown(out)}")
        if cluster is not None and (not isinstance(cluster, str) or not cluster.strip()):
            raise CorneredError(
                f"cluster must be an address such as tcp://host:8786, not {shown(cluster)}"
            )
        return cls(
            whole("workers", workers, 1, MAX_WORKERS),
            None if cluster is None else cluster.strip(),
            None if out is None else as_path(out).absolute(),
            flag("progress", progress),
        )
