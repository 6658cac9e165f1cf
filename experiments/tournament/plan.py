"""Checks what a user asked for, and works out the run that it means. No agent is loaded."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

import msgspec

from cornered.engine.game import Game
from cornered.engine.registry import load_game
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.seeds import fresh_seed
from cornered.experiments.common.machine import machine, usable_cores, versions
from cornered.experiments.tournament.config import LOAD_LIMIT, StoredOptions, TournamentConfig
from cornered.experiments.tournament.entrants import (
    Entrant,
    enrol,
    enrol_opponents,
    enrol_table,
    with_peeking,
)
from cornered.experiments.tournament.openings import (
    UNBALANCED,
    Deals,
    checked_openings,
    has_included_book,
    names_included_book,
    usual_opening_turns,
)
from cornered.experiments.tournament.pool import MatchConfig, TimeControl
from cornered.experiments.tournament.schedule import Shard, Table, gauntlet, round_robin
from cornered.experiments.tournament.store import (
    SETTINGS_FORMAT,
    Hypotheses,
    RunSettings,
    TournamentFolder,
)

Options = TypeVar("Options", bound=TournamentConfig)


@dataclass(frozen=True)
class Plan:
    options: TournamentConfig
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


def seed_for(options: TournamentConfig, *folders: Path | None) -> int:
    """The one that was given, or else that of the first stored run, or else a fresh one."""
    if options.seed is not None:
        return options.seed
    for folder in filter(None, folders):
        if stored := TournamentFolder(folder).stored:
            return stored.seed
    if options.shard is not None:
        raise CorneredError("shards are parts of one run, so give each the same --seed")
    return fresh_seed()


def make_plan(options: TournamentConfig, sprt: Hypotheses | None = None) -> Plan:
    time_control = None if options.clock is None else TimeControl.parse(options.clock)
    is_timed = bool(options.turn_limit or time_control)
    part = Shard() if options.shard is None else Shard.parse(options.shard)
    game, seed = load_game(options.game), seed_for(options, options.folder)
    stored_run = TournamentFolder(options.folder).stored if options.folder else None
    starts = _deals(
        game, seed, options if sprt is None else with_book(options, stored_run), stored_run
    )

    entrants, opponents, table = enrol(options.agents), tuple[str, ...](), options.table
    if sprt is not None:
        if len(entrants) != 2:
            raise CorneredError(f"a sequential test is of two agents, not {len(entrants)}")
        agent, baseline = entrants
        table = [agent] + [baseline] * (game.num_players - 1)
    if table is not None:
        if options.against is not None or options.tables is not None:
            raise CorneredError("one given table goes with neither --against nor --tables")
        entrants, table = enrol_table(table, entrants)
    elif options.against is not None:
        entrants, opponents = enrol_opponents(options.against, entrants)
    named = with_peeking(entrants, options.peek, game)
    entrants = {each.label: each for each in named.values()}
    opponents = tuple(sorted(named[label].label for label in opponents))
    if table is not None:
        seating = [_filled(game, tuple(named[label].label for label in table))]
    elif opponents:
        seating = gauntlet(entrants.keys() - opponents, opponents, game.num_players, options.tables)
    else:
        seating = round_robin(entrants, game.num_players, options.tables, seed)

    deals = math.ceil(options.games / game.num_players)
    stored = {name: getattr(options, name) for name in StoredOptions.__struct_fields__}
    stored |= {
        "games": deals * game.num_players,
        "seed": seed,
        "opening_turns": starts.opening_turns,
        "openings": starts.summary(),
        "clock": time_control and str(time_control),
        "shard": None if part == Shard() else str(part),
    }
    settings = RunSettings(
        **stored,
        format=SETTINGS_FORMAT,
        version=version("cornered"),
        game=game.spec,
        agents={label: each.settings() for label, each in entrants.items()},
        table=None if table is None else seating[0],
        against=opponents,
        sample=() if options.tables is None else tuple(seating),
        sprt=sprt,
        versions=versions(),
        machine=machine(),
    )
    needs_own_core = is_timed or any(each.spec.options.get("ms") for each in entrants.values())
    workers = min(options.workers, max(settings.games * len(seating), 2))
    objects = [id(each.agent) for each in entrants.values() if each.agent is not None]
    is_repeated = len({*objects}) < len(objects) or any(len({*t}) < len(t) for t in seating)
    config = MatchConfig(
        starts,
        options.turn_limit,
        time_control,
        options.load_limit or (LOAD_LIMIT if is_timed else None),
        may_need_copies=game.has_secrets or is_repeated,
        working_folder=str(Path.cwd()),
        workers=min(workers, usable_cores()) if needs_own_core and workers > 1 else workers,
        needs_own_core=needs_own_core,
        record_search=options.record_search,
    )
    return Plan(options, config, entrants, seating, deals, part, settings)


def with_book(options: Options, stored: RunSettings | None) -> Options:
    """The included openings, where they fit and none were chosen. A stored run keeps its own."""
    is_chosen = options.openings is not None or options.opening_turns is not None
    had_others = stored and UNBALANCED not in (stored.openings or "")
    if is_chosen or had_others or not has_included_book(load_game(options.game)):
        return options
    return msgspec.structs.replace(options, openings=UNBALANCED)


def _deals(game: Game, seed: int, options: TournamentConfig, stored: RunSettings | None) -> Deals:
    positions = () if options.openings is None else checked_openings(game, options.openings)
    if (opening_turns := options.opening_turns) is None:
        opening_turns = 0 if positions else usual_opening_turns(game)
    deals = Deals(game, seed, opening_turns, positions, names_included_book(options.openings))
    if positions and stored and stored.openings == replace(deals, is_shuffled=False).summary():
        return replace(deals, is_shuffled=False)
    return deals


def _filled(game: Game, labels: Table) -> Table:
    if len(labels) != game.num_players:
        raise CorneredError(
            f"the table needs an agent for each of {game.num_players} seats, and has "
            f"{len(labels)}; a spec such as {game.name}:players=3 sets the number of seats"
        )
    return labels
